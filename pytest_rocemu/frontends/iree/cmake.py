"""The suites that a `CMakeLists.txt` in IREE's style declares for the HIP driver.

CMake runs the file as a script, with the stand-ins of `suite_calls.cmake` for a build's commands.
"""

import functools
import itertools
import os
import re
import subprocess
import tempfile
from collections.abc import Callable, Collection
from dataclasses import dataclass
from pathlib import Path

from pytest_rocemu.errors import RocemuError
from pytest_rocemu.files import decode_text
from pytest_rocemu.frontends.iree.compiler import read_file
from pytest_rocemu.frontends.iree.installation import IreeMissing
from pytest_rocemu.targets import Target

FILE_NAME = "CMakeLists.txt"
MAX_FILE_BYTES = 4 << 20
MAX_SECONDS = 20
MAX_MEMORY_BYTES = 1 << 30

_SCRIPT = Path(__file__).with_name("suite_calls.cmake")
_GENERATING_COMMAND = "iree_generated_e2e_runner_test"
# What each command adds to a suite's name, to name its tests.
_NAME_ENDINGS = {
    "iree_check_single_backend_test_suite": "_{}",
    "iree_check_test_suite": "_rocm_hip_{}",
    "iree_check_test": "",
    _GENERATING_COMMAND: "_rocm_hip",
}
_SUITE_COMMANDS = tuple(_NAME_ENDINGS)
_CHECK_COMMANDS = set(_SUITE_COMMANDS) - {_GENERATING_COMMAND}
# These decide what a suite is called with. Every other command does nothing.
_LANGUAGE = (
    *("if", "elseif", "else", "endif", "foreach", "endforeach", "while", "endwhile", "break"),
    *("continue", "function", "endfunction", "macro", "endmacro", "block", "endblock", "return"),
    *("set", "unset", "option", "list", "string", "math", "separate_arguments"),
    *("get_filename_component", "cmake_path", "cmake_parse_arguments"),
)
_DEFINED_BY_SCRIPT = *_SUITE_COMMANDS, "file", "cmake_language"
_KEYWORDS = re.compile(
    "NAME|SRCS?|TARGET_BACKENDS?|DRIVERS?|COMPILER_FLAGS|INPUT_TYPE|RUNNER_ARGS|LABELS|DEPS|DEPENDS|"
    "TIMEOUT|WILL_FAIL|MODULE_FILE_NAME|TARGET_CPU_FEATURES_VARIANTS|"
    "TEST_TYPE|TEST_RUNNER|GENERATOR|GENERATOR_ARGS"
)
_ENABLED = (
    "IREE_BUILD_COMPILER",
    "IREE_BUILD_TESTS",
    "IREE_HAL_DRIVER_HIP",
    "IREE_INPUT_STABLEHLO",
    "IREE_INPUT_TORCH",
    "IREE_INPUT_TOSA",
    "IREE_TARGET_BACKEND_ROCM",
)
_DEFAULT_MODE = "--hip_use_streams=true"
_FALSE = re.compile(r"|0|off|no?|false|ignore|(.*-)?notfound", re.IGNORECASE)
_COMMENT_STRING_OR_CALL = re.compile(
    r'#?\[(=*)\[.*?(?:\]\1\]|\Z)|#[^\n]*|"(?:[^"\\]|\\.)*"?|\b(\w+)[ \t]*\(', re.DOTALL
)


@dataclass(frozen=True)
class Generator:
    script: Path
    kind: str
    arguments: tuple[str, ...]


@dataclass(frozen=True)
class Suite:
    name: str = ""
    sources: tuple[Path, ...] = ()
    compiler_flags: tuple[str, ...] = ()
    runtime_flags: tuple[str, ...] = ()
    labels: tuple[str, ...] = ()
    will_fail: bool = False
    generator: Generator | None = None
    ctest_pattern: str = "{}"
    """What CTest calls its tests, with a place for a source's name."""

    def ctest_name(self, source: Path) -> str:
        return self.ctest_pattern.replace("{}", source.name)

    def unmet_label(self, target: Target) -> str | None:
        """A `requires-gpu-*` label that rules this target out."""
        wave64 = ["wave64"] * (target.arch != "gfx1250")
        names = "amd", target.family, target.arch, *wave64
        met = {f"requires-gpu-{name}" for name in names}
        needs = (label for label in self.labels if label.lower().startswith("requires-gpu-"))
        return next((label for label in needs if label.lower() not in met), None)


def suites_of(
    source: Path, target: Target, is_wanted: Callable[[Suite], bool] = bool
) -> list[Suite]:
    """Each different way in which `source` is to run on `target`.

    That is none if its folder declares check suites and no HIP suite lists it, and one without
    flags if no folder says anything. Among equal suites, one that `is_wanted` stands for all.
    """
    source = source.resolve()
    listed: dict[tuple[object, ...], Suite] = {}
    declared = [
        _suites_in(folder / FILE_NAME, target, _CHECK_COMMANDS) for folder in source.parents
    ]
    every_suite = (
        suite for suites in declared for suite in suites or () if source in suite.sources
    )
    for suite in sorted(every_suite, key=lambda s: (not is_wanted(s), bool(s.unmet_label(target)))):
        # The compiler works out the input type by itself.
        flags = [flag for flag in suite.compiler_flags if "--iree-input-type=" not in flag]
        listed.setdefault((tuple(flags), suite.runtime_flags, suite.will_fail), suite)
    return list(listed.values()) or ([plain_suite(source)] if declared[0] is None else [])


def plain_suite(source: Path) -> Suite:
    package = _package_of(source.parent)
    return Suite(labels=("driver=hip", package), ctest_pattern=f"{package}/{{}}")


def generated_suites(path: Path, target: Target) -> list[Suite]:
    suites = _suites_in(path.resolve(), target, [_GENERATING_COMMAND])
    return [suite for suite in suites or () if suite.generator]


def root_of(folder: Path) -> Path:
    """The top of the tree that holds a folder of tests."""
    folders = folder, *folder.parents
    tops = (each for each in folders if (each / "build_tools/cmake").is_dir())
    above_tests = (each.parent for each in folders if each.name == "tests")
    return next(itertools.chain(tops, above_tests), folder)


def _package_of(folder: Path) -> str:
    return str("iree" / folder.relative_to(root_of(folder)))


def _suites_in(path: Path, target: Target, wanted: Collection[str]) -> list[Suite] | None:
    """The HIP suites for `target`, or None if the file has none of the `wanted` commands."""
    if not os.path.isfile(path):
        return None
    text = decode_text(read_file(path, MAX_FILE_BYTES))
    return None if _commands_in(text).isdisjoint(wanted) else _evaluate(path, text, target.arch)


@functools.lru_cache(maxsize=256)
def _commands_in(text: str) -> set[str]:
    return {name.lower() for _, name in _COMMENT_STRING_OR_CALL.findall(text) if name}


@functools.lru_cache(maxsize=256)
def _evaluate(path: Path, text: str, arch: str) -> list[Suite]:
    commands = _commands_in(text)
    variables = dict.fromkeys(_ENABLED, "ON") | {
        "IREE_ROCM_TEST_TARGET_CHIP": arch,
        "IREE_HIP_TEST_TARGET_CHIP": arch,
        "ROCEMU_SUITE_COMMANDS": ";".join(_SUITE_COMMANDS),
        "ROCEMU_IGNORED_COMMANDS": ";".join(commands.difference(_LANGUAGE, _DEFINED_BY_SCRIPT)),
    }
    suites = (_suite(path.parent, arch, *call) for call in _suite_calls(path, text, variables))
    return [suite for suite in suites if suite]


def _suite_calls(path: Path, text: str, variables: dict[str, str]) -> list[list[str]]:
    cmake = _cmake_program()
    with tempfile.TemporaryDirectory(prefix="rocemu-cmake-") as scratch:
        Path(scratch, "text").write_text(text, encoding="utf-8")
        (calls := Path(scratch, "calls")).touch()
        limited = "/bin/sh", "-c", f'ulimit -v {MAX_MEMORY_BYTES >> 10}; exec "$@"', "sh"
        settings = [f"-D{name}={value}" for name, value in variables.items()]
        command = str(cmake), *settings, f"-DROCEMU_SCRATCH={scratch}"
        try:
            result = subprocess.run(
                [*limited, *command, "-P", _SCRIPT],
                cwd=path.parent,
                capture_output=True,
                text=True,
                errors="replace",
                timeout=MAX_SECONDS,
            )
        except subprocess.TimeoutExpired:
            raise RocemuError(
                f"{path}: CMake ran for over {MAX_SECONDS} s. Check its loops."
            ) from None
        except OSError as error:
            raise RocemuError(f"{path}: CMake cannot be started: {error.strerror}.") from None
        if result.returncode:
            raise RocemuError(f"{path}: {_failure(result)}")
        recorded = os.fsdecode(calls.read_bytes()).split("\x1e")
    return [[word for word in call.split(";") if word] for call in recorded if call]


def _cmake_program() -> Path:
    try:
        from cmake import CMAKE_BIN_DIR
    except ImportError:
        raise IreeMissing(
            f"Reading a {FILE_NAME} needs CMake's wheel: pip install 'pytest-rocemu[iree]'"
        ) from None
    return Path(CMAKE_BIN_DIR, "cmake")


def _failure(result: subprocess.CompletedProcess[str]) -> str:
    if result.returncode < 0:
        return f"CMake crashed, or needed over {MAX_MEMORY_BYTES >> 30} GiB. Check its loops."
    message = re.sub(rf"{re.escape(str(_SCRIPT))}:\d+:EVAL", FILE_NAME, result.stderr)
    # The rest is about our script, which ran the file.
    message = message.partition("\nCall Stack")[0].strip()
    return (
        f"CMake cannot run it as a script. Correct it, or set the variables that it expects from "
        f"a build.\n{message:.2000}"
    )


def _suite(folder: Path, arch: str, command: str, *words: str) -> Suite | None:
    fields: dict[str, list[str]] = {}
    values: list[str] = []
    for word in words:
        if _KEYWORDS.fullmatch(word):
            values = fields.setdefault(word.removesuffix("S"), [])
        else:
            values.append(word)
    if "hip" not in map(str.lower, fields.get("DRIVER", ())):
        return None
    name, script, kind, input_type, will_fail = (
        "".join(fields.get(key, ()))
        for key in ("NAME", "GENERATOR", "TEST_TYPE", "INPUT_TYPE", "WILL_FAIL")
    )
    flags = [f"--iree-input-type={input_type}"] * bool(input_type) + fields.get("COMPILER_FLAG", [])
    generator = Generator(folder / script, kind, tuple(fields.get("GENERATOR_ARG", ())))
    package, target_flag = _package_of(folder), rf"--iree-(rocm|hip)-target={arch}"
    return Suite(
        name=name,
        sources=tuple((folder / name).resolve() for name in fields.get("SRC", ())),
        compiler_flags=tuple(flag for flag in flags if not re.fullmatch(target_flag, flag)),
        runtime_flags=tuple(flag for flag in fields.get("RUNNER_ARG", ()) if flag != _DEFAULT_MODE),
        labels=(*fields.get("LABEL", ()), "driver=hip", package),
        will_fail=not _FALSE.fullmatch(will_fail),
        generator=generator if command == _GENERATING_COMMAND else None,
        ctest_pattern=f"{package}/{name}{_NAME_ENDINGS[command]}",
    )

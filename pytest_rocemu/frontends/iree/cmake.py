"""The check suites that a `CMakeLists.txt` in IREE's style declares for the HIP driver.

CMake runs the file as a script, with the stand-ins of `suite_calls.cmake` for a build's commands.
"""

import functools
import os
import re
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

from pytest_rocemu.errors import RocemuError
from pytest_rocemu.files import decode_text
from pytest_rocemu.frontends.iree.compiler import IreeMissing, read_file
from pytest_rocemu.targets import Target

FILE_NAME = "CMakeLists.txt"
MAX_FILE_BYTES = 4 << 20
MAX_SECONDS = 20
MAX_MEMORY_BYTES = 1 << 30

_SCRIPT = Path(__file__).with_name("suite_calls.cmake")
_SUITE_COMMANDS = (
    "iree_check_single_backend_test_suite",
    "iree_check_test_suite",
    "iree_check_test",
)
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
    "TIMEOUT|WILL_FAIL|MODULE_FILE_NAME|TARGET_CPU_FEATURES_VARIANTS"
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
class Suite:
    name: str = ""
    sources: tuple[Path, ...] = ()
    compiler_flags: tuple[str, ...] = ()
    runtime_flags: tuple[str, ...] = ()
    labels: tuple[str, ...] = ()
    will_fail: bool = False

    def unmet_label(self, target: Target) -> str | None:
        """A `requires-gpu-*` label that rules this target out."""
        met = {f"requires-gpu-{name}" for name in ("amd", target.family, target.arch)}
        needs = (label for label in self.labels if label.lower().startswith("requires-gpu-"))
        return next((label for label in needs if label.lower() not in met), None)


def suites_of(source: Path, target: Target) -> list[Suite]:
    """Each different way in which `source` is to run on `target`.

    That is none if its folder declares check suites and no HIP suite lists it, and one without
    flags if no folder says anything.
    """
    source = source.resolve()
    listed: dict[tuple[object, ...], Suite] = {}
    declared = [_suites_in(folder / FILE_NAME, target) for folder in source.parents]
    every_suite = (
        suite for suites in declared for suite in suites or () if source in suite.sources
    )
    for suite in sorted(every_suite, key=lambda suite: bool(suite.unmet_label(target))):
        # The compiler works out the input type by itself.
        flags = [flag for flag in suite.compiler_flags if "--iree-input-type=" not in flag]
        listed.setdefault((tuple(flags), suite.runtime_flags, suite.will_fail), suite)
    return list(listed.values()) or ([Suite()] if declared[0] is None else [])


def _suites_in(path: Path, target: Target) -> list[Suite] | None:
    """The HIP suites for `target`, or None if the file declares no check suite for any driver."""
    if not os.path.isfile(path):
        return None
    return _evaluate(path, decode_text(read_file(path, MAX_FILE_BYTES)), target.arch)


@functools.lru_cache(maxsize=256)
def _evaluate(path: Path, text: str, arch: str) -> list[Suite] | None:
    commands = {name.lower() for _, name in _COMMENT_STRING_OR_CALL.findall(text) if name}
    if commands.isdisjoint(_SUITE_COMMANDS):
        return None
    variables = dict.fromkeys(_ENABLED, "ON") | {
        "IREE_ROCM_TEST_TARGET_CHIP": arch,
        "IREE_HIP_TEST_TARGET_CHIP": arch,
        "ROCEMU_SUITE_COMMANDS": ";".join(_SUITE_COMMANDS),
        "ROCEMU_IGNORED_COMMANDS": ";".join(commands.difference(_LANGUAGE, _DEFINED_BY_SCRIPT)),
    }
    suites = (_suite(path.parent, words) for words in _suite_calls(path, text, variables))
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
    return [[word for word in call.split(";") if word] for call in recorded]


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


def _suite(folder: Path, words: list[str]) -> Suite | None:
    fields: dict[str, list[str]] = {}
    values: list[str] = []
    for word in words:
        if _KEYWORDS.fullmatch(word):
            values = fields.setdefault(word.removesuffix("S"), [])
        else:
            values.append(word)
    if "hip" not in map(str.lower, fields.get("DRIVER", ())):
        return None
    input_type = [f"--iree-input-type={name}" for name in fields.get("INPUT_TYPE", ())]
    return Suite(
        name="".join(fields.get("NAME", ())),
        sources=tuple((folder / name).resolve() for name in fields.get("SRC", ())),
        compiler_flags=(*input_type, *fields.get("COMPILER_FLAG", ())),
        runtime_flags=tuple(flag for flag in fields.get("RUNNER_ARG", ()) if flag != _DEFAULT_MODE),
        labels=tuple(fields.get("LABEL", ())),
        will_fail=not _FALSE.fullmatch("".join(fields.get("WILL_FAIL", ()))),
    )

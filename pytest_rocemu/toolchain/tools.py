"""Finds a clang and an lld that know AMD GPUs, and runs them."""

import functools
import importlib.util
import os
import re
import shutil
import subprocess
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from pytest_rocemu.errors import CompileError, RocemuError
from pytest_rocemu.toolchain.file_states import state_of

TIMEOUT_SECONDS = 600

# Kernels are compiled without these, which are meant for the host's compiler.
_IGNORED_VARIABLES = ("CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH", "CCC_OVERRIDE_OPTIONS")
# All that clang, the linkers and the system's loader take from the environment.
_HEEDED_VARIABLES = (
    *_IGNORED_VARIABLES,
    *("LIBRARY_PATH", "COMPILER_PATH", "CLANG_NO_DEFAULT_CONFIG", "SOURCE_DATE_EPOCH"),
    *("ROCM_PATH", "HIP_PATH", "HIP_DEVICE_LIB_PATH", "LD_RUN_PATH", "LD_LIBRARY_PATH"),
)


@dataclass(frozen=True)
class Toolchain:
    clang: tuple[str, ...]
    linker: tuple[str, ...]


def find_toolchain(compiler: str | os.PathLike[str] | None = None) -> Toolchain:
    """The clang named here or by `ROCEMU_CLANG`, or else the one in the ziglang wheel."""
    name = os.fspath(compiler or os.environ.get("ROCEMU_CLANG", ""))
    if not name:
        return _zig_toolchain(_ziglang_program())
    program = shutil.which(os.path.expanduser(name))
    if program is None:
        raise RocemuError(
            f"Cannot find the compiler {name!r}. Correct compiler= or ROCEMU_CLANG, "
            "or leave both out to use the clang that came with pytest-rocemu."
        )
    path = Path(program).absolute()
    return _zig_toolchain(path) if path.name == "zig" else Toolchain((str(path),), _linker(path))


@functools.cache
def _ziglang_program() -> Path:
    package = importlib.util.find_spec("ziglang")
    if package is None or package.origin is None:
        raise RocemuError("There is no compiler. Run `pip install ziglang`, or set ROCEMU_CLANG.")
    return Path(package.origin).with_name("zig")


def cxx_library_folders() -> list[str]:
    """ziglang's libc++ headers, which serve whichever clang compiles."""
    try:
        return [str(_ziglang_program().with_name("lib") / "libcxx" / "include")]
    except RocemuError:
        return []


@functools.cache
def _zig_toolchain(zig: Path) -> Toolchain:
    resources = zig.resolve().with_name("lib")
    return Toolchain((str(zig), "clang", f"-resource-dir={resources}"), (str(zig), "ld.lld"))


def _linker(clang: Path) -> tuple[str, ...]:
    """The lld that was installed with this clang, or else ziglang's."""
    version = re.search(r"(-\d+)?$", clang.name)
    for linker in (
        clang.with_name(f"ld.lld{version[0] if version else ''}"),
        clang.resolve().with_name("ld.lld"),
    ):
        if os.access(linker, os.X_OK):
            return (str(linker),)
    return _zig_toolchain(_ziglang_program()).linker


def heeded_variables() -> str:
    """For a cache key."""
    return repr([os.environ.get(name) for name in _HEEDED_VARIABLES])


def program_files(program: str) -> list[str]:
    """A program and the shared libraries that it loads. Nothing for a script."""
    if not os.path.isfile(program):
        return []
    with open(program, "rb") as file:
        if file.read(4) != b"\x7fELF":
            return []
    return [program, *_libraries(program, state_of(program), heeded_variables())]


@functools.cache
def _libraries(program: str, *what_decides_them: str) -> list[str]:
    environment = dict(os.environ, LD_TRACE_LOADED_OBJECTS="1")  # As ldd does.
    listed = subprocess.run([program, "--version"], capture_output=True, env=environment).stdout
    return re.findall(r" => (.+) \(0x", os.fsdecode(listed))


def kernel_environment() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if name not in _IGNORED_VARIABLES}


def run_tool(
    command: Sequence[str],
    failure: str,
    stdin: bytes = b"",
    environment: Mapping[str, str] | None = None,
) -> bytes:
    """The tool's output. If it fails, a CompileError with `failure` and the tool's message."""
    return run_for_messages(command, failure, stdin, environment).stdout


def run_for_messages(
    command: Sequence[str],
    failure: str,
    stdin: bytes = b"",
    environment: Mapping[str, str] | None = None,
    cwd: str | None = None,
) -> subprocess.CompletedProcess[bytes]:
    """The same, with its warnings."""
    try:
        result = subprocess.run(
            command,
            input=stdin,
            capture_output=True,
            env=environment or kernel_environment(),
            cwd=cwd,
            timeout=TIMEOUT_SECONDS,
        )
    except subprocess.TimeoutExpired:
        raise CompileError(f"{failure}: it took more than {TIMEOUT_SECONDS} s.") from None
    except (OSError, ValueError) as error:
        raise RocemuError(f"{failure}: cannot run {command[0]}: {error}.") from None
    if result.returncode:
        raise CompileError(f"{failure}:\n{complaint_of(result)}")
    return result


def complaint_of(failed: subprocess.CompletedProcess[bytes]) -> str:
    return failed.stderr.decode(errors="replace").rstrip() or f"exit status {failed.returncode}"

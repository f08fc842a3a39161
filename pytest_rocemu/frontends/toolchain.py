"""Finds a clang and an lld that know AMD GPUs, and runs them."""

import functools
import importlib.util
import os
import re
import shutil
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from pytest_rocemu.errors import CompileError, RocemuError

TIMEOUT_SECONDS = 600
MAX_MESSAGE_CHARACTERS = 20_000

# These would change the output behind the cache's back.
_IGNORED_VARIABLES = ("CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH", "CCC_OVERRIDE_OPTIONS")


@dataclass(frozen=True)
class Toolchain:
    clang: tuple[str, ...]
    linker: tuple[str, ...]

    @property
    def identity(self) -> str:
        """Changes when the compiler is replaced, and costs no process to find out."""
        program = os.stat(self.clang[0])
        return f"{self.clang} {self.linker} {program.st_size} {program.st_mtime_ns}"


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


def run_tool(command: Sequence[str], failure: str, stdin: bytes = b"") -> bytes:
    """The tool's output. If it fails, a CompileError with `failure` and the tool's message."""
    environment = {
        name: value
        for name, value in os.environb.items()
        if name.decode(errors="replace") not in _IGNORED_VARIABLES
    }
    try:
        result = subprocess.run(
            command, input=stdin, capture_output=True, env=environment, timeout=TIMEOUT_SECONDS
        )
    except subprocess.TimeoutExpired:
        raise CompileError(f"{failure}: it took more than {TIMEOUT_SECONDS} s.") from None
    except (OSError, ValueError) as error:
        raise RocemuError(f"{failure}: cannot run {command[0]}: {error}.") from None
    if result.returncode:
        message = result.stderr.decode(errors="replace").rstrip()[:MAX_MESSAGE_CHARACTERS]
        raise CompileError(f"{failure}:\n{message or f'exit status {result.returncode}'}")
    return result.stdout

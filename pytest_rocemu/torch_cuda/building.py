"""Builds `shim.cpp` for the installed torch, whose C++ interface changes with each release."""

import os
import shlex
import shutil
import tempfile
from pathlib import Path

from pytest_rocemu.cache import Cache, digest
from pytest_rocemu.errors import CompileError, RocemuError
from pytest_rocemu.progress import step
from pytest_rocemu.toolchain.tools import run_tool

_SOURCE = Path(__file__).with_name("shim.cpp")
_SHIMS = Cache("torch")


def find_compiler() -> list[str]:
    command = shlex.split(os.environ.get("CXX") or "g++")
    if not (command and shutil.which(command[0])):
        raise RocemuError(
            f"PyTorch's cuda device needs g++, to build a small library once, and "
            f"{' '.join(command)} is not on PATH. Install it (apt install g++), or set CXX."
        )
    return command


def shim_for(torch_folder: Path) -> bytes:
    """A shared library. It finds torch's own among those that are loaded already."""
    key = digest(_SOURCE.read_bytes(), (torch_folder / "version.py").read_bytes())
    return _SHIMS.get_or_build(key, lambda: _build(torch_folder))


def _build(torch_folder: Path) -> bytes:
    compiler = find_compiler()
    with tempfile.TemporaryDirectory(prefix="rocemu-") as folder, step("Building the cuda device"):
        library = Path(folder, "shim.so")
        options = ["-std=c++20", "-shared", "-fPIC", "-s", "-w", f"-I{torch_folder / 'include'}"]
        needed = [f"-L{torch_folder / 'lib'}", "-lc10", "-ltorch_cpu", "-ltorch_python"]
        command = [*compiler, *options, str(_SOURCE), "-o", str(library), *needed]
        try:
            run_tool(command, "Cannot build PyTorch's cuda device")
        except CompileError as error:
            raise RocemuError(f"{error}\nIt needs g++ 11 or later, and torch's headers.") from None
        return library.read_bytes()

"""AMD's device libraries, in the files where clang looks for them."""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from pytest_rocemu.cache import Cache, digest
from pytest_rocemu.errors import RocemuError
from pytest_rocemu.toolchain.file_states import state_of
from pytest_rocemu.toolchain.tools import run_tool

FOLDER = "amdgcn/bitcode"

_CACHE = Cache("hipcc-tools")
# The constants by which the libraries are specialised.
_SWITCHES = ("finite_only", "unsafe_math", "daz_opt", "correctly_rounded_sqrt")
_CONSTANTS = ("finite_only_opt", "unsafe_math_opt", "daz_opt", "correctly_rounded_sqrt32")
_CONTROLS = {
    "opencl": {},
    **{f"oclc_abi_version_{abi}": {"ABI_version": f"i32 {abi}"} for abi in (400, 500, 600)},
    "oclc_wavefrontsize64_on": {"wavefrontsize64": "i8 1", "wavefrontsize_log2": "i32 6"},
    "oclc_wavefrontsize64_off": {"wavefrontsize64": "i8 0", "wavefrontsize_log2": "i32 5"},
    **{
        f"oclc_{switch}_{state}": {constant: f"i8 {value}"}
        for switch, constant in zip(_SWITCHES, _CONSTANTS, strict=True)
        for value, state in enumerate(("off", "on"))
    },
}


def libraries_beside(amd_headers: Path) -> list[Path]:
    return [amd_headers.with_name("lib") / name for name in ("ocml.bc", "ockl.bc")]


def device_libraries(
    clang: Path, amd_headers: Path, architectures: Iterable[str]
) -> Iterator[tuple[str, bytes]]:
    """The files, by their places in a ROCm."""
    for library in libraries_beside(amd_headers):
        yield f"{FOLDER}/{library.name}", library.read_bytes()
    versions = {
        f"oclc_isa_version_{name[3:]}": {"ISA_version": f"i32 {_isa_number(name)}"}
        for name in architectures
    }
    for name, constants in (_CONTROLS | versions).items():
        yield f"{FOLDER}/{name}.bc", _bitcode(clang, constants)


def known_architectures(clang: Path) -> list[str]:
    """Also those that we do not emulate, since projects build for many at once."""
    command = ["sh", "-c", '"$0" -target amdgcn-amd-amdhsa -mcpu=help 2>&1', str(clang)]
    listed = os.fsdecode(run_tool(command, "Cannot list the compiler's architectures"))
    return re.findall(r"^\s+(gfx[\w-]+)$", listed, re.MULTILINE)


def _bitcode(clang: Path, constants: dict[str, str]) -> bytes:
    text = "".join(
        f"@__oclc_{name} = linkonce_odr hidden addrspace(4) constant {value}\n"
        for name, value in constants.items()
    ).encode()
    command = [str(clang), "-target", "amdgcn-amd-amdhsa", "-nogpulib", "-x", "ir"]
    command += ["-c", "-emit-llvm", "-Xclang", "-disable-llvm-passes", "-", "-o", "-"]
    return _CACHE.get_or_build(
        digest(state_of(str(clang)), text, *command),
        lambda: run_tool(command, "Cannot prepare the device libraries", text),
    )


def _isa_number(architecture: str) -> int:
    """9402 for gfx942. A generic processor counts as its family's first."""
    if generic := re.fullmatch(r"gfx(\d+)(?:-(\d))?-generic", architecture):
        return 1000 * int(generic[1]) + 100 * int(generic[2] or 0)
    if parts := re.fullmatch(r"gfx(\d+)(\d)([0-9a-f])", architecture):
        return 1000 * int(parts[1]) + 100 * int(parts[2]) + int(parts[3], 16)
    raise RocemuError(f"Unknown architecture {architecture!r}. `rocemu targets` lists them.")

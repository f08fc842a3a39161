"""`rocemu doctor`: what is installed, and what a missing piece would enable."""

import argparse
import os
import platform
import tempfile
from collections.abc import Callable
from importlib import metadata
from typing import NamedTuple

from pytest_rocemu.cache import Cache, cache_folder
from pytest_rocemu.cli import version_line
from pytest_rocemu.errors import RocemuError
from pytest_rocemu.hip import library_folder
from pytest_rocemu.targets import all_architectures
from pytest_rocemu.toolchain.programs import compilers
from pytest_rocemu.toolchain.tools import find_toolchain
from pytest_rocemu.toolchain.triton_versions import check_triton_version
from pytest_rocemu.torch_cuda.building import find_compiler

_TRIAL_KERNEL = "__global__ void square(int* x) { x[threadIdx.x] = threadIdx.x * threadIdx.x; }"


class Piece(NamedTuple):
    name: str
    enables: str
    describe: Callable[[], str]
    """Says what is installed, or raises a `RocemuError` with the remedy."""
    required: bool = False


def main(arguments: list[str]) -> int:
    argparse.ArgumentParser("rocemu doctor", description="Check this machine.").parse_args(
        arguments
    )
    cores = len(os.sched_getaffinity(0))
    print(
        f"{version_line()}, Python {platform.python_version()}, {platform.machine()}, {cores} cores"
    )
    healthy = True
    for piece in _PIECES:
        try:
            print(f"ok       {piece.name}: {piece.describe()}", flush=True)
        except RocemuError as error:
            healthy &= not piece.required
            print(f"{'BROKEN' if piece.required else 'missing':9}{piece.name}: {error}")
            print(f"{'':9}It would enable {piece.enables}.", flush=True)
    return 0 if healthy else 1


def _emulator() -> str:
    from pytest_rocemu import Device

    with Device(all_architectures()[0]) as device:
        squares = device.zeros(4, "int32")
        device.compile(_TRIAL_KERNEL)["square"].launch(grid=1, block=4, args=(squares,))
        if squares.numpy().tolist() != [0, 1, 4, 9]:
            raise RocemuError(f"a trial kernel computed {squares.numpy()}. Please report this.")
    return f"ran a trial kernel, with {_versions('numba', 'numpy')}"


def _cache() -> str:
    try:
        tempfile.TemporaryFile(dir=Cache("clang").make_folder()).close()
    except OSError as error:
        raise RocemuError(f"{error}. Set ROCEMU_CACHE_DIR to a writable folder.") from None
    return str(cache_folder())


def _program_compilers() -> str:
    served: dict[object, list[str]] = {}
    for target in all_architectures():
        best = next(iter(compilers.find_compilers([target.arch])), None)
        served.setdefault(best, []).append(target.arch)
    unserved = served.pop(None, None)
    found = [f"{compiler} for {', '.join(names)}" for compiler, names in served.items()]
    if unserved:
        raise RocemuError("; ".join([*found, compilers.why_no_compiler(unserved)]))
    return "; ".join(found)


def _rocm() -> str:
    if installed := list(compilers.installed_rocms()):
        return "; ".join(map(str, installed))
    raise RocemuError("no hipcc in ROCM_PATH, /opt/rocm or PATH. Nothing else needs it.")


def _cuda_device() -> str:
    return f"{' '.join(find_compiler())} builds it on first use"


def _triton() -> str:
    _extra("triton", "", "triton").describe()
    check_triton_version(metadata.version("triton"))
    return _versions("triton")


def _versions(*packages: str) -> str:
    return ", ".join(f"{name} {metadata.version(name)}" for name in packages)


def _extra(name: str, enables: str, *packages: str) -> Piece:
    def describe() -> str:
        try:
            return _versions(*packages)
        except metadata.PackageNotFoundError:
            raise RocemuError(f"pip install 'pytest-rocemu[{name}]'") from None

    return Piece(f"extra {name}", enables, describe)


_PIECES = (
    Piece("kernel compiler", "compile()", lambda: find_toolchain().clang[0], required=True),
    Piece("emulator", "running kernels", _emulator, required=True),
    Piece("libamdhip64.so", "running programs", lambda: str(library_folder()), required=True),
    Piece("cache", "fast second runs", _cache),
    Piece("hipcc", "building HIP programs with `rocemu hipcc`", _program_compilers),
    Piece("ROCm", "building programs on AMD's libraries, such as rocPRIM", _rocm),
    _extra("iree", "IREE modules and .mlir tests", "iree-base-compiler", "iree-base-runtime"),
    Piece("extra triton", "Triton kernels, and HIP's headers for `rocemu hipcc`", _triton),
    _extra("models", "PyTorch models, through IREE", "torch", "transformers"),
    Piece("torch's cuda device", "tensors on an emulated GPU", _cuda_device),
)

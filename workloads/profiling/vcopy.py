"""Copies an array of doubles on the GPU, through HIP's C interface."""

import argparse
import array
import ctypes
import os
import sys
from ctypes import byref, c_int, c_size_t, c_void_p

SYMBOL = b"_Z7vecCopyPdS_S_ii"
TO_DEVICE, TO_HOST = 1, 2


def code_object(path: str | None) -> bytes:
    if path:
        with open(path, "rb") as file:
            return file.read()
    from pytest_rocemu.frontends.clang import compile_source
    from pytest_rocemu.library.machine import Machine

    if not (machine := Machine.inherited()):
        sys.exit("vcopy: start it with `rocemu profile` or `rocemu run`, or give --code")
    return compile_source(os.path.splitext(__file__)[0] + ".hip", machine.target).data


def copy(code: bytes, values: bytes, block: int, iterations: int) -> bytes:
    library = ctypes.CDLL("libamdhip64.so")

    def hip(function: str, *arguments: object) -> None:
        if status := getattr(library, f"hip{function}")(*arguments):
            sys.exit(f"vcopy: hip{function} failed with status {status}")

    module, kernel, source, destination = (c_void_p() for _ in range(4))
    size, count = c_size_t(len(values)), len(values) // 8
    hip("ModuleLoadData", byref(module), code)
    hip("ModuleGetFunction", byref(kernel), module, SYMBOL)
    hip("Malloc", byref(source), size)
    hip("Malloc", byref(destination), size)
    hip("Memcpy", source, values, size, TO_DEVICE)
    arguments = source, c_void_p(), destination, c_int(count), c_int(0)
    pointers = (c_void_p * len(arguments))(*map(ctypes.addressof, arguments))
    grid = -(-count // block)
    for _ in range(iterations):
        hip("ModuleLaunchKernel", kernel, grid, 1, 1, block, 1, 1, 0, None, pointers, None)
    result = ctypes.create_string_buffer(len(values))
    hip("Memcpy", result, destination, size, TO_HOST)
    return result.raw


def main() -> None:
    parser = argparse.ArgumentParser("vcopy", description=__doc__)
    parser.add_argument("-n", type=int, default=1 << 20, help="how many doubles")
    parser.add_argument("-b", type=int, default=256, help="work-items in a workgroup")
    parser.add_argument("-i", type=int, default=1, help="how many dispatches")
    parser.add_argument("--code", help="vcopy.hip, compiled beforehand")
    options = parser.parse_args()
    if min(options.n, options.b, options.i) < 1:
        parser.error("-n, -b and -i must be above 0")
    values = array.array("d", range(1, options.n + 1)).tobytes()
    if copy(code_object(options.code), values, options.b, options.i) != values:
        sys.exit("vcopy: the copy differs from its source")


if __name__ == "__main__":
    main()

"""tinygrad's emulator on the kernels of `against_host`, at sizes that it finishes in seconds."""

import importlib
import os
import struct
import sys
from collections.abc import Iterator

import numpy as np

from benchmarks.against_host import SOURCE, Case, on_host
from benchmarks.measuring import Figure, best_time
from pytest_rocemu.codeobject.loader import load_code_object
from pytest_rocemu.frontends.clang import compile_source
from pytest_rocemu.targets import find_target

VARIABLE = "ROCEMU_BENCHMARK_TINYGRAD"
"""The path of a checkout. Without it, this group measures nothing."""

_ARCHITECTURES = {"gfx950": "cdna", "gfx1100": "rdna3", "gfx1201": "rdna4"}
_CASES = [
    Case("f32 arithmetic, 2^14 x 300", "arithmetic", 1, 2**14, 2**14, (2**6, 1), (256, 1), 0),
    Case("naive f32 matmul, 64^3", "matmul", 2, 64**2, 64, (4, 4), (16, 16), 0),
    Case("vector add, 2^16", "add", 2, 2**16, 2**16, (2**8, 1), (256, 1), 0),
]


def measure(target: str) -> Iterator[Figure]:
    if not (checkout := os.environ.get(VARIABLE)) or target not in _ARCHITECTURES:
        return
    sys.path.insert(0, checkout)
    for case in _CASES:
        host_build, expected = on_host(case)
        native, seconds = best_time(host_build), _on_tinygrad(case, target, expected)
        yield Figure(f"tinygrad: {case.title}", seconds, None, "clang -O3 -march=native", native)


def _on_tinygrad(case: Case, target: str, expected: np.ndarray) -> float:
    run_asm = importlib.import_module("test.mockgpu.amd.emu").run_asm
    code = load_code_object(compile_source(SOURCE, target).data, find_target(target))
    kernel = code.find_kernel(case.kernel)
    # It reads code, arguments and data straight from this process's memory.
    instructions = np.frombuffer(code.image(0), np.uint8)[kernel.entry :]
    arrays = [*case.arrays(), np.zeros(case.items, np.float32)]
    packed = struct.pack(f"<{len(arrays)}Qi", *(array.ctypes.data for array in arrays), case.n)
    arguments = np.frombuffer(packed.ljust(kernel.kernarg_size + 64, b"\0"), np.uint8)

    def launch() -> None:
        run_asm(
            *(instructions.ctypes.data, instructions.size, *case.grid, 1, *case.block, 1),
            arguments.ctypes.data,
            kernel.descriptor.rsrc2,
            arch=_ARCHITECTURES[target],
        )

    seconds = best_time(launch, repeats=1)
    np.testing.assert_allclose(arrays[-1], expected, rtol=1e-4, atol=1e-6)
    return seconds

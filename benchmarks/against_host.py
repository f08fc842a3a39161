"""Kernels on one thread, against the same source under `clang -O3 -march=native`."""

import ctypes
import functools
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from benchmarks.measuring import Figure, allowance, best_time
from pytest_rocemu import Device
from pytest_rocemu.frontends.toolchain import find_toolchain

SOURCE = Path(__file__).with_name("kernels.c")


class Case(NamedTuple):
    title: str
    kernel: str
    inputs: int
    items: int
    n: int
    grid: tuple[int, ...]
    block: tuple[int, ...]
    limit: float

    def arrays(self) -> list[np.ndarray]:
        random = np.random.default_rng(0)
        return [random.random(self.items, np.float32) for _ in range(self.inputs)]


CASES = [
    Case("f32 arithmetic, 2^20 x 300", "arithmetic", 1, 2**20, 2**20, (2**12,), (256,), 2),
    Case("naive f32 matmul, 512^3", "matmul", 2, 512**2, 512, (32, 32), (16, 16), 2),
    Case("vector add, 2^24", "add", 2, 2**24, 2**24, (2**16,), (256,), 8),
]


@functools.cache
def host_library() -> ctypes.CDLL:
    toolchain = find_toolchain()
    with tempfile.TemporaryDirectory() as folder:
        compiled, library = f"{folder}/kernels.o", f"{folder}/kernels.so"
        flags = ["-O3", "-march=native", "-fPIC", "-c"]
        subprocess.run([*toolchain.clang, *flags, SOURCE, "-o", compiled], check=True)
        subprocess.run([*toolchain.linker, "-shared", compiled, "-o", library], check=True)
        return ctypes.CDLL(library)


@functools.cache
def on_host(case: Case) -> tuple[float, np.ndarray]:
    """The time that the host build takes, and its result."""
    arrays = [*case.arrays(), np.zeros(case.items, np.float32)]
    pointers = [ctypes.c_void_p(array.ctypes.data) for array in arrays]
    return best_time(lambda: host_library()[case.kernel](*pointers, case.n)), arrays[-1]


def on_emulator(case: Case, target: str, **options: Any) -> float:
    with Device(target, threads=1, **options) as device:
        buffers = [*map(device.to_device, case.arrays()), device.zeros(case.items)]
        launch = device.compile(SOURCE)[case.kernel].launch
        seconds = best_time(functools.partial(launch, case.grid, case.block, (*buffers, case.n)))
        np.testing.assert_array_equal(buffers[-1].numpy(), on_host(case)[1])
    return seconds


def measure(target: str) -> Iterator[Figure]:
    for case in CASES:
        seconds, limit = on_emulator(case, target), case.limit * allowance(target)
        yield Figure(case.title, seconds, limit, "clang -O3 -march=native", on_host(case)[0])

"""Kernels on one thread, against the same source under `clang -O3 -march=native`."""

import contextlib
import ctypes
import functools
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from benchmarks.measuring import Figure, allowance, best_times, settle
from pytest_rocemu import Device
from pytest_rocemu.toolchain.tools import find_toolchain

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
    Case("vector add, 2^24", "add", 2, 2**24, 2**24, (2**16,), (256,), 2),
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


def on_host(case: Case) -> tuple[Callable[[], object], np.ndarray]:
    """A call of the host build, and the array that it writes."""
    arrays = [*case.arrays(), np.zeros(case.items, np.float32)]
    pointers = [array.ctypes.data_as(ctypes.c_void_p) for array in arrays]
    return functools.partial(host_library()[case.kernel], *pointers, case.n), arrays[-1]


@contextlib.contextmanager
def on_emulator(
    case: Case, target: str, threads: int = 1, **options: Any
) -> Iterator[tuple[Callable[[], object], Device]]:
    """A launch, whose last result must equal the host's; and its device."""
    with Device(target, threads=threads, **options) as device:
        buffers = [*map(device.to_device, case.arrays()), device.zeros(case.items)]
        launch = device.compile(SOURCE)[case.kernel].launch
        yield functools.partial(launch, case.grid, case.block, (*buffers, case.n)), device
        native, expected = on_host(case)
        native()
        np.testing.assert_array_equal(buffers[-1].numpy(), expected)


def measure(target: str) -> Iterator[Figure]:
    for case in CASES:
        with on_emulator(case, target) as (launch, _):
            settle(launch)
            emulated, native = best_times(launch, on_host(case)[0])
        limit = case.limit * allowance(target)
        yield Figure(case.title, emulated, limit, "clang -O3 -march=native", native)

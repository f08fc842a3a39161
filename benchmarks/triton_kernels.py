"""Triton kernels on one thread, against NumPy's sgemm and against Triton's interpreter."""

import functools
import multiprocessing
import os
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from benchmarks.measuring import Figure, allowance, best_time, settle
from pytest_rocemu import Device
from pytest_rocemu.targets import find_target
from pytest_rocemu.workloads.triton import references

LARGE_TILE, SMALL_TILE = (128, 128, 64), (64, 64, 32)
TILES = (32, 32, 32), (64, 64, 64), LARGE_TILE, (256, 256, 64)


class Case(NamedTuple):
    """A sum if there is no `tile`, and otherwise a product."""

    title: str
    shape: tuple[int, ...]
    dtype: DTypeLike
    tile: tuple[int, int, int] | None = None

    def inputs(self) -> list[np.ndarray]:
        return [references.normal(seed, self.shape, self.dtype) for seed in (0, 1)]

    def time(self, place: Callable[[np.ndarray], Any], repeats: int = 5) -> float:
        """Of a launch, whose result is checked. `place` turns an array into an argument."""
        # Triton reads TRITON_INTERPRET when a kernel is defined.
        from pytest_rocemu.workloads.triton.elementwise import BLOCK, add_kernel
        from pytest_rocemu.workloads.triton.matmul import launch_matmul

        a, b = self.inputs()
        arguments = [place(array) for array in (a, b, np.zeros(self.shape, np.float32))]
        if self.tile:
            launch = functools.partial(launch_matmul, *arguments, self.tile)
        else:
            launch = functools.partial(add_kernel[(a.size // BLOCK,)], *arguments, a.size, BLOCK)
        settle(launch)
        seconds = best_time(launch, repeats)
        expected = references.matmul(a, b) if self.tile else a + b
        np.testing.assert_allclose(arguments[2].numpy(), expected, atol=1e-3 if self.tile else 0)
        return seconds


AGAINST_INTERPRETER = [
    Case("Triton add, 2^20", (2**20,), np.float32),
    Case("Triton matmul, 512^3 in 64x64x32", (512, 512), np.float16, SMALL_TILE),
]


def gemms(target: str) -> list[Case]:
    dtypes = {"fp16": np.float16, "fp8": references.fp8_of(find_target(target))}
    tile = (128, 128, 32) if target in ("gfx908", "gfx90a", "gfx942") else LARGE_TILE  # less LDS
    return [
        Case(f"Triton {name} GEMM, 1024^3", (1024, 1024), dtype, tile)
        for name, dtype in dtypes.items()
    ]


def emulated(case: Case, target: str, **options: Any) -> float:
    from pytest_rocemu.triton import activate

    with Device(target, threads=1, **options) as device, activate(device):
        return case.time(device.to_device)


def sgemm(case: Case) -> float:
    a, b = (matrix.astype(np.float32) for matrix in case.inputs())
    return best_time(functools.partial(np.matmul, a, b, out=np.empty_like(a)))


@functools.cache
def interpreted() -> list[float]:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as new_process:
        return new_process.submit(_interpret).result()


def _interpret() -> list[float]:
    os.environ["TRITON_INTERPRET"] = "1"
    import torch

    return [case.time(torch.from_numpy, repeats=2) for case in AGAINST_INTERPRETER]


def measure(target: str) -> Iterator[Figure]:
    for case in gemms(target):
        limit = 8 * allowance(target) if target in ("gfx950", "gfx1250") else 15  # summed by rule
        yield Figure(case.title, emulated(case, target), limit, "NumPy's sgemm", sgemm(case))
    if target in ("gfx950", "gfx1250"):
        times = {tile: emulated(gemms(target)[0]._replace(tile=tile), target) for tile in TILES}
        reference, limit = sgemm(gemms(target)[0]), 2.5 * allowance(target)
        for tile, seconds in times.items():
            title = f"the fp16 GEMM in tiles of {'x'.join(map(str, tile))}"
            yield Figure(title, seconds, limit, "NumPy's sgemm", reference)
    for case, reference in zip(AGAINST_INTERPRETER, interpreted(), strict=True):
        limit = allowance(target) / 20
        yield Figure(case.title, emulated(case, target), limit, "TRITON_INTERPRET=1", reference)

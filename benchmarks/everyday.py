"""A dozen everyday kernels, against PoCL on the same source."""

import functools
import os
import statistics
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

from benchmarks.measuring import Figure, allowance, best_times, settle
from pytest_rocemu import Device

SOURCE = Path(__file__).with_name("everyday.cl")
COUNT, BLOCK = 1 << 22, 256
# With the number of work-items of each.
KERNELS = {
    "reduction": COUNT,
    "scan": COUNT // 4,
    "histogram": COUNT // 64,
    "global_histogram": COUNT // 2,
    "bitonic_sort": COUNT // 16,
    "stencil": COUNT,
    "transpose": COUNT,
    "gather": COUNT,
    "sparse_rows": COUNT // 16,
    "private_array": COUNT // 64,
    "divergent_loop": COUNT // 32,
    "binary_search": COUNT // 16,
}
Run = tuple[Callable[[], object], Callable[[], np.ndarray]]  # a launch, and a look at its result


@functools.cache
def _input() -> np.ndarray:
    return np.random.default_rng(0).integers(0, 1 << 32, COUNT, np.uint32)


def on_emulator(device: Device, name: str) -> Run:
    out = device.zeros(COUNT, np.uint32)
    arguments = device.to_device(_input()), out, COUNT
    launch = device.compile(SOURCE)[name].launch
    return functools.partial(launch, KERNELS[name] // BLOCK, BLOCK, arguments), out.numpy


def on_pocl(name: str) -> Run:
    os.environ["POCL_MAX_PTHREAD_COUNT"] = os.environ["POCL_CPU_MAX_CU_COUNT"] = "1"
    import pyopencl as cl
    from pyopencl.array import to_device

    (platform,) = (each for each in cl.get_platforms() if "Portable" in each.name)
    queue = cl.CommandQueue(cl.Context(platform.get_devices()))
    kernel = getattr(cl.Program(queue.context, SOURCE.read_text()).build(), name)
    source, out = to_device(queue, _input()), to_device(queue, np.zeros(COUNT, np.uint32))
    arguments = queue, (KERNELS[name],), (BLOCK,), source.data, out.data, np.uint32(COUNT)
    return lambda: kernel(*arguments).wait(), out.get


def measure(target: str) -> Iterator[Figure]:
    slack, ratios = allowance(target), []
    with Device(target, threads=1) as device:
        for name in KERNELS:
            (ours, result), (theirs, expected) = on_emulator(device, name), on_pocl(name)
            settle(ours)
            emulated, native = best_times(ours, theirs)
            np.testing.assert_array_equal(result(), expected())
            ratios.append(emulated / native)
            yield Figure(name.replace("_", " "), emulated, 1.5 * slack, "PoCL", native)
    mean = statistics.geometric_mean(ratios)
    yield Figure("their geometric mean, over PoCL", mean, 0.7 * slack, unit="x")

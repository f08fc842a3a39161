"""How launches scale: over threads, over the size of the grid, and down to nothing."""

import functools
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.against_host import CASES, SOURCE
from benchmarks.measuring import Figure, allowance, best_time
from pytest_rocemu import Device

_ITEMS = 2**21
_LAUNCHES = 1000


def _arithmetic(target: str, threads: int, items: int) -> tuple[float, int]:
    """The time for a grid of `items`, and then the emulator's private memory in bytes."""
    with Device(target, threads=threads) as device:
        inputs, results = device.to_device(np.ones(items, np.float32)), device.zeros(items)
        launch = device.compile(SOURCE)[CASES[0].kernel].launch
        seconds = best_time(
            functools.partial(launch, items // 256, 256, (inputs, results, items)), 3
        )
        values = results.numpy()
        np.testing.assert_array_equal(values, _expected_for_ones())
        status = Path(f"/proc/{device.client.emulator.pid}/status").read_text()
    return seconds, 1024 * int(status.partition("RssAnon:")[2].split()[0])


def _expected_for_ones() -> np.float32:
    a, b, c = np.float32([1, 0.5, 0.25])
    for _ in range(100):
        a = np.float32(np.float64(a) * 0.75 + np.float64(c))
        b -= a
        c = b * np.float32(0.125)
    return c


def _empty_launch(target: str) -> float:
    with Device(target, threads=1) as device:
        launch = device.compile(SOURCE)["empty"].launch
        return best_time(lambda: [launch(1, 64) for _ in range(_LAUNCHES)]) / _LAUNCHES


def measure(target: str) -> Iterator[Figure]:
    usual, usual_memory = _arithmetic(target, 1, _ITEMS)
    large, large_memory = _arithmetic(target, 1, 10 * _ITEMS)
    shared, _ = _arithmetic(target, 2, 10 * _ITEMS)
    yield Figure("a large grid on 2 threads", shared, 0.56, "1 thread", large)
    yield Figure("ten times the grid", large, 11, "the usual grid", usual)
    megabytes = large_memory / 2**20, usual_memory / 2**20
    yield Figure("its emulator memory", megabytes[0], 1.01, "the usual grid", megabytes[1], "MiB")
    yield Figure("an empty launch from Python", _empty_launch(target), 2e-4 * allowance(target))

"""How launches scale: over threads, over the size of the grid, and down to nothing."""

from collections.abc import Iterator
from pathlib import Path

from benchmarks.against_host import CASES, SOURCE, Case, on_emulator
from benchmarks.measuring import Figure, allowance, best_time, best_times
from pytest_rocemu import Device

_ITEMS = 2**21
_LAUNCHES = 1000


def _arithmetic(items: int) -> Case:
    return CASES[0]._replace(items=items, n=items, grid=(items // 256,))


def _private_mib(device: Device) -> float:
    status = Path(f"/proc/{device.client.emulator.pid}/status").read_text()
    return int(status.partition("RssAnon:")[2].split()[0]) / 1024


def _memory_for_both_grids(target: str) -> Iterator[float]:
    """Without the default checks, whose tables take a bounded and varying amount."""
    with (
        on_emulator(_arithmetic(_ITEMS), target, sanitize="none") as (usual_grid, device),
        on_emulator(_arithmetic(10 * _ITEMS), target, sanitize="none") as (large_grid, _),
    ):
        for launch in usual_grid, large_grid:  # The devices share one emulator.
            launch()
            yield _private_mib(device)


def _empty_launch(target: str) -> float:
    with Device(target, threads=1) as device:
        launch = device.compile(SOURCE)["empty"].launch
        return best_time(lambda: [launch(1, 64) for _ in range(_LAUNCHES)]) / _LAUNCHES


def measure(target: str) -> Iterator[Figure]:
    with (
        on_emulator(_arithmetic(_ITEMS), target) as (usual_grid, _),
        on_emulator(_arithmetic(10 * _ITEMS), target) as (large_grid, _),
        on_emulator(_arithmetic(10 * _ITEMS), target, threads=2) as (two_threads, _),
    ):
        # Ten launches take as long as the large one, so the machine's noise is the same for both.
        tenfold, large, shared = best_times(
            lambda: [usual_grid() for _ in range(10)], large_grid, two_threads, repeats=15
        )
    yield Figure("a large grid on 2 threads", shared, 0.56, "1 thread", large)
    yield Figure("ten times the grid", large, 11, "the usual grid", tenfold / 10)
    usual_memory, large_memory = _memory_for_both_grids(target)
    yield Figure(
        "its emulator memory, with no checks",
        large_memory,
        1.01,
        "the usual grid",
        usual_memory,
        "MiB",
    )
    yield Figure("an empty launch from Python", _empty_launch(target), 2e-4 * allowance(target))

"""What every benchmark shares: a row of the table, and a way to time things."""

import time
from collections.abc import Callable
from typing import NamedTuple


class Figure(NamedTuple):
    """`limit` is on the ratio to the reference, or on `value` itself if there is none."""

    work: str
    value: float
    limit: float | None
    against: str = ""
    reference: float | None = None
    unit: str = "s"

    @property
    def judged(self) -> float:
        return self.value if self.reference is None else self.value / self.reference

    @property
    def is_met(self) -> bool:
        return self.limit is None or self.judged <= self.limit


def best_time(work: Callable[[], object], repeats: int = 5) -> float:
    """The shortest wall time of `repeats` runs, after one that warms the caches."""
    return best_times(work, repeats=repeats)[0]


def best_times(*works: Callable[[], object], repeats: int = 5) -> list[float]:
    """The same for several, which take turns so that a slow spell of the machine hits them all."""
    _, *rounds = ([wall_time(work) for work in works] for _ in range(1 + repeats))
    return [min(times) for times in zip(*rounds, strict=True)]


def settle(*launches: Callable[[], object]) -> None:
    """Repeat each for long enough that its hot blocks have been fused in the background."""
    for launch in launches:
        until = time.perf_counter() + 0.7
        while time.perf_counter() < until:
            launch()


def wall_time(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def allowance(target: str) -> int:
    """Wave32 targets issue twice the instructions for the same work, and get twice the time."""
    return 1 if target.startswith("gfx9") else 2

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
    work()
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return min(times)


def allowance(target: str) -> int:
    """Wave32 targets issue twice the instructions for the same work, and get twice the time."""
    return 1 if target.startswith("gfx9") else 2

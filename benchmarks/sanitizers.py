"""What `sanitize="all"` costs, on one thread."""

from collections.abc import Iterator

from benchmarks.against_host import CASES, on_emulator
from benchmarks.measuring import Figure, best_times


def measure(target: str) -> Iterator[Figure]:
    for case in CASES:
        with (
            on_emulator(case, target) as (without, _),
            on_emulator(case, target, sanitize="all") as (with_checks, _),
        ):
            plain, checked = best_times(without, with_checks)
        yield Figure(f"{case.title}, all checks", checked, 10, "no checks", plain)

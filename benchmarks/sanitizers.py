"""What `sanitize="all"` costs, on one thread."""

from collections.abc import Iterator

from benchmarks.against_host import CASES, on_emulator
from benchmarks.measuring import Figure


def measure(target: str) -> Iterator[Figure]:
    for case in CASES:
        plain, checked = (on_emulator(case, target, sanitize=checks) for checks in ((), "all"))
        yield Figure(f"{case.title}, all checks", checked, 10, "no checks", plain)

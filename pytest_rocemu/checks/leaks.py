"""`leak`: allocations that are still alive when a HIP program ends."""

from collections import Counter
from collections.abc import Iterable

_MOST_LISTED = 10


def leak_report(pid: int, allocations: Iterable[tuple[str, int]]) -> str | None:
    """`allocations` are kinds and sizes. Equal ones are folded."""
    counts = Counter(allocations)
    if not counts:
        return None
    largest_first = sorted(counts.items(), key=lambda item: -item[0][1] * item[1])
    listed = [f"{count} x {kind} of {size} bytes" for (kind, size), count in largest_first]
    total = sum(size * count for (_, size), count in counts.items())
    rest = ", ..." if len(listed) > _MOST_LISTED else ""
    return (
        f"leak: process {pid} ended with {total} bytes allocated: "
        f"{', '.join(listed[:_MOST_LISTED])}{rest}. Free them with hipFree or hipHostFree."
    )

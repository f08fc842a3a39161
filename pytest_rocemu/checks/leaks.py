"""`leak`: allocations that are still alive when a HIP program ends."""

from collections import Counter
from collections.abc import Iterable, Iterator

from pytest_rocemu.engine.monitors import Allocated, Monitor

_MOST_LISTED = 10


class LeakMonitor(Monitor):
    def __init__(self) -> None:
        self._alive: set[Allocated] = set()

    def on_allocation(self, memory: Allocated) -> None:
        self._alive.add(memory)

    def on_free(self, memory: Allocated) -> None:
        self._alive.discard(memory)

    def on_exit(self, pid: int) -> Iterator[tuple[str, str]]:
        leaked, self._alive = self._alive.copy(), set()
        if leaked:
            yield "leak", _report(pid, leaked)


def _report(pid: int, leaked: Iterable[Allocated]) -> str:
    """Equal allocations are folded."""
    counts = Counter((memory.kind, memory.size) for memory in leaked)
    largest_first = sorted(counts.items(), key=lambda item: -item[0][1] * item[1])
    listed = [f"{count} x {kind} of {size} bytes" for (kind, size), count in largest_first]
    total = sum(size * count for (_, size), count in counts.items())
    rest = ", ..." if len(listed) > _MOST_LISTED else ""
    return (
        f"leak: process {pid} ended with {total} bytes allocated: "
        f"{', '.join(listed[:_MOST_LISTED])}{rest}. Free them with hipFree or hipHostFree."
    )

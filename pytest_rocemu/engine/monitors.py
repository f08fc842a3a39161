"""How checks, counters, coverage and tracing learn of a client's launches and allocations."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

from pytest_rocemu.engine.launch import Launch, Outcome

Results = Callable[[Outcome], Mapping[str, Any]]
"""Called when a launch has ended. It gives fields of the launch's `Dispatch`."""


class Allocated(NamedTuple):
    """Memory that the client asked for."""

    address: int
    size: int
    kind: str
    gpu: int | None  # None for the host's memory


class Monitor:
    """It lasts as long as one client's GPUs, and is called from any of their threads."""

    def on_launch(self, launch: Launch) -> Results | None:
        """Before it starts. This is the time to add to its `watches`."""
        return None

    def on_allocation(self, memory: Allocated) -> None: ...

    def on_free(self, memory: Allocated) -> None: ...

    def on_exit(self, pid: int) -> Iterable[tuple[str, str]]:
        """What it finds when a program has ended: the check's name, and the report."""
        return ()

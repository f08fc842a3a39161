"""The record of one kernel launch."""

import operator
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from pytest_rocemu.errors import RocemuError

Dim3 = tuple[int, int, int]

KEPT_DISPATCHES = 10_000
"""How many of a device's latest records are kept."""


class Resources(NamedTuple):
    """What a kernel takes from the GPU, by its code object."""

    vgprs: int
    agprs: int
    sgprs: int
    lds_bytes: int
    scratch_bytes: int
    wave_size: int


class UnknownCounter(RocemuError, KeyError):
    __str__ = RocemuError.__str__  # without KeyError's quotes


class Counters(dict[str, int]):
    """By AMD's names, without `_sum`. It is empty unless counters were asked for."""

    def __missing__(self, name: str) -> int:
        if not self:
            raise UnknownCounter(
                "This dispatch has no counters. Use Device(counters=True), mark the test "
                "rocemu_counters, or pass --rocemu-counters."
            )
        import difflib

        similar = ", ".join(difflib.get_close_matches(str(name).upper(), self, cutoff=0.5))
        raise UnknownCounter(f"There is no counter {name}. Similar ones: {similar or 'none'}.")


@dataclass(slots=True)
class Dispatch:
    kernel: str
    """The kernel's name, demangled."""
    symbol: str
    """Its name in the code object."""
    resources: Resources
    grid: Dim3
    """Workgroups."""
    block: Dim3
    """Work-items in each workgroup."""
    shared: int
    """Bytes of dynamic LDS."""
    id: int
    """Counts the launches of one device or program, from 1."""
    gpu: int
    duration: float
    """Seconds that the emulation took on this host; not an estimate for a real GPU."""
    instructions: int
    """Instructions executed, each counted once for its whole wave."""
    fault: str | None = None
    """The report, if the kernel faulted."""
    output: str = ""
    """What the kernel printed."""
    stream: int = 0
    pid: int = 0
    """The process that launched it, in a trace or a program's records."""
    thread: int = 0
    """In a trace: the thread and the call that caused it."""
    correlation: int = 0
    start: int = 0
    """Nanoseconds of the host's monotonic clock."""
    end: int = 0
    occupancy: int = 0
    """How many of its waves one CU can hold."""
    counters: Mapping[str, int] = field(default_factory=Counters)
    lines: Mapping[str, Sequence[Sequence[int]]] = field(default_factory=dict)
    """With `coverage`, for each source file: the lines that ran, and all that have code."""
    checks: Sequence[str] = ()
    """The checks that watched it."""
    checked_in_part: Sequence[str] = ()
    """Those of them that did not see all of it."""
    silenced: Sequence[str] = ()
    """The suppressions that silenced a finding in it."""

    def __iter__(self) -> Iterator[Any]:
        """Its fields, like those of the other events."""
        return iter(_FIELDS(self))

    @classmethod
    def _make(cls, fields: Sequence[Any]) -> "Dispatch":
        kernel, symbol, resources, *rest = fields
        dispatch = cls(kernel, symbol, Resources(*resources), *rest)
        dispatch.counters = Counters(dispatch.counters)
        return dispatch

    def __str__(self) -> str:
        used = self.resources
        return (
            f"{self.kernel} grid={_times(self.grid)} block={_times(self.block)} "
            f"lds={used.lds_bytes + self.shared} vgprs={used.vgprs} sgprs={used.sgprs} "
            f"scratch={used.scratch_bytes} {self.duration * 1e3:.3f} ms"
            + (" FAULTED" if self.fault else "")
        )


_FIELDS = operator.attrgetter(*Dispatch.__slots__)


def _times(extents: Dim3) -> str:
    return "x".join(map(str, extents))

"""What a traced program did. Times are nanoseconds of the host's monotonic clock."""

from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase
from typing import Any, NamedTuple

from pytest_rocemu.runtime.records import Dispatch

HOST = -1  # in place of a GPU's number
MOST_RECORDS = 5_000_000


class Call(NamedTuple):
    """A call of HIP or RCCL, or a ROCTx mark or range, whose name is its message."""

    domain: str  # "hip", "hip_compiler", "rccl" or "marker"
    name: str
    pid: int
    thread: int
    correlation: int
    start: int
    end: int
    result: int = 0
    rank: int | None = None  # of the communicator that an RCCL call was given


class Copy(NamedTuple):
    source: int  # a GPU, or HOST
    destination: int
    size: int
    stream: int
    pid: int
    thread: int
    correlation: int
    start: int
    end: int

    @property
    def direction(self) -> str:
        sides = ("HOST" if gpu == HOST else "DEVICE" for gpu in (self.source, self.destination))
        return "_TO_".join(sides)


class MemoryEvent(NamedTuple):
    operation: str  # "ALLOCATE" or "FREE"
    gpu: int
    address: int
    size: int
    pid: int
    thread: int
    correlation: int
    start: int
    end: int


RECORD_TYPES = (Call, Copy, MemoryEvent)
"""A record travels as its type's place here, followed by its fields."""


class Trace:
    """The records of a program and its children, each kind in the order of their starts."""

    def __init__(self, messages: Iterable[Sequence[Any]], dispatches: Iterable[Dispatch]) -> None:
        kinds: tuple[list[Any], ...] = [], [], []
        for kind, *fields in messages:
            kinds[kind].append(RECORD_TYPES[kind](*fields))
        self.calls: list[Call] = _in_order(kinds[0])
        self.copies: list[Copy] = _in_order(kinds[1])
        self.memory_events: list[MemoryEvent] = _in_order(kinds[2])
        self.kernels: list[Dispatch] = _in_order(each for each in dispatches if each.correlation)

    def find(self, name: str = "*", **fields: Any) -> list[Call]:
        """The calls whose name matches a glob, and whose other `fields` have these values."""
        named = (call for call in self.calls if fnmatchcase(call.name, name))
        return [call for call in named if all(getattr(call, k) == v for k, v in fields.items())]

    def kernels_of(self, call: Call) -> list[Dispatch]:
        return [kernel for kernel in self.kernels if kernel.correlation == call.correlation]

    def copies_of(self, call: Call) -> list[Copy]:
        return [copy for copy in self.copies if copy.correlation == call.correlation]

    def __repr__(self) -> str:
        counts = len(self.calls), len(self.kernels), len(self.copies)
        return "<Trace of {} calls, {} kernels and {} copies>".format(*counts)


def _in_order(records: Iterable[Any]) -> list[Any]:
    return sorted(records, key=lambda record: record.start)

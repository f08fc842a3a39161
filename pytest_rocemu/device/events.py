"""The one stream of events from which logs, traces, profiles and verdicts are made.

An event travels as its type's name, followed by its fields. Times are nanoseconds of the host's
monotonic clock.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, get_args

from pytest_rocemu.device.records import Dispatch

HOST = -1  # in place of a GPU's number


class Finding(NamedTuple):
    """Something that fails a run. A kernel's comes just after its `Dispatch`."""

    check: str  # `docs/plugin.md` lists them
    report: str
    kernel: str | None = None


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
    arguments: Mapping[str, Any] = {}  # by the names of its parameters in C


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


class Started(NamedTuple):
    """A traced process, with the facts that the names of its trace's files may hold."""

    pid: int
    command: Sequence[str]
    facts: Mapping[str, str]  # by rocprofv3's keys, such as "ppid"
    variables: Mapping[str, str]  # those that the tracer asked for


class FailedCalls(NamedTuple):
    """Of a program that has ended: how often each call returned each error."""

    counts: Mapping[str, int]


class Flushed(NamedTuple):
    """All that had happened when the client asked has been sent."""


Event = Dispatch | Finding | Call | Copy | MemoryEvent | Started | FailedCalls | Flushed
Emit = Callable[[Event], object]

_TYPES = {kind.__name__: kind for kind in get_args(Event)}


def encode(event: Event) -> tuple[Any, ...]:
    return type(event).__name__, *event


def decode(message: Sequence[Any]) -> Event:
    event: Event = _TYPES[message[0]]._make(message[1:])
    return event

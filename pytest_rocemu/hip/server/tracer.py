"""Records a program's calls, and ties the work that they queue to them."""

import functools
import itertools
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

from pytest_rocemu.hip.trace import HOST, MOST_RECORDS, RECORD_TYPES, Call, Copy, MemoryEvent
from pytest_rocemu.runtime.server.memory import Allocation, Kind


@dataclass(slots=True)
class Cause:
    """The call that is running, or that queued the work that is."""

    tracer: "Tracer"
    name: str
    pid: int
    thread: int
    correlation: int
    start: int
    rank: int | None = None

    def record(self, kind: type, *fields: Any, start: int | None = None) -> None:
        identity = self.pid, self.thread, self.correlation
        self.tracer.send(kind, (*fields, *identity, start or self.start, time.monotonic_ns()))


# A stream runs each piece of work in the context that submitted it. None while not tracing.
cause: ContextVar[Cause | None] = ContextVar("cause", default=None)


class Tracer:
    """One for all the programs of a session, so that correlation ids are unique among them."""

    def __init__(self, report: Callable[[Any], None]) -> None:
        self.paused: set[int] = set()
        """Process ids."""
        self._report = report
        self._correlations = itertools.count(1)
        self._sent = itertools.count(1)

    def enter(self, name: str, pid: int, thread: int) -> None:
        if pid in self.paused:
            cause.set(None)
        else:
            cause.set(Cause(self, name, pid, thread, next(self._correlations), time.monotonic_ns()))

    def leave(self, result: int) -> None:
        call = cause.get()
        if call and (domain := _domain_of(call.name)):
            times = call.start, time.monotonic_ns()
            identity = call.pid, call.thread, call.correlation
            self.send(Call, (domain, call.name, *identity, *times, int(result), call.rank))

    def send(self, kind: type, fields: tuple[Any, ...]) -> None:
        number = next(self._sent)
        if number <= MOST_RECORDS:
            self._report((RECORD_TYPES.index(kind), *fields))
        elif number == MOST_RECORDS + 1:
            self._report(
                f"The trace is cut off at its limit of {MOST_RECORDS:,} records. "
                "Trace less of the program, with roctxProfilerPause and roctxProfilerResume."
            )


@functools.cache
def _domain_of(function: str) -> str | None:
    if function.startswith(("roctx", "rocemu")):
        return None
    if function.startswith("nccl"):
        return "rccl"
    return "hip_compiler" if function.startswith("__") else "hip"


@contextmanager
def caused_by(call: Cause | None) -> Iterator[None]:
    token = cause.set(call)
    try:
        yield
    finally:
        cause.reset(token)


def _holder(allocation: Allocation | None) -> int:
    if allocation is None or allocation.kind in (Kind.PINNED, Kind.REGISTERED):
        return HOST
    return allocation.gpu


def record_copy(
    source: Allocation | None, destination: Allocation | None, size: int, stream: int, start: int
) -> None:
    if (call := cause.get()) and size:
        call.record(Copy, _holder(source), _holder(destination), size, stream, start=start)


def record_memory(operation: str, allocation: Allocation) -> None:
    if call := cause.get():
        where = _holder(allocation), allocation.address, allocation.size
        call.record(MemoryEvent, operation, *where, start=time.monotonic_ns())

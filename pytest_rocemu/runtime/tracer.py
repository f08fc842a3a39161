"""Records a client's calls, and ties the work that they queue to them."""

import functools
import itertools
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

from pytest_rocemu.device.events import HOST, Call, Copy, Emit, Finding, MemoryEvent
from pytest_rocemu.engine.monitors import Allocated, Monitor

MOST_RECORDS = 5_000_000
RCCL_PREFIXES = ("nccl", "msccl")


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
        self.tracer.send(kind(*fields, *identity, start or self.start, time.monotonic_ns()))


# A stream runs each piece of work in the context that submitted it. None while not tracing.
cause: ContextVar[Cause | None] = ContextVar("cause", default=None)


class Tracer:
    """One for all the programs of a session, so that correlation ids are unique among them."""

    def __init__(self, emit: Emit) -> None:
        self.paused: set[int] = set()
        """Process ids."""
        self._emit = emit
        self._correlations = itertools.count(1)
        self._sent = itertools.count(1)

    def enter(self, name: str, pid: int, thread: int) -> None:
        if pid in self.paused:
            cause.set(None)
        else:
            cause.set(Cause(self, name, pid, thread, next(self._correlations), time.monotonic_ns()))

    def leave(self, result: int, arguments: Mapping[str, Any]) -> None:
        call = cause.get()
        if call and (domain := _domain_of(call.name)):
            times = call.start, time.monotonic_ns()
            identity = call.pid, call.thread, call.correlation
            self.send(Call(domain, call.name, *identity, *times, int(result), call.rank, arguments))

    def send(self, event: Call | Copy | MemoryEvent) -> None:
        number = next(self._sent)
        if number <= MOST_RECORDS:
            self._emit(event)
        elif number == MOST_RECORDS + 1:
            report = (
                f"The trace is cut off at its limit of {MOST_RECORDS:,} records. "
                "Trace less of the program, with roctxProfilerPause and roctxProfilerResume."
            )
            self._emit(Finding("trace", report))


@functools.cache
def _domain_of(function: str) -> str | None:
    if function.startswith(("roctx", "rocemu", "hiprtc")):
        return None
    if function.startswith(RCCL_PREFIXES):
        return "rccl"
    return "hip_compiler" if function.startswith("__") else "hip"


@contextmanager
def caused_by(call: Cause | None) -> Iterator[None]:
    token = cause.set(call)
    try:
        yield
    finally:
        cause.reset(token)


def record_copy(source: int | None, to: int | None, size: int, stream: int, start: int) -> None:
    """Each side is a GPU, or None for the host."""
    if (call := cause.get()) and size:
        call.record(Copy, _number(source), _number(to), size, stream, start=start)


class AllocationTracer(Monitor):
    def on_allocation(self, memory: Allocated) -> None:
        self._record("ALLOCATE", memory)

    def on_free(self, memory: Allocated) -> None:
        self._record("FREE", memory)

    def _record(self, operation: str, memory: Allocated) -> None:
        if call := cause.get():
            where = _number(memory.gpu), memory.address, memory.size
            call.record(MemoryEvent, operation, *where, start=time.monotonic_ns())


def _number(gpu: int | None) -> int:
    return HOST if gpu is None else gpu

"""Remembers who has touched which bytes, and judges each new operation against that."""

import collections
import threading
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, Protocol

from pytest_rocemu.checks.order.clocks import Clock, Timeline, covers, joined, ticks
from pytest_rocemu.checks.order.footprints import (
    CHUNK_BYTES,
    CHUNK_SHIFT,
    Footprint,
    Touch,
    first_address,
    spread,
    without,
)
from pytest_rocemu.checks.order.operations import Conflict, Name, Operation, missing_fence

MOST_TOUCHES_PER_CHUNK = 128
_MOST_SIGNALLERS = 64


class Layout(Protocol):
    def is_the_runtimes(self, address: int, size: int) -> bool: ...

    def is_shared_with_host(self, address: int, size: int) -> bool: ...

    def is_cached(self, address: int, size: int) -> bool: ...


class _Trace(NamedTuple):
    operation: Operation
    touch: Touch
    bits: int


class History:
    """Of one process. Its threads share what they know, by means that we cannot see."""

    def __init__(self, layout: Layout, report: Callable[[Conflict], None], is_on: bool) -> None:
        self.host = Timeline("on the host")
        self._layout, self._report, self._is_on = layout, report, is_on
        self._lock = threading.RLock()
        self._traces: dict[int, list[_Trace]] = {}
        self._running: dict[Operation, Callable[[], Footprint]] = {}
        self._signallers: collections.deque[Operation] = collections.deque(maxlen=_MOST_SIGNALLERS)
        self.everything: Clock = {}
        """All that has started."""
        self._floor = 0

    def learn(self, timeline: Timeline, clock: Clock) -> None:
        """What happens next on `timeline` comes after `clock`."""
        if clock:
            with self._lock:
                timeline.clock = joined(timeline.clock, clock, self._floor)

    def must_follow(self, timeline: Timeline) -> bool:
        """Whether anything, earlier or later, could be unordered with its next operation."""
        with self._lock:
            if timeline.is_alone and covers(timeline.clock, self.everything, self._floor):
                if self.everything:
                    self._traces, self.everything, self._floor = {}, {}, next(ticks)
                    self._signallers.clear()
                return False
        return self._is_on

    def note(
        self,
        timeline: Timeline,
        name: Name,
        footprint: Callable[[], Footprint],
        party: object = None,
    ) -> None:
        """An operation whose bytes are known beforehand. Those of one party never conflict."""
        if self.must_follow(timeline):
            known = self._of_the_program(footprint())
            with self._lock:
                operation = self.begin(timeline, name, lambda: known)
                operation.party = party or operation.party
                self.end(operation)

    def begin(
        self, timeline: Timeline, name: Name, footprint: Callable[[], Footprint]
    ) -> Operation:
        """An operation whose bytes become known as it runs."""
        with self._lock:
            operation = Operation(name, timeline, next(ticks))
            operation.clock = timeline.clock = {**timeline.clock, timeline.number: operation.tick}
            self.everything = {**self.everything, timeline.number: operation.tick}
            self._running[operation] = footprint
        return operation

    def end(self, operation: Operation) -> None:
        with self._lock:
            footprint = self._running.pop(operation)()
            operation.fences, operation.clock = footprint.fences, operation.timeline.clock
            if footprint.chunks:
                self._judge(operation, footprint)

    def forget(self, address: int, size: int) -> None:
        """The addresses are handed out anew."""
        with self._lock:
            for chunk, _ in spread(address, size) if self._traces else ():
                self._traces.pop(chunk, None)

    def _of_the_program(self, footprint: Footprint) -> Footprint:
        for chunk in list(footprint.chunks):
            if self._layout.is_the_runtimes(chunk << CHUNK_SHIFT, CHUNK_BYTES):
                del footprint.chunks[chunk]
        return footprint

    def _judge(self, operation: Operation, footprint: Footprint) -> None:
        for clock in self._signals_to(operation, footprint):
            self.learn(operation.timeline, clock)
        operation.clock = operation.timeline.clock
        if self._writes_for_the_host(footprint):  # The program may be polling those bytes.
            self.learn(self.host, operation.clock)
            self._signallers.append(operation)
        suspects: dict[Operation, Conflict] = {}
        for chunk, touch, bits in footprint:
            if touch is not Touch.POLL and bits:
                self._enter(chunk, _Trace(operation, touch, bits), suspects)
        signallers = self._all_signallers() if suspects else []
        for other, conflict in suspects.items():
            is_excused = any(each.may_have_ordered(other, operation) for each in signallers)
            if not is_excused and other.party is not operation.party:
                self._report(conflict)

    def _enter(self, chunk: int, new: _Trace, suspects: dict[Operation, Conflict]) -> None:
        operation, kept = new.operation, []
        for old in self._traces.get(chunk, ()):
            if old.operation is not operation and (common := old.bits & new.bits):
                sides = (old.operation, old.touch), (operation, new.touch)
                is_after = operation.follows(old.operation)
                if is_after or old.operation.follows(operation):
                    is_suspect = bool(missing_fence(*sides)) and self._is_cached(chunk)
                else:
                    is_suspect = new.touch.conflicts_with(old.touch)
                if is_suspect and old.operation not in suspects:
                    suspects[old.operation] = Conflict(first_address(chunk, common), sides)
                if is_after and new.touch in (Touch.WRITE, old.touch):
                    old = old._replace(bits=without(old.bits, new.bits))
            if old.bits:
                kept.append(old)
        self._traces[chunk] = [*kept[1 - MOST_TOUCHES_PER_CHUNK :], new]

    def _signals_to(self, operation: Operation, footprint: Footprint) -> Iterator[Clock]:
        """What the operation has learned through flags in memory."""
        samples = [each for each in footprint if each[1] in (Touch.SAMPLE, Touch.POLL)]
        running = {other: peek() for other, peek in self._running.items()} if samples else {}
        for chunk, touch, bits in samples:
            if touch is Touch.POLL and self._is_shared(chunk):
                yield self.host.clock
            traces = self._traces.get(chunk, []) + [
                _Trace(other, *touched)
                for other, so_far in running.items()
                for touched in so_far.chunks.get(chunk, {}).items()
            ]
            for other in traces:
                if touch.learns_from(other.touch) and bits & other.bits:
                    if not operation.follows(other.operation):
                        operation.flag_setters.add(other.operation.tick)
                    yield other.operation.clock

    def _all_signallers(self) -> Sequence[Operation]:
        running = (
            each for each, peek in self._running.items() if self._writes_for_the_host(peek())
        )
        return [*self._signallers, *running]

    def _writes_for_the_host(self, footprint: Footprint) -> bool:
        return any(touch.writes and self._is_shared(chunk) for chunk, touch, _ in footprint)

    def _is_cached(self, chunk: int) -> bool:
        return self._layout.is_cached(chunk << CHUNK_SHIFT, CHUNK_BYTES)

    def _is_shared(self, chunk: int) -> bool:
        return self._layout.is_shared_with_host(chunk << CHUNK_SHIFT, CHUNK_BYTES)

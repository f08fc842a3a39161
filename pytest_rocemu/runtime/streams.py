"""Streams: queues of work that run in order, each beside the others."""

import collections
import contextvars
import functools
import threading
import time
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, NamedTuple

from pytest_rocemu.checks.order.clocks import Clock, Timeline, ticks
from pytest_rocemu.errors import RocemuError
from pytest_rocemu.runtime.protocol import Disconnected

if TYPE_CHECKING:
    from pytest_rocemu.runtime.node import Node

Work = Callable[[], object]

_LINGER_SECONDS = 1.0
_FOREIGN_POLL_SECONDS = 0.001
_PATIENCE_SECONDS = 0.25
_MOST_HELD = 1024
_MOST_QUEUED = 16384  # as many packets as one of ROCm's queues takes
_MOST_STAGED_BYTES = 256 << 20


class Marker:
    """A point in a stream."""

    __slots__ = ("clock", "position", "stream")

    def __init__(self, stream: "Stream", position: int) -> None:
        self.stream, self.position = stream, position
        self.clock: Clock = {}
        """What came before it, once it is reached."""

    def reached(self) -> bool:
        return self.stream.completed >= self.position

    def was_awaited(self) -> bool:
        return self.reached() and self.stream.awaited >= self.position

    def release(self) -> None:
        """Stop holding back the work before it."""
        self.stream.release(self.position)

    def wait(self, waiter: "Node") -> Clock:
        """`waiter` may be another client. It is then told if the stream's client has gone."""
        owner = self.stream.node
        self.release()
        if waiter is owner:
            if not self.reached():
                owner.wait_until(self.reached)
            return self.clock
        while not waiter.wait_until(self.reached, _FOREIGN_POLL_SECONDS):
            if owner.closed.is_set() and not self.reached():
                raise RocemuError(
                    "The process that recorded an IPC event ended before reaching it."
                )
        return waiter.history.everything  # The other may have waited for any of it.


class _Step(NamedTuple):
    work: Work
    end: Marker
    known: Clock
    """To the host, when it was submitted."""
    tick: int
    time: float
    staged_bytes: int


class Stream:
    """It has a thread only while it has work, and for a moment after."""

    def __init__(
        self, node: "Node", gpu: int, number: int, on_error: Callable[[Exception], None]
    ) -> None:
        self.node = node
        self.gpu = gpu
        self.number = number
        self.completed = 0
        self.awaited = 0
        """The position that the program is waiting for, or last was."""
        name = f"stream {number}" if number else "the null stream"
        self.timeline = Timeline(f"in {name} of GPU {gpu}")
        """That of the running work."""
        self._tail = Marker(self, 0)
        self._released = 0
        self._follows: dict[int, int] = {}  # positions in other streams, by their timelines
        self._own = self.timeline
        self._branches: list[Timeline] = []
        self._on_error = on_error
        self._queue: collections.deque[_Step] = collections.deque()
        self._staged_bytes = 0
        self._more_work = threading.Condition(node.lock)
        self._staffed = False

    def submit(self, work: Work, staged_bytes: int = 0) -> Marker:
        """`work` runs in the caller's context, which tells a tracer what it is for."""
        node, work = self.node, functools.partial(contextvars.copy_context().run, work)
        with node.lock:
            end = self._tail = Marker(self, self._tail.position + 1)
            known = node.history.host.clock
            self._queue.append(_Step(work, end, known, next(ticks), time.monotonic(), staged_bytes))
            self._staged_bytes += staged_bytes
            node.busy_streams.add(self)
            if not node.hold or len(self._queue) > _MOST_HELD:
                self._released = end.position
            if not self._staffed:
                node.retain()
                self._staffed = True
                threading.Thread(target=self._drain, daemon=True).start()
            elif self._released == end.position or len(self._queue) == 1:
                self._more_work.notify()
            return end

    def wait_for_room(self) -> None:
        """Keeps a host from running ahead without bound. It orders nothing for the program."""
        if not self._is_within(1):
            self._tail.release()
            self.node.wait_until(lambda: self._is_within(0.9))  # Waking for each place is slow.

    def _is_within(self, share: float) -> bool:
        return (
            len(self._queue) < share * _MOST_QUEUED
            and self._staged_bytes < share * _MOST_STAGED_BYTES
        )

    def tail(self) -> Marker:
        """The end of what has been submitted so far."""
        return self._tail

    def release(self, position: int) -> None:
        if position > self._released:
            with self.node.lock:
                self._released = max(self._released, position)
                self._more_work.notify()

    def follows(self, marker: Marker) -> bool:
        other = marker.stream
        return other is self or marker.position <= self._follows.get(other._own.number, 0)

    def wait_for(self, marker: Marker) -> None:
        """Later work starts once `marker` is reached."""
        other, history = marker.stream, self.node.history
        with self.node.lock:
            if self.follows(marker):
                return
            if other.node is self.node and marker.was_awaited():
                return history.learn(history.host, marker.clock)
            self._follows[other._own.number] = marker.position
            self.submit(functools.partial(self._follow, marker))

    def enter_branch(self, number: int | None, after: Iterable[Clock]) -> None:
        """For running work: what comes next is in that branch of a graph, or in none."""
        while number is not None and number >= len(self._branches):
            self._branches.append(Timeline(f"of a graph {self._own.place}", self._own))
        self.timeline = self._own if number is None else self._branches[number]
        for clock in (self._own.clock, *after):
            self.node.history.learn(self.timeline, clock)

    def _follow(self, marker: Marker) -> None:
        clock = marker.wait(self.node)
        for timeline in {self.timeline, self._own}:  # No later branch will wait for it again.
            self.node.history.learn(timeline, clock)

    def _drain(self) -> None:
        node = self.node
        try:
            while step := self._next():
                try:
                    step.work()
                except Disconnected:
                    pass
                except Exception as error:
                    self._on_error(error)
                step.end.clock = self.timeline.clock
                del step
                with node.lock:
                    self.completed += 1
                    if not self._queue:
                        node.busy_streams.discard(self)
                    node.notify()
        finally:
            node.release()

    def _next(self) -> _Step | None:
        node = self.node
        with node.lock:
            if not self._queue:
                self._more_work.wait_for(lambda: self._queue, _LINGER_SECONDS)
            while self._queue and node.hold and self._released <= self.completed:
                if node.closed.is_set() or not (pause := node.hold.pause_for(self._queue[0].time)):
                    self._released = self._tail.position
                else:
                    self._more_work.wait(pause)
            if not self._queue or node.closed.is_set():
                self._staffed = False
                return None
            step, timeline = self._queue.popleft(), self.timeline
            self._staged_bytes -= step.staged_bytes
            is_awaited = self.awaited > self.completed and not timeline.branch_of
            timeline.is_alone = is_awaited and len(node.busy_streams) == 1
        timeline.submitted = step.tick
        node.history.learn(timeline, step.known)
        return step


def wait_on_host(node: "Node", markers: Sequence[Marker]) -> None:
    """For a wait that the program has asked for, and that therefore orders what it does next."""
    _await(node, markers)
    for marker in markers:
        node.history.learn(node.history.host, marker.wait(node))


def let_finish(node: "Node", markers: Sequence[Marker]) -> bool:
    """Wait until all are reached, or their streams are stuck. Says whether they were reached."""
    _await(node, markers)
    before = None
    while not node.wait_until(lambda: all(each.reached() for each in markers), _PATIENCE_SECONDS):
        progress = [marker.stream.completed for marker in markers]
        if progress == before and not node.dispatcher.busy:
            return False
        before = progress
    return True


def _await(node: "Node", markers: Sequence[Marker]) -> None:
    for marker in markers:
        if marker.stream.node is node:
            marker.stream.awaited = max(marker.stream.awaited, marker.position)
        marker.release()


def query_on_host(node: "Node", markers: Sequence[Marker]) -> bool:
    """Whether all are reached. If so, the program has as good as waited."""
    if all(marker.reached() for marker in markers):
        wait_on_host(node, markers)
        return True
    for marker in markers:
        marker.release()
    return False

"""Streams: queues of work that run in order, each beside the others."""

import collections
import contextvars
import functools
import threading
from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

from pytest_rocemu.errors import RocemuError
from pytest_rocemu.runtime.protocol import Disconnected

if TYPE_CHECKING:
    from pytest_rocemu.runtime.node import Node

Work = Callable[[], object]

_LINGER_SECONDS = 1.0
_FOREIGN_POLL_SECONDS = 0.001


class Stream:
    """It has a thread only while it has work, and for a moment after."""

    def __init__(
        self, node: "Node", gpu: int, number: int, on_error: Callable[[Exception], None]
    ) -> None:
        self.node = node
        self.gpu = gpu
        self.number = number
        self.completed = 0
        self._submitted = 0
        self._on_error = on_error
        self._queue: collections.deque[Work] = collections.deque()
        self._more_work = threading.Condition(node.lock)
        self._staffed = False

    def submit(self, work: Work) -> "Marker":
        """`work` runs in the caller's context, which tells a tracer what it is for."""
        with self._more_work:
            self._queue.append(functools.partial(contextvars.copy_context().run, work))
            self._submitted += 1
            if self._staffed:
                self._more_work.notify()
            else:
                self.node.retain()
                self._staffed = True
                threading.Thread(target=self._drain, daemon=True).start()
            return self.tail()

    def tail(self) -> "Marker":
        """The end of what has been submitted so far."""
        return Marker(self, self._submitted)

    def wait_for(self, marker: "Marker") -> None:
        """Hold later work back until `marker` is reached."""
        if marker.stream is not self and not marker.reached():
            self.submit(lambda: marker.wait(self.node))

    def _drain(self) -> None:
        try:
            while work := self._next():
                try:
                    work()
                except Disconnected:
                    pass
                except Exception as error:
                    self._on_error(error)
                del work
                with self.node.progress:
                    self.completed += 1
                    self.node.progress.notify_all()
        finally:
            self.node.release()

    def _next(self) -> Work | None:
        with self._more_work:
            self._more_work.wait_for(lambda: self._queue, _LINGER_SECONDS)
            if self._queue and not self.node.closed.is_set():
                return self._queue.popleft()
            self._staffed = False
            return None


class Marker(NamedTuple):
    """A point in a stream."""

    stream: Stream
    position: int

    def reached(self) -> bool:
        return self.stream.completed >= self.position

    def wait(self, waiter: "Node | None" = None) -> None:
        """`waiter` may be another client. It is then told if the stream's client has gone."""
        owner = self.stream.node
        if waiter is None or waiter is owner:
            if not self.reached():
                owner.wait_until(self.reached)
            return
        while not waiter.wait_until(self.reached, _FOREIGN_POLL_SECONDS):
            if owner.closed.is_set() and not self.reached():
                raise RocemuError(
                    "The process that recorded an IPC event ended before reaching it."
                )

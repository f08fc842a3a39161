"""HIP's streams and events: the null stream's ordering, capture, and work on the host's side."""

import functools
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from pytest_rocemu.hip.server.handles import Handle
from pytest_rocemu.hip.server.remote import Remote
from pytest_rocemu.hip.server.status import HipError, Status
from pytest_rocemu.runtime.server import streams
from pytest_rocemu.runtime.server.streams import Marker

if TYPE_CHECKING:
    from pytest_rocemu.hip.server.gpu import Gpu
    from pytest_rocemu.hip.server.graph import Capture, GraphNode
    from pytest_rocemu.hip.server.thread import Thread
    from pytest_rocemu.hip.server.work import Work

NON_BLOCKING = 1
_DEFAULT, _LEGACY, _PER_THREAD = 0, 1, 2


class Agent:
    """A thread of the program that acts for one stream, started when first needed."""

    def __init__(self) -> None:
        self.remote: Remote | None = None
        self.lock = threading.Lock()
        self.kernel_is_running = False


class Stream(Handle):
    INVALID = Status.CONTEXT_IS_DESTROYED

    def __init__(
        self, gpu: "Gpu", flags: int = 0, priority: int = 0, number: int | None = None
    ) -> None:
        super().__init__(gpu.program)
        self.gpu = gpu
        self.flags = flags
        self.priority = priority
        self.number = next(self.program.stream_numbers) if number is None else number
        self.queue = streams.Stream(self.program.node, gpu.index, self.number, self.program.failed)
        self.agent: Agent | None = None
        self.capture: Capture | None = None
        self.capture_tail: list[GraphNode] = []
        gpu.streams.append(self)

    @classmethod
    def from_word(cls, thread: "Thread", word: int) -> "Stream":
        if word == _PER_THREAD or (word == _DEFAULT and thread.defaults_to_own_stream):
            return thread.own_stream
        if word in (_DEFAULT, _LEGACY):
            return thread.gpu.null_stream
        return super().from_word(thread, word)

    def enqueue(self, thread: "Thread", work: "Work", also_in: "Stream | None" = None) -> None:
        """Run `work` later, or add it to the graph that is being captured.

        With `also_in`, it takes its place in the order of that stream too.
        """
        self.program.check_fault(waited=False)
        if self.capture:
            self.capture_tail = [self.capture.add(work, self.capture_tail)]
            return
        for marker in self._predecessors() + (also_in._outstanding() if also_in else []):
            self.queue.wait_for(marker)
        work.submit(thread, self)
        if also_in:
            also_in.queue.wait_for(self.queue.tail())

    def submit(self, work: "Work") -> Marker:
        return self.queue.submit(functools.partial(work.run, self))

    def synchronize(self) -> None:
        for marker in self._outstanding():
            marker.wait()
        self.gpu.check_after_waiting()

    def is_idle(self) -> bool:
        return all(marker.reached() for marker in self._outstanding())

    def hire_agent(self, thread: "Thread") -> None:
        with self.program.node.lock:
            if self.agent:
                return
            self.agent = self.program.agents[self.handle] = Agent()
        if not thread.remote.start_agent(self.handle):
            self.agent = None
            raise HipError(Status.OPERATING_SYSTEM, "cannot start a thread")

    @contextmanager
    def host(self) -> Iterator[Remote]:
        """The program's side, for work that this stream is running."""
        agent = self.agent
        assert agent
        self.program.node.wait_until(lambda: agent.remote)
        assert agent.remote
        with agent.lock:
            yield agent.remote

    def destroy(self) -> None:
        """Work that is already queued still runs."""
        super().destroy()
        if self.capture:
            self.capture.abandon(self)
        if self.agent or not self.queue.tail().reached():
            self.queue.submit(self._retire)
        else:
            self._retire()

    def _retire(self) -> None:
        self.gpu.streams.remove(self)
        if self.agent:
            with self.host() as remote:
                remote.finish(0)

    def _outstanding(self) -> list[Marker]:
        if self.capture:
            raise self.capture.invalidate(Status.STREAM_CAPTURE_UNSUPPORTED)
        return [*self._predecessors(), self.queue.tail()]

    def _predecessors(self) -> list[Marker]:
        """The null stream and the blocking streams wait for each other."""
        if self.flags & NON_BLOCKING:
            return []
        if self is not self.gpu.null_stream:
            return [self.gpu.null_stream.queue.tail()]
        blocking = [stream for stream in self.gpu.streams.copy() if not stream.flags & NON_BLOCKING]
        for stream in blocking:
            if stream.capture:
                raise stream.capture.invalidate(Status.STREAM_CAPTURE_IMPLICIT)
        return [stream.queue.tail() for stream in blocking]


class Recording:
    """One recording of an event. Recording again does not move those who already wait."""

    def __init__(self, stream: Stream) -> None:
        self.marker = stream.queue.tail()
        self._stamp()
        if not self.marker.reached():
            self.marker = stream.queue.submit(self._stamp)

    def _stamp(self) -> None:
        self.time = time.perf_counter()


class Event(Handle):
    def __init__(self, thread: "Thread", flags: int, original: "Event | None" = None) -> None:
        """With `original`, it is this process's handle on another's event."""
        super().__init__(thread.program)
        self.gpu = thread.gpu
        self.flags = flags
        self._original: Event = original._original if original else self
        self._recording: Recording | None = None
        self.captured: tuple[Capture, list[GraphNode]] | None = None

    @property
    def recording(self) -> Recording | None:
        return self._original._recording

    @recording.setter
    def recording(self, recording: Recording) -> None:
        self._original._recording = recording

    def check_not_captured(self) -> None:
        if self.captured and self.captured[0].active:
            raise self.captured[0].invalidate(Status.CAPTURED_EVENT)

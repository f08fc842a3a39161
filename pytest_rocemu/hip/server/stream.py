"""HIP's rules for streams: their order against the null stream, and their capture into graphs."""

import itertools
import threading
from collections.abc import Sequence

from pytest_rocemu.hip.server.gpu import Gpu
from pytest_rocemu.hip.server.graph import Graph, GraphNode
from pytest_rocemu.hip.server.remote import Remote
from pytest_rocemu.hip.server.status import HipError, Status, require
from pytest_rocemu.hip.server.work import Work, Worker
from pytest_rocemu.runtime.streams import Marker, query_on_host, wait_on_host

NON_BLOCKING = 1

_capture_ids = itertools.count(1)


class Streams:
    """Those of one GPU."""

    def __init__(self, gpu: Gpu) -> None:
        self.gpu = gpu
        self.all: list[Stream] = []
        self.null = Stream(self, number=0)


class Stream(Worker):
    INVALID = Status.CONTEXT_IS_DESTROYED

    def __init__(
        self, siblings: Streams, flags: int = 0, priority: int = 0, number: int | None = None
    ) -> None:
        gpu = siblings.gpu
        super().__init__(gpu, next(gpu.process.stream_numbers) if number is None else number)
        self.flags = flags
        self.priority = priority
        self.capture: Capture | None = None
        self.capture_tail: list[GraphNode] = []
        self.cu_mask = 0
        self._siblings = siblings
        self._submitting = threading.Lock()  # A graph takes many places in the queue.
        siblings.all.append(self)

    @property
    def is_null(self) -> bool:
        return self is self._siblings.null

    def enqueue(self, remote: Remote, work: Work, also_in: Sequence["Stream"] = ()) -> None:
        """Run `work` later, or add it to the graph that is being captured.

        It takes its place in the order of the streams `also_in` too.
        """
        self.process.check_fault(waited=False)
        if self.capture:
            for other in also_in:
                self.capture.join(self, other.capture_tail)
            self.capture_tail = [self.capture.add(work, self.capture_tail)]
            for other in also_in:
                other.capture_tail = self.capture_tail
            return
        if remote.is_listening:  # If not, another thread's call may be waiting for this one.
            self.queue.wait_for_room()
        markers = [marker for other in also_in for marker in other._outstanding()]
        with self._submitting:
            for marker in self._predecessors() + markers:
                self.queue.wait_for(marker)
            work.submit(remote, self)
        for other in also_in:
            other.queue.wait_for(self.queue.tail())

    def wait_for_turn(self) -> None:
        """Until new work could start."""
        wait_on_host(self.process.node, self._outstanding())
        self.gpu.check_after_waiting()

    def is_idle(self) -> bool:
        """Whether the program has waited for all that new work would follow."""
        return all(marker.was_awaited() for marker in self._outstanding())

    def synchronize(self) -> None:
        wait_on_host(self.process.node, self._own_work())
        self.gpu.shrink_pools()
        self.gpu.check_after_waiting()

    def query(self) -> None:
        require(query_on_host(self.process.node, self._own_work()), Status.NOT_READY)
        self.gpu.check_after_waiting()

    def destroy(self) -> None:
        if self.capture:
            self.capture.abandon(self)
        super().destroy()

    def _retire(self) -> None:
        super()._retire()
        self._siblings.all.remove(self)

    def _own_work(self) -> list[Marker]:
        """Of all streams, only the null stream answers for others."""
        return self._outstanding() if self.is_null or self.capture else [self.queue.tail()]

    def _outstanding(self) -> list[Marker]:
        if self.capture:
            raise self.capture.invalidate(Status.STREAM_CAPTURE_UNSUPPORTED)
        return [*self._predecessors(), self.queue.tail()]

    def refuse_implicit_capture(self) -> None:
        """The null stream is out of use while a blocking stream captures."""
        for stream in self._siblings.all.copy() if self.is_null else ():
            if stream.capture and not stream.flags & NON_BLOCKING:
                raise HipError(Status.STREAM_CAPTURE_IMPLICIT)

    def _predecessors(self) -> list[Marker]:
        """The null stream and the blocking streams wait for each other."""
        if self.flags & NON_BLOCKING:
            return []
        if not self.is_null:
            return [self._siblings.null.queue.tail()]
        blocking = [each for each in self._siblings.all.copy() if not each.flags & NON_BLOCKING]
        for stream in blocking:
            if stream.capture:
                raise stream.capture.invalidate(Status.STREAM_CAPTURE_IMPLICIT)
        return [stream.queue.tail() for stream in blocking]


class Capture:
    def __init__(
        self, thread: object, origin: Stream, graph: Graph, mode: int, active: set["Capture"]
    ) -> None:
        """It is among those in `active` until it ends."""
        self.thread = thread
        self.origin = origin
        self.graph = graph
        self.mode = mode
        self.id = next(_capture_ids)
        self.invalidated = False
        self.streams: list[Stream] = []
        self.join(origin, [])
        self._active = active
        active.add(self)

    @property
    def active(self) -> bool:
        return self in self._active

    def add(self, work: Work, dependencies: list[GraphNode]) -> GraphNode:
        require(not self.invalidated, Status.STREAM_CAPTURE_INVALIDATED)
        return GraphNode(self.graph, work, dependencies)

    def join(self, stream: Stream, dependencies: list[GraphNode]) -> None:
        """Make the stream's next work depend on these nodes too."""
        if not stream.capture:
            stream.capture, stream.capture_tail = self, []
            self.streams.append(stream)
        stream.capture_tail = list(dict.fromkeys(stream.capture_tail + dependencies))

    def invalidate(self, status: Status) -> HipError:
        self.invalidated = True
        return HipError(status)

    def abandon(self, destroyed: Stream) -> None:
        if destroyed is self.origin:
            self.end()
        else:
            self.streams.remove(destroyed)

    def is_joined(self) -> bool:
        """Whether the origin has waited for all the work of the streams that forked from it."""
        awaited, frontier = set(), self.origin.capture_tail.copy()
        while frontier:
            if (node := frontier.pop()) not in awaited:
                awaited.add(node)
                frontier += node.dependencies
        return all(awaited.issuperset(stream.capture_tail) for stream in self.streams)

    def end(self) -> None:
        self._active.discard(self)
        for stream in self.streams:
            stream.capture, stream.capture_tail = None, []

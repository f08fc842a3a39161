"""What streams run and graphs hold. Each piece is checked when it is made, and never changes."""

import enum
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, ClassVar

from pytest_rocemu.hip.server import structs
from pytest_rocemu.hip.server.status import Status, require
from pytest_rocemu.hip.server.stream import Event, Recording, Stream

if TYPE_CHECKING:
    from pytest_rocemu.hip.server.thread import Thread

_POLL_SECONDS = 0.0005


class NodeType(enum.IntEnum):
    KERNEL = 0
    COPY = 1
    FILL = 2
    HOST = 3
    GRAPH = 4
    EMPTY = 5
    WAIT_EVENT = 6
    RECORD_EVENT = 7
    ALLOCATE = 10
    FREE = 11
    MEMORY_OPERATION = 14


class Work:
    """On its own, it does nothing."""

    TYPE: ClassVar[NodeType] = NodeType.EMPTY

    def describe(self) -> bytes:
        """What a graph node's getter gives back, or nothing if it cannot say."""
        return b""

    def submit(self, thread: "Thread", stream: Stream) -> None:
        """Queue it, on the calling thread."""
        stream.submit(self)

    def run(self, stream: Stream) -> None:
        """Do it, on the stream's thread."""


class HostCall(Work):
    TYPE = NodeType.HOST

    def __init__(self, function: int, data: int, stream_handle: int | None = None) -> None:
        """With `stream_handle`, the function is a stream callback, which is told the status."""
        require(function)
        self._function = function
        self._data = data
        self._stream_handle = stream_handle

    def describe(self) -> bytes:
        return bytes(structs.HostParameters(self._function, self._data))

    def submit(self, thread: "Thread", stream: Stream) -> None:
        stream.hire_agent(thread)
        stream.submit(self)

    def run(self, stream: Stream) -> None:
        with stream.host() as remote:
            stream.program.deliver_output(remote)
            if self._stream_handle is None:
                remote.call(self._function, self._data)
            else:
                status = stream.program.fault or Status.SUCCESS
                remote.call(self._function, self._stream_handle, status, self._data)
            remote.flush()


class EventWork(Work):
    def __init__(self, event: Event) -> None:
        self.event = event

    def describe(self) -> bytes:
        return self.event.handle.to_bytes(8, "little")


class RecordEvent(EventWork):
    TYPE = NodeType.RECORD_EVENT

    def submit(self, thread: "Thread", stream: Stream) -> None:
        self.event.recording, self.event.captured = Recording(stream), None


class WaitEvent(EventWork):
    TYPE = NodeType.WAIT_EVENT

    def submit(self, thread: "Thread", stream: Stream) -> None:
        if recording := self.event.recording:
            stream.queue.wait_for(recording.marker)


class WaitUntil(Work):
    TYPE = NodeType.MEMORY_OPERATION

    def __init__(self, condition: Callable[[], bool]) -> None:
        self._condition = condition

    def run(self, stream: Stream) -> None:
        while not self._condition() and not stream.program.node.closed.is_set():
            time.sleep(_POLL_SECONDS)

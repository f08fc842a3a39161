"""What streams run and graphs hold, and the part of a stream that runs it.

Each piece of work is checked when it is made, and never changes.
"""

import contextvars
import enum
import functools
from typing import ClassVar

from pytest_rocemu.hip.server import structs
from pytest_rocemu.hip.server.agents import Principal
from pytest_rocemu.hip.server.gpu import Gpu
from pytest_rocemu.hip.server.remote import Remote
from pytest_rocemu.hip.server.status import Status, require
from pytest_rocemu.runtime import streams

current_call = contextvars.ContextVar("current_call", default="")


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


class Worker(Principal):
    """A stream, without HIP's rules for ordering and capture."""

    def __init__(self, gpu: Gpu, number: int) -> None:
        super().__init__(gpu.process)
        self.gpu, self.number = gpu, number
        self.queue = streams.Stream(self.process.node, gpu.index, number, self.process.failed)
        gpu.queues.append(self.queue)

    def submit(self, work: "Work") -> streams.Marker:
        return self.queue.submit(functools.partial(work.run, self), work.staged_bytes)

    def destroy(self) -> None:
        """As in ROCm, it waits for its work. HIP does not promise that, so it never hangs."""
        super().destroy()
        if streams.let_finish(self.process.node, [self.queue.tail()]):
            self._retire()
        else:
            self.queue.submit(self._retire)

    def _retire(self) -> None:
        history = self.process.node.history
        history.learn(history.host, self.queue.timeline.clock)
        self.gpu.queues.remove(self.queue)
        if self.agent:
            with self.host() as remote:
                remote.finish(0)


class Work:
    """On its own, it does nothing."""

    TYPE: ClassVar[NodeType] = NodeType.EMPTY
    staged_bytes = 0
    """Of the program's data that it keeps until it runs."""

    def describe(self) -> bytes:
        """What a graph node's getter gives back, or nothing if it cannot say."""
        return b""

    def may_replace(self, other: "Work") -> bool:
        """In an executable graph, where `other` is of its type."""
        return True

    def submit(self, remote: Remote, stream: Worker) -> None:
        """Queue it, on the calling thread."""
        stream.submit(self)

    def run(self, stream: Worker) -> None:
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

    def submit(self, remote: Remote, stream: Worker) -> None:
        stream.hire_agent(remote)
        stream.submit(self)

    def run(self, stream: Worker) -> None:
        # The function and the program's threads may tell each other anything.
        history, timeline = stream.process.node.history, stream.queue.timeline
        history.learn(history.host, timeline.clock)
        with stream.host() as remote:
            stream.process.console.deliver(remote)
            if self._stream_handle is None:
                remote.call(self._function, self._data)
            else:
                status = stream.process.fault or Status.SUCCESS
                remote.call(self._function, self._stream_handle, status, self._data)
            remote.flush()
        history.learn(timeline, history.host.clock)

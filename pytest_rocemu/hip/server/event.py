"""HIP's events, and the work of recording them and waiting for them."""

import time

from pytest_rocemu.hip.server.gpu import Gpu
from pytest_rocemu.hip.server.graph import GraphNode
from pytest_rocemu.hip.server.handles import Handle
from pytest_rocemu.hip.server.remote import Remote
from pytest_rocemu.hip.server.status import Status
from pytest_rocemu.hip.server.stream import Capture
from pytest_rocemu.hip.server.work import NodeType, Work, Worker


class Recording:
    """One recording of an event. Recording again does not move those who already wait."""

    def __init__(self, stream: Worker) -> None:
        self.stream = stream
        self.marker = stream.queue.tail()
        self._stamp()
        if not self.marker.reached():
            self.marker = stream.queue.submit(self._stamp)

    def _stamp(self) -> None:
        self.time = time.perf_counter()


class Event(Handle):
    def __init__(self, gpu: Gpu, flags: int, original: "Event | None" = None) -> None:
        """With `original`, it is this process's handle on another's event."""
        super().__init__(gpu.process)
        self.gpu = gpu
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


class EventWork(Work):
    def __init__(self, event: Event) -> None:
        self.event = event

    def describe(self) -> bytes:
        return self.event.handle.to_bytes(8, "little")


class RecordEvent(EventWork):
    TYPE = NodeType.RECORD_EVENT

    def submit(self, remote: Remote, stream: Worker) -> None:
        self.event.recording, self.event.captured = Recording(stream), None


class WaitEvent(EventWork):
    TYPE = NodeType.WAIT_EVENT

    def submit(self, remote: Remote, stream: Worker) -> None:
        if recording := self.event.recording:
            stream.queue.wait_for(recording.marker)

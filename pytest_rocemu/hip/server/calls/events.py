"""Events."""

import struct

from pytest_rocemu.hip.server.api import LivingStream, Pointer, Unsigned, api
from pytest_rocemu.hip.server.event import Event, RecordEvent, WaitEvent
from pytest_rocemu.hip.server.status import HipError, Status, require
from pytest_rocemu.hip.server.stream import Stream
from pytest_rocemu.hip.server.thread import Thread
from pytest_rocemu.runtime.streams import query_on_host, wait_on_host

_NO_TIMING, INTERPROCESS = 2, 4
_RELEASE_FLAGS = 0xE000_0000
_KNOWN_FLAGS = _RELEASE_FLAGS | 7
_EXTERNAL = 1  # During capture, make a node of it instead of an edge.


@api()
def hipEventCreate(thread: Thread, out: Pointer) -> None:
    hipEventCreateWithFlags(thread, out, 0)


@api()
def hipEventCreateWithFlags(thread: Thread, out: Pointer, flags: Unsigned) -> None:
    require(not flags & ~_KNOWN_FLAGS and (flags & _NO_TIMING or not flags & INTERPROCESS))
    require((flags & _RELEASE_FLAGS).bit_count() <= 1)
    thread.remote.write_word(out, Event(thread.gpu, flags).handle)


@api()
def hipEventDestroy(thread: Thread, handle: int) -> None:
    require(not handle or handle in thread.program.handles, Status.CONTEXT_IS_DESTROYED)
    thread.find(Event, handle).destroy()


@api()
def hipEventRecord(thread: Thread, event: Event, stream: Stream) -> None:
    hipEventRecordWithFlags(thread, event, stream, 0)


@api()
def hipEventRecordWithFlags(thread: Thread, event: Event, stream: Stream, flags: Unsigned) -> None:
    require(flags <= _EXTERNAL)
    require(event.gpu is stream.gpu, Status.INVALID_HANDLE)
    if stream.capture and not flags:
        event.captured = stream.capture, stream.capture_tail
    else:
        stream.enqueue(thread.remote, RecordEvent(event))


@api()
def hipStreamWaitEvent(thread: Thread, stream: LivingStream, event: Event, flags: Unsigned) -> None:
    require(flags <= _EXTERNAL)
    if event.captured and event.captured[0].active:
        capture, nodes = event.captured
        if stream.is_null:
            raise capture.invalidate(Status.STREAM_CAPTURE_IMPLICIT)
        if stream.capture not in (None, capture):
            raise capture.invalidate(Status.STREAM_CAPTURE_MERGE)
        capture.join(stream, nodes)
    elif not stream.capture or flags:
        stream.enqueue(thread.remote, WaitEvent(event))
    elif recording := event.recording:  # It is waited for now, and not by the graph.
        if isinstance(recording.stream, Stream) and recording.stream.capture:
            raise stream.capture.invalidate(Status.STREAM_CAPTURE_ISOLATION)
        stream.queue.wait_for(recording.marker)


@api()
def hipEventQuery(thread: Thread, event: Event) -> None:
    event.check_not_captured()
    if recording := event.recording:
        if recording.marker.stream.node.closed.is_set():  # Another process's: waiting says so.
            recording.marker.wait(thread.program.node)
        require(query_on_host(thread.program.node, [recording.marker]), Status.NOT_READY)
    event.gpu.check_after_waiting()


@api()
def hipEventSynchronize(thread: Thread, event: Event) -> None:
    event.check_not_captured()
    if event.recording:
        wait_on_host(thread.program.node, [event.recording.marker])
    event.gpu.shrink_pools()
    event.gpu.check_after_waiting()


@api()
def hipEventElapsedTime(thread: Thread, milliseconds: Pointer, start: Event, stop: Event) -> None:
    first, last = start.recording, stop.recording
    if (
        not first
        or not last
        or start.gpu is not stop.gpu
        or (start.flags | stop.flags) & _NO_TIMING
    ):
        raise HipError(Status.INVALID_HANDLE)
    require(query_on_host(thread.program.node, [first.marker, last.marker]), Status.NOT_READY)
    thread.remote.write(milliseconds, struct.pack("<f", (last.time - first.time) * 1000))

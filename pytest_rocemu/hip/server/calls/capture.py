"""Capturing streams into graphs."""

from pytest_rocemu.hip.server.api import Pointer, Unsigned, api
from pytest_rocemu.hip.server.calls.graphs import read_nodes
from pytest_rocemu.hip.server.graph import Graph
from pytest_rocemu.hip.server.status import HipError, Status, require
from pytest_rocemu.hip.server.stream import Capture, Stream
from pytest_rocemu.hip.server.thread import RELAXED_CAPTURE, Thread

_NOT_CAPTURING, _CAPTURING, _INVALIDATED = range(3)
_REPLACE_DEPENDENCIES = 1


def _capture_of(stream: Stream) -> Capture:
    if not stream.capture:
        raise HipError(Status.ILLEGAL_STATE)
    return stream.capture


def _check_can_begin(stream: Stream, mode: int) -> None:
    require(not stream.is_null, Status.STREAM_CAPTURE_UNSUPPORTED)
    require(mode <= RELAXED_CAPTURE)
    require(not stream.capture, Status.ILLEGAL_STATE)


@api()
def hipStreamBeginCapture(thread: Thread, stream: Stream, mode: Unsigned) -> None:
    _check_can_begin(stream, mode)
    Capture(thread, stream, Graph(thread.program), mode, thread.program.captures)


@api()
def hipStreamBeginCaptureToGraph(
    thread: Thread, stream: Stream, graph: Graph, nodes: int, edges: int, count: int, mode: Unsigned
) -> None:
    _check_can_begin(stream, mode)
    dependencies = read_nodes(thread, nodes, count)
    Capture(thread, stream, graph, mode, thread.program.captures).join(stream, dependencies)


@api()
def hipStreamEndCapture(thread: Thread, stream: Stream, out: Pointer) -> None:
    capture = _capture_of(stream)
    require(capture.origin is stream, Status.STREAM_CAPTURE_UNMATCHED)
    same_thread = capture.thread is thread or capture.mode == RELAXED_CAPTURE
    require(same_thread, Status.STREAM_CAPTURE_WRONG_THREAD)
    joined = capture.is_joined()
    capture.end()
    thread.remote.write_word(out, 0)
    require(not capture.invalidated, Status.STREAM_CAPTURE_INVALIDATED)
    require(joined, Status.STREAM_CAPTURE_UNJOINED)
    thread.remote.write_word(out, capture.graph.handle)


@api()
def hipStreamIsCapturing(thread: Thread, stream: Stream, status: Pointer) -> None:
    hipStreamGetCaptureInfo(thread, stream, status, 0)


@api()
def hipStreamGetCaptureInfo(thread: Thread, stream: Stream, status: Pointer, number: int) -> None:
    stream.refuse_implicit_capture()
    if capture := stream.capture:
        thread.remote.write_int(status, _INVALIDATED if capture.invalidated else _CAPTURING)
        thread.remote.write_word(number, capture.id)
    else:
        thread.remote.write_int(status, _NOT_CAPTURING)


@api()
def hipStreamGetCaptureInfo_v2(
    thread: Thread, stream: Stream, status: Pointer, number: int, graph: int, nodes: int, count: int
) -> None:
    hipStreamGetCaptureInfo(thread, stream, status, number)
    if capture := stream.capture:
        thread.remote.write_word(graph, capture.graph.handle)
        thread.remote.write_word(count, len(stream.capture_tail))
        if nodes:
            handles = b"".join(node.handle.to_bytes(8, "little") for node in stream.capture_tail)
            thread.remote.write_word(nodes, thread.program.constant(handles))


@api()
def hipStreamUpdateCaptureDependencies(
    thread: Thread, stream: Stream, nodes: int, count: int, flags: Unsigned
) -> None:
    capture, dependencies = _capture_of(stream), read_nodes(thread, nodes, count)
    require(flags <= _REPLACE_DEPENDENCIES and all(n.graph is capture.graph for n in dependencies))
    if flags:
        stream.capture_tail = []
    capture.join(stream, dependencies)


@api()
def hipThreadExchangeStreamCaptureMode(thread: Thread, mode: Pointer) -> None:
    wanted = int.from_bytes(thread.remote.read(mode, 4), "little")
    require(wanted <= RELAXED_CAPTURE)
    thread.remote.write_int(mode, thread.capture_mode)
    thread.capture_mode = wanted

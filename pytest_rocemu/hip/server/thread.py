"""One thread of a program, and the objects that its arguments stand for."""

from collections.abc import Iterable
from typing import Any, TypeVar

from pytest_rocemu.hip.server.code import Function
from pytest_rocemu.hip.server.gpu import Context, Gpu
from pytest_rocemu.hip.server.handles import Handle
from pytest_rocemu.hip.server.program import Program
from pytest_rocemu.hip.server.remote import Remote
from pytest_rocemu.hip.server.status import HipError, Status, require
from pytest_rocemu.hip.server.stream import Capture, Stream

_Handle = TypeVar("_Handle", bound=Handle)

GLOBAL_CAPTURE, THREAD_LOCAL_CAPTURE, RELAXED_CAPTURE = range(3)
_DEFAULT_STREAM, _LEGACY_STREAM, _OWN_STREAM = range(3)


class Thread:
    def __init__(self, program: Program, remote: Remote, thread_id: int) -> None:
        self.id = thread_id
        self.program = program
        self.remote = remote
        self.ordinal = 0
        self.contexts: list[Context] = []
        self.configurations: list[Any] = []
        """Launch configurations that `<<<>>>` has pushed."""
        self.ranges: list[int] = []
        """The ROCTx ranges that it has pushed."""
        self.last_error = self.last_status = Status.SUCCESS
        self.capture_mode = GLOBAL_CAPTURE
        self.defaults_to_own_stream = False
        self._own_streams: dict[int, Stream] = {}
        self.is_in_stub = False  # that the compiler makes of `<<<>>>`

    @property
    def gpu(self) -> Gpu:
        return self.program.gpus[self.ordinal]

    @property
    def default_stream(self) -> Stream:
        return self.stream(_DEFAULT_STREAM)

    @property
    def own_stream(self) -> Stream:
        """`hipStreamPerThread`."""
        stream = self._own_streams.get(self.ordinal)
        if not stream or stream.handle not in self.program.handles:
            stream = self._own_streams[self.ordinal] = Stream(self.program.streams[self.gpu])
        return stream

    def find(self, kind: type[_Handle], word: int) -> _Handle:
        found = self.program.handles.get(word)
        if not isinstance(found, kind):
            raise HipError(kind.INVALID)
        return found

    def stream(self, word: int) -> Stream:
        if word == _OWN_STREAM or (word == _DEFAULT_STREAM and self.defaults_to_own_stream):
            return self.own_stream
        if word in (_DEFAULT_STREAM, _LEGACY_STREAM):
            return self.program.streams[self.gpu].null
        return self.find(Stream, word)

    def gpu_numbered(self, word: int) -> Gpu:
        require(word & 0xFFFFFFFF < len(self.program.gpus), Status.INVALID_DEVICE)
        return self.program.gpus[word & 0xFFFFFFFF]

    def function(self, word: int) -> Function:
        """By its handle, or by the address of its stub."""
        found = self.program.functions.get(word) or self.program.handles.get(word)
        if not isinstance(found, Function):
            raise HipError(Status.INVALID_DEVICE_FUNCTION)
        return found

    def refuse_during_capture(self) -> None:
        """For calls that a graph cannot hold, which strict capture modes forbid."""
        if self.capture_mode == RELAXED_CAPTURE:
            return
        captures = self.program.captures.copy()
        ours = [each for each in captures if each.thread is self and each.mode != RELAXED_CAPTURE]
        strict = [each for each in captures if each.mode == self.capture_mode == GLOBAL_CAPTURE]
        _invalidate(ours or strict, Status.STREAM_CAPTURE_UNSUPPORTED)

    def refuse_during_any_capture(self, status: Status) -> None:
        _invalidate(self.program.captures.copy(), status)

    def end(self) -> None:
        for stream in self._own_streams.values():
            if stream.handle in self.program.handles:
                stream.destroy()


def _invalidate(captures: Iterable[Capture], status: Status) -> None:
    if errors := [capture.invalidate(status) for capture in captures]:
        raise errors[0]

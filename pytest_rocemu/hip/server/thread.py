"""One thread of a program, and the one path by which all its calls enter and leave."""

import importlib
from collections.abc import Sequence
from typing import Any

from pytest_rocemu.errors import OutOfMemory, RocemuError
from pytest_rocemu.hip.server.api import ENTRIES
from pytest_rocemu.hip.server.failed_calls import error_name
from pytest_rocemu.hip.server.gpu import Context, Gpu
from pytest_rocemu.hip.server.program import Program
from pytest_rocemu.hip.server.remote import Remote
from pytest_rocemu.hip.server.status import HipError, Status, require
from pytest_rocemu.hip.server.stream import Stream
from pytest_rocemu.hip.server.tracer import Cause
from pytest_rocemu.runtime.protocol import Disconnected

GLOBAL_CAPTURE, THREAD_LOCAL_CAPTURE, RELAXED_CAPTURE = range(3)
_OWN_STREAM_SUFFIX = "_spt"
_RCCL_CALLS = "pytest_rocemu.rccl.calls"  # A layer above this one, loaded by its first call.


class Thread:
    def __init__(self, program: Program, remote: Remote, thread_id: int) -> None:
        self.id = thread_id
        self.program = program
        self.remote = remote
        self.ordinal = 0
        self.contexts: list[Context] = []
        self.configurations: list[Any] = []
        """Launch configurations that `<<<>>>` has pushed."""
        self.ranges: list[tuple[Cause | None, str]] = []
        """ROCTx ranges that have been pushed, with their messages."""
        self.last_error = self.last_status = Status.SUCCESS
        self.capture_mode = GLOBAL_CAPTURE
        self.defaults_to_own_stream = False
        self._own_streams: dict[int, Stream] = {}
        self._is_in_stub = False  # that the compiler makes of `<<<>>>`

    @property
    def gpu(self) -> Gpu:
        return self.program.gpus[self.ordinal]

    @property
    def default_stream(self) -> Stream:
        return Stream.from_word(self, 0)

    @property
    def own_stream(self) -> Stream:
        """`hipStreamPerThread`."""
        stream = self._own_streams.get(self.ordinal)
        if not stream or stream.handle not in self.program.handles:
            stream = self._own_streams[self.ordinal] = Stream(self.gpu)
        return stream

    def call(self, name: str, words: Sequence[int]) -> None:
        result, status, explanation = None, Status.SUCCESS, ""
        is_from_stub, self._is_in_stub = self._is_in_stub, name == "__hipPopCallConfiguration"
        if tracer := self.program.tracer:
            tracer.enter(name, self.program.pid, self.id)
        try:
            result = self._dispatch(name, words)
        except HipError as error:
            status, explanation = error.status, error.explanation
        except OutOfMemory:
            status = Status.OUT_OF_MEMORY
        except RocemuError as error:
            status, explanation = Status.INVALID_VALUE, str(error)
        except Disconnected:
            raise
        except Exception as error:
            status = Status.UNKNOWN
            self.program.failed(error)
        if result is None:
            result = self.last_status = status
            if status not in (Status.SUCCESS, Status.NOT_READY):
                self.last_error = status
                self._note_failure(name, explanation, is_from_stub or name == "hipLaunchByPtr")
        if tracer:  # before the program goes on, and perhaps crashes
            tracer.leave(result)
        self.program.deliver_output(self.remote)
        self.remote.finish(result)

    def refuse_during_capture(self) -> None:
        """For calls that a graph cannot hold, which strict capture modes forbid."""
        if self.capture_mode == RELAXED_CAPTURE:
            return
        for capture in self.program.captures.copy():
            ours = capture.thread is self and capture.mode != RELAXED_CAPTURE
            if ours or capture.mode == self.capture_mode == GLOBAL_CAPTURE:
                raise capture.invalidate(Status.STREAM_CAPTURE_UNSUPPORTED)

    def end(self) -> None:
        for stream in self._own_streams.values():
            if stream.handle in self.program.handles:
                stream.destroy()

    def _note_failure(self, name: str, explanation: str, is_dropped: bool) -> None:
        program, status = self.program, self.last_error
        if explanation:
            program.explain_once(f"{name}: {explanation}")
        description = program.failed_calls.note(name, error_name(status), explanation)
        if status == Status.NOT_SUPPORTED:
            program.failed_calls.note_unsupported(name, explanation)
        elif is_dropped and not program.fault:
            program.failed_calls.note_refused_launch(self.id, status, description)

    def _dispatch(self, name: str, words: Sequence[int]) -> int | None:
        self.defaults_to_own_stream = name.endswith(_OWN_STREAM_SUFFIX)
        if name.startswith("nccl"):
            importlib.import_module(_RCCL_CALLS)
        entry = ENTRIES.get(name.removesuffix(_OWN_STREAM_SUFFIX))
        if not entry:
            raise HipError(Status.NOT_SUPPORTED, "not supported by the emulator")
        require(self.program.gpus or not entry.needs_gpu, Status.NO_DEVICE)
        return entry(self, words)

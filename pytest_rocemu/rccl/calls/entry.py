"""What RCCL's entry points share: their errors, and the handle that `ncclComm_t` is."""

from collections.abc import Callable, Sequence
from typing import Any, Self, TypeVar

from pytest_rocemu.errors import OutOfMemory
from pytest_rocemu.hip.server.api import ENTRIES, Entry, annotations_of
from pytest_rocemu.hip.server.gpu import Gpu
from pytest_rocemu.hip.server.handles import Handle
from pytest_rocemu.hip.server.status import HipError, Status
from pytest_rocemu.hip.server.thread import Thread
from pytest_rocemu.rccl.communicator import Rank, Wait, changed
from pytest_rocemu.rccl.errors import RcclError, Result, Unsupported
from pytest_rocemu.rccl.operation import Element
from pytest_rocemu.runtime.streams import Marker
from pytest_rocemu.runtime.tracer import cause

_Function = TypeVar("_Function", bound=Callable[..., int | None])

_BAD_ARGUMENTS = {
    Status.INVALID_VALUE: "A pointer is null.",
    Status.INVALID_DEVICE: "There is no such GPU.",
    Status.INVALID_HANDLE: "The communicator is null, destroyed or aborted.",
    Status.CONTEXT_IS_DESTROYED: "The stream is destroyed, or never was one.",
}


class Comm(Handle):
    """One rank, as its program holds it."""

    def __init__(self, gpu: Gpu, rank: Rank) -> None:
        super().__init__(gpu.process)
        self.gpu = gpu
        self.rank = rank
        self.aborted = False
        self.shrinks = 0
        self.weights: dict[int, tuple[Element, bytes | int]] = {}
        """Of its PreMulSum reductions, by their numbers."""
        self.latest: Marker | None = None
        """The end of its last operation."""
        self.gathering = Wait(rank, "ncclCommInitRank", rank.communicator.absent)

    def abort(self) -> None:
        with changed:
            self.aborted = True
            self.gpu.failed_collective = ""
            self.rank.depart("has aborted its communicator")

    @classmethod
    def from_word(cls, thread: Thread, word: int) -> Self:
        comm = thread.find(cls, word)
        if call := cause.get():
            call.rank = comm.rank.number
        return comm


class _RcclEntry(Entry):
    """It always gives a result, and so leaves HIP's last error alone."""

    def __init__(
        self, name: str, function: Callable[..., int | None], types: Sequence[Any]
    ) -> None:
        super().__init__(function, types, needs_gpu=False)
        self.name = name

    def __call__(self, thread: Thread, words: Sequence[int]) -> int:
        try:
            return super().__call__(thread, words) or Result.SUCCESS
        except (RcclError, HipError, OutOfMemory) as error:
            failure = as_rccl_error(error)
        thread.program.tell_collective_error(str(failure))
        thread.program.failed_calls.note(self.name, failure.result.c_name, str(failure))
        if isinstance(failure, Unsupported):
            thread.program.failed_calls.note_unsupported(self.name, str(failure))
        return failure.result


def as_rccl_error(error: RcclError | HipError | OutOfMemory) -> RcclError:
    if isinstance(error, RcclError):
        return error
    if isinstance(error, OutOfMemory):
        return RcclError(str(error), Result.HIP_ERROR)
    if error.status in _BAD_ARGUMENTS:
        return RcclError(_BAD_ARGUMENTS[error.status])
    return RcclError(f"HIP has error {error.status.value}.", Result.HIP_ERROR)


def export(name: str, function: Callable[..., int | None], types: Sequence[Any]) -> None:
    ENTRIES[name] = _RcclEntry(name, function, types)


def rccl_api(*names: str) -> Callable[[_Function], _Function]:
    """Export a function under `names`, or else its own. It fails by raising `RcclError`."""

    def register(function: _Function) -> _Function:
        for name in names or [function.__name__]:
            export(name, function, annotations_of(function))
        return function

    return register


def current_gpu(thread: Thread) -> Gpu:
    if not thread.program.gpus:
        raise RcclError("No GPU is visible.", Result.HIP_ERROR)
    return thread.gpu

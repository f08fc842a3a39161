"""The one path by which all of a program's calls enter and leave."""

from collections.abc import Sequence

from pytest_rocemu.errors import OutOfMemory, RocemuError
from pytest_rocemu.hip.server import calls  # noqa: F401  # Importing them registers them.
from pytest_rocemu.hip.server.api import ENTRIES
from pytest_rocemu.hip.server.failed_calls import error_name
from pytest_rocemu.hip.server.status import HipError, Status, require
from pytest_rocemu.hip.server.thread import Thread
from pytest_rocemu.hip.server.work import current_call
from pytest_rocemu.hip.signatures import arguments_of
from pytest_rocemu.runtime.options import AMDS
from pytest_rocemu.runtime.protocol import Disconnected

_OWN_STREAM_SUFFIX = "_spt"
_NOT_AMDS = (
    "the runtime is to be AMD's, but the program has loaded rocemu's own library. Set ROCM_PATH or "
    "LD_LIBRARY_PATH to a ROCm that has it"
)


def call(thread: Thread, name: str, words: Sequence[int]) -> None:
    result, status, explanation = None, Status.SUCCESS, ""
    is_dropped = thread.is_in_stub or name == "hipLaunchByPtr"
    thread.is_in_stub = name == "__hipPopCallConfiguration"
    if tracer := thread.program.tracer:
        tracer.enter(name, thread.program.pid, thread.id)
    current_call.set(name)
    if hold := thread.program.node.hold:
        hold.enter(thread)
    try:
        result = _dispatch(thread, name, words)
    except HipError as error:
        status, explanation = error.status, error.explanation
        is_dropped &= error.loses_work
    except OutOfMemory:
        status = Status.OUT_OF_MEMORY
    except RocemuError as error:
        status, explanation = Status.INVALID_VALUE, str(error)
    except Disconnected:
        raise
    except Exception as error:
        status = Status.UNKNOWN
        thread.program.failed(error)
    finally:
        if hold:
            hold.leave(thread)
    if result is None:
        result = thread.last_status = status
        if status not in (Status.SUCCESS, Status.NOT_READY):
            thread.last_error = status
            _note_failure(thread, name, explanation, is_dropped)
    if tracer:  # before the program goes on, and perhaps crashes
        tracer.leave(result, arguments_of(name.removesuffix(_OWN_STREAM_SUFFIX), words))
    if thread.remote.is_listening:
        thread.program.console.deliver(thread.remote)
        thread.remote.finish(result)


def _note_failure(thread: Thread, name: str, explanation: str, is_dropped: bool) -> None:
    program, status = thread.program, thread.last_error
    if explanation:
        program.console.say_once(f"{name}: {explanation}")
    description = program.failed_calls.note(name, error_name(status), explanation)
    if status == Status.NOT_SUPPORTED and explanation:  # Without one, it is what ROCm says too.
        program.failed_calls.note_unsupported(name, explanation)
    elif is_dropped and not program.fault:
        program.failed_calls.note_refused_launch(thread.id, status, description)


def _dispatch(thread: Thread, name: str, words: Sequence[int]) -> int | None:
    thread.defaults_to_own_stream = name.endswith(_OWN_STREAM_SUFFIX)
    if thread.program.node.options.runtime == AMDS and name != "rocemu_exit":
        raise HipError(Status.NOT_SUPPORTED, _NOT_AMDS)
    entry = ENTRIES.get(name.removesuffix(_OWN_STREAM_SUFFIX))
    if not entry:
        raise HipError(Status.NOT_SUPPORTED, "not supported by the emulator")
    require(thread.program.gpus or not entry.needs_gpu, Status.NO_DEVICE)
    return entry(thread, words)

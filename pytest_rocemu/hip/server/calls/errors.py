"""The last error, and the program's end."""

from pytest_rocemu.errors import RocemuError
from pytest_rocemu.hip.server.api import api
from pytest_rocemu.hip.server.status import Status
from pytest_rocemu.hip.server.thread import Thread
from pytest_rocemu.runtime.streams import let_finish


@api(needs_gpu=False)
def hipPeekAtLastError(thread: Thread) -> int:
    program = thread.program
    program.failed_calls.note_fetched(thread.id, thread.last_error)
    thread.remote.permit_repeats()
    return (program.fault_is_known and program.fault) or thread.last_error


@api(needs_gpu=False)
def hipGetLastError(thread: Thread) -> int:
    error = hipPeekAtLastError(thread)
    thread.last_error = Status.SUCCESS
    return error


@api(needs_gpu=False)
def hipExtGetLastError(thread: Thread) -> int:
    status, thread.last_status = thread.last_status, Status.SUCCESS
    thread.program.failed_calls.note_fetched(thread.id, status)
    return status


@api(needs_gpu=False)
def rocemu_exit(thread: Thread) -> None:
    """Let queued kernels finish, so that their faults count; but not streams that are stuck."""
    program = thread.program
    let_finish(program.node, [queue.tail() for gpu in program.gpus for queue in gpu.queues.copy()])
    failures = {gpu.failed_collective for gpu in thread.program.gpus if gpu.failed_collective}
    for unheard in failures - thread.program.known_collective_errors:
        thread.program.failed(RocemuError(f"RCCL: {unheard}"))

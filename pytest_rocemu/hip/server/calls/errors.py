"""The last error, and the program's end."""

from pytest_rocemu.errors import RocemuError
from pytest_rocemu.hip.server.api import api
from pytest_rocemu.hip.server.status import Status
from pytest_rocemu.hip.server.thread import Thread

_PATIENCE_SECONDS = 0.25


@api(needs_gpu=False)
def hipPeekAtLastError(thread: Thread) -> int:
    program = thread.program
    program.failed_calls.note_fetched(thread.id, thread.last_error)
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
    node = thread.program.node
    tails = [queue.tail() for gpu in thread.program.gpus for queue in gpu.queues.copy()]
    for tail in tails:
        tail.stream.awaited = tail.position
        tail.release()
    before = None
    while not node.wait_until(lambda: all(tail.reached() for tail in tails), _PATIENCE_SECONDS):
        progress = [tail.stream.completed for tail in tails]
        if progress == before and not node.dispatcher.busy:
            break
        before = progress
    failures = {gpu.failed_collective for gpu in thread.program.gpus if gpu.failed_collective}
    for unheard in failures - thread.program.known_collective_errors:
        thread.program.failed(RocemuError(f"RCCL: {unheard}"))

"""ROCTx: marks and ranges that a program puts in its own trace."""

import itertools

from pytest_rocemu.device.events import Call
from pytest_rocemu.hip.server.api import Pointer, String, api
from pytest_rocemu.hip.server.thread import Thread
from pytest_rocemu.runtime.tracer import Cause, cause

_range_ids = itertools.count(1)


def _close(opened_by: Cause | None, message: str) -> None:
    if opened_by:
        opened_by.record(Call, "marker", message.encode(errors="replace").decode())


@api(needs_gpu=False)
def roctxMarkA(thread: Thread, message: String) -> None:
    if call := cause.get():
        text = message.encode(errors="replace").decode()
        identity = call.pid, call.thread, call.correlation
        call.tracer.send(Call("marker", text, *identity, call.start, call.start))


@api(needs_gpu=False)
def roctxRangePushA(thread: Thread, message: String) -> int:
    thread.ranges.append((cause.get(), message))
    return len(thread.ranges) - 1


@api(needs_gpu=False)
def roctxRangePop(thread: Thread) -> int:
    if not thread.ranges:
        return -1
    _close(*thread.ranges.pop())
    return len(thread.ranges)


@api(needs_gpu=False)
def roctxRangeStartA(thread: Thread, message: String) -> int:
    number = next(_range_ids)
    thread.program.ranges[number] = cause.get(), message
    return number


@api(needs_gpu=False)
def roctxRangeStop(thread: Thread, number: int) -> None:
    _close(*thread.program.ranges.pop(number, (None, "")))


@api(needs_gpu=False)
def roctxProfilerPause(thread: Thread) -> None:
    if tracer := thread.program.tracer:
        tracer.paused.add(thread.program.pid)


@api(needs_gpu=False)
def roctxProfilerResume(thread: Thread) -> None:
    if tracer := thread.program.tracer:
        tracer.paused.discard(thread.program.pid)


@api(needs_gpu=False)
def roctxGetThreadId(thread: Thread, out: Pointer) -> None:
    thread.remote.write_word(out, thread.id)


@api("roctxNameHipDevice", "roctxNameHipStream", "roctxNameHsaAgent", needs_gpu=False)
def roctxNameOsThread(thread: Thread) -> None:
    """A name is a hint to the tool, and rocprofv3's files have no place for one."""

"""ROCTx: marks and ranges that a program puts in its own trace."""

import itertools

from pytest_rocemu.device.events import Call
from pytest_rocemu.hip.server.api import Pointer, String, api
from pytest_rocemu.hip.server.thread import Thread
from pytest_rocemu.runtime.tracer import cause

_range_ids = itertools.count(1)


@api(needs_gpu=False)
def roctxMarkA(thread: Thread, message: String) -> None:
    if call := cause.get():
        text = message.encode(errors="replace").decode()
        identity = call.pid, call.thread, call.correlation
        call.tracer.send(Call("marker", text, *identity, call.start, call.start))


@api(needs_gpu=False)
def roctxRangePushA(thread: Thread, message: String) -> int:
    thread.ranges.append(roctxRangeStartA(thread, message))
    return len(thread.ranges) - 1


@api(needs_gpu=False)
def roctxRangePop(thread: Thread) -> int:
    if not thread.ranges:
        return -1
    thread.program.close_range(thread.ranges.pop())
    return len(thread.ranges)


@api(needs_gpu=False)
def roctxRangeStartA(thread: Thread, message: String) -> int:
    number = next(_range_ids)
    if call := cause.get():
        thread.program.ranges[number] = call, message.encode(errors="replace").decode()
    return number


@api(needs_gpu=False)
def roctxRangeStop(thread: Thread, number: int) -> None:
    thread.program.close_range(number)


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

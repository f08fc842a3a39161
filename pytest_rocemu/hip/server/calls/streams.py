"""Streams, host functions, and waiting for values in memory."""

import ctypes
from typing import Any

from pytest_rocemu.hip.server.api import Int, Pointer, Unsigned, api
from pytest_rocemu.hip.server.status import HipError, Status, require
from pytest_rocemu.hip.server.stream import NON_BLOCKING, Stream
from pytest_rocemu.hip.server.thread import Thread
from pytest_rocemu.hip.server.transfer import Box, Place, fill
from pytest_rocemu.hip.server.work import HostCall, WaitUntil
from pytest_rocemu.runtime.memory import Kind

_LEAST_PRIORITY, _GREATEST_PRIORITY = 1, -1


@api()
def hipStreamCreate(thread: Thread, out: Pointer) -> None:
    hipStreamCreateWithPriority(thread, out, 0, 0)


@api()
def hipStreamCreateWithFlags(thread: Thread, out: Pointer, flags: Unsigned) -> None:
    hipStreamCreateWithPriority(thread, out, flags, 0)


@api()
def hipStreamCreateWithPriority(
    thread: Thread, out: Pointer, flags: Unsigned, priority: Int
) -> None:
    require(flags in (0, NON_BLOCKING))
    priority = min(max(priority, _GREATEST_PRIORITY), _LEAST_PRIORITY)
    thread.remote.write_word(
        out, Stream(thread.program.streams[thread.gpu], flags, priority).handle
    )


@api()
def hipDeviceGetStreamPriorityRange(thread: Thread, least: int, greatest: int) -> None:
    thread.remote.write_int(least, _LEAST_PRIORITY)
    thread.remote.write_int(greatest, _GREATEST_PRIORITY)


@api()
def hipStreamDestroy(thread: Thread, handle: int) -> None:
    stream = thread.stream(handle)
    require(stream.handle == handle, Status.INVALID_HANDLE)  # Not a built-in one.
    stream.destroy()


@api()
def hipStreamSynchronize(thread: Thread, stream: Stream) -> None:
    stream.synchronize()


@api()
def hipStreamQuery(thread: Thread, stream: Stream) -> None:
    require(stream.is_idle(), Status.NOT_READY)
    stream.gpu.check_after_waiting()


@api()
def hipStreamGetFlags(thread: Thread, stream: Stream, flags: Pointer) -> None:
    thread.remote.write_int(flags, stream.flags)


@api()
def hipStreamGetPriority(thread: Thread, stream: Stream, priority: Pointer) -> None:
    thread.remote.write_int(priority, stream.priority)


@api()
def hipStreamGetDevice(thread: Thread, stream: Stream, device: Pointer) -> None:
    thread.remote.write_int(device, stream.gpu.ordinal)


@api()
def hipStreamGetId(thread: Thread, stream: Stream, number: Pointer) -> None:
    thread.remote.write_word(number, stream.number)


@api()
def hipGetStreamDeviceId(thread: Thread, handle: int) -> int:
    try:
        return thread.stream(handle).gpu.ordinal
    except HipError:
        return -1


@api()
def hipLaunchHostFunc(thread: Thread, stream: Stream, function: int, data: int) -> None:
    stream.enqueue(thread.remote, HostCall(function, data))


@api()
def hipStreamAddCallback(
    thread: Thread, handle: int, function: Pointer, data: int, flags: Unsigned
) -> None:
    require(not flags)
    stream = thread.stream(handle)
    if stream.capture:
        raise stream.capture.invalidate(Status.STREAM_CAPTURE_UNSUPPORTED)
    stream.enqueue(thread.remote, HostCall(function, data, handle))


@api()
def hipStreamWriteValue32(thread: Thread, stream: Stream, address: int, value: int) -> None:
    stream.enqueue(
        thread.remote, fill(thread.program, Place(address), Box(1), value, element_size=4)
    )


@api()
def hipStreamWriteValue64(thread: Thread, stream: Stream, address: int, value: int) -> None:
    stream.enqueue(
        thread.remote, fill(thread.program, Place(address), Box(1), value, element_size=8)
    )


@api()
def hipStreamWaitValue32(
    thread: Thread, stream: Stream, address: int, value: Unsigned, test: Unsigned, mask: Unsigned
) -> None:
    stream.enqueue(
        thread.remote, _wait_for_value(thread, ctypes.c_uint32, address, value, test, mask)
    )


@api()
def hipStreamWaitValue64(
    thread: Thread, stream: Stream, address: int, value: int, test: Unsigned, mask: int
) -> None:
    stream.enqueue(
        thread.remote, _wait_for_value(thread, ctypes.c_uint64, address, value, test, mask)
    )


def _wait_for_value(
    thread: Thread, word_type: Any, address: int, value: int, test: int, mask: int
) -> WaitUntil:
    allocation = thread.program.memory.find(address)
    if not allocation:
        raise HipError(Status.INVALID_VALUE)
    if allocation.kind is Kind.REGISTERED:
        raise HipError(Status.NOT_SUPPORTED, "cannot watch registered memory; use hipHostMalloc")
    allocation.reach(address, ctypes.sizeof(word_type))
    watched = word_type.from_address(allocation.host_address(address))
    tests = (
        lambda: watched.value & mask >= value,
        lambda: watched.value & mask == value,
        lambda: bool(watched.value & mask & value),
        lambda: bool(~(watched.value | value) & mask),
    )
    require(test < len(tests))
    return WaitUntil(tests[test])

"""Streams and host functions."""

from pytest_rocemu.hip.server.api import Int, Pointer, Unsigned, api
from pytest_rocemu.hip.server.status import HipError, Status, require
from pytest_rocemu.hip.server.stream import NON_BLOCKING, Stream
from pytest_rocemu.hip.server.thread import Thread
from pytest_rocemu.hip.server.work import HostCall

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
def hipExtStreamCreateWithCUMask(thread: Thread, out: int, words: Unsigned, mask: int) -> None:
    require(out, Status.INVALID_HANDLE)
    require(words and mask)
    wanted = thread.remote.read(mask, 4 * min(words, _mask_words(thread)))
    stream = Stream(thread.program.streams[thread.gpu])
    stream.cu_mask = int.from_bytes(wanted, "little")
    thread.remote.write_word(out, stream.handle)


@api()
def hipExtStreamGetCUMask(thread: Thread, stream: Stream, words: Unsigned, mask: Pointer) -> None:
    require(words >= _mask_words(thread))
    everything = (1 << thread.program.target.multiprocessors) - 1
    chosen = stream.cu_mask & everything or everything
    thread.remote.write(mask, chosen.to_bytes(4 * _mask_words(thread), "little"))


def _mask_words(thread: Thread) -> int:
    return -(-thread.program.target.multiprocessors // 32)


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
    if not stream.is_null:
        thread.refuse_during_capture()
    stream.synchronize()


@api()
def hipStreamQuery(thread: Thread, stream: Stream) -> None:
    if not stream.is_null:
        thread.refuse_during_capture()
    stream.query()


@api()
def hipStreamGetFlags(thread: Thread, stream: Stream, flags: Pointer) -> None:
    require(not stream.is_null)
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

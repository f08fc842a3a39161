"""Copies and fills. Each is described once, and exported in a blocking and an `Async` form."""

from collections.abc import Callable
from typing import Annotated, Any, TypeVar

from pytest_rocemu.hip.facts import INT_MAX
from pytest_rocemu.hip.server import structs
from pytest_rocemu.hip.server.api import Int, Pointer, api, by_value, export, pointer_to
from pytest_rocemu.hip.server.calls.memory import Extent
from pytest_rocemu.hip.server.calls.modules import Symbol
from pytest_rocemu.hip.server.gpu import Gpu
from pytest_rocemu.hip.server.status import Status, require
from pytest_rocemu.hip.server.stream import Stream
from pytest_rocemu.hip.server.thread import Thread
from pytest_rocemu.hip.server.transfer import (
    DEFAULT_KIND,
    DEVICE_TO_DEVICE,
    DEVICE_TO_HOST,
    HOST_TO_DEVICE,
    HOST_TO_HOST,
    Box,
    Copy,
    Fill,
    Place,
    StagedCopy,
    Transfer,
    copy_3d,
    driver_copy,
    fill,
    is_on_device,
    linear_copy,
)

Copy3D = Annotated[Any, pointer_to(structs.Copy3D)]
PeerCopy3D = Annotated[Any, pointer_to(structs.PeerCopy3D)]
DriverCopy2D = Annotated[Any, pointer_to(structs.DriverCopy2D)]
DriverCopy3D = Annotated[Any, pointer_to(structs.DriverCopy3D)]
PitchedPointer = Annotated[Any, by_value(structs.PitchedPointer, words=4)]

_Describe = TypeVar("_Describe", bound=Callable[..., Transfer])
_MAX_STAGED_BYTES = 16 << 20
_NO_INDEX = (1 << 64) - 1


def transfer(*aliases: str) -> Callable[[_Describe], _Describe]:
    """Export a function that returns a transfer, and again with `Async` and a stream added."""

    def register(describe: _Describe) -> _Describe:
        def blocking(thread: Thread, *arguments: Any) -> None:
            thread.refuse_during_any_capture(Status.STREAM_CAPTURE_IMPLICIT)
            _finish(thread, describe(thread, *arguments), thread.default_stream)

        def in_stream(thread: Thread, *arguments: Any) -> None:
            _start(thread, describe(thread, *arguments[:-1]), arguments[-1])

        for name in (describe.__name__, *aliases):
            export(name, blocking, describe)
            export(name + "Async", in_stream, describe, then=Stream)
        return describe

    return register


def _finish(thread: Thread, work: Transfer, stream: Stream) -> None:
    if work.never_blocks:
        _start(thread, work, stream)
    else:
        work.run_now(thread, stream)


def _start(thread: Thread, work: Transfer, stream: Stream) -> None:
    """Ordinary host memory is the caller's again on return, so it is read or written now."""
    if stream.capture or not isinstance(work, Copy):
        return stream.enqueue(thread.remote, work)
    size, other = work.box.size, work.other_null_stream(thread.program, stream)
    others = [other] if other else []
    if work.to and work.origin:
        stream.enqueue(thread.remote, work, also_in=others)
    elif work.to and is_on_device(work.to) and size == work.box.width <= _MAX_STAGED_BYTES:
        stream.enqueue(thread.remote, StagedCopy(thread, work), also_in=others)
    elif size:
        work.run_now(thread, stream)


@transfer()
def hipMemcpy(thread: Thread, destination: int, source: int, size: int, kind: Int) -> Copy:
    return linear_copy(thread.program, destination, source, size, kind)


@api()
def hipMemcpyWithStream(
    thread: Thread, destination: int, source: int, size: int, kind: Int, stream: Stream
) -> None:
    work = hipMemcpy(thread, destination, source, size, kind)
    (_start if stream.capture else _finish)(thread, work, stream)


@api()
def hipMemcpyBatchAsync(
    thread: Thread,
    destinations: Pointer,
    sources: Pointer,
    sizes: Pointer,
    count: int,
    hints: int,
    hint_starts: int,
    hint_count: int,
    failed: int,
    stream: Stream,
) -> None:
    require(count and hint_count <= count)
    lists = (thread.remote.read_words(each, count) for each in (destinations, sources, sizes))
    works = []
    for index, (destination, source, size) in enumerate(zip(*lists, strict=True)):
        thread.remote.write_word(failed, index)
        works.append(hipMemcpy(thread, destination, source, size, DEFAULT_KIND))
    thread.remote.write_word(failed, _NO_INDEX)
    for work in works:
        _start(thread, work, stream)


@transfer("hipMemcpyDtoH", "hipMemcpyDtoD")
def hipMemcpyHtoD(thread: Thread, destination: int, source: int, size: int) -> Copy:
    return hipMemcpy(thread, destination, source, size, DEVICE_TO_DEVICE)


@api()
def hipMemcpyPeer(
    thread: Thread, destination: int, to: Gpu, source: int, origin: Gpu, size: int
) -> None:
    """It does not wait, but the null stream of the GPU that gets the bytes does."""
    thread.refuse_during_any_capture(Status.STREAM_CAPTURE_IMPLICIT)
    program, stream = thread.program, thread.default_stream
    work = hipMemcpy(thread, destination, source, size, DEVICE_TO_DEVICE)
    _start(thread, work, stream)
    if work.to:
        program.streams[program.gpu_at(work.to.gpu)].null.queue.wait_for(stream.queue.tail())


@api()
def hipMemcpyPeerAsync(
    thread: Thread, destination: int, to: Gpu, source: int, origin: Gpu, size: int, stream: Stream
) -> None:
    _start(thread, hipMemcpy(thread, destination, source, size, DEVICE_TO_DEVICE), stream)


@transfer()
def hipMemcpy3DPeer(thread: Thread, parameters: PeerCopy3D) -> Copy:
    for device in parameters.source_device, parameters.destination_device:
        thread.gpu_numbered(device)
    return copy_3d(thread.program, parameters, DEVICE_TO_DEVICE)


@transfer()
def hipMemcpyToSymbol(
    thread: Thread, symbol: Symbol, source: int, size: int, offset: int, kind: Int
) -> Copy:
    require(offset + size <= symbol.size)
    require(kind not in (HOST_TO_HOST, DEVICE_TO_HOST), Status.INVALID_MEMCPY_DIRECTION)
    return hipMemcpy(thread, symbol.address + offset, source, size, kind)


@transfer()
def hipMemcpyFromSymbol(
    thread: Thread, destination: int, symbol: Symbol, size: int, offset: int, kind: Int
) -> Copy:
    require(offset + size <= symbol.size)
    require(kind not in (HOST_TO_HOST, HOST_TO_DEVICE), Status.INVALID_MEMCPY_DIRECTION)
    return hipMemcpy(thread, destination, symbol.address + offset, size, kind)


@transfer()
def hipMemcpy2D(
    thread: Thread,
    destination: int,
    destination_pitch: int,
    source: int,
    source_pitch: int,
    width: int,
    height: int,
    kind: Int,
) -> Copy:
    pitches = destination_pitch, source_pitch
    require(width <= min(pitches) and max(pitches) <= INT_MAX, Status.INVALID_PITCH_VALUE)
    places = Place(destination, destination_pitch), Place(source, source_pitch)
    return Copy(thread.program, *places, Box(width, height), kind)


@transfer()
def hipMemcpy3D(thread: Thread, parameters: Copy3D) -> Copy:
    return copy_3d(thread.program, parameters, parameters.kind)


@transfer()
def hipMemcpyParam2D(thread: Thread, parameters: DriverCopy2D) -> Copy:
    return driver_copy(thread.program, parameters)


@api()
def hipDrvMemcpy2DUnaligned(thread: Thread, parameters: DriverCopy2D) -> None:
    _finish(thread, driver_copy(thread.program, parameters), thread.default_stream)


@transfer()
def hipDrvMemcpy3D(thread: Thread, parameters: DriverCopy3D) -> Copy:
    return driver_copy(thread.program, parameters)


@transfer("hipMemsetD8")
def hipMemset(thread: Thread, address: int, value: int, count: int) -> Fill:
    return fill(thread.program, Place(address), Box(count), value)


@transfer()
def hipMemsetD16(thread: Thread, address: int, value: int, count: int) -> Fill:
    return fill(thread.program, Place(address), Box(count), value, element_size=2)


@transfer()
def hipMemsetD32(thread: Thread, address: int, value: int, count: int) -> Fill:
    return fill(thread.program, Place(address), Box(count), value, element_size=4)


@transfer("hipMemsetD2D8")
def hipMemset2D(
    thread: Thread, address: int, pitch: int, value: int, width: int, height: int
) -> Fill:
    return _fill_2d(thread, Place(address, pitch), Box(width, height), value, 1)


@transfer()
def hipMemsetD2D16(
    thread: Thread, address: int, pitch: int, value: int, width: int, height: int
) -> Fill:
    return _fill_2d(thread, Place(address, pitch), Box(width, height), value, 2)


@transfer()
def hipMemsetD2D32(
    thread: Thread, address: int, pitch: int, value: int, width: int, height: int
) -> Fill:
    return _fill_2d(thread, Place(address, pitch), Box(width, height), value, 4)


def _fill_2d(thread: Thread, place: Place, box: Box, value: int, element_size: int) -> Fill:
    require(box.width * element_size <= place.pitch)
    return fill(thread.program, place, box, value, element_size)


@transfer()
def hipMemset3D(thread: Thread, pitched: PitchedPointer, value: int, extent: Extent) -> Fill:
    require(extent.width <= pitched.pitch)
    place = Place.inside(pitched.pointer, pitched.pitch, pitched.height, 0, 0, 0)
    return fill(thread.program, place, Box(extent.width, extent.height, extent.depth), value)

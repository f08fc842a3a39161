"""Copies and fills. Each is described once, and exported in a blocking and an `Async` form."""

from collections.abc import Callable
from typing import Annotated, Any, TypeVar

from pytest_rocemu.hip.server import structs
from pytest_rocemu.hip.server.api import Int, api, by_value, export, pointer_to
from pytest_rocemu.hip.server.calls.memory import Extent
from pytest_rocemu.hip.server.calls.modules import Symbol
from pytest_rocemu.hip.server.gpu import Gpu
from pytest_rocemu.hip.server.status import require
from pytest_rocemu.hip.server.stream import Stream
from pytest_rocemu.hip.server.thread import Thread
from pytest_rocemu.hip.server.transfer import (
    DEVICE_TO_DEVICE,
    Box,
    Copy,
    Fill,
    Place,
    StagedCopy,
    Transfer,
    copy_3d,
    driver_copy,
    fill,
    linear_copy,
)

Copy3D = Annotated[Any, pointer_to(structs.Copy3D)]
DriverCopy2D = Annotated[Any, pointer_to(structs.DriverCopy2D)]
DriverCopy3D = Annotated[Any, pointer_to(structs.DriverCopy3D)]
PitchedPointer = Annotated[Any, by_value(structs.PitchedPointer, words=4)]

_Describe = TypeVar("_Describe", bound=Callable[..., Transfer])
_MAX_STAGED_BYTES = 16 << 20


def transfer(*aliases: str) -> Callable[[_Describe], _Describe]:
    """Export a function that returns a transfer, and again with `Async` and a stream added."""

    def register(describe: _Describe) -> _Describe:
        def blocking(thread: Thread, *arguments: Any) -> None:
            describe(thread, *arguments).run_now(thread, thread.default_stream)

        def in_stream(thread: Thread, *arguments: Any) -> None:
            _start(thread, describe(thread, *arguments[:-1]), arguments[-1])

        for name in (describe.__name__, *aliases):
            export(name, blocking, describe)
            export(name + "Async", in_stream, describe, then=Stream)
        return describe

    return register


def _start(thread: Thread, work: Transfer, stream: Stream) -> None:
    """Ordinary host memory is the caller's again on return, so it is read or written now."""
    if stream.capture or not isinstance(work, Copy):
        return stream.enqueue(thread.remote, work)
    size, other = work.box.size, work.other_null_stream(thread.program, stream)
    others = [other] if other else []
    can_stage = work.to and size == work.box.width <= _MAX_STAGED_BYTES
    if work.to and work.origin:
        stream.enqueue(thread.remote, work, also_in=others)
    elif can_stage and (other or not stream.is_idle()):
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
    hipMemcpy(thread, destination, source, size, kind).run_now(thread, stream)


@transfer("hipMemcpyDtoH", "hipMemcpyDtoD")
def hipMemcpyHtoD(thread: Thread, destination: int, source: int, size: int) -> Copy:
    return hipMemcpy(thread, destination, source, size, DEVICE_TO_DEVICE)


@transfer()
def hipMemcpyPeer(
    thread: Thread, destination: int, to: Gpu, source: int, origin: Gpu, size: int
) -> Copy:
    return hipMemcpy(thread, destination, source, size, DEVICE_TO_DEVICE)


@transfer()
def hipMemcpyToSymbol(
    thread: Thread, symbol: Symbol, source: int, size: int, offset: int, kind: Int
) -> Copy:
    require(offset + size <= symbol.size)
    return hipMemcpy(thread, symbol.address + offset, source, size, kind)


@transfer()
def hipMemcpyFromSymbol(
    thread: Thread, destination: int, symbol: Symbol, size: int, offset: int, kind: Int
) -> Copy:
    require(offset + size <= symbol.size)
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
    places = Place(destination, destination_pitch), Place(source, source_pitch)
    return Copy(thread.program, *places, Box(width, height), kind)


@transfer()
def hipMemcpy3D(thread: Thread, parameters: Copy3D) -> Copy:
    return copy_3d(thread.program, parameters)


@transfer()
def hipMemcpyParam2D(thread: Thread, parameters: DriverCopy2D) -> Copy:
    return driver_copy(thread.program, parameters)


@api()
def hipDrvMemcpy2DUnaligned(thread: Thread, parameters: DriverCopy2D) -> None:
    driver_copy(thread.program, parameters).run_now(thread, thread.default_stream)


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
    require(width <= pitch)
    return fill(thread.program, Place(address, pitch), Box(width, height), value)


@transfer()
def hipMemset3D(thread: Thread, pitched: PitchedPointer, value: int, extent: Extent) -> Fill:
    require(extent.width <= pitched.pitch)
    place = Place.inside(pitched.pointer, pitched.pitch, pitched.height, 0, 0, 0)
    return fill(thread.program, place, Box(extent.width, extent.height, extent.depth), value)

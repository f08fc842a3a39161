"""Allocating device, pinned, managed and registered memory."""

from typing import Annotated, Any

from pytest_rocemu.hip.server import structs
from pytest_rocemu.hip.server.api import Pointer, Unsigned, api, by_value
from pytest_rocemu.hip.server.program import Program
from pytest_rocemu.hip.server.status import HipError, Status, require
from pytest_rocemu.hip.server.thread import Thread
from pytest_rocemu.hip.server.transfer import check_not_freed
from pytest_rocemu.runtime.memory import Allocation, Kind

Extent = Annotated[Any, by_value(structs.Extent, words=3)]

_PITCH_ALIGNMENT = 256
_COHERENT_AND_NOT = 0xC000_0000


def allocate(thread: Thread, out: int, size: int, kind: Kind, flags: int = 0) -> None:
    thread.program.check_fault(waited=False)
    thread.refuse_during_capture()
    thread.remote.write_word(out, 0)
    if size:
        allocation = thread.program.memory.allocate_for_client(size, kind, thread.gpu.index)
        allocation.flags = flags
        thread.remote.write_word(out, allocation.address)


def allocation_at(program: Program, address: int, *kinds: Kind) -> Allocation:
    """The allocation that starts exactly there."""
    allocation = program.memory.find(address)
    alive = allocation and not allocation.is_being_freed
    if not (allocation and alive and allocation.address == address and allocation.kind in kinds):
        raise HipError(
            Status.INVALID_VALUE, "the pointer was not allocated that way, or is already freed"
        )
    return allocation


def release(program: Program, allocation: Allocation) -> None:
    if allocation in program.graph_memory:  # Its graph may allocate it again.
        return program.memory.conceal(allocation)
    program.registry.forget(allocation)
    program.memory.free(allocation)
    if pool := program.pooled.pop(allocation.address, None):
        pool.account(-allocation.size)


@api()
def hipMalloc(thread: Thread, out: Pointer, size: int) -> None:
    allocate(thread, out, size, Kind.DEVICE)


@api()
def hipExtMallocWithFlags(thread: Thread, out: Pointer, size: int, flags: Unsigned) -> None:
    require(flags <= 4)
    allocate(thread, out, size, Kind.DEVICE, flags)


@api("hipHostAlloc")
def hipHostMalloc(thread: Thread, out: Pointer, size: int, flags: Unsigned) -> None:
    require(flags & _COHERENT_AND_NOT != _COHERENT_AND_NOT)
    allocate(thread, out, size, Kind.PINNED, flags)


@api("hipMemAllocHost")
def hipMallocHost(thread: Thread, out: Pointer, size: int) -> None:
    allocate(thread, out, size, Kind.PINNED)


@api()
def hipMallocManaged(thread: Thread, out: Pointer, size: int, flags: Unsigned) -> None:
    require(size and flags in (1, 2))
    allocate(thread, out, size, Kind.MANAGED, flags)


@api("hipMemAllocPitch")
def hipMallocPitch(thread: Thread, out: Pointer, pitch: Pointer, width: int, height: int) -> None:
    padded = _pitch(width)
    allocate(thread, out, padded * height, Kind.DEVICE)
    thread.remote.write_word(pitch, padded)


@api()
def hipMalloc3D(thread: Thread, out: Pointer, extent: Extent) -> None:
    pitch = _pitch(extent.width)
    allocate(thread, out, pitch * extent.height * extent.depth, Kind.DEVICE)
    thread.remote.write_word(out + 8, pitch, extent.width, extent.height)


def _pitch(width: int) -> int:
    require(width < 1 << 63, Status.OUT_OF_MEMORY)
    return width + -width % _PITCH_ALIGNMENT


@api()
def hipFree(thread: Thread, address: int) -> None:
    _free(thread, address, Kind.DEVICE, Kind.MANAGED, Kind.PINNED)


@api("hipFreeHost")
def hipHostFree(thread: Thread, address: int) -> None:
    _free(thread, address, Kind.PINNED, Kind.MANAGED)


def _free(thread: Thread, address: int, *kinds: Kind) -> None:
    if not address:
        return
    thread.refuse_during_capture()
    program = thread.program
    allocation = allocation_at(program, address, *kinds)
    owner = program.gpu_at(allocation.gpu)
    for gpu in program.gpus:
        may_use_it = allocation.kind is not Kind.DEVICE or program.memory.peers or allocation.guests
        if gpu is owner or may_use_it:
            gpu.wait()
    check_not_freed(allocation)
    release(program, allocation)


@api()
def hipHostRegister(thread: Thread, address: Pointer, size: int, flags: Unsigned) -> None:
    require(size and address + size < 1 << 57)
    thread.program.registry.add(thread.remote, address, size, thread.gpu.index).flags = flags


@api()
def hipHostUnregister(thread: Thread, address: Pointer) -> None:
    allocation = thread.program.memory.find(address)
    registered = allocation and (allocation.address, allocation.kind) == (address, Kind.REGISTERED)
    require(registered, Status.HOST_MEMORY_NOT_REGISTERED)
    _free(thread, address, Kind.REGISTERED)


@api()
def hipMemGetInfo(thread: Thread, free: int, total: int) -> None:
    thread.remote.write_word(free, thread.program.memory.available(thread.gpu.index))
    thread.remote.write_word(total, thread.program.target.memory_bytes)

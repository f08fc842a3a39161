"""Allocating device, pinned, managed and registered memory, and asking about pointers."""

from typing import Annotated, Any

from pytest_rocemu.hip.server import structs
from pytest_rocemu.hip.server.api import Int, Pointer, Unsigned, api, by_value
from pytest_rocemu.hip.server.gpu import Gpu
from pytest_rocemu.hip.server.program import Program
from pytest_rocemu.hip.server.status import HipError, Status, require
from pytest_rocemu.hip.server.stream import Stream
from pytest_rocemu.hip.server.thread import Thread
from pytest_rocemu.hip.server.tracer import record_memory
from pytest_rocemu.hip.server.transfer import check_not_freed
from pytest_rocemu.runtime.server.memory import Allocation, Kind

Extent = Annotated[Any, by_value(structs.Extent, words=3)]

_PITCH_ALIGNMENT = 256
_COHERENT_AND_NOT = 0xC000_0000
_CPU = -1
_HOST_KINDS = (Kind.PINNED, Kind.REGISTERED)


def allocate(thread: Thread, out: int, size: int, kind: Kind, flags: int = 0) -> None:
    thread.program.check_fault(waited=False)
    thread.refuse_during_capture()
    thread.remote.write_word(out, 0)
    if size:
        allocation = thread.program.memory.allocate(size, kind, thread.gpu.index)
        allocation.flags = flags
        thread.program.requested.add(allocation)
        record_memory("ALLOCATE", allocation)
        thread.remote.write_word(out, allocation.address)


def allocation_at(program: Program, address: int, *kinds: Kind) -> Allocation:
    """The allocation that starts exactly there."""
    allocation = program.memory.find(address)
    alive = allocation and allocation not in program.being_freed
    if not (allocation and alive and allocation.address == address and allocation.kind in kinds):
        raise HipError(
            Status.INVALID_VALUE, "the pointer was not allocated that way, or is already freed"
        )
    return allocation


def release(program: Program, allocation: Allocation) -> None:
    if allocation in program.graph_memory:  # Its graph may allocate it again.
        return program.memory.conceal(allocation)
    if allocation in program.requested:
        program.requested.remove(allocation)
        record_memory("FREE", allocation)
    program.registry.forget(allocation)
    program.memory.free(allocation)
    if pool := program.pooled.pop(allocation.address, None):
        pool.account(-allocation.size)


def _holder(thread: Thread, address: int, size: int = 1) -> Allocation:
    allocation = thread.program.memory.find(address)
    if not allocation or address + size > allocation.address + allocation.size:
        raise HipError(Status.INVALID_VALUE)
    return allocation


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
def hipHostGetDevicePointer(thread: Thread, out: Pointer, address: int, flags: Unsigned) -> None:
    require(not flags and _holder(thread, address).kind in (*_HOST_KINDS, Kind.MANAGED))
    thread.remote.write_word(out, address)


@api()
def hipHostGetFlags(thread: Thread, flags: Pointer, address: int) -> None:
    allocation = _holder(thread, address)
    require(allocation.kind in _HOST_KINDS)
    thread.remote.write_int(flags, allocation.flags)


@api()
def hipMemGetInfo(thread: Thread, free: int, total: int) -> None:
    thread.remote.write_word(free, thread.program.memory.available(thread.gpu.index))
    thread.remote.write_word(total, thread.program.target.memory_bytes)


@api()
def hipMemGetAddressRange(thread: Thread, base: int, size: int, address: int) -> None:
    require(thread.program.memory.find(address), Status.NOT_FOUND)
    allocation = _holder(thread, address)
    thread.remote.write_word(base, allocation.address)
    thread.remote.write_word(size, allocation.size)


@api()
def hipMemPtrGetInfo(thread: Thread, address: int, size: Pointer) -> None:
    thread.remote.write_word(size, _holder(thread, address).size if address else 0)


def _describe(thread: Thread, address: int) -> Any:
    program, allocation = thread.program, _holder(thread, address)
    managed, on_host = allocation.kind is Kind.MANAGED, allocation.kind in _HOST_KINDS
    memory_type = 1 if on_host else 3 if managed else 2
    return structs.PointerAttributes(
        type=int(memory_type == 2) if program.rocm_5 else memory_type,
        device=program.gpu_at(allocation.gpu).ordinal,
        device_pointer=address,
        host_pointer=address if on_host or managed else 0,
        managed=managed,
        flags=allocation.flags,
    )


@api()
def hipPointerGetAttributes(thread: Thread, out: Pointer, address: int) -> None:
    if thread.program.rocm_5 or thread.program.memory.find(address):
        thread.remote.write(out, _describe(thread, address))
    else:
        thread.remote.write(out, structs.PointerAttributes(device=-2))


@api()
def hipPointerGetAttribute(thread: Thread, out: Pointer, attribute: Int, address: int) -> None:
    facts, allocation = _describe(thread, address), _holder(thread, address)
    words = {
        1: thread.program.gpus[facts.device].context.handle,
        3: address,
        4: facts.host_pointer,
        11: allocation.address,
        12: allocation.size,
    }
    ints = {2: facts.type, 8: facts.managed, 9: facts.device, 13: True}
    if attribute in words:
        require(words[attribute])
        thread.remote.write_word(out, words[attribute])
    elif attribute in ints:
        thread.remote.write_int(out, ints[attribute])
    else:
        raise HipError(Status.NOT_SUPPORTED, f"attribute {attribute} is not supported")


# Managed memory is equally near to the host and every GPU, so hints are only checked.


def _check_hint(thread: Thread, address: int, size: int, device: int) -> None:
    require(size)
    _holder(thread, address, size)
    if device != _CPU:
        Gpu.from_word(thread, device)


@api()
def hipMemPrefetchAsync(
    thread: Thread, address: Pointer, size: int, device: Int, stream: Stream
) -> None:
    _check_hint(thread, address, size, device)


@api()
def hipMemAdvise(thread: Thread, address: Pointer, size: int, advice: Int, device: Int) -> None:
    require(advice in (*range(1, 7), 100, 101))
    _check_hint(thread, address, size, device if advice in (3, 5, 6) else _CPU)


@api()
def hipStreamAttachMemAsync(thread: Thread, stream: Stream, address: Pointer, size: int) -> None:
    _check_hint(thread, address, size or 1, _CPU)

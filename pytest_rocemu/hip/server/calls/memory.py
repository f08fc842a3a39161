"""Allocating device, pinned, managed and registered memory."""

import functools
from abc import ABC, abstractmethod
from typing import Annotated, Any

from pytest_rocemu.checks.order.footprints import Footprint, Touch
from pytest_rocemu.checks.order.operations import Name
from pytest_rocemu.hip.server import structs
from pytest_rocemu.hip.server.api import Pointer, Unsigned, api, by_value
from pytest_rocemu.hip.server.gpu import Gpu
from pytest_rocemu.hip.server.pool import Spare
from pytest_rocemu.hip.server.program import Program
from pytest_rocemu.hip.server.status import HipError, Status, require
from pytest_rocemu.hip.server.thread import Thread
from pytest_rocemu.hip.server.transfer import check_not_freed
from pytest_rocemu.hip.server.work import NodeType, Work, Worker, current_call
from pytest_rocemu.runtime.memory import Allocation, Kind

Extent = Annotated[Any, by_value(structs.Extent, words=3)]

_PITCH_ALIGNMENT = 256
_ON_DEVICE, _SIGNAL_MEMORY = 1, 2
_HOST_ALLOC_FLAGS, _REGISTER_FLAGS = 0xF000_0007, 0x8000_000F
_COHERENT_AND_NOT = 0xC000_0000


def allocate(thread: Thread, out: int, size: int, kind: Kind, flags: int = 0) -> None:
    thread.program.check_fault(waited=False)
    thread.refuse_during_capture()
    thread.remote.write_word(out, 0)
    if size:
        allocation = thread.gpu.allocate(size, kind)
        allocation.flags = flags
        for gpu in thread.program.node.gpus:
            gpu.memory.wait_until_seen(by_pollers_only=True)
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


def freeable_kinds(program: Program, address: int) -> tuple[Kind, ...]:
    """What a pool has imported is freed like its own memory."""
    is_imported = address in program.pool_imports
    program.pool_imports.discard(address)
    return (Kind.IMPORTED,) if is_imported else (Kind.DEVICE, Kind.MANAGED, Kind.PINNED)


def gpu_located(thread: Thread, given: Any) -> Gpu:
    """From a struct that holds a `hipMemLocation`."""
    require(given.location_type == _ON_DEVICE and given.location in range(len(thread.program.gpus)))
    return thread.program.gpus[int(given.location)]


class Free(Work, ABC):
    """Frees memory in a stream's order."""

    TYPE = NodeType.FREE

    def __init__(self, allocation: Allocation) -> None:
        self.allocation = allocation
        self._name = Name.of_call(current_call.get(), frees=True)

    def run(self, stream: Worker) -> None:
        whole = functools.partial(_written, self.allocation.address, self.allocation.size)
        stream.process.node.history.note(stream.queue.timeline, self._name, whole)
        self.release()

    @abstractmethod
    def release(self) -> None: ...


def _written(address: int, size: int) -> Footprint:
    return Footprint().add(Touch.WRITE, [address], size)


def note_free_on_host(program: Program, address: int, size: int) -> None:
    name = Name.of_call(current_call.get(), frees=True)
    program.node.note_on_host(name, functools.partial(_written, address, size))


def release(program: Program, allocation: Allocation) -> None:
    if allocation in program.graph_memory:  # Its graph may allocate it again.
        if allocation.regions:
            program.gpu_at(allocation.gpu).graph_account.use(-allocation.size)
        program.memory.conceal(allocation)
    elif pool := program.pooled.pop(allocation, None):
        pool.take_back(spare := Spare(allocation))
        pool.settle(spare)
    else:
        program.registry.forget(allocation)
        program.advice.pop(allocation, None)
        program.memory.free(allocation)


def free_now(thread: Thread, allocation: Allocation) -> None:
    """As in ROCm, it waits for the GPU, unless the memory is a pool's."""
    program = thread.program
    is_shared = allocation.kind is not Kind.DEVICE or program.memory.peers or allocation.guests
    for gpu in program.gpus if allocation not in program.pooled else ():
        if is_shared or gpu.index in (allocation.gpu, *allocation.copiers):
            gpu.wait()
    check_not_freed(allocation)
    note_free_on_host(program, allocation.address, allocation.size)
    if allocation.kind is Kind.IMPORTED:  # The program sees its own store there again.
        file, offset = program.memory.store.descriptor, allocation.block.offset
        thread.remote.map(file, allocation.size, offset, allocation.address)
    release(program, allocation)


@api()
def hipMalloc(thread: Thread, out: Pointer, size: int) -> None:
    allocate(thread, out, size, Kind.DEVICE)


@api()
def hipExtMallocWithFlags(thread: Thread, out: Pointer, size: int, flags: Unsigned) -> None:
    require(flags <= 4 and (flags != _SIGNAL_MEMORY or size == 8))
    allocate(thread, out, size, Kind.DEVICE, flags)


@api()
def hipHostAlloc(thread: Thread, out: Pointer, size: int, flags: Unsigned) -> None:
    require(not flags & ~_HOST_ALLOC_FLAGS)
    hipHostMalloc(thread, out, size, flags)


@api()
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


@api("hipHostFree", "hipFreeHost")
def hipFree(thread: Thread, address: int) -> None:
    _free(thread, address, *freeable_kinds(thread.program, address))


def _free(thread: Thread, address: int, *kinds: Kind) -> None:
    thread.refuse_during_capture()
    if address:
        free_now(thread, allocation_at(thread.program, address, *kinds))


@api()
def hipHostRegister(thread: Thread, address: Pointer, size: int, flags: Unsigned) -> None:
    thread.refuse_during_capture()
    require(size and address + size < 1 << 57 and not flags & ~_REGISTER_FLAGS)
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

"""Memory that is allocated and freed in stream order."""

import ctypes
from typing import Annotated, Any

from pytest_rocemu.hip.server import structs
from pytest_rocemu.hip.server.api import Int, Pointer, api, pointer_to
from pytest_rocemu.hip.server.calls.memory import allocation_at, release
from pytest_rocemu.hip.server.gpu import Gpu, Pool
from pytest_rocemu.hip.server.status import Status, require
from pytest_rocemu.hip.server.stream import Stream
from pytest_rocemu.hip.server.thread import Thread
from pytest_rocemu.hip.server.work import GraphAllocation, GraphFree, Work
from pytest_rocemu.runtime.server.memory import Allocation, Kind

PoolProperties = Annotated[Any, pointer_to(structs.PoolProperties)]

_REUSE_POLICIES, _RELEASE_THRESHOLD = (1, 2, 3), 4
_CURRENT_SIZES, _HIGH_WATER_MARKS = (5, 7), (6, 8)
_PINNED_TYPE = _ON_DEVICE = 1
_READ_WRITE = 3


class _Free(Work):
    def __init__(self, allocation: Allocation) -> None:
        self._allocation = allocation

    def run(self, stream: Stream) -> None:
        release(stream.program, self._allocation)


@api()
def hipMallocAsync(thread: Thread, out: Pointer, size: int, stream: Stream) -> None:
    hipMallocFromPoolAsync(thread, out, size, stream.gpu.pool, stream)


@api()
def hipMallocFromPoolAsync(
    thread: Thread, out: Pointer, size: int, pool: Pool, stream: Stream
) -> None:
    thread.remote.write_word(out, 0)
    if not size:
        return
    require(not pool.max_size or pool.used + size <= pool.max_size, Status.OUT_OF_MEMORY)
    if stream.capture:
        stream.enqueue(thread, GraphAllocation())
    allocation = thread.program.memory.allocate(size, Kind.DEVICE, pool.gpu.index)
    thread.program.pooled[allocation.address] = pool.account(size)
    thread.remote.write_word(out, allocation.address)


@api()
def hipFreeAsync(thread: Thread, address: Pointer, stream: Stream) -> None:
    program = thread.program
    allocation = allocation_at(program, address, Kind.DEVICE, Kind.MANAGED)
    if stream.capture:
        return stream.enqueue(thread, GraphFree())
    stream.enqueue(thread, _Free(allocation))
    program.being_freed.add(allocation)


@api()
def hipMemPoolCreate(thread: Thread, out: Pointer, wanted: PoolProperties) -> None:
    require(wanted.type == _PINNED_TYPE and wanted.location_type == _ON_DEVICE)
    require(wanted.location in range(len(thread.program.gpus)))
    pool = Pool(thread.program.gpus[wanted.location], wanted.max_size)
    thread.remote.write_word(out, pool.handle)


@api()
def hipMemPoolDestroy(thread: Thread, pool: Pool) -> None:
    require(pool is not pool.gpu.default_pool)
    if pool.gpu.pool is pool:
        pool.gpu.pool = pool.gpu.default_pool
    pool.destroy()


@api()
def hipDeviceGetDefaultMemPool(thread: Thread, out: Pointer, gpu: Gpu) -> None:
    thread.remote.write_word(out, gpu.default_pool.handle)


@api()
def hipDeviceGetMemPool(thread: Thread, out: Pointer, gpu: Gpu) -> None:
    thread.remote.write_word(out, gpu.pool.handle)


@api()
def hipDeviceSetMemPool(thread: Thread, gpu: Gpu, pool: Pool) -> None:
    require(pool.gpu is gpu)
    gpu.pool = pool


@api()
def hipMemPoolTrimTo(thread: Thread, pool: Pool, size: int) -> None:
    """A pool holds nothing that is not in use."""


@api()
def hipMemPoolSetAttribute(thread: Thread, pool: Pool, attribute: Int, value: Pointer) -> None:
    size = 4 if attribute in _REUSE_POLICIES else 8
    number = int.from_bytes(thread.remote.read(value, size), "little")
    if attribute in _HIGH_WATER_MARKS:
        require(not number)
        pool.peaks[_HIGH_WATER_MARKS.index(attribute)] = pool.used
    else:
        require(attribute in (*_REUSE_POLICIES, _RELEASE_THRESHOLD))
        pool.attributes[attribute] = number


@api()
def hipMemPoolGetAttribute(thread: Thread, pool: Pool, attribute: Int, value: Pointer) -> None:
    if attribute in _REUSE_POLICIES:
        return thread.remote.write_int(value, pool.attributes.get(attribute, 1))
    sizes = {
        _RELEASE_THRESHOLD: pool.attributes.get(_RELEASE_THRESHOLD, 0),
        **dict.fromkeys(_CURRENT_SIZES, pool.used),
        **dict(zip(_HIGH_WATER_MARKS, pool.peaks, strict=True)),
    }
    require(attribute in sizes)
    thread.remote.write_word(value, sizes[attribute])


@api()
def hipMemPoolSetAccess(thread: Thread, pool: Pool, descriptions: Pointer, count: int) -> None:
    """Access is granted to all of the owner's memory, as by `hipDeviceEnablePeerAccess`."""
    for index in range(count):
        address = descriptions + index * ctypes.sizeof(structs.AccessDescription)
        wanted = thread.remote.read_struct(structs.AccessDescription, address)
        gpu = Gpu.from_word(thread, wanted.location)
        require(wanted.flags in (0, _READ_WRITE) and (wanted.flags or gpu is not pool.gpu))
        if gpu is not pool.gpu:
            thread.program.memory.set_peer_access(gpu.index, pool.gpu.index, bool(wanted.flags))

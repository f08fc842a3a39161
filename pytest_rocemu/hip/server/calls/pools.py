"""Memory that is allocated and freed in stream order."""

from typing import Annotated, Any

from pytest_rocemu.hip.server import structs
from pytest_rocemu.hip.server.api import GpuValue, Int, LivingStream, Pointer, api, pointer_to
from pytest_rocemu.hip.server.calls.graph_memory import GraphAllocation, GraphFree
from pytest_rocemu.hip.server.calls.memory import (
    Free,
    allocation_at,
    free_now,
    freeable_kinds,
    gpu_located,
)
from pytest_rocemu.hip.server.gpu import Gpu
from pytest_rocemu.hip.server.pool import Account, Pool, Spare
from pytest_rocemu.hip.server.status import Status, require
from pytest_rocemu.hip.server.thread import Thread
from pytest_rocemu.hip.server.virtual import READ_WRITE
from pytest_rocemu.runtime.memory import Kind

PoolProperties = Annotated[Any, pointer_to(structs.PoolProperties)]

_REUSE_POLICIES, _RELEASE_THRESHOLD = (1, 2, 3), 4
_POOL_SIZES = {5: "reserved", 6: "most_reserved", 7: "used", 8: "most_used"}
_GRAPH_SIZES = {0: "used", 1: "most_used", 2: "reserved", 3: "most_reserved"}
_PINNED_TYPE = 1


class Return(Free):
    def __init__(self, pool: Pool, spare: Spare) -> None:
        super().__init__(spare.allocation)
        self._pool, self._spare = pool, spare

    def release(self) -> None:
        self._pool.settle(self._spare)


@api()
def hipMallocAsync(thread: Thread, out: Pointer, size: int, stream: LivingStream) -> None:
    hipMallocFromPoolAsync(thread, out, size, stream.gpu.pool, stream)


@api()
def hipMallocFromPoolAsync(
    thread: Thread, out: Pointer, size: int, pool: Pool, stream: LivingStream
) -> None:
    thread.remote.write_word(out, 0)
    if not size:
        return
    program, gpu = thread.program, thread.program.gpu_at(pool.gpu)
    # ROCm holds the most that the pool ever had against its limit.
    may_grow = not pool.max_size or pool.account.most_reserved + size <= pool.max_size
    if stream.capture:
        require(may_grow, Status.OUT_OF_MEMORY)
        work = GraphAllocation(program, size, gpu)
        stream.enqueue(thread.remote, work)
        allocation = work.allocation
    else:
        if not (reused := pool.reuse(size, stream.queue)):
            require(may_grow, Status.OUT_OF_MEMORY)
            pool.add(reused := gpu.allocate(size, Kind.DEVICE))
        allocation = reused
        program.pooled[allocation] = pool
    program.memory.set_guests(allocation, pool.guests)
    thread.remote.write_word(out, allocation.address)


@api()
def hipFreeAsync(thread: Thread, address: int, stream: LivingStream) -> None:
    if not address:
        return
    program = thread.program
    allocation = allocation_at(program, address, *freeable_kinds(program, address))
    if stream.capture or allocation in program.graph_memory:
        stream.enqueue(thread.remote, GraphFree(program, address))
    elif pool := program.pooled.get(allocation):
        spare = Spare(allocation)
        stream.enqueue(thread.remote, Return(pool, spare))
        spare.end = stream.queue.tail()
        del program.pooled[allocation]
        pool.take_back(spare)
    else:
        free_now(thread, allocation)


@api()
def hipMemPoolCreate(thread: Thread, out: Pointer, wanted: PoolProperties) -> None:
    require(wanted.type == _PINNED_TYPE)
    gpu = gpu_located(thread, wanted)
    gpu.pools.append(pool := Pool(thread.program, gpu.index, wanted.max_size, wanted.handle_types))
    thread.remote.write_word(out, pool.handle)


@api()
def hipMemPoolDestroy(thread: Thread, pool: Pool) -> None:
    gpu = thread.program.gpu_at(pool.gpu)
    require(pool is not gpu.default_pool)
    if gpu.pool is pool:
        gpu.pool = gpu.default_pool
    pool.release_threshold = 0
    pool.destroy()
    gpu.shrink_pools()


@api()
def hipDeviceGetDefaultMemPool(thread: Thread, out: Pointer, gpu: Gpu) -> None:
    thread.remote.write_word(out, gpu.default_pool.handle)


@api()
def hipDeviceGetMemPool(thread: Thread, out: Pointer, gpu: GpuValue) -> None:
    thread.remote.write_word(out, gpu.pool.handle)


@api()
def hipDeviceSetMemPool(thread: Thread, gpu: GpuValue, pool: Pool) -> None:
    require(pool.gpu == gpu.index)
    gpu.pool = pool


@api()
def hipMemPoolTrimTo(thread: Thread, pool: Pool, size: int) -> None:
    pool.trim(size)


def _reset_peak(thread: Thread, account: Account, name: str, value: int) -> None:
    require(name.startswith("most_") and thread.remote.read_words(value, 1) == (0,))
    setattr(account, name, 0)


@api()
def hipMemPoolSetAttribute(thread: Thread, pool: Pool, attribute: Int, value: Pointer) -> None:
    if attribute in _REUSE_POLICIES:
        pool.policies[attribute] = int.from_bytes(thread.remote.read(value, 4), "little")
    elif attribute == _RELEASE_THRESHOLD:
        (pool.release_threshold,) = thread.remote.read_words(value, 1)
    else:
        _reset_peak(thread, pool.account, _POOL_SIZES.get(attribute, ""), value)


@api()
def hipMemPoolGetAttribute(thread: Thread, pool: Pool, attribute: Int, value: Pointer) -> None:
    if attribute in _REUSE_POLICIES:
        thread.remote.write_int(value, pool.policies.get(attribute, 1))
    elif attribute == _RELEASE_THRESHOLD:
        thread.remote.write_word(value, pool.release_threshold)
    else:
        require(attribute in _POOL_SIZES)
        thread.remote.write_word(value, getattr(pool.account, _POOL_SIZES[attribute]))


@api()
def hipDeviceGetGraphMemAttribute(thread: Thread, gpu: Gpu, attribute: Int, value: Pointer) -> None:
    require(attribute in _GRAPH_SIZES)
    thread.remote.write_word(value, getattr(gpu.graph_account, _GRAPH_SIZES[attribute]))


@api()
def hipDeviceSetGraphMemAttribute(thread: Thread, gpu: Gpu, attribute: Int, value: Pointer) -> None:
    _reset_peak(thread, gpu.graph_account, _GRAPH_SIZES.get(attribute, ""), value)


@api()
def hipDeviceGraphMemTrim(thread: Thread, gpu: Gpu) -> None:
    gpu.graph_account.reserved = gpu.graph_account.used


@api()
def hipMemPoolSetAccess(thread: Thread, pool: Pool, descriptions: Pointer, count: int) -> None:
    program = thread.program
    require(count <= len(program.gpus), Status.INVALID_DEVICE)
    for wanted in thread.remote.read_structs(structs.AccessDescription, descriptions, count):
        gpu = thread.gpu_numbered(wanted.location)
        require(wanted.flags, Status.INVALID_DEVICE)  # As in ROCm, access cannot be taken back.
        require(wanted.flags <= READ_WRITE and gpu is gpu_located(thread, wanted))
        pool.guests[gpu.index] = wanted.flags
    for allocation, home in program.pooled.copy().items():
        if home is pool:
            program.memory.set_guests(allocation, pool.guests)


@api()
def hipMemPoolGetAccess(thread: Thread, flags: Pointer, pool: Pool, location: Pointer) -> None:
    gpu = gpu_located(thread, thread.remote.read_struct(structs.Location, location)).index
    thread.remote.write_int(flags, READ_WRITE if gpu == pool.gpu else pool.guests.get(gpu, 0))

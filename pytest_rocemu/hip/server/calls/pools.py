"""Memory that is allocated and freed in stream order."""

import ctypes
import weakref
from typing import Annotated, Any

from pytest_rocemu.hip.server import structs
from pytest_rocemu.hip.server.api import Int, Pointer, api, pointer_to
from pytest_rocemu.hip.server.calls.memory import allocation_at, release
from pytest_rocemu.hip.server.gpu import Gpu, Pool
from pytest_rocemu.hip.server.program import Program
from pytest_rocemu.hip.server.status import HipError, Status, require
from pytest_rocemu.hip.server.stream import Stream
from pytest_rocemu.hip.server.thread import Thread
from pytest_rocemu.hip.server.work import NodeType, Work, Worker
from pytest_rocemu.runtime.memory import Allocation, Kind

PoolProperties = Annotated[Any, pointer_to(structs.PoolProperties)]

_REUSE_POLICIES, _RELEASE_THRESHOLD = (1, 2, 3), 4
_CURRENT_SIZES, _HIGH_WATER_MARKS = (5, 7), (6, 8)
_PINNED_TYPE = _ON_DEVICE = 1
_READ_WRITE = 3


class GraphAllocation(Work):
    """It has its address from the start, and kernels can use it from each run until it is freed."""

    TYPE = NodeType.ALLOCATE

    def __init__(self, program: Program, size: int, gpu: Gpu) -> None:
        with program.node.lock:
            for orphan, work in program.graph_memory.copy().items():
                if not work() and not orphan.regions:
                    del program.graph_memory[orphan]
                    program.memory.free(orphan)
        self.allocation = program.memory.reserve(size, Kind.DEVICE, gpu.index)
        program.graph_memory[self.allocation] = weakref.ref(self)

    def run(self, stream: Worker) -> None:
        allocation, memory = self.allocation, stream.process.memory
        if not allocation.regions:
            memory.expose(allocation, 0, allocation.size, writable=True, label="graph allocation")


class Free(Work):
    TYPE = NodeType.FREE

    def __init__(self, program: Program, allocation: Allocation) -> None:
        self._program, self._allocation = program, allocation

    def run(self, stream: Worker) -> None:
        release(self._program, self._allocation)


def graph_free(program: Program, address: int) -> Free:
    allocation = allocation_at(program, address, Kind.DEVICE)
    if allocation not in program.graph_memory:
        raise HipError(Status.INVALID_VALUE, "a graph frees only memory that a graph allocates")
    return Free(program, allocation)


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
        work = GraphAllocation(thread.program, size, pool.gpu)
        stream.enqueue(thread.remote, work)
        allocation = work.allocation
    else:
        allocation = thread.program.memory.allocate_for_client(size, Kind.DEVICE, pool.gpu.index)
        thread.program.pooled[allocation.address] = pool.account(size)
    thread.program.memory.set_guests(allocation, pool.guests)
    thread.remote.write_word(out, allocation.address)


@api()
def hipFreeAsync(thread: Thread, address: Pointer, stream: Stream) -> None:
    program = thread.program
    if stream.capture:
        return stream.enqueue(thread.remote, graph_free(program, address))
    allocation = allocation_at(program, address, Kind.DEVICE, Kind.MANAGED)
    stream.enqueue(thread.remote, Free(program, allocation))
    if allocation not in program.graph_memory:
        allocation.is_being_freed = True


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
    program = thread.program
    require(count <= len(program.gpus), Status.INVALID_DEVICE)
    for index in range(count):
        address = descriptions + index * ctypes.sizeof(structs.AccessDescription)
        wanted = thread.remote.read_struct(structs.AccessDescription, address)
        gpu = thread.gpu_numbered(wanted.location)
        require(wanted.flags, Status.INVALID_DEVICE)  # As in ROCm, access cannot be taken back.
        require(wanted.flags <= _READ_WRITE)
        pool.guests[gpu.index] = wanted.flags
    for address, home in program.pooled.copy().items():
        if home is pool and (allocation := program.memory.find(address)):
            program.memory.set_guests(allocation, pool.guests)


@api()
def hipMemPoolGetAccess(thread: Thread, flags: Pointer, pool: Pool, location: Pointer) -> None:
    kind, ordinal = memoryview(thread.remote.read(location, 8)).cast("I")
    require(kind == _ON_DEVICE and ordinal < len(thread.program.gpus))
    gpu = thread.program.gpus[ordinal]
    thread.remote.write_int(
        flags, _READ_WRITE if gpu is pool.gpu else pool.guests.get(gpu.index, 0)
    )

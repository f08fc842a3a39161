"""The work of allocating and freeing memory in a graph."""

import weakref
from typing import Any

from pytest_rocemu.hip.server import structs
from pytest_rocemu.hip.server.calls.memory import Free, allocation_at, release
from pytest_rocemu.hip.server.gpu import Gpu
from pytest_rocemu.hip.server.program import Program
from pytest_rocemu.hip.server.status import HipError, Status
from pytest_rocemu.hip.server.work import NodeType, Work, Worker
from pytest_rocemu.runtime.memory import Kind

_PINNED_TYPE = _ON_DEVICE = 1


class GraphAllocation(Work):
    """It has its address from the start, and kernels can use it from each run until it is freed."""

    TYPE = NodeType.ALLOCATE

    def __init__(self, program: Program, size: int, gpu: Gpu, given: Any = None) -> None:
        with program.node.lock:
            for orphan, work in program.graph_memory.copy().items():
                if not work() and not orphan.regions:
                    del program.graph_memory[orphan]
                    program.memory.free(orphan)
        self.allocation = program.memory.reserve(size, Kind.DEVICE, gpu.index)
        self.has_free_node = False
        self._gpu = gpu
        pool = structs.PoolProperties(_PINNED_TYPE, 0, _ON_DEVICE, gpu.ordinal)
        self._parameters = given or structs.AllocateParameters(pool=pool, size=size)
        self._parameters.address = self.allocation.address
        program.graph_memory[self.allocation] = weakref.ref(self)
        program.node.history.forget(self.allocation.address, size)

    def describe(self) -> bytes:
        return bytes(self._parameters)

    def run(self, stream: Worker) -> None:
        allocation, memory = self.allocation, stream.process.memory
        if not allocation.regions:
            memory.renew(allocation, "graph allocation")
            self._gpu.graph_account.use(allocation.size)


class GraphFree(Free):
    def __init__(self, program: Program, address: int) -> None:
        super().__init__(allocation_at(program, address, Kind.DEVICE))
        if self.allocation not in program.graph_memory:
            raise HipError(Status.INVALID_VALUE, "a graph frees only memory that a graph allocates")
        self._program = program
        self.source: GraphAllocation | None = program.graph_memory[self.allocation]()

    def describe(self) -> bytes:
        return self.allocation.address.to_bytes(8, "little")

    def release(self) -> None:
        release(self._program, self.allocation)

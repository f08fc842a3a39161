"""A GPU as one program sees it, with its context and memory pools."""

from pytest_rocemu.errors import OutOfMemory
from pytest_rocemu.hip.facts import pci_bus
from pytest_rocemu.hip.server.handles import Handle
from pytest_rocemu.hip.server.pool import Account, Pool
from pytest_rocemu.hip.server.process import Process
from pytest_rocemu.hip.server.status import HipError, Status
from pytest_rocemu.hip.visibility import uuid
from pytest_rocemu.runtime.memory import Allocation, Kind
from pytest_rocemu.runtime.streams import Stream, wait_on_host


class Gpu:
    def __init__(self, process: Process, ordinal: int, index: int) -> None:
        self.process = process
        self.ordinal = ordinal
        """The program's number for it."""
        self.index = index
        """The emulator's."""
        self.flags = 0
        self.cache_config = 0
        self.limits: dict[int, int] = {}
        self.failed_collective = ""
        """Why one in a stream failed, until the program has waited for this GPU."""
        self.context = Context(self)
        self.queues: list[Stream] = []
        self.default_pool = self.pool = Pool(process, index)
        self.pools = [self.pool]
        """With those that are destroyed, while they still have memory."""
        self.graph_account = Account()

    @property
    def uuid(self) -> str:
        return uuid(self.process.target, self.index)

    @property
    def pci_bus(self) -> int:
        return pci_bus(self.index)

    def check_after_waiting(self) -> None:
        """Unlike a fault, a failed collective is told once: a new communicator may succeed."""
        self.process.check_fault(waited=True)
        message, self.failed_collective = self.failed_collective, ""
        if message:
            self.process.tell_collective_error(message)
            raise HipError(Status.LAUNCH_FAILURE)

    def wait(self) -> None:
        wait_on_host(self.process.node, [queue.tail() for queue in self.queues.copy()])

    def allocate(self, size: int, kind: Kind) -> Allocation:
        memory = self.process.memory
        try:
            allocation = memory.allocate_for_client(size, kind, self.index)
        except OutOfMemory:
            self.empty_pools()
            allocation = memory.allocate_for_client(size, kind, self.index)
        self.process.node.history.forget(allocation.address, size)
        return allocation

    def shrink_pools(self) -> None:
        """As ROCm does when the program synchronizes."""
        with self.process.node.lock:
            for pool in self.pools.copy():
                pool.trim(pool.release_threshold)
                if not pool.account.reserved and pool.handle not in self.process.handles:
                    self.pools.remove(pool)

    def empty_pools(self) -> None:
        for pool in self.pools.copy():
            for spare in pool.spares.copy():
                if spare.end:
                    spare.end.wait(self.process.node)
            pool.trim(0)


class Context(Handle):
    """As in ROCm, each GPU has exactly one."""

    INVALID = Status.INVALID_CONTEXT

    def __init__(self, gpu: Gpu) -> None:
        super().__init__(gpu.process)
        self.gpu = gpu

"""A GPU as one program sees it, with its context and memory pools."""

from typing import Self

from pytest_rocemu.hip.facts import pci_bus
from pytest_rocemu.hip.server.handles import Handle
from pytest_rocemu.hip.server.process import Process
from pytest_rocemu.hip.server.status import HipError, Status
from pytest_rocemu.hip.visibility import uuid
from pytest_rocemu.runtime.streams import Stream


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
        """Of its streams, and of destroyed ones that still have work."""
        self.default_pool = self.pool = Pool(self)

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
        for marker in [queue.tail() for queue in self.queues.copy()]:
            marker.wait()


class Context(Handle):
    """As in ROCm, each GPU has exactly one."""

    INVALID = Status.INVALID_CONTEXT

    def __init__(self, gpu: Gpu) -> None:
        super().__init__(gpu.process)
        self.gpu = gpu


class Pool(Handle):
    """It keeps accounts only: freed memory is never held back, so that stale pointers fault."""

    INVALID = Status.INVALID_VALUE

    def __init__(self, gpu: Gpu, max_size: int = 0) -> None:
        super().__init__(gpu.process)
        self.gpu = gpu
        self.max_size = max_size
        self.used = 0
        self.guests: dict[int, int] = {}
        """The access flags of other GPUs, by index."""
        self.attributes: dict[int, int] = {}
        self.peaks = [0, 0]
        """Of reserved and of used memory, which are reset separately."""

    def account(self, change: int) -> Self:
        with self.process.node.lock:
            self.used += change
            self.peaks = [max(peak, self.used) for peak in self.peaks]
        return self

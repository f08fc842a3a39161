"""Memory pools. What they keep is out of kernels' reach, so that stale pointers fault."""

from dataclasses import dataclass

from pytest_rocemu.hip.server.handles import Handle
from pytest_rocemu.hip.server.process import Process
from pytest_rocemu.hip.server.status import Status
from pytest_rocemu.runtime.memory import Allocation
from pytest_rocemu.runtime.streams import Marker, Stream

_FOLLOWS_EVENTS, _REUSES_FINISHED = 1, 2  # as in hipMemPoolAttr


class Account:
    def __init__(self) -> None:
        self.used = self.reserved = self.most_used = self.most_reserved = 0

    def use(self, change: int) -> None:
        self.used += change
        self.reserved = max(self.reserved, self.used)
        self.most_used = max(self.most_used, self.used)
        self.most_reserved = max(self.most_reserved, self.reserved)


@dataclass(eq=False)
class Spare:
    """Memory that the program has freed, although its stream may not have got that far."""

    allocation: Allocation
    end: Marker | None = None
    is_idle: bool = False
    is_taken: bool = False


class Pool(Handle):
    INVALID = Status.INVALID_VALUE

    def __init__(
        self, process: Process, gpu: int, max_size: int = 0, handle_types: int = 0
    ) -> None:
        super().__init__(process)
        self.gpu, self.max_size, self.handle_types = gpu, max_size, handle_types
        self.account = Account()
        self.guests: dict[int, int] = {}
        """The access flags of other GPUs, by index."""
        self.policies: dict[int, int] = {}
        self.release_threshold = 0
        self.spares: list[Spare] = []
        self._lock = process.node.lock

    def reuse(self, size: int, queue: Stream) -> Allocation | None:
        """Only memory of just that size will do, as bounds are checked to the byte."""
        with self._lock:
            for spare in self.spares:
                if spare.allocation.size == size and self._is_safe(spare, queue):
                    self.spares.remove(spare)
                    spare.is_taken, spare.allocation.is_being_freed = True, False
                    self.account.use(size)
                    if spare.is_idle:
                        self.process.node.history.forget(spare.allocation.address, size)
                        self.settle(spare)
                    self.process.memory.hand_over(spare.allocation)
                    return spare.allocation
        return None

    def _is_safe(self, spare: Spare, queue: Stream) -> bool:
        if spare.end and queue.follows(spare.end):
            return spare.end.stream is queue or bool(self.policies.get(_FOLLOWS_EVENTS, 1))
        return spare.is_idle and bool(self.policies.get(_REUSES_FINISHED, 1))

    def add(self, allocation: Allocation) -> None:
        with self._lock:
            self.account.reserved += allocation.size
            self.account.use(allocation.size)

    def take_back(self, spare: Spare) -> None:
        with self._lock:
            spare.allocation.is_being_freed = True
            self.account.use(-spare.allocation.size)
            self.spares.append(spare)
        self.process.memory.take_back(spare.allocation)

    def settle(self, spare: Spare) -> None:
        """Its stream is done with it."""
        allocation, memory = spare.allocation, self.process.memory
        with self._lock:
            spare.is_idle = True
            if spare.is_taken:
                memory.renew(allocation, allocation.kind.value)
            else:
                memory.conceal(allocation)

    def trim(self, keep: int) -> None:
        with self._lock:
            for spare in self.spares.copy():
                if spare.is_idle and self.account.reserved > keep:
                    self.spares.remove(spare)
                    self.account.reserved -= spare.allocation.size
                    self.process.memory.free(spare.allocation)

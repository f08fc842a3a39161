"""Device memory that belongs to this process, and so outlasts its devices and their emulators.

PyTorch's tensors live here. Each device maps the allocations before it runs a kernel.
"""

import itertools
import os
import threading

from pytest_rocemu.device.backing import BackingStore, Block
from pytest_rocemu.runtime import lending
from pytest_rocemu.runtime.lending import HOST, Loan
from pytest_rocemu.runtime.placement import Placement


class Heap:
    """A process has at most one."""

    def __init__(self) -> None:
        self._placement = Placement(None)
        self._store = BackingStore(self._placement.size, self._placement.reclaim)
        self._blocks: dict[int, tuple[int, Block]] = {}
        self._serials = itertools.count()
        self._lock = threading.RLock()
        self._owner = os.getpid()
        self._offer = lending.offer = lending.Offer(self._store.descriptor, self._store.address)

    @property
    def available(self) -> int:
        return self._placement.limit - self._placement.used

    @property
    def inherited(self) -> bool:
        """Whether this process is a fork, and shares the bytes with their owner."""
        return os.getpid() != self._owner

    def allocate(self, size: int, gpu: int) -> int:
        """It holds poison, unless `gpu` is `HOST`, which gives pinned memory."""
        with self._lock:
            offset, is_huge = self._placement.place(size, charged=True)
            block = self._store.take(offset, size, poisoned=gpu != HOST, huge=is_huge)
            serial = next(self._serials)
            self._blocks[block.host_address] = serial, block
            self._offer.loans[serial] = Loan(offset, size, gpu, block.lazy_poison is not None)
        return block.host_address

    def free(self, address: int) -> Loan:
        with self._lock:
            serial, block = self._blocks.pop(address)
            self._store.release(block)
            return self._offer.loans.pop(serial)

    def reach(self, allocation: int, address: int, size: int) -> None:
        """Call this before the host touches bytes of the allocation that starts there."""
        _, block = self._blocks.get(allocation, (0, None))
        if block and block.lazy_poison:
            block.lazy_poison.reach(address, min(size, allocation + block.size - address))

    def expect_overwrite(self, allocation: int, size: int) -> None:
        """If the host is about to write all of a large new allocation, its poison is wasted."""
        _, block = self._blocks.get(allocation, (0, None))
        if block and block.lazy_poison and block.size == size and block.lazy_poison.is_untouched:
            self._store.give_huge_pages(block)
            block.lazy_poison = None

    def before_lending(self, collect: lending.Collect) -> None:
        """`collect` is to free what is no longer used, so that a kernel which uses it faults."""
        self._offer.collect = collect

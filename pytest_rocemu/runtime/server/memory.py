"""A client's allocations, and which of its GPUs may touch each."""

import bisect
import enum
import functools
import mmap
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from pytest_rocemu.engine import AddressSpace, Region
from pytest_rocemu.errors import OutOfMemory, RocemuError
from pytest_rocemu.runtime.server.arena import Arena, Block
from pytest_rocemu.runtime.server.poisoning import LazyPoison
from pytest_rocemu.runtime.settings import Settings


class Kind(enum.Enum):
    DEVICE = "device allocation"
    PINNED = "pinned allocation"
    MANAGED = "managed allocation"
    REGISTERED = "registered host memory"
    IMPORTED = "IPC memory"
    HEAP = "device heap"
    MODULE = "code object"
    RUNTIME = "runtime data"


_POISONED_KINDS = (Kind.DEVICE, Kind.HEAP)
_SHARED_KINDS = (Kind.PINNED, Kind.MANAGED, Kind.REGISTERED)
# Large and mostly never touched, or charged to another process.
_UNCHARGED_KINDS = (Kind.RUNTIME, Kind.REGISTERED, Kind.IMPORTED)
# Above every address that a process can have, and below the engine's own.
_WINDOWS = range(0x8100 << 32, 0xE000 << 32, 1 << 36)


@dataclass(eq=False)
class Allocation:
    address: int
    size: int
    kind: Kind
    gpu: int
    block: Block
    """The bytes. Only registered memory has them at another address than its own."""
    lazy_poison: LazyPoison | None = None
    regions: list[Region] = field(default_factory=list)
    flags: int = 0
    guests: frozenset[int] = frozenset()
    """GPUs that may touch it even without peer access."""

    def host_address(self, address: int) -> int:
        return self.block.host_address + address - self.address

    def reach(self, address: int, size: int) -> None:
        """Call this before anything but a kernel touches these bytes."""
        if self.lazy_poison:
            self.lazy_poison.reach(self.host_address(address), size)


class Memory:
    def __init__(self, settings: Settings) -> None:
        self.arena = Arena(settings.memory_limit)
        self.spaces = [AddressSpace() for _ in range(settings.gpus)]
        self.peers: set[tuple[int, int]] = set()
        """Pairs of GPUs, of which the first may touch the second's memory."""
        self._capacity = settings.target.memory_bytes
        self._used = [0] * settings.gpus
        self._lock = threading.RLock()
        self._starts: list[int] = []
        self._allocations: dict[int, Allocation] = {}
        self._free_windows = list(_WINDOWS)
        for gpu, space in enumerate(self.spaces):
            space.explain_forbidden = functools.partial(self._explain_forbidden, gpu)

    def available(self, gpu: int) -> int:
        return min(self._capacity - self._used[gpu], self.arena.limit - self.arena.used)

    def allocate(
        self, size: int, kind: Kind, gpu: int, *, label: str = "", zeroed: bool = False
    ) -> Allocation:
        """Memory that kernels can read and write."""
        allocation = self.reserve(size, kind, gpu, zeroed=zeroed)
        self.expose(allocation, 0, size, writable=True, label=label or kind.value)
        return allocation

    def reserve(
        self, size: int, kind: Kind, gpu: int, address: int | None = None, *, zeroed: bool = False
    ) -> Allocation:
        """Memory that no kernel can touch until it is exposed; maybe a stand-in for `address`.

        A GPU's own memory holds poison, unless `zeroed`. The host's comes cleared, as from Linux.
        """
        if size < 0:
            raise RocemuError(f"An allocation cannot have {size} bytes.")
        with self._lock:
            if kind is Kind.DEVICE and self._used[gpu] + size > self._capacity:
                raise OutOfMemory(
                    f"Out of device memory: {size:,} bytes were asked for, with "
                    f"{self._used[gpu]:,} of this GPU's {self._capacity:,} in use."
                )
            poisoned, charged = kind in _POISONED_KINDS and not zeroed, kind not in _UNCHARGED_KINDS
            block = self.arena.allocate(size, charged=charged, poisoned=poisoned)
            lazy = self.arena.lazy_poison(block)
            allocation = Allocation(address or block.address, size, kind, gpu, block, lazy)
            if kind is Kind.DEVICE:
                self._used[gpu] += size
            bisect.insort(self._starts, allocation.address)
            self._allocations[allocation.address] = allocation
        return allocation

    def borrow(self, lender: "Memory", original: Allocation, gpu: int) -> Allocation | None:
        """Another client's allocation at an address of ours, or None if it has gone."""
        borrowed = self.reserve(original.size, Kind.IMPORTED, gpu)
        if not self.arena.borrow(borrowed.block, lender.arena, original.block):
            self.free(borrowed)
            return None
        borrowed.lazy_poison = self.arena.lazy_poison(borrowed.block)
        self.expose(borrowed, 0, borrowed.size, writable=True, label=borrowed.kind.value)
        return borrowed

    def expose(
        self, allocation: Allocation, offset: int, size: int, *, writable: bool, label: str
    ) -> None:
        if not size:
            return
        start = allocation.address + offset
        host_address = allocation.host_address(start)
        region = Region(start, size, host_address, writable, label, allocation.lazy_poison)
        with self._lock:
            allocation.regions.append(region)
            for space in self._spaces_seeing(allocation):
                space.map(region)

    def conceal(self, allocation: Allocation) -> None:
        """From now on, kernels take it for freed."""
        with self._lock:
            for space in self._spaces_seeing(allocation):
                for region in allocation.regions:
                    space.unmap(region.start)
            allocation.regions.clear()

    def free(self, allocation: Allocation) -> None:
        with self._lock:
            if self._allocations.get(allocation.address) is not allocation:
                raise RocemuError(f"The memory at {allocation.address:#x} is already freed.")
            del self._allocations[allocation.address]
            del self._starts[bisect.bisect_left(self._starts, allocation.address)]
            self.conceal(allocation)
            if allocation.kind is Kind.DEVICE:
                self._used[allocation.gpu] -= allocation.size
        self.arena.free(allocation.block)

    def find(self, address: int, size: int = 1) -> Allocation | None:
        """The last allocation that overlaps the `size` bytes at `address`."""
        with self._lock:
            index = bisect.bisect_left(self._starts, address + size)
            if not index:
                return None
            found = self._allocations[self._starts[index - 1]]
        return found if address < found.address + max(found.size, 1) else None

    def allocations(self) -> list[Allocation]:
        with self._lock:
            return list(self._allocations.values())

    def can_touch(self, gpu: int, allocation: Allocation) -> bool:
        if gpu == allocation.gpu or allocation.kind in _SHARED_KINDS:
            return True
        return gpu in allocation.guests or (gpu, allocation.gpu) in self.peers

    def set_peer_access(self, gpu: int, owner: int, enabled: bool) -> None:
        with self._lock, self._changing_access(self._allocations.values()):
            (self.peers.add if enabled else self.peers.discard)((gpu, owner))

    def set_guests(self, allocation: Allocation, gpus: Iterable[int]) -> None:
        with self._lock, self._changing_access([allocation]):
            allocation.guests = frozenset(gpus)

    @contextmanager
    def window(self, gpu: int, host_address: int, size: int, label: str) -> Iterator[int]:
        """A read-only address on `gpu` for any bytes of this process. No program knows it."""
        with self._lock:
            start = self._free_windows.pop()
        address = start + host_address % mmap.PAGESIZE
        self.spaces[gpu].map(Region(address, size, host_address, False, label))
        try:
            yield address
        finally:
            self.spaces[gpu].unmap(address, is_freed=False)
            self._free_windows.append(start)

    @contextmanager
    def _changing_access(self, allocations: Iterable[Allocation]) -> Iterator[None]:
        before = {allocation: self._spaces_seeing(allocation) for allocation in allocations}
        yield
        for allocation, spaces in before.items():
            for space in {*spaces} ^ {*self._spaces_seeing(allocation)}:
                for region in allocation.regions:
                    if space in spaces:
                        space.unmap(region.start, is_freed=False)
                    else:
                        space.map(region)

    def _spaces_seeing(self, allocation: Allocation) -> list[AddressSpace]:
        return [space for gpu, space in enumerate(self.spaces) if self.can_touch(gpu, allocation)]

    def _explain_forbidden(self, gpu: int, address: int) -> str | None:
        found = self.find(address)
        if not found or self.can_touch(gpu, found):
            return None
        return (
            f"It lies in the memory of GPU {found.gpu} ({found.size} bytes at {found.address:#x}), "
            f"to which GPU {gpu} has no peer access. Enable it with hipDeviceEnablePeerAccess, or "
            "Node.enable_peer_access."
        )

"""The allocator: a client's allocations, and which of its GPUs may touch each."""

import bisect
import ctypes
import enum
import functools
import itertools
import mmap
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

from pytest_rocemu.device.backing import BackingStore, Block
from pytest_rocemu.device.gpu import Gpu
from pytest_rocemu.engine import Region
from pytest_rocemu.engine.monitors import Allocated, Monitor
from pytest_rocemu.errors import OutOfMemory, RocemuError
from pytest_rocemu.runtime.placement import Placement


class Kind(enum.Enum):
    DEVICE = "device allocation"
    PINNED = "pinned allocation"
    MANAGED = "managed allocation"
    REGISTERED = "registered host memory"
    IMPORTED = "IPC memory"
    PHYSICAL = "memory of hipMemCreate"
    RESERVED = "reserved address range"
    DRIVER = "allocation of the driver"
    HEAP = "device heap"
    MODULE = "code object"
    RUNTIME = "runtime data"


_POISONED_KINDS = (Kind.DEVICE, Kind.PHYSICAL, Kind.HEAP)
_COUNTED_KINDS = (Kind.DEVICE, Kind.PHYSICAL)  # against the GPU's capacity
SHARED_KINDS = (Kind.PINNED, Kind.MANAGED, Kind.REGISTERED)
# Large and mostly never touched, or charged to another process.
_UNCHARGED_KINDS = (Kind.RUNTIME, Kind.REGISTERED, Kind.IMPORTED, Kind.DRIVER)
# Above every address that a process can have, and below the engine's own.
_WINDOWS = range(0x8100 << 32, 0xE000 << 32, 1 << 36)
_ADDRESS_LIMIT = 1 << 56


@dataclass(eq=False)
class Allocation:
    address: int
    size: int
    kind: Kind
    gpu: int
    block: Block
    """The bytes. Only registered memory has them at another address than its own."""
    regions: list[Region] = field(default_factory=list)
    flags: int = 0
    guests: frozenset[int] = frozenset()
    """GPUs that may touch it even without peer access."""
    copiers: frozenset[int] = frozenset()
    """GPUs whose streams have copied it. ROCm keeps memory alive for such copies."""
    is_the_clients: bool = False
    """Whether the client asked for it, and is to free it."""
    is_being_freed: bool = False
    syncs_transfers: bool = False
    """Whether blocking copies and fills of it always wait."""
    serial: int = field(default_factory=itertools.count(1).__next__)
    is_lent: bool = False
    """Whether its bytes are in the client's own heap, and not in our store."""
    why_unreachable: str = ""
    """For the report of a kernel that touches it before it is exposed."""

    @property
    def holder(self) -> int | None:
        """The GPU in whose memory it lies, or None for the host's."""
        return None if self.kind in (Kind.PINNED, Kind.REGISTERED) else self.gpu

    @property
    def summary(self) -> Allocated:
        return Allocated(self.address, self.size, self.kind.value, self.holder)

    def host_address(self, address: int) -> int:
        return self.block.host_address + address - self.address

    def read(self, address: int, size: int) -> bytes:
        return ctypes.string_at(self.host_address(address), size)

    def reach(self, address: int, size: int) -> None:
        """Call this before anything but a kernel touches these bytes."""
        if self.block.lazy_poison:
            self.block.lazy_poison.reach(self.host_address(address), size)


class Memory:
    """The client maps the whole backing store, and its addresses are the GPUs' addresses too."""

    def __init__(self, gpus: Sequence[Gpu], limit: int | None, monitors: Sequence[Monitor]) -> None:
        self._gpus, self._monitors = gpus, monitors
        self._placement = Placement(limit)
        self.store = BackingStore(self._placement.size, self._placement.reclaim)
        self.base = 0
        """Where the client mapped the store."""
        self.lent_heap: object = None
        """The client's own heap, which stays mapped for as long as the store does."""
        self.companions: set[BackingStore] = set()
        """Other stores, which are closed with it."""
        self.peers: set[tuple[int, int]] = set()
        """Pairs of GPUs, of which the first may touch the second's memory."""
        self._capacity = gpus[0].target.memory_bytes
        self._used = [0] * len(gpus)
        self._lock = threading.RLock()
        self._starts: list[int] = []
        self._allocations: dict[int, Allocation] = {}
        self._free_windows = list(_WINDOWS)
        for gpu in gpus:
            gpu.memory.explain_forbidden = functools.partial(self._explain_forbidden, gpu.index)

    def place_at(self, base: int) -> None:
        """Take note of where the client says that it has mapped the store."""
        if base % mmap.PAGESIZE or not 0 < base <= _ADDRESS_LIMIT - self.store.size:
            raise RocemuError("Cannot reserve addresses for device memory. Raise `ulimit -v`.")
        self.base = base

    def close(self) -> None:
        for store in (*self.companions, self.store):
            store.close()
        self.lent_heap = None
        for gpu in self._gpus:  # A cycle would keep their code objects until the next collection.
            gpu.memory.explain_forbidden = lambda address: None

    def read(self, address: int, size: int) -> bytes:
        return bytes(self.store.view[address - self.base : address - self.base + size])

    def write(self, address: int, data: bytes | bytearray) -> None:
        self.store.view[address - self.base : address - self.base + len(data)] = data

    def available(self, gpu: int) -> int:
        return min(self._capacity - self._used[gpu], self._placement.limit - self._placement.used)

    def allocate(
        self, size: int, kind: Kind, gpu: int, *, label: str = "", zeroed: bool = False
    ) -> Allocation:
        """Memory that kernels can read and write."""
        allocation = self.reserve(size, kind, gpu, zeroed=zeroed)
        self.expose(allocation, 0, size, writable=True, label=label or kind.value)
        return allocation

    def allocate_for_client(
        self, size: int, kind: Kind, gpu: int, *, zeroed: bool = False
    ) -> Allocation:
        """Monitors hear of it, and of its end."""
        allocation = self.allocate(size, kind, gpu, zeroed=zeroed)
        self.hand_over(allocation)
        return allocation

    def hand_over(self, allocation: Allocation) -> None:
        allocation.is_the_clients = True
        for monitor in self._monitors:
            monitor.on_allocation(allocation.summary)

    def renew(self, allocation: Allocation, label: str) -> None:
        """Device memory becomes as if newly allocated, at the same address."""
        with self._lock:
            self.conceal(allocation)
            self.store.poison_again(allocation.block)
            self.expose(allocation, 0, allocation.size, writable=True, label=label)

    def take_back(self, allocation: Allocation) -> None:
        """The client is done with it."""
        was_the_clients, allocation.is_the_clients = allocation.is_the_clients, False
        for monitor in self._monitors if was_the_clients else ():
            monitor.on_free(allocation.summary)

    def reserve(
        self, size: int, kind: Kind, gpu: int, address: int | None = None, *, zeroed: bool = False
    ) -> Allocation:
        """Memory that no kernel can touch until it is exposed; maybe a stand-in for `address`.

        A GPU's own memory holds poison, unless `zeroed`. The host's comes cleared, as from Linux.
        """
        if size < 0:
            raise RocemuError(f"An allocation cannot have {size} bytes.")
        with self._lock:
            if kind in _COUNTED_KINDS and self._used[gpu] + size > self._capacity:
                raise OutOfMemory(
                    f"Out of device memory: {size:,} bytes were asked for, with "
                    f"{self._used[gpu]:,} of this GPU's {self._capacity:,} in use."
                )
            poisoned, charged = kind in _POISONED_KINDS and not zeroed, kind not in _UNCHARGED_KINDS
            offset, is_huge = self._placement.place(size, charged=charged)
            block = self.store.take(offset, size, poisoned=poisoned, huge=is_huge)
            allocation = Allocation(address or self.base + offset, size, kind, gpu, block)
            self._enter(allocation)
        return allocation

    def set_aside(self, offset: int, size: int) -> Block:
        """A part of the store that is no allocation, and stays for good."""
        self._placement.set_aside(offset, size)
        return self.store.take(offset, size)

    def adopt(self, address: int, kind: Kind, gpu: int, block: Block) -> Allocation:
        """Bytes that the client has allocated by itself."""
        allocation = Allocation(address, block.size, kind, gpu, block, is_lent=True)
        with self._lock:
            if self.find(address, block.size):
                raise RocemuError(f"The memory at {address:#x} is already allocated.")
            self._enter(allocation)
            self.expose(allocation, 0, block.size, writable=True, label=kind.value)
        return allocation

    def _enter(self, allocation: Allocation) -> None:
        if allocation.kind in _COUNTED_KINDS:
            self._used[allocation.gpu] += allocation.size
        bisect.insort(self._starts, allocation.address)
        self._allocations[allocation.address] = allocation

    def borrow(
        self, lender: "Memory", original: Allocation, gpu: int, address: int | None = None
    ) -> Allocation | None:
        """Another client's allocation at an address of ours, or None if it has gone."""
        borrowed = self.reserve(original.size, Kind.IMPORTED, gpu, address)
        if not self.store.borrow(borrowed.block, lender.store, original.block):
            self.free(borrowed)
            return None
        size = original.regions[0].size if original.regions else original.size
        self.expose(borrowed, 0, size, writable=True, label=borrowed.kind.value)
        return borrowed

    def expose(
        self, allocation: Allocation, offset: int, size: int, *, writable: bool, label: str
    ) -> None:
        if not size:
            return
        start = allocation.address + offset
        region = allocation.block.region(start, offset, size, writable=writable, label=label)
        region = region._replace(is_the_runtimes=allocation.kind in (Kind.RUNTIME, Kind.HEAP))
        with self._lock:
            allocation.regions.append(region)
            for gpu in self._gpus_seeing(allocation):
                gpu.map(region)

    def conceal(self, allocation: Allocation, *, is_freed: bool = True) -> None:
        """From now on, kernels take it for freed."""
        with self._lock:
            for gpu in self._gpus_seeing(allocation):
                for region in allocation.regions:
                    gpu.unmap(region.start, is_freed=is_freed)
            allocation.regions.clear()

    def give_to_the_runtime(self, allocation: Allocation) -> None:
        """ROCm's device library manages it, with code that races on purpose."""
        with self._lock:
            old = allocation.regions
            if not all(region.is_the_runtimes for region in old):
                allocation.regions = [region._replace(is_the_runtimes=True) for region in old]
                for gpu in self._gpus_seeing(allocation):
                    gpu.memory.replace(old, allocation.regions)

    def free(self, allocation: Allocation) -> None:
        with self._lock:
            if self._allocations.get(allocation.address) is not allocation:
                raise RocemuError(f"The memory at {allocation.address:#x} is already freed.")
            del self._allocations[allocation.address]
            del self._starts[bisect.bisect_left(self._starts, allocation.address)]
            self.conceal(allocation)
            if allocation.kind in _COUNTED_KINDS:
                self._used[allocation.gpu] -= allocation.size
        self.take_back(allocation)
        if not allocation.is_lent:
            self.store.release(allocation.block)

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
        if gpu == allocation.gpu or allocation.kind in SHARED_KINDS:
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
        self._gpus[gpu].map(Region(address, size, host_address, False, label))
        try:
            yield address
        finally:
            self._gpus[gpu].unmap(address, is_freed=False)
            self._free_windows.append(start)

    @contextmanager
    def _changing_access(self, allocations: Iterable[Allocation]) -> Iterator[None]:
        before = {allocation: self._gpus_seeing(allocation) for allocation in allocations}
        yield
        for allocation, gpus in before.items():
            for gpu in {*gpus} ^ {*self._gpus_seeing(allocation)}:
                for region in allocation.regions:
                    if gpu in gpus:
                        gpu.unmap(region.start, is_freed=False)
                    else:
                        gpu.map(region)

    def _gpus_seeing(self, allocation: Allocation) -> list[Gpu]:
        return [gpu for gpu in self._gpus if self.can_touch(gpu.index, allocation)]

    def _explain_forbidden(self, gpu: int, address: int) -> str | None:
        found = self.find(address)
        if found and found.why_unreachable and not found.regions:
            return found.why_unreachable
        if not found or self.can_touch(gpu, found):
            return None
        return (
            f"It lies in the memory of GPU {found.gpu} ({found.size} bytes at {found.address:#x}), "
            f"to which GPU {gpu} has no peer access. Enable it with hipDeviceEnablePeerAccess, or "
            "Node.enable_peer_access."
        )

"""Virtual memory management: ranges of addresses, and the memory that is mapped into them."""

from dataclasses import dataclass, field

from pytest_rocemu.device.backing import BackingStore
from pytest_rocemu.device.file_mapping import HUGE_PAGE, map_file
from pytest_rocemu.engine import Region
from pytest_rocemu.hip.server.handles import Handle
from pytest_rocemu.hip.server.process import Process
from pytest_rocemu.hip.server.remote import Remote
from pytest_rocemu.hip.server.status import HipError, Status, require
from pytest_rocemu.runtime.memory import Allocation, Kind, Memory

READ_WRITE = 3
FILE_DESCRIPTOR = 1  # a type of shareable handle

_UNREACHABLE = (
    "It lies in a range of hipMemAddressReserve, where this GPU may not do that. Check hipMemMap "
    "and hipMemSetAccess."
)


class Physical(Handle):
    """It lasts until it has been released and unmapped."""

    INVALID = Status.INVALID_VALUE

    def __init__(
        self,
        process: Process,
        allocation: Allocation,
        properties: bytes,
        exported: "Physical | None" = None,
    ) -> None:
        super().__init__(process)
        self.allocation = allocation
        self.owner: Memory = exported.owner if exported else process.memory
        self.original: Allocation = exported.original if exported else allocation
        """In the memory of the process that created it."""
        self.properties = properties
        self.references = 1

    def release(self) -> None:
        self.references -= 1
        if not self.references:
            self.destroy()
            self.process.memory.free(self.allocation)


@dataclass
class Mapping:
    start: int
    end: int
    physical: Physical
    access: dict[int, int] = field(default_factory=dict)
    """Flags, by the index of a GPU."""


class Reservation:
    """It has an empty file of its own, as allocators reserve more than all memory."""

    def __init__(
        self, process: Process, remote: Remote, size: int, alignment: int, gpu: int
    ) -> None:
        self._process, self._store = process, BackingStore(size + alignment + HUGE_PAGE)
        process.memory.companions.add(self._store)
        self._base = remote.map(self._store.descriptor, self._store.size)
        if not self._base:
            self._close()
            raise HipError(Status.OUT_OF_MEMORY)
        offset = -self._base % alignment
        block = self._store.take(offset, size)
        self.allocation = process.memory.adopt(self._base + offset, Kind.RESERVED, gpu, block)
        process.memory.conceal(self.allocation)
        self.allocation.why_unreachable = _UNREACHABLE
        self.mappings: list[Mapping] = []
        self._regions: dict[int, list[Region]] = {}

    def free(self, remote: Remote) -> None:
        if self.mappings:
            raise HipError(Status.INVALID_VALUE, "the range is still mapped; call hipMemUnmap")
        self._process.memory.free(self.allocation)
        remote.unmap(self._base, self._store.size)
        self._close()

    def map(self, remote: Remote, start: int, size: int, physical: Physical) -> None:
        own, backing = self.allocation, physical.allocation
        require(start + size <= own.address + own.size and size <= backing.size)
        require(not self._overlapping(start, size))
        backing.reach(backing.address, size)
        self._show(remote, start, size, physical.owner.store, physical.original.block.offset)
        physical.references += 1
        own.gpu = backing.gpu
        self.mappings.append(Mapping(start, start + size, physical))
        self.mappings.sort(key=lambda each: each.start)
        self._process.node.history.forget(start, size)

    def unmap(self, remote: Remote, mappings: list[Mapping]) -> None:
        self.mappings = [each for each in self.mappings if each not in mappings]
        self.update_access()
        for each in mappings:
            offset = each.start - self._base
            self._show(remote, each.start, each.end - each.start, self._store, offset)
            each.physical.release()

    def covering(self, start: int, size: int) -> list[Mapping]:
        found = self._overlapping(start, size)
        if sum(min(each.end, start + size) - max(each.start, start) for each in found) != size:
            raise HipError(Status.INVALID_VALUE, "the range is not all mapped; call hipMemMap")
        return found

    def exactly(self, start: int, size: int) -> list[Mapping]:
        found = self.covering(start, size)
        if (found[0].start, found[-1].end) != (start, start + size):
            raise HipError(Status.INVALID_VALUE, "the range is only a part of a mapping")
        return found

    def check_access(self, start: int, size: int) -> None:
        if not all(any(each.access.values()) for each in self.covering(start, size)):
            raise HipError(Status.INVALID_VALUE, "no GPU may touch it; call hipMemSetAccess")

    def update_access(self) -> None:
        for gpu in self._process.node.gpus:
            regions = self._regions_for(gpu.index)
            gpu.memory.replace(self._regions.get(gpu.index, []), regions)
            self._regions[gpu.index] = regions
        self.allocation.guests = frozenset(gpu for gpu, seen in self._regions.items() if seen)

    def _regions_for(self, gpu: int) -> list[Region]:
        """Neighbours are joined, since one access may span them."""
        regions: list[Region] = []
        for each in [each for each in self.mappings if each.access.get(gpu)]:
            start, writable = each.start, each.access[gpu] == READ_WRITE
            last = regions[-1] if regions else None
            if last and (last.start + last.size, last.writable) == (start, writable):
                start = regions.pop().start
            host_address = self.allocation.host_address(start)
            regions.append(Region(start, each.end - start, host_address, writable, "mapped memory"))
        return regions

    def _overlapping(self, start: int, size: int) -> list[Mapping]:
        return [each for each in self.mappings if each.start < start + size and start < each.end]

    def _show(self, remote: Remote, start: int, size: int, store: BackingStore, at: int) -> None:
        map_file(self.allocation.host_address(start), size, store.descriptor, at)
        require(remote.map(store.descriptor, size, at, start), Status.OUT_OF_MEMORY)

    def _close(self) -> None:
        self._process.memory.companions.remove(self._store)
        self._store.close()

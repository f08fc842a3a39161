"""One client's device memory: a sparse file that both processes map, and who has which part."""

import bisect
import contextlib
import mmap
import os
import threading
from dataclasses import dataclass
from pathlib import Path

from pytest_rocemu.errors import OutOfMemory, RocemuError
from pytest_rocemu.runtime.mapping import HUGE_PAGE, Mapping, map_file
from pytest_rocemu.runtime.memory_files import fix_size, memory_file
from pytest_rocemu.runtime.server.poisoning import LazyPoison, poison_now
from pytest_rocemu.sizes import parse_size

MIN_GUARD = 64 << 10
MAX_GUARD = 256 << 20
# Addresses advance this far, beyond what is in use, before freed ones are handed out again.
QUARANTINE = 16 << 30
# Huge pages fill and free five times as fast, but cost memory before they are written.
LARGEST_HUGE_BLOCK, MOST_HUGE_BYTES = 256 << 20, 1 << 30

_ADDRESS_LIMIT = 1 << 56


@dataclass(frozen=True, slots=True)
class Block:
    address: int
    """In the client, and so on the GPU."""
    host_address: int
    """In this process."""
    size: int
    charge: int
    """What counts towards the limit."""


class Arena:
    """Blocks start on a page. Most cost nothing until they are used."""

    def __init__(self, limit: int | None) -> None:
        self.limit = limit or default_limit()
        self.size = _whole_pages(2 * QUARANTINE + 4 * self.limit)
        self.used = 0
        self.base = 0
        """Where the client mapped the file."""
        self.descriptor = memory_file("rocemu-device")
        try:
            fix_size(self.descriptor, self.size)
            self._mapping = Mapping(self.descriptor, self.size)
        except BaseException:
            os.close(self.descriptor)
            raise
        self._lock = threading.Lock()
        self._taken: list[tuple[int, int]] = []  # Sorted offsets, guard gaps included.
        self._cursor = 0
        self._may_use_huge_pages = True
        self._live: set[Block] = set()
        self._lazy: dict[Block, LazyPoison] = {}
        self._lent: list[Block] = []
        self._borrowed: dict[Block, tuple[Arena, Block]] = {}
        self._closed = False

    def place_at(self, base: int) -> None:
        """Take note of where the client says that it has mapped the file."""
        if base % mmap.PAGESIZE or not 0 < base <= _ADDRESS_LIMIT - self.size:
            raise RocemuError("Cannot reserve addresses for device memory. Raise `ulimit -v`.")
        self.base = base

    def allocate(self, size: int, *, charged: bool, poisoned: bool) -> Block:
        """It reads as zeros, unless it is poisoned."""
        guard, charge = _guard(size), _whole_pages(size) if charged else 0
        with self._lock:
            fits = self.used + charge <= self.limit
            start = self._take(guard, _whole_pages(size)) if fits else None
            if start is None:
                raise OutOfMemory(
                    f"Out of device memory: {size:,} bytes were asked for, with {self.used:,} of "
                    f"{self.limit:,} in use. Free some buffers, or raise ROCEMU_MEMORY_LIMIT."
                )
            self.used += charge
            block = Block(self.base + start, self._mapping.address + start, size, charge)
            self._live.add(block)
            is_huge = HUGE_PAGE <= charge <= LARGEST_HUGE_BLOCK and self.used <= MOST_HUGE_BYTES
        if is_huge and self._may_use_huge_pages:
            whole = charge - charge % HUGE_PAGE
            self._may_use_huge_pages = self._mapping.commit_huge_pages(start, whole)
        if poisoned and (size < HUGE_PAGE or (is_huge and self._may_use_huge_pages)):
            poison_now(block.host_address, size)
        elif poisoned:
            self._lazy[block] = LazyPoison(block.host_address, size, *self.place_in_file(block))
        return block

    def lazy_poison(self, block: Block) -> LazyPoison | None:
        return self._lazy.get(block)

    def borrow(self, block: Block, lender: "Arena", original: Block) -> bool:
        """Make `block` show another arena's, which then lasts until this one is freed too."""
        with lender._lock:
            if lender._closed or original not in lender._live:
                return False
            lender._lent.append(original)
        self._borrowed[block] = lender, original
        if lazy := lender.lazy_poison(original):
            self._lazy[block] = lazy.seen_at(block.host_address)
        map_file(block.host_address, block.size, *lender.place_in_file(original))
        return True

    def place_in_file(self, block: Block) -> tuple[int, int]:
        """The descriptor, and the offset."""
        return self.descriptor, block.host_address - self._mapping.address

    def free(self, block: Block) -> None:
        if block in self._borrowed:
            map_file(block.host_address, block.size, *self.place_in_file(block))
            lender, original = self._borrowed.pop(block)
            with lender._lock:
                lender._lent.remove(original)
                lender._reclaim(original)
                lender._unmap_if_done()
        with self._lock:
            self._live.remove(block)
            self._reclaim(block)

    def read(self, address: int, size: int) -> bytes:
        return bytes(self._mapping.view[address - self.base : address - self.base + size])

    def write(self, address: int, data: bytes | bytearray) -> None:
        self._mapping.view[address - self.base : address - self.base + len(data)] = data

    def close(self) -> None:
        for block in list(self._borrowed):
            self.free(block)
        with self._lock:
            self._closed = True
            self._unmap_if_done()

    def _reclaim(self, block: Block) -> None:
        if block in self._live or block in self._lent:
            return
        _, offset = self.place_in_file(block)
        if lazy := self._lazy.pop(block, None):
            lazy.retire()
        if block.size:
            self._mapping.discard(offset, _whole_pages(block.size))
        del self._taken[bisect.bisect_left(self._taken, (offset - _guard(block.size),))]
        self.used -= block.charge

    def _unmap_if_done(self) -> None:
        if not self._closed or self._lent:
            return
        # The pages go now, even if the client or a fork of it keeps the file mapped.
        self._mapping.discard(0, self.size)
        self._mapping.close()
        os.close(self.descriptor)

    def _take(self, guard: int, size: int) -> int | None:
        """The offset of `size` free bytes with a gap on each side. Large ones start a huge page."""
        alignment, length = HUGE_PAGE if size >= HUGE_PAGE else 1, guard + size + guard
        wrapped = self._cursor > QUARANTINE + 3 * self.used
        for start in (0,) if wrapped else (self._cursor, 0):
            index = bisect.bisect_left(self._taken, (start,))
            if index:
                start = max(start, self._taken[index - 1][1])
            while (
                index < len(self._taken) and self._taken[index][0] < start + length + alignment - 1
            ):
                start = self._taken[index][1]
                index += 1
            start += -(start + guard) % alignment
            if start + length <= self.size - HUGE_PAGE:
                self._taken.insert(index, (start, start + length))
                self._cursor = start + length
                return start + guard
        return None


def default_limit() -> int:
    """`ROCEMU_MEMORY_LIMIT`, or three quarters of what this machine or container has."""
    if text := os.environ.get("ROCEMU_MEMORY_LIMIT"):
        if (size := parse_size(text)) is None:
            raise RocemuError(f"ROCEMU_MEMORY_LIMIT must be a size such as 512M or 8G: {text!r}")
        return size
    available = os.sysconf("SC_PHYS_PAGES") * mmap.PAGESIZE
    for cgroup_file in ("memory.max", "memory/memory.limit_in_bytes"):
        with contextlib.suppress(OSError, ValueError):
            available = min(available, int(Path("/sys/fs/cgroup", cgroup_file).read_text()))
    return available * 3 // 4


def _whole_pages(size: int) -> int:
    return -(-size // mmap.PAGESIZE) * mmap.PAGESIZE


def _guard(size: int) -> int:
    """The gap on each side: larger blocks are overrun by larger strides."""
    return min(max(_whole_pages(size // 2), MIN_GUARD), MAX_GUARD)

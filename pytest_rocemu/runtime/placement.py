"""Where in its backing store each of a client's allocations goes, and how much it may have."""

import bisect
import contextlib
import mmap
import os
import threading
from pathlib import Path

from pytest_rocemu.device.backing import Block, whole_pages
from pytest_rocemu.device.file_mapping import HUGE_PAGE
from pytest_rocemu.errors import OutOfMemory, RocemuError
from pytest_rocemu.sizes import parse_size

MIN_GUARD = 64 << 10
MAX_GUARD = 256 << 20
# Addresses advance this far, beyond what is in use, before freed ones are handed out again.
QUARANTINE = 16 << 30
# Huge pages fill and free five times as fast, but cost memory before they are written.
LARGEST_HUGE_BLOCK, MOST_HUGE_BYTES = 256 << 20, 1 << 30


class Placement:
    """Gaps around blocks make overruns fault, and a rest for freed places stale pointers."""

    def __init__(self, limit: int | None) -> None:
        self.limit = limit or default_limit()
        self.size = whole_pages(2 * QUARANTINE + 4 * self.limit)
        self.used = 0
        self._lock = threading.Lock()
        self._taken: list[tuple[int, int]] = []  # Sorted offsets, guard gaps included.
        self._charges: dict[int, int] = {}
        self._cursor = 0

    def place(self, size: int, *, charged: bool) -> tuple[int, bool]:
        """An offset for `size` bytes, and whether they should have huge pages."""
        charge = whole_pages(size) if charged else 0
        with self._lock:
            fits = self.used + charge <= self.limit
            offset = self._take(_guard(size), whole_pages(size)) if fits else None
            if offset is None:
                raise OutOfMemory(
                    f"Out of device memory: {size:,} bytes were asked for, with {self.used:,} of "
                    f"{self.limit:,} in use. Free some buffers, or raise ROCEMU_MEMORY_LIMIT."
                )
            self.used += charge
            self._charges[offset] = charge
            is_huge = HUGE_PAGE <= charge <= LARGEST_HUGE_BLOCK and self.used <= MOST_HUGE_BYTES
        return offset, is_huge

    def set_aside(self, offset: int, size: int) -> None:
        with self._lock:
            if any(start < offset + size and offset < end for start, end in self._taken):
                raise RocemuError("A program cannot use AMD's runtime after rocemu's HIP library.")
            bisect.insort(self._taken, (offset, offset + size))

    def reclaim(self, block: Block) -> None:
        with self._lock:
            del self._taken[bisect.bisect_left(self._taken, (block.offset - _guard(block.size),))]
            self.used -= self._charges.pop(block.offset)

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


def _guard(size: int) -> int:
    """The gap on each side: larger blocks are overrun by larger strides."""
    return min(max(whole_pages(size // 2), MIN_GUARD), MAX_GUARD)

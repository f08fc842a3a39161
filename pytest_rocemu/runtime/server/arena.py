"""One client's device memory: a sparse file that both processes map, and who has which part."""

import bisect
import contextlib
import fcntl
import mmap
import os
import re
import threading
from dataclasses import dataclass
from pathlib import Path

from pytest_rocemu.errors import OutOfMemory, RocemuError
from pytest_rocemu.runtime.client import map_shared

MIN_GUARD = 64 << 10
MAX_GUARD = 256 << 20
# Addresses advance this far, beyond what is in use, before freed ones are handed out again.
QUARANTINE = 16 << 30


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
    """Blocks start on a page, read as zeros, and cost nothing until they are written."""

    def __init__(self, limit: int | None) -> None:
        self.limit = limit or default_limit()
        self.size = _whole_pages(2 * QUARANTINE + 4 * self.limit)
        self.used = 0
        self.base = 0
        """Where the client mapped the file."""
        self.descriptor = os.memfd_create("rocemu-device", os.MFD_CLOEXEC | os.MFD_ALLOW_SEALING)
        try:
            os.ftruncate(self.descriptor, self.size)
            fcntl.fcntl(self.descriptor, fcntl.F_ADD_SEALS, fcntl.F_SEAL_SHRINK)
            self._mapping, self._host_base = map_shared(self.descriptor, self.size)
        except BaseException:
            os.close(self.descriptor)
            raise
        self._lock = threading.Lock()
        self._taken: list[tuple[int, int]] = []  # Sorted offsets, guard gaps included.
        self._cursor = 0

    def allocate(self, size: int, *, charged: bool) -> Block:
        guard, charge = _guard(size), _whole_pages(size) if charged else 0
        with self._lock:
            fits = self.used + charge <= self.limit
            start = self._take(guard + _whole_pages(size) + guard) if fits else None
            if start is None:
                raise OutOfMemory(
                    f"Out of device memory: {size:,} bytes were asked for, with {self.used:,} of "
                    f"{self.limit:,} in use. Free some buffers, or raise ROCEMU_MEMORY_LIMIT."
                )
            self.used += charge
        return Block(self.base + start + guard, self._host_base + start + guard, size, charge)

    def free(self, block: Block) -> None:
        offset = block.host_address - self._host_base
        if block.size:
            self._mapping.madvise(mmap.MADV_REMOVE, offset, _whole_pages(block.size))
        with self._lock:
            del self._taken[bisect.bisect_left(self._taken, (offset - _guard(block.size),))]
            self.used -= block.charge

    def read(self, address: int, size: int) -> bytes:
        return self._mapping[address - self.base : address - self.base + size]

    def write(self, address: int, data: bytes | bytearray) -> None:
        self._mapping[address - self.base : address - self.base + len(data)] = data

    def close(self) -> None:
        # The pages go now, even if the client or a fork of it keeps the file mapped.
        self._mapping.madvise(mmap.MADV_REMOVE)
        self._mapping.close()
        os.close(self.descriptor)

    def _take(self, length: int) -> int | None:
        wrapped = self._cursor > QUARANTINE + 3 * self.used
        for start in (0,) if wrapped else (self._cursor, 0):
            index = bisect.bisect_left(self._taken, (start,))
            if index:
                start = max(start, self._taken[index - 1][1])
            while index < len(self._taken) and self._taken[index][0] < start + length:
                start = self._taken[index][1]
                index += 1
            if start + length <= self.size:
                self._taken.insert(index, (start, start + length))
                self._cursor = start + length
                return start
        return None


def default_limit() -> int:
    """`ROCEMU_MEMORY_LIMIT`, or three quarters of what this machine or container has."""
    if text := os.environ.get("ROCEMU_MEMORY_LIMIT"):
        match = re.fullmatch(r"\s*(\d+(?:\.\d+)?)\s*([kmgt]?)(?:i?b)?\s*", text.lower())
        if not match:
            raise RocemuError(f"ROCEMU_MEMORY_LIMIT must be a size such as 512M or 8G: {text!r}")
        return int(float(match[1]) * 1024 ** " kmgt".index(match[2] or " "))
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

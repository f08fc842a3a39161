"""Zeroed host memory that costs nothing until it is touched."""

import contextlib
import ctypes
import mmap

_MAP_NORESERVE = 0x4000


class Pages:
    def __init__(self, size: int) -> None:
        self.size = size
        self._mapping = mmap.mmap(-1, size, mmap.MAP_PRIVATE | _MAP_NORESERVE)
        self.address = ctypes.addressof(ctypes.c_char.from_buffer(self._mapping))

    def prefer_huge_pages(self, start: int, end: int) -> None:
        """For a part that will be filled densely."""
        with contextlib.suppress(OSError):
            self._mapping.madvise(mmap.MADV_HUGEPAGE, start, end - start)

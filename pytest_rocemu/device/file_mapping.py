"""Device memory's file, as one process maps it."""

import ctypes
import mmap

from pytest_rocemu.errors import OutOfMemory, RocemuError

HUGE_PAGE = 2 << 20

_MAP_FIXED = 0x10
_MADV_COLLAPSE = 25  # Linux 6.1 and later
_mmap = ctypes.CDLL(None).mmap
_mmap.restype = ctypes.c_long


class Mapping:
    """It lasts as long as any view of it.

    It starts on a huge page, and so may lack the file's last one.
    """

    def __init__(self, descriptor: int, size: int) -> None:
        try:
            self._pages = mmap.mmap(descriptor, size)
        except OSError as error:
            raise RocemuError(
                f"Cannot reserve {size >> 30} GiB of addresses for device memory: {error}. "
                "Raise `ulimit -v`, close other devices, or lower ROCEMU_MEMORY_LIMIT."
            ) from error
        start = ctypes.addressof(ctypes.c_char.from_buffer(self._pages))
        self._slack = -start % HUGE_PAGE
        self.address = start + self._slack
        map_file(self.address, size - self._slack, descriptor, 0)
        self._pages.madvise(mmap.MADV_DONTDUMP)
        self.view = memoryview(self._pages)[self._slack :]

    def commit_huge_pages(self, offset: int, size: int) -> bool:
        """Back untouched bytes with huge pages, and say whether the host could."""
        for first in range(offset, offset + size, HUGE_PAGE):
            self.view[first] = 0  # Linux collapses only what has a page
        try:
            self._pages.madvise(_MADV_COLLAPSE, self._slack + offset, size)
        except OSError:
            self.discard(offset, size)
            return False
        return True

    def discard(self, offset: int, size: int) -> None:
        """Give the pages back, for every process that maps them. They read as zeros again."""
        self._pages.madvise(mmap.MADV_REMOVE, self._slack + offset, size)

    def close(self) -> None:
        self.view.release()
        self._pages.close()


def map_file(address: int, size: int, descriptor: int, offset: int) -> None:
    """Replace what is mapped at `address`."""
    access, flags = mmap.PROT_READ | mmap.PROT_WRITE, mmap.MAP_SHARED | _MAP_FIXED
    arguments = (address, size, access, flags, descriptor, offset)
    if _mmap(*map(ctypes.c_long, arguments)) == -1:
        raise OutOfMemory("Cannot map device memory. Raise vm.max_map_count, or `ulimit -v`.")

"""Fills new device memory with poison: at once, or chunk by chunk if that would commit much."""

import contextlib
import ctypes
import mmap
import os
import threading
import weakref

from pytest_rocemu.engine.machine import POISON
from pytest_rocemu.engine.memory.poison import CHUNK_BYTES
from pytest_rocemu.engine.state import FreshMemory

_POISONED_PAGE = POISON.to_bytes(4, "little") * (mmap.PAGESIZE // 4)
_POISONED_CHUNK = _POISONED_PAGE * (CHUNK_BYTES // mmap.PAGESIZE)

_by_record: weakref.WeakValueDictionary[int, "LazyPoison"] = weakref.WeakValueDictionary()


def poison_now(host_address: int, size: int) -> None:
    end = host_address + size + -size % 64  # A scalar load may read that far.
    for start in range(host_address, end, CHUNK_BYTES):
        ctypes.memmove(start, _POISONED_CHUNK, min(CHUNK_BYTES, end - start))


class LazyPoison:
    """Kernels and copies `reach` bytes before they touch them.

    A program may also write them through its own mapping, so only the file's holes are filled.
    """

    def __init__(self, host_address: int, size: int, descriptor: int, offset: int) -> None:
        self._host_address, self._size = host_address, size
        self._descriptor, self._offset = descriptor, offset
        chunks = -(-size // CHUNK_BYTES)
        self._memory = bytearray(FreshMemory.size() + chunks)
        self._record = FreshMemory.layout().from_buffer(self._memory)
        self._record.fill, self._record.host_address = _FILL, host_address
        self._record.chunks_left = chunks
        self._lock = threading.Lock()
        self.address = ctypes.addressof(self._record)
        _by_record[self.address] = self

    def reach(self, host_address: int, size: int) -> None:
        start, first_flag = host_address - self._host_address, FreshMemory.size()
        flag = first_flag + start // CHUNK_BYTES
        end = first_flag - (-(start + size) // CHUNK_BYTES)
        with self._lock:
            while (flag := self._memory.find(0, flag, end)) >= 0:
                self._fill_holes((flag - first_flag) * CHUNK_BYTES)
                self._memory[flag] = 1
                self._record.chunks_left -= 1

    @property
    def is_untouched(self) -> bool:
        return self._next_data(self._offset) == self._offset + self._size

    def seen_at(self, host_address: int) -> "LazyPoison":
        """For another mapping of the same bytes."""
        other = LazyPoison(host_address, self._size, self._descriptor, self._offset)
        other._lock = self._lock
        return other

    def retire(self) -> None:
        """Its bytes are about to be someone else's."""
        with self._lock:
            self._memory[FreshMemory.size() :] = b"\1" * (len(self._memory) - FreshMemory.size())

    def _next_data(self, place: int) -> int:
        end = self._offset + self._size
        with contextlib.suppress(OSError):  # there is none
            return min(os.lseek(self._descriptor, place, os.SEEK_DATA), end)
        return end

    def _fill_holes(self, start: int) -> None:
        place, end = self._offset + start, self._offset + min(start + CHUNK_BYTES, self._size)
        while place < end:
            data = min(self._next_data(place), end)
            pages = -(-(data - place) // mmap.PAGESIZE)
            os.pwritev(self._descriptor, [_POISONED_PAGE] * pages, place)
            place += (pages + 1) * mmap.PAGESIZE


def _fill(record: int, host_address: int, size: int) -> int:
    _by_record[record].reach(host_address, size)
    return 0


_CALLBACK = ctypes.CFUNCTYPE(ctypes.c_uint32, *[ctypes.c_uint64] * 3)(_fill)
_FILL = ctypes.cast(_CALLBACK, ctypes.c_void_p).value

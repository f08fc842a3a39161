"""A client's own heap, as the emulator maps it. `heap.py` is the other end."""

import os
import weakref
from collections.abc import Sequence

from pytest_rocemu.device.backing import Block
from pytest_rocemu.device.file_mapping import HUGE_PAGE, Mapping
from pytest_rocemu.device.memory_files import fixed_size
from pytest_rocemu.device.poisoning import LazyPoison
from pytest_rocemu.errors import RocemuError
from pytest_rocemu.runtime.lending import HOST
from pytest_rocemu.runtime.memory import Allocation, Kind, Memory


class LentHeap:
    def __init__(self, memory: Memory, base: int, descriptors: Sequence[int]) -> None:
        for descriptor in descriptors:
            weakref.finalize(self, os.close, descriptor)
        try:
            (self._descriptor,) = descriptors
            self._size = fixed_size(self._descriptor)
            self._mapping = Mapping(self._descriptor, self._size)
        except (OSError, ValueError) as error:
            raise RocemuError(f"The emulator cannot map this client's heap: {error}.") from None
        self._memory, self._base, memory.lent_heap = memory, base, self
        self._allocations: dict[int, Allocation] = {}

    def update(self, gone: Sequence[int], new: Sequence[tuple[int, int, int, bool]]) -> None:
        for offset in gone:
            if allocation := self._allocations.pop(offset, None):  # It may be another GPU's.
                self._memory.free(allocation)
        for offset, size, gpu, is_lazy in new:
            if not 0 <= offset < offset + size <= self._size - HUGE_PAGE or gpu < HOST:
                raise RocemuError("The emulator was lent memory outside the client's heap.")
            block = Block(offset, size, self._mapping.address + offset)
            if is_lazy:
                block.lazy_poison = LazyPoison(block.host_address, size, self._descriptor, offset)
            kind = Kind.PINNED if gpu == HOST else Kind.DEVICE
            address = self._base + offset
            self._allocations[offset] = self._memory.adopt(address, kind, max(gpu, 0), block)

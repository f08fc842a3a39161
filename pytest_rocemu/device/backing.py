"""The bytes behind device memory: a sparse file, which other processes may map too."""

import mmap
import os
import threading
from collections.abc import Callable
from dataclasses import dataclass

from pytest_rocemu.device.file_mapping import HUGE_PAGE, Mapping, map_file
from pytest_rocemu.device.memory_files import fix_size, memory_file
from pytest_rocemu.device.poisoning import LazyPoison, poison_now
from pytest_rocemu.engine import Region


@dataclass(eq=False, slots=True)
class Block:
    """A part of the file. It has no address on a GPU until it is mapped there."""

    offset: int
    size: int
    host_address: int
    """In this process."""
    lazy_poison: LazyPoison | None = None

    def region(
        self, address: int, offset: int, size: int, *, writable: bool = True, label: str = ""
    ) -> Region:
        """What to map, for `size` bytes from `offset` to appear at `address`."""
        return Region(address, size, self.host_address + offset, writable, label, self.lazy_poison)


class BackingStore:
    """Its user chooses where blocks lie. They start on a page, and most cost nothing until used."""

    def __init__(self, size: int, on_reclaim: Callable[[Block], None] = lambda block: None) -> None:
        """`on_reclaim` is told when a block's place can be used again."""
        self.size = size
        self.descriptor = memory_file("rocemu-device")
        try:
            fix_size(self.descriptor, size)
            self._mapping = Mapping(self.descriptor, size)
        except BaseException:
            os.close(self.descriptor)
            raise
        self.address, self.view = self._mapping.address, self._mapping.view
        self._on_reclaim = on_reclaim
        self._lock = threading.Lock()
        self._may_use_huge_pages = True
        self._live: set[Block] = set()
        self._lent: list[Block] = []
        self._borrowed: dict[Block, tuple[BackingStore, Block]] = {}
        self._closed = False

    def take(self, offset: int, size: int, *, poisoned: bool = False, huge: bool = False) -> Block:
        """It reads as zeros, unless it is poisoned. `huge` asks for huge pages, at once."""
        block = Block(offset, size, self._mapping.address + offset)
        with self._lock:
            self._live.add(block)
        huge = huge and self.give_huge_pages(block)
        if poisoned and (size < HUGE_PAGE or huge):
            poison_now(block.host_address, size)
        elif poisoned:
            block.lazy_poison = LazyPoison(block.host_address, size, self.descriptor, offset)
        return block

    def poison_again(self, block: Block) -> None:
        if not block.lazy_poison:
            return poison_now(block.host_address, block.size)
        block.lazy_poison.retire()
        self._mapping.discard(block.offset, whole_pages(block.size))
        block.lazy_poison = LazyPoison(
            block.host_address, block.size, self.descriptor, block.offset
        )

    def give_huge_pages(self, block: Block) -> bool:
        """For one that is still untouched. Says whether the host could."""
        if self._may_use_huge_pages:
            whole = whole_pages(block.size) // HUGE_PAGE * HUGE_PAGE
            self._may_use_huge_pages = self._mapping.commit_huge_pages(block.offset, whole)
        return self._may_use_huge_pages

    def borrow(self, block: Block, lender: "BackingStore", original: Block) -> bool:
        """Make `block` show another store's, which then lasts until this one is released too."""
        with lender._lock:
            if lender._closed or original not in lender._live:
                return False
            lender._lent.append(original)
        self._borrowed[block] = lender, original
        if original.lazy_poison:
            block.lazy_poison = original.lazy_poison.seen_at(block.host_address)
        map_file(block.host_address, block.size, lender.descriptor, original.offset)
        return True

    def release(self, block: Block) -> None:
        if block in self._borrowed:
            map_file(block.host_address, block.size, self.descriptor, block.offset)
            lender, original = self._borrowed.pop(block)
            with lender._lock:
                lender._lent.remove(original)
                lender._reclaim(original)
                lender._unmap_if_done()
        with self._lock:
            self._live.remove(block)
            self._reclaim(block)

    def close(self) -> None:
        for block in list(self._borrowed):
            self.release(block)
        with self._lock:
            self._closed = True
            self._unmap_if_done()

    def _reclaim(self, block: Block) -> None:
        if block in self._live or block in self._lent:
            return
        if block.lazy_poison:
            block.lazy_poison.retire()
        if block.size:
            self._mapping.discard(block.offset, whole_pages(block.size))
        self._on_reclaim(block)

    def _unmap_if_done(self) -> None:
        if not self._closed or self._lent:
            return
        # The pages go now, even if the client or a fork of it keeps the file mapped.
        self._mapping.discard(0, self.size)
        self._mapping.close()
        os.close(self.descriptor)


def whole_pages(size: int) -> int:
    return -(-size // mmap.PAGESIZE) * mmap.PAGESIZE

"""The bytes that an operation touches, as a bit for each."""

import enum
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from pytest_rocemu.isa.fences import Reach

CHUNK_SHIFT = 16  # No more than the gap between allocations, so a chunk holds only one.
CHUNK_BYTES = 1 << CHUNK_SHIFT
WHOLE_CHUNK = (1 << CHUNK_BYTES) - 1


class Touch(enum.IntEnum):
    READ = 0
    WRITE = 1
    UPDATE = 2  # an atomic, or a store that goes past the caches
    SAMPLE = 3  # the read of an atomic, or a load that goes past the caches
    POLL = 4  # a sample that waits for something

    @property
    def writes(self) -> bool:
        return self in (Touch.WRITE, Touch.UPDATE)

    def conflicts_with(self, other: "Touch") -> bool:
        pair = {self, other}
        if Touch.POLL in pair:
            return False
        return Touch.WRITE in pair or pair == {Touch.READ, Touch.UPDATE}

    def learns_from(self, other: "Touch") -> bool:
        """Whether the two are a signal, which orders what came before it and what comes after."""
        return other.writes if self is Touch.POLL else (self, other) == (Touch.SAMPLE, Touch.UPDATE)


class Fences(NamedTuple):
    """The widest that a kernel has executed. Other operations need none."""

    release: Reach = Reach.SYSTEM
    acquire: Reach = Reach.SYSTEM


class Footprint:
    def __init__(self) -> None:
        self.fences = Fences()
        self.chunks: dict[int, dict[Touch, int]] = {}

    def __iter__(self) -> Iterator[tuple[int, Touch, int]]:
        for chunk, touches in self.chunks.items():
            for touch, bits in touches.items():
                yield chunk, touch, bits

    def add_bits(self, chunk: int, touch: Touch, bits: int) -> None:
        touches = self.chunks.setdefault(chunk, {})
        bits = touches[touch] | bits if touch in touches else bits
        touches[touch] = WHOLE_CHUNK if bits == WHOLE_CHUNK else bits  # shared, to save memory

    def add(self, touch: Touch, starts: Iterable[int], size: int) -> "Footprint":
        """`size` bytes at each of `starts`."""
        for start in starts if size else ():
            for chunk, bits in spread(start, size):
                self.add_bits(chunk, touch, bits)
        return self


def spread(start: int, size: int) -> Iterator[tuple[int, int]]:
    """A range of bytes, as chunks and their bits."""
    end = start + size
    while start < end:
        chunk, offset = divmod(start, CHUNK_BYTES)
        count = min(end - start, CHUNK_BYTES - offset)
        yield chunk, WHOLE_CHUNK if count == CHUNK_BYTES else (1 << count) - 1 << offset
        start += count


def without(bits: int, others: int) -> int:
    return 0 if others is WHOLE_CHUNK else bits ^ bits & others


def first_address(chunk: int, bits: int) -> int:
    return (chunk << CHUNK_SHIFT) + (bits & -bits).bit_length() - 1

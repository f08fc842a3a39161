"""Takes the footprint of a kernel. Each of its threads marks the bytes in a table of its own."""

from __future__ import annotations

import ctypes
import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from pytest_rocemu.checks.order.footprints import (
    CHUNK_BYTES,
    CHUNK_SHIFT,
    Fences,
    Footprint,
    Touch,
    without,
)
from pytest_rocemu.checks.races.polling import Listing
from pytest_rocemu.engine.launch import Launch
from pytest_rocemu.engine.observers import Access, Notes, Observer, Use, Watch
from pytest_rocemu.engine.pages import Pages
from pytest_rocemu.engine.program import KernelCode
from pytest_rocemu.isa.fences import (
    Reach,
    reach_of_finished_stores,
    reach_of_invalidation,
    reach_of_write_back,
)
from pytest_rocemu.isa.instruction import Instruction
from pytest_rocemu.isa.memory_operands import is_coherent, loaded_register
from pytest_rocemu.native import (
    Address,
    Pointer,
    Record,
    array,
    maximum,
    minimum,
    routine,
    trailing_zeros,
    u32,
    u64,
    zero_bytes,
)

if TYPE_CHECKING:
    from pytest_rocemu.engine.emitter import Emitter

MOST_CHUNKS = 1 << 17
_SLOT_BITS = 18
_HASH_FACTOR = 0x9E3779B97F4A7C15
_TOUCH_BITS = 3
_ENGINES_OWN = 1 << 47  # From here on lie the apertures of LDS and scratch.
_MOST_KEPT_CHUNKS = 1 << 10
_MOST_KEPT_TABLES = 4
_REACHES = {int(reach): reach for reach in Reach}


class Marks(Record):
    chunk: u64
    tag: u64  # the touch, and above it the pc of a sample
    slot: u64
    words: Pointer[u64] = array(CHUNK_BYTES // 64)


class Table(Record):
    count: u64
    is_full: u64
    written_back: u64  # the widest `Reach`
    invalidated: u64
    slots: Address  # each is the number of some marks, from 1
    marks: Address


def _marks_of(table: Table, chunk: u64, tag: u64) -> Marks:
    slots = Pointer[u32](table.slots)
    slot = (chunk + (tag << 32)) * u64(_HASH_FACTOR) >> 64 - _SLOT_BITS
    while slots[slot]:
        known = Marks(table.marks.plus_bytes(u64(slots[slot] - 1) * Marks.size()))
        if known.chunk == chunk and known.tag == tag:
            return known
        slot = slot + 1 & (1 << _SLOT_BITS) - 1
    if table.count == MOST_CHUNKS:
        table.is_full = u64(1)
        return Marks(0)
    fresh = Marks(table.marks.plus_bytes(table.count * Marks.size()))
    zero_bytes(fresh, Marks.size())
    fresh.chunk, fresh.tag, fresh.slot = chunk, tag, slot
    table.count += 1
    slots[slot] = u32(table.count)
    return fresh


@routine
def _mark_range(table: Table, tag: u64, start: u64, end: u64) -> None:
    while start < end:
        marks = _marks_of(table, start >> CHUNK_SHIFT, tag)
        if not marks:
            return
        stop = minimum(end, (start | CHUNK_BYTES - 1) + 1)
        while start < stop:
            count = minimum(stop - start, 64 - start % 64)
            marks.words[start % CHUNK_BYTES // 64] |= u64(u64.highest) >> 64 - count << start % 64
            start += count


@routine
def _mark_lanes(
    table: Table, tag: u64, size: u64, base: u64, low: Pointer[u32], high: Pointer[u32], mask: u64
) -> None:
    start, end = u64(0), u64(0)
    while mask:
        lane = trailing_zeros(mask)
        mask &= mask - 1
        address = base + (u64(high[lane]) << 32 | u64(low[lane]))
        if address >= _ENGINES_OWN:
            continue
        if address < start or address > end:
            _mark_range(table, tag, start, end)
            start, end = address, address
        end = maximum(end, address + size)
    _mark_range(table, tag, start, end)


@dataclass(frozen=True)
class FootprintObserver(Observer):
    def on_instruction(self, code: Emitter, notes: Notes, instruction: Instruction) -> None:
        if reach := reach_of_write_back(instruction, code.machine.arch):
            table = Table(notes.of_thread)
            table.written_back = maximum(table.written_back, int(reach))
        if reach := reach_of_invalidation(instruction, code.machine.arch):
            table = Table(notes.of_thread)
            table.invalidated = maximum(table.invalidated, int(reach))

    def on_access(
        self, code: Emitter, notes: Notes, instruction: Instruction, access: Access
    ) -> None:
        if access.space in ("lds", "scratch"):
            return
        where = u64(access.size), access.base, access.low, access.high, access.mask
        for touch in _touches_of(instruction, access.use):
            tag = (
                u64(code.pc()) << _TOUCH_BITS | int(touch) if touch is Touch.SAMPLE else int(touch)
            )
            _mark_lanes(Table(notes.of_thread), u64(tag), *where)


def _touches_of(instruction: Instruction, use: Use) -> list[Touch]:
    if use is Use.ATOMIC:
        return [Touch.UPDATE, Touch.SAMPLE] if loaded_register(instruction) else [Touch.UPDATE]
    # Older families spell a non-temporal access with the bits of a coherent one, and `slc`.
    if is_coherent(instruction) and "slc" not in instruction.modifiers:
        return [Touch.SAMPLE if use is Use.READ else Touch.UPDATE]
    return [Touch.READ if use is Use.READ else Touch.WRITE]


class _Table:
    def __init__(self) -> None:
        self._slots, self._marks = Pages(4 << _SLOT_BITS), Pages(MOST_CHUNKS * Marks.size())
        self.record = Table.new(slots=self._slots.address, marks=self._marks.address)

    def entries(self) -> list[Any]:
        first = self._marks.address
        return [Marks.at(first + index * Marks.size()) for index in range(self.record.count)]

    def clear(self) -> None:
        for marks in self.entries():
            ctypes.memset(self._slots.address + 4 * marks.slot, 0, 4)
        self.record.count = self.record.is_full = 0
        self.record.written_back = self.record.invalidated = 0


_spare: list[_Table] = []


class FootprintWatch(Watch):
    check, observer = "order", FootprintObserver()

    def __init__(self, arch: str, is_the_runtimes: Callable[[int, int], bool]) -> None:
        self._arch, self._is_the_runtimes = arch, is_the_runtimes
        self._tables: list[_Table] = []

    def on_launch(self, launch: Launch) -> None:
        self._program, self._kernel = launch.program, launch.kernel
        launch.watches.append(self)

    def thread_notes(self) -> int:
        try:
            table = _spare.pop()
        except IndexError:
            table = _Table()
        self._tables.append(table)
        return ctypes.addressof(table.record)

    def footprint(self) -> Footprint:
        """So far: the kernel may still be running."""
        found, tables = Footprint(), self._tables.copy()
        release, acquire = reach_of_finished_stores(self._arch), _REACHES[0]
        for table in tables:
            release = max(release, _REACHES[table.record.written_back])
            acquire = max(acquire, _REACHES[table.record.invalidated])
        found.fences = Fences(release, acquire)
        for marks in [marks for table in tables for marks in table.entries()]:
            if self._is_the_runtimes(marks.chunk << CHUNK_SHIFT, CHUNK_BYTES):
                continue
            pc, touch = divmod(marks.tag, 1 << _TOUCH_BITS)
            if touch == Touch.SAMPLE and _waits(self._program.code_of(self._kernel, ()), pc):
                touch = Touch.POLL
            found.add_bits(marks.chunk, Touch(touch), int.from_bytes(marks.words, "little"))
        for touches in found.chunks.values():
            # A plain read is how compilers start the loop for an atomic that the target lacks.
            if Touch.READ in touches and Touch.UPDATE in touches:
                touches[Touch.READ] = without(touches[Touch.READ], touches[Touch.UPDATE])
        return found

    def close(self) -> None:
        tables, self._tables = self._tables, []
        for table in tables:
            if table.record.count <= _MOST_KEPT_CHUNKS and len(_spare) < _MOST_KEPT_TABLES:
                table.clear()
                _spare.append(table)


@functools.lru_cache(maxsize=256)
def _waits(code: KernelCode, pc: int) -> bool:
    listing = Listing(code.translation.translator.decode)
    return listing.polls(pc) if "atomic" in listing.decode(pc).name else listing.steers(pc)

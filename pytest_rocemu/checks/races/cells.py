"""Native code that compares an access with the earlier ones to the same dwords."""

from __future__ import annotations

from pytest_rocemu.checks.races.late_stores import oldest_unordered
from pytest_rocemu.checks.races.ordering import (
    acquire_from_flag,
    catch_up,
    event_of_read,
    is_ordered,
    is_own,
    new_event,
)
from pytest_rocemu.checks.races.state import SHADOW_SLOTS, Races, Shadow, Touch, Visit
from pytest_rocemu.checks.races.unused_reads import check_uses, may_wait_for_use
from pytest_rocemu.engine.machine import SCRATCH_WINDOW, SHARED_APERTURE
from pytest_rocemu.engine.memory.moves import Transfer, move
from pytest_rocemu.engine.memory.places import is_private, is_shared
from pytest_rocemu.engine.memory.spans import find_span
from pytest_rocemu.engine.state import fail
from pytest_rocemu.engine.verdicts import Verdict, verdict_on
from pytest_rocemu.native import (
    Address,
    Pointer,
    boolean,
    iota,
    lanes_to_mask,
    load,
    mask_to_lanes,
    minimum,
    primitive,
    routine,
    select,
    splat,
    stack_array,
    store,
    trailing_zeros,
    u8,
    u32,
    u64,
)

# What checking costs, in instructions: for an access, and for each dword on the slow path.
_ACCESS_EFFORT, _ROW_EFFORT = 32, 32
_MOST_ATOMICS_FOLLOWED = 64
_RUN = 8  # cells


def _changes_nothing(visit: Visit, lane: u32, offset: u32) -> boolean:
    """Compilers have several waves store the same value, which no order can make wrong."""
    if not visit.data or u64(offset) + u64(visit.width) > visit.length:
        return boolean(False)
    for byte in range(visit.width):
        dword = visit.data[lane + byte // 4 * visit.wave.launch.wave_size]
        if u8(dword >> 8 * (byte % 4)) != visit.host[offset + byte]:
            return boolean(False)
    return boolean(True)


@routine
def _conflict_with(visit: Visit, earlier: u32) -> u32:
    """The event that makes this access a race, or 0. `earlier` leads to the atomics before it."""
    for _ in range(_MOST_ATOMICS_FOLLOWED):
        event = visit.races.events[earlier]
        theirs = u32(event.touch)
        if theirs == Touch.REPEAT and visit.touch < Touch.WRITE:
            break  # the reader is among those who wrote that value, as far as we know
        if not is_ordered(visit, earlier):
            detail = visit.in_lds << 8 | visit.touch << 4 | theirs
            verdict = verdict_on(visit.wave, visit.cause, visit.pc, event.pc, detail)
            if verdict == Verdict.FINDING:
                return earlier
            learns = visit.returns != 0 or visit.touch < Touch.WRITE
            if verdict == Verdict.SYNCHRONISES and learns and theirs >= Touch.WRITE:
                acquire_from_flag(visit, earlier)
            break
        if event.group != visit.group.number or event.previous < visit.oldest:
            break
        earlier = event.previous
    return u32(0)


@routine
def _judge(
    visit: Visit, table: Address, offsets: Pointer[u32], dword: u32, mask: u64, lanes: int
) -> u64:
    """The lanes that conflict but change nothing. A race leaves its event in `races.other`."""
    places, cells, idle = stack_array(u32, lanes), stack_array(u32, lanes), u64(0)
    store(places, (load(offsets, lanes) & ~3) + 4 * dword)
    move(table, places, cells, mask, Transfer(4, False, lanes))
    found = load(cells, lanes)
    overlaps = found & _bytes_of(visit, offsets, dword, lanes) != 0
    suspects = mask & lanes_to_mask(overlaps & (found >> 4 >= visit.oldest), u64)
    while suspects and not visit.races.other:
        earlier = cells[trailing_zeros(suspects)] >> 4
        alike = suspects & lanes_to_mask(load(cells, lanes) >> 4 == earlier, u64)
        suspects &= ~alike
        visit.wave.runner.effort += 4
        conflict = _conflict_with(visit, earlier)
        while conflict and alike and not visit.is_the_runtimes:
            lane = u32(trailing_zeros(alike))
            if not _changes_nothing(visit, lane, offsets[lane]):
                address = visit.origin + u64(offsets[lane])
                if not may_wait_for_use(visit, conflict, address):
                    fail(visit.wave, visit.cause, lane, address, visit.width, visit.touch)
                    visit.races.other = conflict
                break
            idle |= alike & -alike
            alike &= alike - 1
    return idle


@primitive
def _bytes_of(visit: Visit, offsets: Pointer[u32], dword: u32, lanes: int) -> u32:
    """Which bytes of its `dword`th cell each lane touches."""
    first = (1 << minimum(visit.width, 4)) - 1 << (load(offsets, lanes) & 3) & 15
    return first | u32(dword != 0) * 15


def _claims_idle_run(visit: Visit, offsets: Pointer[u32], mask: u64, lanes: int) -> boolean:
    """Most accesses are to a run of dwords that nothing concurrent has touched."""
    shadow, place, reads = visit.shadow, offsets[0], visit.touch < Touch.WRITE
    if mask != (1 << lanes) - 1 or place % 4 or shadow.has_atomics:
        return boolean(False)
    if lanes_to_mask(load(offsets, lanes) != place + iota(u32, lanes) * visit.width, u64):
        return boolean(False)
    writes = Pointer[u32](shadow.writes.plus_bytes(place))
    first_reads = Pointer[u32](shadow.first_reads.plus_bytes(place))
    count, limit = visit.width * lanes // 4, visit.oldest << 4
    for cell in range(0, count, _RUN):
        if shadow.has_writes and lanes_to_mask(load(writes + cell, _RUN) >= limit, u64):
            return boolean(False)
        if lanes_to_mask(load(first_reads + cell, _RUN) >= limit, u64):
            return boolean(False)
    for cell in range(0, count, _RUN):
        store((first_reads if reads else writes) + cell, splat(visit.event << 4 | 15, _RUN))
    visit.wave.runner.effort += u64(count // _RUN)
    return boolean(True)


def _note_atomics(
    visit: Visit, places: Pointer[u32], mine: Pointer[u32], mask: u64, lanes: int
) -> None:
    """Lanes get one event for each earlier atomic that they follow."""
    cells, left = stack_array(u32, lanes), mask
    move(visit.shadow.atomics, places, cells, mask, Transfer(4, False, lanes))
    start = visit.group.start if visit.in_lds else visit.races.first
    store(cells, select(load(cells, lanes) >> 4 < start, 0, load(cells, lanes) >> 4))
    while left:
        previous = cells[trailing_zeros(left)]
        alike = left & lanes_to_mask(load(cells, lanes) == previous, u64)
        left &= ~alike
        if previous and is_own(visit, visit.races.events[previous]):
            previous = visit.races.events[previous].previous
        event = new_event(visit, visit.touch, previous)
        store(mine, load(mine, lanes) | select(mask_to_lanes(alike, lanes), event << 4, 0))
        if visit.returns and previous:
            acquire_from_flag(visit, previous)
    move(visit.shadow.atomics, places, mine, mask, Transfer(4, True, lanes))


@routine
def _check_cells(visit: Visit, offsets: Pointer[u32], mask: u64, lanes: int) -> None:
    shadow, touch = visit.shadow, visit.touch
    shadow.has_writes |= u32(Touch.WRITE <= touch < Touch.ATOMIC)
    shadow.has_atomics |= u32(touch >= Touch.ATOMIC)
    if _claims_idle_run(visit, offsets, mask, lanes):
        return
    places, mine, cells = stack_array(u32, lanes), stack_array(u32, lanes), stack_array(u32, lanes)
    put = Transfer(4, True, lanes)
    for index in range((visit.width + 3) // 4):
        dword, idle = u32(index), u64(0)
        visit.wave.runner.effort += _ROW_EFFORT
        store(places, (load(offsets, lanes) & ~3) + 4 * dword)
        store(mine, _bytes_of(visit, offsets, dword, lanes))
        move(shadow.first_reads, places, cells, mask, Transfer(4, False, lanes))
        were_read = mask & lanes_to_mask(load(cells, lanes) >> 4 >= visit.oldest, u64)
        if shadow.has_writes:
            idle |= _judge(visit, shadow.writes, offsets, dword, mask, lanes)
        if shadow.has_atomics and touch < Touch.ATOMIC:
            idle |= _judge(visit, shadow.atomics, offsets, dword, mask, lanes)
        if were_read and touch >= Touch.WRITE:
            idle |= _judge(visit, shadow.first_reads, offsets, dword, were_read, lanes)
            idle |= _judge(visit, shadow.last_reads, offsets, dword, were_read, lanes)
        if visit.races.other:
            return
        if touch >= Touch.ATOMIC:
            _note_atomics(visit, places, mine, mask, lanes)
            continue
        repeat = new_event(visit, u32(Touch.REPEAT), u32(0)) if idle else u32(0)
        store(
            mine, load(mine, lanes) | select(mask_to_lanes(idle, lanes), repeat, visit.event) << 4
        )
        if touch < Touch.WRITE:
            move(shadow.first_reads, places, mine, mask & ~were_read, put)
            move(shadow.last_reads, places, mine, were_read, put)
        else:
            move(shadow.writes, places, mine, mask, put)
            move(shadow.first_reads, places, visit.wave.runner.zeros, were_read & ~idle, put)


def _shadow_of(races: Races, start: u64, length: u64) -> Shadow:
    """Null if there is no room for it."""
    slot, size = start * 0x9E3779B97F4A7C15 >> 40, length + 64 & -64
    while races.shadows[slot % SHADOW_SLOTS].launch == races.first:
        if races.shadows[slot % SHADOW_SLOTS].start == start:
            return races.shadows[slot % SHADOW_SLOTS]
        slot += 1
    if size >> 32 or 4 * size > races.free_bytes or races.shadow_count == SHADOW_SLOTS // 2:
        races.has_gaps = u32(1)
        return Shadow(0)
    shadow, cells = races.shadows[slot % SHADOW_SLOTS], races.free_cells
    shadow.launch, shadow.start = races.first, start
    shadow.has_writes = shadow.has_atomics = u32(0)
    shadow.writes, shadow.first_reads = cells, cells.plus_bytes(size)
    shadow.last_reads, shadow.atomics = cells.plus_bytes(2 * size), cells.plus_bytes(3 * size)
    races.free_cells = cells.plus_bytes(4 * size)
    races.free_bytes -= 4 * size
    races.shadow_count += 1
    return shadow


def _enter(visit: Visit, address: u64) -> u64:
    """Go to the allocation at `address`. Returns its length, or 0 if it is not checked."""
    wave, length = visit.wave, u64(visit.wave.lds_bytes)
    visit.in_lds = u32(is_shared(u32(address >> 32)))
    visit.origin, visit.host = u64(SHARED_APERTURE), wave.lds
    visit.oldest = oldest_unordered(visit.group, visit.notes, wave.horizon)
    visit.is_the_runtimes = u32(0)
    if not visit.in_lds:
        if is_private(u32(address >> 32)) or address >> 32 == SCRATCH_WINDOW >> 32:
            return u64(0)
        span = find_span(wave, address, u64(1), boolean(True))
        if not span:
            return u64(0)
        visit.origin, visit.host = span.start, Pointer[u8](Address(span.start + span.to_host))
        visit.oldest, length = visit.races.first, span.length
        visit.is_the_runtimes = u32(span.is_the_runtimes)
    visit.shadow = _shadow_of(visit.races, u64(visit.host), length)
    return length if visit.shadow else u64(0)


@routine
def is_race_free(
    visit: Visit, base: u64, low: Pointer[u32], high: Pointer[u32], mask: u64, lanes: int
) -> boolean:
    offsets = stack_array(u32, lanes)
    if not mask or visit.races.is_full:
        return boolean(True)
    visit.wave.runner.effort += _ACCESS_EFFORT
    catch_up(visit)
    started = visit.wave.runner.ticks
    if visit.touch < Touch.WRITE:
        visit.event = event_of_read(visit)
    elif visit.touch < Touch.ATOMIC:
        visit.event = new_event(visit, visit.touch, u32(0))
    if visit.touch >= Touch.WRITE and visit.group.suspects:
        check_uses(visit, mask)
    while mask and not visit.races.other:
        lane = trailing_zeros(mask)
        origin = base + (u64(high[lane]) << 32)
        length = visit.length = _enter(visit, origin + u64(low[lane]))
        together = mask & lanes_to_mask(load(high, lanes) == high[lane], u64)
        if visit.in_lds and visit.is_store:
            visit.notes.last_store = started
        if length:
            store(offsets, load(low, lanes) + u32(origin - visit.origin))
            together &= lanes_to_mask(load(offsets, lanes) < u32(length), u64)
            _check_cells(visit, offsets, together, lanes)
        mask &= ~together & mask - 1
    return boolean(visit.races.other == 0)

"""Native code that compares an access with the earlier ones to the same dwords."""

from __future__ import annotations

from pytest_rocemu.checks.race_state import (
    MOST_EVENTS,
    RECENT_EVENTS,
    SHADOW_SLOTS,
    GroupNotes,
    Races,
    Shadow,
    Touch,
    WaveNotes,
)
from pytest_rocemu.engine.machine import SCRATCH_WINDOW, SHARED_APERTURE
from pytest_rocemu.engine.memory.moves import Transfer, is_one_run, move, prefetch_after
from pytest_rocemu.engine.memory.spaces import is_private, is_shared
from pytest_rocemu.engine.memory.spans import find_span
from pytest_rocemu.engine.state import Span, Wave, fail
from pytest_rocemu.native import (
    Address,
    Pointer,
    Record,
    boolean,
    lanes_to_mask,
    load,
    mask_to_lanes,
    maximum,
    minimum,
    or_lanes,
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


class Visit(Record):
    """An access that is being checked."""

    wave: Wave
    races: Races
    group: GroupNotes
    notes: WaveNotes
    pc: u32
    touch: u32
    width: u32  # bytes a lane
    cause: u32
    data: Pointer[u32]  # what it writes, or null
    event: u32
    # The allocation that it is checked in.
    shadow: Shadow
    host: Pointer[u8]


def _event_of(visit: Visit) -> u32:
    """The event that this access belongs to, or 0 once there are too many."""
    wave, notes, runner = visit.wave, visit.notes, visit.wave.runner
    slot = notes.recent + (visit.pc // 4 + visit.touch * 16) % RECENT_EVENTS
    number = slot[0]
    if number >= maximum(notes.synchronised, wave.horizon) and number < runner.ticks:
        event = visit.races.events[number]
        is_mine = event.group == visit.group.number and u32(event.wave) == wave.index
        if is_mine and event.pc == visit.pc and u32(event.touch) == visit.touch:
            return number
    number = runner.ticks
    if number == MOST_EVENTS:
        return u32(0)
    slot[0], runner.ticks = number, number + 1
    event = visit.races.events[number]
    event.group, event.pc = visit.group.number, visit.pc
    event.wave, event.touch = u8(wave.index), u8(visit.touch)
    return number


@routine
def _is_harmless(visit: Visit, earlier: u32) -> boolean:
    """Whether an earlier event is ordered before this access, or may be concurrent with it."""
    wave, histories = visit.wave, visit.races.histories
    event = visit.races.events[earlier]
    theirs, mine = u32(event.touch), visit.touch
    if theirs == Touch.SIGNAL:
        visit.notes.acquired = wave.runner.ticks
        return boolean(True)
    if maximum(theirs, mine) >= Touch.ATOMIC and minimum(theirs, mine) >= Touch.FENCED_WRITE:
        return boolean(True)
    if maximum(theirs, mine) == Touch.COMPARE_SWAP and minimum(theirs, mine) == Touch.READ:
        return boolean(True)
    if event.group == visit.group.number:
        if u32(event.wave) == wave.index or earlier < wave.horizon:
            return boolean(True)
        return (visit.group.released[event.wave] > earlier) & (visit.notes.acquired > earlier)
    released = histories[event.group].fenced
    if theirs == Touch.READ or theirs >= Touch.ATOMIC:  # these need no fence to be over
        released = maximum(released, histories[event.group].signalled)
    return (released > earlier) & (histories[visit.group.number].acquired > earlier)


def _changes_nothing(visit: Visit, lane: u32, offset: u32) -> boolean:
    """Compilers have several waves store the same value, which no order can make wrong."""
    if not visit.data:
        return boolean(False)
    for byte in range(visit.width):
        dword = visit.data[lane + byte // 4 * visit.wave.launch.wave_size]
        if u8(dword >> 8 * (byte % 4)) != visit.host[offset + byte]:
            return boolean(False)
    return boolean(True)


@routine
def _judge(
    visit: Visit, offsets: Pointer[u32], cells: Pointer[u32], suspects: u64, lanes: int
) -> u64:
    """The suspects that conflict but change nothing. A race leaves its event in `races.other`."""
    idle = u64(0)
    while suspects:
        lane = u32(trailing_zeros(suspects))
        earlier = cells[lane] >> 4
        if _is_harmless(visit, earlier):
            suspects &= lanes_to_mask(load(cells, lanes) >> 4 != earlier, u64)
        elif _changes_nothing(visit, lane, offsets[lane]):
            idle |= 1 << u64(lane)
            suspects &= suspects - 1
        else:
            address = visit.shadow.start + u64(offsets[lane])
            fail(visit.wave, visit.cause, lane, address, visit.width, visit.touch)
            visit.races.other = earlier
            break
    return idle


def _suspects(visit: Visit, cells: Pointer[u32], bytes: u32, lanes: int) -> u64:
    found = load(cells, lanes)
    # In LDS, all earlier events are the workgroup's own, so a barrier has ordered them.
    ordered_below = visit.wave.horizon if visit.shadow.start == SHARED_APERTURE else u32(0)
    is_open = (found >> 4 >= ordered_below) & (found >> 4 != visit.event)
    return lanes_to_mask((found & bytes != 0) & is_open, u64)


def _claims_untouched_run(visit: Visit, offsets: Pointer[u32], mask: u64, lanes: int) -> boolean:
    """Most accesses are the launch's first to a run of dwords, and need only be noted."""
    run = Transfer(4, False, lanes)
    if visit.width != 4 or offsets[0] % 4:
        return boolean(False)
    if not is_one_run(offsets, visit.wave.runner.zeros, mask, run):
        return boolean(False)
    place = offsets[0]
    prefetch_after(visit.shadow.writes.plus_bytes(place), run)
    prefetch_after(visit.shadow.reads.plus_bytes(place), run)
    writes = Pointer[u32](visit.shadow.writes.plus_bytes(place))
    reads = Pointer[u32](visit.shadow.reads.plus_bytes(place))
    if or_lanes(load(writes, lanes) | load(reads, lanes)):
        return boolean(False)
    store(reads if visit.touch == Touch.READ else writes, splat(visit.event << 4 | 15, lanes))
    return boolean(True)


@routine
def _check_cells(visit: Visit, offsets: Pointer[u32], mask: u64, lanes: int) -> None:
    shadow, wave = visit.shadow, visit.wave
    if _claims_untouched_run(visit, offsets, mask, lanes):
        return
    places, writes, reads = (
        stack_array(u32, lanes),
        stack_array(u32, lanes),
        stack_array(u32, lanes),
    )
    fetch, put = Transfer(4, False, lanes), Transfer(4, True, lanes)
    bytes = (1 << minimum(visit.width, 4)) - 1 << (load(offsets, lanes) & 3) & 15
    for dword in range((visit.width + 3) // 4):
        store(places, (load(offsets, lanes) & ~3) + 4 * dword)
        move(shadow.writes, places, writes, mask, fetch)
        move(shadow.reads, places, reads, mask, fetch)
        idle = _judge(visit, offsets, writes, mask & _suspects(visit, writes, bytes, lanes), lanes)
        mine = bytes | visit.event << 4
        if visit.touch == Touch.READ:
            # One read is kept: the oldest that may yet be concurrent with a write.
            stale = lanes_to_mask(load(reads, lanes) >> 4 < maximum(wave.horizon, 1), u64)
            if shadow.start != SHARED_APERTURE:
                stale = lanes_to_mask(load(reads, lanes) == 0, u64)
            store(reads, mine)
            move(shadow.reads, places, reads, mask & stale, put)
        else:
            if visit.touch != Touch.SIGNAL:
                suspects = mask & _suspects(visit, reads, bytes, lanes)
                idle |= _judge(visit, offsets, reads, suspects, lanes)
            # A value that several waves wrote is as much each one's own as the last one's.
            store(writes, select(mask_to_lanes(idle, lanes), 0, mine))
            move(shadow.writes, places, writes, mask, put)
            ordered = mask & lanes_to_mask(load(reads, lanes) != 0, u64)
            store(reads, mine & 0)
            move(shadow.reads, places, reads, ordered, put)
        if visit.races.other:
            return
        bytes |= 15


def _shadow_of(races: Races, span: Span) -> Shadow:
    """Null for what is not checked: scratch, constants, and what there is no room for."""
    size = span.length + 64 & -64
    if not span.writable or span.start == SCRATCH_WINDOW or size >> 32:
        return Shadow(0)
    slot = span.start * 0x9E3779B97F4A7C15 >> 40
    while races.shadows[slot % SHADOW_SLOTS].start:
        if races.shadows[slot % SHADOW_SLOTS].start == span.start:
            return races.shadows[slot % SHADOW_SLOTS]
        slot += 1
    if 2 * size > races.free_bytes or races.shadow_count == SHADOW_SLOTS // 2:
        return Shadow(0)
    shadow, cells = races.shadows[slot % SHADOW_SLOTS], races.free_cells
    shadow.start, shadow.writes, shadow.reads = span.start, cells, cells.plus_bytes(size)
    races.free_cells = cells.plus_bytes(2 * size)
    races.free_bytes -= 2 * size
    races.shadow_count += 1
    return shadow


@routine
def is_race_free(
    visit: Visit, base: u64, low: Pointer[u32], high: Pointer[u32], mask: u64, lanes: int
) -> boolean:
    wave, offsets = visit.wave, stack_array(u32, lanes)
    visit.event = _event_of(visit)
    while mask and visit.event and not visit.races.other:
        lane = trailing_zeros(mask)
        origin = base + (u64(high[lane]) << 32)
        address = origin + u64(low[lane])
        shadow, length = Shadow(0), u64(0)
        if is_shared(u32(address >> 32)):
            shadow, length, visit.host = Shadow(visit.group.shadow), u64(wave.lds_bytes), wave.lds
        elif not is_private(u32(address >> 32)):
            span = find_span(wave, address, u64(1), boolean(False))
            if span:
                shadow, length = _shadow_of(visit.races, span), span.length
                visit.host = Pointer[u8](Address(span.start + span.to_host))
        together = mask & lanes_to_mask(load(high, lanes) == high[lane], u64)
        if shadow and length >= u64(visit.width):
            visit.shadow = shadow
            store(offsets, load(low, lanes) + u32(origin - shadow.start))
            together &= lanes_to_mask(load(offsets, lanes) <= u32(length) - visit.width, u64)
            _check_cells(visit, offsets, together, lanes)
        mask &= ~together & mask - 1
    return visit.races.other == 0

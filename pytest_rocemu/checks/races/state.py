"""The records of the race check.

Time is the number of events so far. An event is one write or atomic of one wave, or all that one
instruction reads between two of those. A cell holds an event's number, and four bits for the bytes
of its dword. Numbers go on from one launch to the next, so that no cell has to be cleared.
"""

from __future__ import annotations

from enum import IntEnum

from pytest_rocemu.engine.state import Wave
from pytest_rocemu.native import Address, Pointer, Record, array, u8, u32, u64

MOST_EVENTS = 1 << 27  # of one launch, which starts below that many
SHADOW_SLOTS = 1 << 16
RECENT_EVENTS = 64
MOST_SUSPECTS = 16
LDS_QUEUE_SLOTS = 64
IS_FED = 1 << 9  # as the detail of a verdict: whether a write depends on a read
SPINS = 1 << 10  # likewise: whether a loop repeats a read until it changes


class Touch(IntEnum):
    """What is coherent goes past the caches: it is volatile or atomic, or the like."""

    READ = 0
    COHERENT_READ = 1
    WRITE = 2
    COHERENT_WRITE = 3
    REPEAT = 4  # a write of the value that was there
    ATOMIC = 5
    SIGNAL = 6  # an arrival at a barrier that is kept in LDS, or that workgroups share
    JOIN = 7  # no access: it stands for its `previous` and its `known` together

    @property
    def verb(self) -> str:
        return "read" if self < Touch.WRITE else "write" if self < Touch.ATOMIC else "atomic"


class Event(Record):
    """It also says what a wave that acquires from it may rely on: see `ordering.py`."""

    group: u32
    pc: u32
    previous: u32  # the atomic before it at its location, or 0
    known: u32  # what its wave had acquired, or 0
    horizon: u32  # its wave's last barrier
    lds_done: u32  # its wave's LDS writes before this time were over
    own_visible: u32  # other workgroups could see its wave's writes before this time
    all_visible: u32  # and those of its whole workgroup before this one
    search: u32  # the last that has reached it
    wave: u8
    touch: u8
    is_store: u8  # see `Visit`


class Ids(Record):
    axes: Pointer[u32] = array(3)


class Reached(Record):
    """The latest that a search has found of one workgroup."""

    search: u32
    horizon: u32
    all_visible: u32
    events: Pointer[u32] = array(32)  # by wave


class Shadow(Record):
    """Four cells for each dword of an allocation, or of a workgroup's LDS."""

    launch: u32  # its `Races.first`; otherwise the slot is free
    has_writes: u32
    has_atomics: u32
    start: u64
    writes: Address
    atomics: Address
    first_reads: Address  # since the last write
    last_reads: Address


class Races(Record):
    """A launch's notes."""

    first: u32  # of its events
    last: u32
    is_full: u32
    has_gaps: u32  # allocations for whose cells there was no room
    events: Event
    groups: u32
    ids: Ids  # by workgroup
    shadows: Shadow  # a hash table
    shadow_count: u64
    free_cells: Address
    free_bytes: u64
    meetings: u32  # all arrivals at barriers that workgroups share
    # The current search goes back from `root`, and has yet to look at `cursor`.
    search: u32
    root: u32
    cursor: u32
    reached: Reached  # by workgroup
    other: u32  # the event that a finding conflicts with
    used_read: u32  # the pc of the read, if the finding is the use of its value


class GroupNotes(Record):
    number: u32
    start: u32
    known: u32  # a chain of what its waves have acquired, for its barriers to pass on
    written_back: u32
    has_invalidated: u32
    fresh: u32  # `known`, at its last invalidation
    unfenced_pc: u32  # of the last read of a flag in global memory since then, or 0
    # Of all its waves together: see `WaveNotes`.
    late_from: u32
    late_until: u32
    meets_others: u32
    # Reads that have raced with a write, and are findings once their values are used.
    suspects: u32
    suspect_pcs: Pointer[u32] = array(MOST_SUSPECTS)
    suspect_waves: Pointer[u32] = array(MOST_SUSPECTS)  # a bit for each
    suspect_writes: Pointer[u32] = array(MOST_SUSPECTS)  # events
    suspect_addresses: Pointer[u64] = array(MOST_SUSPECTS)


class WaveNotes(Record):
    horizon: u32  # the barrier that `known` includes
    known: u32
    last_acquired: u32
    acquired_at: u32
    last_written: u32
    lds_done: u32
    stores_done: u32
    previous_horizon: u32  # the barrier before its last
    fence_age: u32  # 1 after an acquire fence, and one more for each barrier since
    last_store: u32  # to LDS
    # Its LDS stores between these times were pending when it came to a barrier, at the second.
    late_from: u32
    late_until: u32
    lds_count: u32
    recent: Pointer[u32] = array(RECENT_EVENTS)  # reads, which need not be valid
    lds_times: Pointer[u32] = array(LDS_QUEUE_SLOTS)  # of its last LDS instructions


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
    returns: u32  # whether it is an atomic that tells its wave what was there
    is_store: u32  # whether it is a write or atomic that the LDS counter counts
    writes_back: u32  # whether the target's release fence has an instruction of its own
    data: Pointer[u32]  # what it writes, or null
    event: u32
    # The allocation that it is checked in.
    shadow: Shadow
    origin: u64
    length: u64
    host: Pointer[u8]
    in_lds: u32
    is_the_runtimes: u32  # whose lock-free lists race on purpose
    oldest: u32  # of the events that may be concurrent with it there

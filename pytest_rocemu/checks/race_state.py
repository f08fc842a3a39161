"""The records of the race check.

Time is the number of events so far. An event stands for all the accesses that one instruction of
one wave makes between two of the wave's synchronisations.
"""

from __future__ import annotations

from enum import IntEnum

from pytest_rocemu.native import Address, Pointer, Record, array, u8, u32, u64

MOST_EVENTS = 1 << 28  # a cell has four more bits, for the bytes of its dword
SHADOW_SLOTS = 1 << 16
RECENT_EVENTS = 64


class Touch(IntEnum):
    READ = 0
    WRITE = 1
    FENCED_WRITE = 2  # may be an atomic store, on the targets where those look like any other
    ATOMIC = 3
    COMPARE_SWAP = 4  # its loop starts from a plain read, which may be out of date
    SIGNAL = 5  # an arrival at a barrier that is kept in LDS


class Event(Record):
    group: u32
    pc: u32
    wave: u8
    touch: u8


class History(Record):
    """What a workgroup has done for others to rely on. It outlives the workgroup."""

    ids: Pointer[u32] = array(3)
    fenced: u32  # its writes before this time are visible
    signalled: u32
    acquired: u32


class Shadow(Record):
    """For each dword of an allocation a cell with its last write, and one with a read."""

    start: u64
    writes: Address
    reads: Address


class Races(Record):
    """A launch's notes."""

    events: Event
    histories: History
    groups: u32
    shadows: Shadow  # a hash table
    shadow_count: u64
    free_cells: Address
    free_bytes: u64
    other: u32  # the event that a finding conflicts with


class GroupNotes(Record):
    """The cells of its LDS follow."""

    number: u32
    released: Pointer[u32] = array(32)  # by wave
    shadow: Pointer[u64] = array(3)


class WaveNotes(Record):
    synchronised: u32
    acquired: u32
    has_fenced: u32  # since its last store
    recent: Pointer[u32] = array(RECENT_EVENTS)

"""Native code that follows the LDS stores which a wave had not waited for at a barrier.

A barrier does not wait for them, so it does not show them to the other waves.
"""

from __future__ import annotations

from pytest_rocemu.checks.races.state import LDS_QUEUE_SLOTS, GroupNotes, Visit, WaveNotes
from pytest_rocemu.native import boolean, maximum, minimum, select, u32, u64


def note_lds_instruction(notes: WaveNotes, now: u32) -> None:
    notes.lds_times[notes.lds_count % LDS_QUEUE_SLOTS] = now
    notes.lds_count += 1


def note_lds_wait(notes: WaveNotes, left: u32, now: u32) -> None:
    """All but the last `left` LDS instructions are over."""
    oldest_left = notes.lds_times[(notes.lds_count - left) % LDS_QUEUE_SLOTS]
    has_effect = left < minimum(notes.lds_count, LDS_QUEUE_SLOTS)
    done = select(left == 0, now, select(has_effect, oldest_left, 0))
    notes.lds_done = maximum(notes.lds_done, done)


def note_late_stores(visit: Visit, arrival: u32) -> None:
    group, notes = visit.group, visit.notes
    notes.late_from, notes.late_until = maximum(notes.lds_done, group.start), arrival
    if group.late_until <= notes.previous_horizon or notes.late_from < group.late_from:
        group.late_from = notes.late_from
    group.late_until = arrival


def oldest_unordered(group: GroupNotes, notes: WaveNotes, horizon: u32) -> u32:
    """Of the LDS events, for a wave whose last barrier was at `horizon`."""
    has_late = group.late_until > notes.previous_horizon
    return select(has_late, minimum(group.late_from, horizon), horizon)


def is_late(visit: Visit, earlier: u32) -> boolean:
    """Whether this event of the workgroup was such a store, at this wave's last barrier."""
    event, wave = visit.races.events[earlier], visit.wave
    theirs = visit.notes.plus_bytes((u64(event.wave) - u64(wave.index)) * wave.launch.wave_stride)
    was_pending = (theirs.late_from <= earlier) & (earlier < theirs.late_until)
    is_recent = theirs.late_until > visit.notes.previous_horizon
    return (visit.in_lds != 0) & (event.is_store != 0) & was_pending & is_recent

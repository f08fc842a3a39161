"""Native code that knows which events happen before which.

A barrier orders what its workgroup did before it. Otherwise a wave must acquire, by reading a
location with an atomic or a flag read, from an event that wrote it. That event stands for what
its own wave had finished or acquired by then, and for the atomics before it at that location. So
events form a graph whose edges lead back in time, and a wave knows what it can reach there.
"""

from __future__ import annotations

from pytest_rocemu.checks.races.late_stores import is_late, note_late_stores
from pytest_rocemu.checks.races.state import (
    MOST_EVENTS,
    RECENT_EVENTS,
    SPINS,
    Event,
    Races,
    Reached,
    Touch,
    Visit,
)
from pytest_rocemu.engine.verdicts import Verdict, verdict_on
from pytest_rocemu.native import boolean, maximum, minimum, routine, u8, u32, u64, zero_bytes

_EVENT_EFFORT = 8


@routine
def new_event(visit: Visit, touch: u32, previous: u32) -> u32:
    """Once the table is full, all events share its last place, and nothing more is checked."""
    wave, races, notes = visit.wave, visit.races, visit.notes
    number = races.last = wave.runner.ticks
    races.is_full |= u32(number - races.first == MOST_EVENTS)
    wave.runner.ticks = number + u32(number - races.first < MOST_EVENTS)
    wave.runner.effort += _EVENT_EFFORT
    event = races.events[number]
    event.group, event.wave, event.pc = visit.group.number, u8(wave.index), visit.pc
    event.touch, event.previous, event.known, event.search = (
        u8(touch),
        previous,
        notes.known,
        u32(0),
    )
    event.horizon, event.lds_done, event.is_store = wave.horizon, notes.lds_done, u8(visit.is_store)
    # Without a write-back, a fence with nothing to wait for leaves no trace in the code.
    event.own_visible, event.all_visible = notes.stores_done, wave.horizon
    if touch == Touch.SIGNAL:
        event.own_visible = event.lds_done = number
    elif visit.writes_back:
        event.own_visible = visit.group.written_back
        event.all_visible = minimum(wave.horizon, visit.group.written_back)
    if touch >= Touch.WRITE:
        notes.last_written = number
    return number


def event_of_read(visit: Visit) -> u32:
    wave, notes = visit.wave, visit.notes
    slot = notes.recent + visit.pc // 4 % RECENT_EVENTS
    if maximum(notes.last_written, wave.horizon) <= slot[0] < wave.runner.ticks:
        event = visit.races.events[slot[0]]
        if is_own(visit, event) and event.pc == visit.pc and u32(event.touch) == visit.touch:
            return slot[0]
    slot[0] = new_event(visit, visit.touch, u32(0))
    return slot[0]


def is_own(visit: Visit, event: Event) -> boolean:
    return (event.group == visit.group.number) & (u32(event.wave) == visit.wave.index)


def _join(visit: Visit, other: u32) -> u32:
    """An event for `other` and all that the wave knows."""
    return new_event(visit, u32(Touch.JOIN), other)


@routine
def acquire(visit: Visit, source: u32) -> None:
    notes = visit.notes
    if source != notes.last_acquired:
        notes.last_acquired, notes.acquired_at = source, visit.wave.runner.ticks
        notes.known = _join(visit, source) if notes.known else source
        visit.group.known = _join(visit, visit.group.known)


def acquire_from_flag(visit: Visit, source: u32) -> None:
    acquire(visit, source)
    if not visit.in_lds:
        # ROCm's grid barrier has its only fence before the barrier that leads to its loop.
        visit.group.unfenced_pc = u32(0) if visit.notes.fence_age == 2 else visit.pc


@routine
def arrive(visit: Visit) -> None:
    """At the workgroup's barrier."""
    if visit.notes.last_store and visit.notes.last_store >= visit.notes.lds_done:
        note_late_stores(visit, new_event(visit, u32(Touch.JOIN), u32(0)) + 1)


def catch_up(visit: Visit) -> None:
    """After a barrier, a wave knows what the others had acquired before it."""
    notes, horizon = visit.notes, visit.wave.horizon
    if notes.horizon == horizon:
        return
    notes.horizon, shared = horizon, visit.group.known
    while shared >= horizon:
        shared = visit.races.events[shared].previous
    notes.known = _join(visit, shared) if notes.acquired_at >= horizon else shared
    if visit.group.meets_others:
        acquire(visit, visit.races.meetings)


@routine
def meet_others(visit: Visit) -> None:
    """Arrive at a barrier of a cluster or a grid. Its workgroup acquires at its later barriers."""
    catch_up(visit)
    visit.races.meetings = new_event(visit, u32(Touch.SIGNAL), visit.races.meetings)
    visit.group.meets_others = visit.group.has_invalidated = u32(1)
    visit.group.unfenced_pc = u32(0)


def _note_reached(races: Races, number: u32) -> None:
    event = races.events[number]
    if event.previous:
        races.events[event.previous].search = races.search
    if event.known:
        races.events[event.known].search = races.search
    if event.touch == Touch.JOIN:
        return
    reached = races.reached[event.group]
    if reached.search != races.search:
        zero_bytes(reached, Reached.size())
        reached.search = races.search
    reached.horizon = maximum(reached.horizon, event.horizon)
    reached.all_visible = maximum(reached.all_visible, event.all_visible)
    reached.events[event.wave] = maximum(reached.events[event.wave], number)


def _is_reached(visit: Visit, earlier: u32) -> boolean:
    races = visit.races
    event = races.events[earlier]
    reached = races.reached[event.group]
    if reached.search != races.search:
        return boolean(False)
    latest, is_plain = reached.events[event.wave], event.touch == Touch.WRITE
    for_group, for_wave = reached.horizon, latest
    if is_plain and event.group != visit.group.number:
        for_group = reached.all_visible
        for_wave = races.events[latest].own_visible if latest else latest
    elif is_plain and visit.in_lds and latest:
        for_wave = races.events[latest].lds_done
    return (earlier < for_group) | (earlier < minimum(for_wave, latest)) | (earlier == latest)


def _has_waited_since_fence(visit: Visit) -> boolean:
    """A fence just before one look at a flag passes: that is how the last workgroup is found."""
    pc = visit.group.unfenced_pc
    if not pc:
        return boolean(False)
    return verdict_on(visit.wave, visit.cause, pc, pc, u32(SPINS)) == Verdict.SYNCHRONISES


@routine
def is_ordered(visit: Visit, earlier: u32) -> boolean:
    """Whether an event happens before this access."""
    races, root = visit.races, visit.notes.known
    event = races.events[earlier]
    if event.group == visit.group.number:
        if u32(event.wave) == visit.wave.index:
            return boolean(True)
        if earlier < visit.wave.horizon and not is_late(visit, earlier):
            return boolean(True)
    elif visit.touch == Touch.READ and not visit.group.has_invalidated:
        return boolean(False)  # without an acquire fence, its cache may answer
    elif visit.touch == Touch.READ and _has_waited_since_fence(visit):
        root = visit.group.fresh
    if root < earlier:
        return boolean(False)
    if races.root != root:
        races.search += 1
        races.root = races.cursor = root
        races.events[root].search = races.search
    is_found, start = _is_reached(visit, earlier), races.cursor
    while not is_found and races.cursor >= earlier:
        if races.events[races.cursor].search == races.search:
            _note_reached(races, races.cursor)
            is_found = _is_reached(visit, earlier)
        races.cursor -= 1
    visit.wave.runner.effort += u64(start - races.cursor)
    return is_found

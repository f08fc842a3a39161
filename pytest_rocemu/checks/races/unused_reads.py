"""Native code that lets a read race with a write, for as long as its value has no effect.

Triton gives a small tensor to all the waves of a workgroup. Each loads it, and only one stores the
result. When that is done in place, the others' reads race with the store, and no harm can come.
"""

from __future__ import annotations

from pytest_rocemu.checks.races.state import IS_FED, MOST_SUSPECTS, Touch, Visit
from pytest_rocemu.engine.state import fail
from pytest_rocemu.engine.verdicts import Verdict, verdict_on
from pytest_rocemu.native import boolean, routine, trailing_zeros, u32, u64

_LONGEST_LOOK_BACK = 1 << 12  # events


def _is_fed(visit: Visit, write_pc: u32, read_pc: u32) -> boolean:
    return verdict_on(visit.wave, visit.cause, write_pc, read_pc, u32(IS_FED)) == Verdict.FINDING


def _has_used(visit: Visit, read: u32) -> boolean:
    """Whether that read's wave has since written something that depends on it."""
    events, now = visit.races.events, visit.wave.runner.ticks
    if now - read > _LONGEST_LOOK_BACK:
        return boolean(True)
    visit.wave.runner.effort += u64(now - read)
    for number in range(read + 1, now):
        event = events[number]
        is_theirs = (event.group == events[read].group) & (event.wave == events[read].wave)
        is_write = Touch.WRITE <= event.touch < Touch.JOIN
        if is_theirs and is_write and _is_fed(visit, event.pc, events[read].pc):
            return boolean(True)
    return boolean(False)


@routine
def may_wait_for_use(visit: Visit, conflict: u32, address: u64) -> boolean:
    """Whether this race is with a read that has had no effect yet. If so, it is kept in mind."""
    group, earlier = visit.group, visit.races.events[conflict]
    if visit.in_lds or earlier.group != group.number or visit.touch >= Touch.ATOMIC:
        return boolean(False)
    pc, wave, write = visit.pc, visit.wave.index, conflict
    if visit.touch >= Touch.WRITE:
        if earlier.touch >= Touch.WRITE or _has_used(visit, conflict):
            return boolean(False)
        pc, wave, write = earlier.pc, u32(earlier.wave), visit.event
    if _is_fed(visit, pc, pc):
        return boolean(False)
    slot = u32(0)
    while slot < group.suspects and group.suspect_pcs[slot] != pc:
        slot += 1
    if slot == MOST_SUSPECTS:
        return boolean(False)
    if slot == group.suspects:
        group.suspects += 1
        group.suspect_pcs[slot], group.suspect_waves[slot] = pc, u32(0)
        group.suspect_writes[slot], group.suspect_addresses[slot] = write, address
    group.suspect_waves[slot] |= u32(1) << wave
    return boolean(True)


@routine
def check_uses(visit: Visit, mask: u64) -> None:
    """For a write. A finding leaves the event that its read raced with in `races.other`."""
    group = visit.group
    for slot in range(group.suspects):
        is_suspect = group.suspect_waves[slot] >> visit.wave.index & 1
        if is_suspect and _is_fed(visit, visit.pc, group.suspect_pcs[slot]):
            lane, address = u32(trailing_zeros(mask)), group.suspect_addresses[slot]
            fail(visit.wave, visit.cause, lane, address, visit.width, visit.touch)
            visit.races.other = group.suspect_writes[slot]
            visit.races.used_read = group.suspect_pcs[slot]
            return

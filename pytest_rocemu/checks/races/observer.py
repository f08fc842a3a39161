"""What the race check adds to a kernel's code."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from pytest_rocemu.checks.races.cells import is_race_free
from pytest_rocemu.checks.races.late_stores import note_lds_instruction, note_lds_wait
from pytest_rocemu.checks.races.ordering import arrive, meet_others
from pytest_rocemu.checks.races.state import MOST_EVENTS, GroupNotes, Races, Touch, Visit, WaveNotes
from pytest_rocemu.engine.observers import Access, Notes, Observer, Use
from pytest_rocemu.isa.fences import (
    reach_of_finished_stores,
    reach_of_invalidation,
    reach_of_write_back,
)
from pytest_rocemu.isa.instruction import Instruction, Kind
from pytest_rocemu.isa.memory_operands import copies_with_lds, is_coherent, loaded_register
from pytest_rocemu.isa.waits import Queue, limits_of
from pytest_rocemu.native import Pointer, maximum, select, u32, zero_bytes

if TYPE_CHECKING:
    from pytest_rocemu.engine.emitter import Emitter

_WORKGROUP_BARRIER, _CLUSTER_BARRIER = -1 & 63, -3 & 63
_COUNTED_AS_LDS = ("DS", "FLAT")


@dataclass(frozen=True)
class RaceObserver(Observer):
    def wave_bytes(self, grid: Any) -> int:
        return WaveNotes.size()

    def group_bytes(self, grid: Any) -> int:
        return GroupNotes.size()

    def on_group_start(self, code: Emitter, notes: Notes) -> None:
        runner, races, group = code.wave.runner, Races(notes.of_thread), GroupNotes(notes.of_group)
        zero_bytes(group, GroupNotes.offset_of("suspect_pcs"))
        group.start = runner.ticks = maximum(runner.ticks, races.first)
        group.number = races.groups = (races.groups + 1) % MOST_EVENTS
        for axis in range(3):
            races.ids[group.number].axes[axis] = code.wave.group.ids[axis]

    def on_wave_start(self, code: Emitter, notes: Notes) -> None:
        own = WaveNotes(notes.of_wave)
        zero_bytes(own, WaveNotes.offset_of("recent"))
        code.wave.horizon = own.horizon = GroupNotes(notes.of_group).start

    def on_instruction(self, code: Emitter, notes: Notes, instruction: Instruction) -> None:
        name, arch, now = instruction.name, code.machine.arch, code.wave.runner.ticks
        group, own = GroupNotes(notes.of_group), WaveNotes(notes.of_wave)
        if reach_of_write_back(instruction, arch):
            group.written_back = now
        if reach_of_invalidation(instruction, arch):
            group.has_invalidated, group.fresh, group.unfenced_pc = u32(1), group.known, u32(0)
            own.fence_age = u32(1)
        if instruction.encoding in _COUNTED_AS_LDS:
            note_lds_instruction(own, now)
        if name.startswith("s_wait"):
            self._note_wait(code, own, instruction)
        elif "barrier" in name:
            self._note_barrier(code, notes, instruction)

    def _note_barrier(self, code: Emitter, notes: Notes, instruction: Instruction) -> None:
        name = instruction.name
        if name == "ds_gws_barrier":
            with code.only_if(code.wave.grid_round == 0):  # it runs again until all are there
                meet_others(self._visit(code, notes))
        elif name == "s_barrier":
            arrive(self._visit(code, notes))
        elif name.startswith("s_barrier_signal") and instruction.operands[0].kind is not Kind.SGPR:
            barrier = code.number(instruction.operands[0].value, u32) & 63
            with code.only_if(barrier == _CLUSTER_BARRIER):
                meet_others(self._visit(code, notes))
            with code.only_if(barrier == _WORKGROUP_BARRIER):
                arrive(self._visit(code, notes))
        if name in ("s_barrier", "s_barrier_wait"):
            own = WaveNotes(notes.of_wave)
            own.previous_horizon = code.wave.horizon
            own.fence_age += u32(own.fence_age != 0)

    def _note_wait(self, code: Emitter, own: WaveNotes, instruction: Instruction) -> None:
        generation, now = code.machine.generation, code.wave.runner.ticks
        limits, immediate = limits_of(instruction.name, generation), instruction.operand("simm16")
        stores = Queue.VECTOR if generation == 9 else Queue.STORE
        for queue in (stores, Queue.LDS):
            if queue in limits:
                left = code.number(immediate.value if immediate else 0, u32, limits[queue])
                if queue is stores:
                    own.stores_done = select(left == 0, now, own.stores_done)
                else:
                    note_lds_wait(own, left, now)

    def on_access(
        self, code: Emitter, notes: Notes, instruction: Instruction, access: Access
    ) -> None:
        if access.space == "scratch":
            return
        if instruction.encoding != "SMEM":
            self._check(code, notes, instruction, access)
            return
        grid = code.wave.launch  # most read the arguments, which nothing writes
        with code.only_if(access.base - grid.kernarg >= grid.kernarg_bytes):
            self._check(code, notes, instruction, access)

    def _check(self, code: Emitter, notes: Notes, instruction: Instruction, access: Access) -> None:
        visit = self._visit(code, notes)
        touch = _touch_of(instruction, access)
        visit.touch, visit.width = u32(touch), u32(access.size)
        is_counted = instruction.encoding in _COUNTED_AS_LDS and not copies_with_lds(instruction)
        visit.is_store = u32(is_counted and Touch.WRITE <= touch <= Touch.ATOMIC)
        visit.returns = u32(access.use is Use.ATOMIC and bool(loaded_register(instruction)))
        visit.data = Pointer[u32](0) if access.data is None else access.data
        where = access.base, access.low, access.high, access.mask
        code.check(is_race_free(visit, *where, code.wave_size))

    def _visit(self, code: Emitter, notes: Notes) -> Visit:
        visit = Visit(code.rows(-(-Visit.size() // (4 * code.wave_size))))
        visit.wave, visit.races = code.wave, Races(notes.of_thread)
        visit.group, visit.notes = GroupNotes(notes.of_group), WaveNotes(notes.of_wave)
        visit.pc, visit.cause = u32(code.pc()), notes.cause
        visit.writes_back = u32(not reach_of_finished_stores(code.machine.arch))
        visit.is_store = u32(0)
        return visit


def _touch_of(instruction: Instruction, access: Access) -> Touch:
    if access.use is Use.ATOMIC:
        return Touch.SIGNAL if re.search("barrier|tensor", instruction.name) else Touch.ATOMIC
    coherent = access.space != "lds" and is_coherent(instruction)
    if access.use is Use.READ:
        return Touch.COHERENT_READ if coherent else Touch.READ
    return Touch.COHERENT_WRITE if coherent else Touch.WRITE

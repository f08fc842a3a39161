"""What the race check adds to a kernel's code."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from pytest_rocemu.checks.races.cells import is_race_free
from pytest_rocemu.checks.races.ordering import meet_others
from pytest_rocemu.checks.races.state import MOST_EVENTS, GroupNotes, Races, Touch, Visit, WaveNotes
from pytest_rocemu.engine.observers import Access, Notes, Observer, Use
from pytest_rocemu.isa.instruction import Instruction, Kind
from pytest_rocemu.isa.memory_operands import is_coherent, loaded_register
from pytest_rocemu.isa.waits import Queue, limits_of
from pytest_rocemu.native import Pointer, maximum, select, u32, zero_bytes

if TYPE_CHECKING:
    from pytest_rocemu.engine.emitter import Emitter

_CLUSTER_BARRIER = -3 & 63
_SHADER_ENGINE = 1  # the scope between a CU and the device
_WRITES_BACK = ("gfx942", "gfx950")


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
        name = instruction.name
        if re.fullmatch("buffer_wbl2|global_wb(inv)?", name):
            GroupNotes(notes.of_group).written_back = code.wave.runner.ticks
        if _sees_other_workgroups(instruction, code.machine.arch):
            GroupNotes(notes.of_group).has_invalidated = u32(1)
        elif name.startswith("s_wait"):
            self._note_wait(code, notes, instruction)
        elif name == "ds_gws_barrier":
            with code.only_if(code.wave.grid_round == 0):  # it runs again until all are there
                meet_others(self._visit(code, notes))
        elif name.startswith("s_barrier_signal") and instruction.operands[0].kind is not Kind.SGPR:
            barrier = code.number(instruction.operands[0].value, u32, lambda n: n & 63)
            with code.only_if(barrier == _CLUSTER_BARRIER):
                meet_others(self._visit(code, notes))

    def _note_wait(self, code: Emitter, notes: Notes, instruction: Instruction) -> None:
        generation, immediate = code.machine.generation, instruction.operand("simm16")
        limits = limits_of(instruction.name, generation)
        stores = Queue.VECTOR if generation == 9 else Queue.STORE
        for queue, field in {stores: "stores_done", Queue.LDS: "lds_done"}.items():
            if queue in limits:
                own = WaveNotes(notes.of_wave)
                left = code.number(immediate.value if immediate else 0, u32, limits[queue])
                setattr(own, field, select(left == 0, code.wave.runner.ticks, getattr(own, field)))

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
        visit.touch, visit.width = u32(_touch_of(instruction, access)), u32(access.size)
        visit.returns = u32(access.use is Use.ATOMIC and bool(loaded_register(instruction)))
        visit.data = Pointer[u32](0) if access.data is None else access.data
        where = access.base, access.low, access.high, access.mask
        code.check(is_race_free(visit, *where, code.wave_size))

    def _visit(self, code: Emitter, notes: Notes) -> Visit:
        visit = Visit(code.rows(-(-Visit.size() // (4 * code.wave_size))))
        visit.wave, visit.races = code.wave, Races(notes.of_thread)
        visit.group, visit.notes = GroupNotes(notes.of_group), WaveNotes(notes.of_wave)
        visit.pc, visit.cause = u32(code.pc()), notes.cause
        visit.writes_back = u32(code.machine.arch in _WRITES_BACK)
        return visit


def _sees_other_workgroups(instruction: Instruction, arch: str) -> bool:
    """Whether it invalidates more caches than a fence of workgroup scope does."""
    name, modifiers = instruction.name, instruction.modifiers
    if name == "buffer_inv":
        return "sc1" in modifiers
    if name in ("global_inv", "global_wbinv"):  # On gfx1250, this scope is a cluster's.
        return modifiers.get("scope", 0) >= _SHADER_ENGINE + (arch != "gfx1250")
    return name.startswith(("buffer_gl1_inv", "buffer_wbinv", "buffer_invl2"))


def _touch_of(instruction: Instruction, access: Access) -> Touch:
    if access.use is Use.ATOMIC:
        return Touch.SIGNAL if re.search("barrier|tensor", instruction.name) else Touch.ATOMIC
    coherent = access.space != "lds" and is_coherent(instruction)
    if access.use is Use.READ:
        return Touch.COHERENT_READ if coherent else Touch.READ
    return Touch.COHERENT_WRITE if coherent else Touch.WRITE

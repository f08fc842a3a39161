"""`race`: two waves touch the same bytes, one of them writes, and nothing orders them.

A barrier orders what came before it with what comes after. Otherwise the first wave must release
and the second acquire; which location they use for that is not followed.
"""

import ctypes
import re
from dataclasses import dataclass
from typing import Any

from pytest_rocemu.checks.accesses import loaded_register
from pytest_rocemu.checks.race_cells import Visit, is_race_free
from pytest_rocemu.checks.race_state import (
    MOST_EVENTS,
    SHADOW_SLOTS,
    Event,
    GroupNotes,
    History,
    Races,
    Shadow,
    Touch,
    WaveNotes,
)
from pytest_rocemu.engine.emitter import Emitter
from pytest_rocemu.engine.machine import SHARED_APERTURE
from pytest_rocemu.engine.observers import Access, Notes, Observer, Scene, Use, Watch
from pytest_rocemu.engine.pages import Pages
from pytest_rocemu.isa.instruction import Instruction
from pytest_rocemu.isa.waits import Queue, limits_of
from pytest_rocemu.native import Address, Pointer, boolean, maximum, select, u32, u64, zero_bytes

_CLUSTER_BARRIER = -3 & 0xFFFF
_SHADOW_BYTES = 64 << 30
_HUGE_CELLS = 4 << 20, 1 << 30  # a small launch stays below, and a sparse one costs no more
_WRITES_BACK = ("gfx942", "gfx950")  # their release fence has an instruction of its own
_MARKS_ATOMIC_STORES = (*_WRITES_BACK, "gfx1201", "gfx1250")
_VERBS = {Touch.READ: "read", Touch.WRITE: "write", Touch.FENCED_WRITE: "write"}


def _is_coherent(instruction: Instruction) -> bool:
    """Whether a load or store is volatile or atomic, which is all that its bits can tell."""
    return any(hint in instruction.modifiers for hint in ("glc", "sc0", "sc1", "scope"))


class _Clocks:
    """Emits what synchronisation does to a wave's and its workgroup's times."""

    def __init__(self, code: Emitter, notes: Notes) -> None:
        self.wave, self.now = code.wave, code.wave.runner.ticks
        self.own, self.group = WaveNotes(notes.of_wave), GroupNotes(notes.of_group)
        self.history = Races(notes.of_thread).histories[self.group.number]

    def signal(self) -> None:
        self.own.synchronised = self.group.released[self.wave.index] = self.now
        self.history.signalled = self.now

    def fence(self) -> None:
        self.signal()
        self.history.fenced, self.own.has_fenced = self.now, u32(1)

    def acquire(self) -> None:
        self.own.acquired = self.history.acquired = self.now


@dataclass(frozen=True)
class RaceObserver(Observer):
    def wave_bytes(self, grid: Any) -> int:
        return WaveNotes.size()

    def group_bytes(self, grid: Any) -> int:
        return int(GroupNotes.aligned_size() + 2 * (grid.lds_bytes + 4))

    def on_wave_start(self, code: Emitter, notes: Notes) -> None:
        wave, races, group = code.wave, Races(notes.of_thread), GroupNotes(notes.of_group)
        zero_bytes(notes.of_wave, WaveNotes.size())
        wave.horizon, wave.runner.ticks = u32(0), maximum(wave.runner.ticks, 1)
        with code.only_if(wave.index == 0):
            cells, size = Address(group.plus_bytes(GroupNotes.aligned_size())), wave.lds_bytes + 4
            zero_bytes(group, GroupNotes.aligned_size() + 2 * size)
            shadow = Shadow(group.shadow)
            shadow.start = u64(SHARED_APERTURE)
            shadow.writes, shadow.reads = cells, cells.plus_bytes(size)
            group.number = races.groups = (races.groups + 1) % MOST_EVENTS
            for axis in range(3):
                races.histories[group.number].ids[axis] = wave.group.ids[axis]

    def on_instruction(self, code: Emitter, notes: Notes, instruction: Instruction) -> None:
        name, machine = instruction.name, code.machine
        stores = Queue.VECTOR if machine.generation == 9 else Queue.STORE
        immediate = instruction.operand("simm16")
        if re.fullmatch("buffer_wbl2|global_wb(inv)?", name):
            _Clocks(code, notes).fence()
        elif name.startswith("s_wait") and immediate and machine.arch not in _WRITES_BACK:
            if limit := limits_of(name, machine.generation).get(stores):
                with code.only_if(code.number(immediate.value, u32, limit) == 0):
                    _Clocks(code, notes).fence()
        elif name == "ds_gws_barrier":  # of the whole grid
            _Clocks(code, notes).fence()
            _Clocks(code, notes).history.acquired = u32(MOST_EVENTS)
        elif name == "s_barrier_wait" and immediate:
            with code.only_if(code.number(immediate.value, u32) == _CLUSTER_BARRIER):
                _Clocks(code, notes).history.acquired = u32(MOST_EVENTS)

    def on_access(
        self, code: Emitter, notes: Notes, instruction: Instruction, access: Access
    ) -> None:
        if access.space == "scratch":
            return
        is_atomic = access.use is Use.ATOMIC
        synchronises = is_atomic or (access.space != "lds" and _is_coherent(instruction))
        if not (synchronises and access.use is Use.READ):
            touch, grid = self._touch(code, notes, instruction, access), code.wave.launch
            if instruction.encoding == "SMEM":  # most read the arguments, which nothing writes
                with code.only_if(access.base - grid.kernarg >= grid.kernarg_bytes):
                    self._check(code, notes, access, touch)
            else:
                self._check(code, notes, access, touch)
        if synchronises:
            with code.only_if(access.mask != 0):
                if access.use is not Use.READ:
                    _Clocks(code, notes).signal()
                if access.use is Use.READ or (is_atomic and loaded_register(instruction)):
                    _Clocks(code, notes).acquire()

    def _touch(self, code: Emitter, notes: Notes, instruction: Instruction, access: Access) -> u32:
        if access.use is Use.READ:
            return u32(Touch.READ)
        if access.use is Use.ATOMIC:
            if re.search("barrier|tensor", instruction.name):
                return u32(Touch.SIGNAL)
            return u32(Touch.COMPARE_SWAP if "cmps" in instruction.name else Touch.ATOMIC)
        if access.space == "lds":
            return u32(Touch.WRITE)
        if _is_coherent(instruction):
            return u32(Touch.ATOMIC)
        own = WaveNotes(notes.of_wave)
        may_be_atomic = boolean(own.has_fenced) & (code.machine.arch not in _MARKS_ATOMIC_STORES)
        own.has_fenced = u32(0)
        return select(may_be_atomic, u32(Touch.FENCED_WRITE), Touch.WRITE)

    def _check(self, code: Emitter, notes: Notes, access: Access, touch: u32) -> None:
        visit = Visit(code.rows(1))
        visit.wave, visit.races = code.wave, Races(notes.of_thread)
        visit.group, visit.notes = GroupNotes(notes.of_group), WaveNotes(notes.of_wave)
        visit.pc, visit.touch, visit.width = u32(code.pc()), touch, u32(access.size)
        visit.cause = notes.cause
        visit.data = Pointer[u32](0) if access.data is None else access.data
        where = access.base, access.low, access.high, access.mask
        code.check(is_race_free(visit, *where, code.wave_size))


class Check(Watch):
    observer = RaceObserver()
    is_serial = True  # time is one counter

    def __init__(self) -> None:
        tables = Event.size() * MOST_EVENTS, History.size() * MOST_EVENTS
        self._pages = [
            Pages(size) for size in (*tables, Shadow.size() * SHADOW_SLOTS, _SHADOW_BYTES)
        ]
        self._pages[-1].prefer_huge_pages(*_HUGE_CELLS)
        events, histories, shadows, cells = (pages.address for pages in self._pages)
        self._races = Races.new(
            events=events,
            histories=histories,
            shadows=shadows,
            free_cells=cells,
            free_bytes=_SHADOW_BYTES,
        )

    def thread_notes(self) -> int:
        return ctypes.addressof(self._races)

    def explain(self, scene: Scene) -> list[str]:
        runner, races = scene.runner, self._races
        event = Event.at(races.events + races.other * Event.size())
        ids = tuple(History.at(races.histories + event.group * History.size()).ids)
        mine, theirs = (_VERBS.get(Touch(t), "atomic") for t in (runner.fault_writes, event.touch))
        remedy = "Put a barrier between them, such as __syncthreads()."
        if ids != scene.workgroup:
            remedy = "Use atomics, or a fence and then an atomic flag that the other one reads."
        return [
            f"race: {mine} of {runner.fault_bytes} bytes at {scene.place_of(runner.fault_address)}",
            f"conflicts with the {theirs} by workgroup {ids}, wave {event.wave}:",
            f"  {scene.instruction_at(event.pc)}",
            remedy,
        ]

"""`race`: two waves touch the same bytes, one of them writes, and nothing orders them."""

import ctypes
from typing import TYPE_CHECKING

from pytest_rocemu.checks.races.observer import RaceObserver
from pytest_rocemu.checks.races.state import IS_FED, SPINS, Event, Ids, Touch
from pytest_rocemu.checks.races.tables import Tables
from pytest_rocemu.engine.observers import Scene, Watch
from pytest_rocemu.engine.verdicts import Verdict

if TYPE_CHECKING:
    from pytest_rocemu.engine.program import KernelCode


class Check(Watch):
    check, observer = "race", RaceObserver()
    is_serial = True  # time is one counter

    def __init__(self) -> None:
        self._tables = Tables.take()

    def thread_notes(self) -> int:
        if not self.is_bounded:
            self._tables.expect_whole_launch()
        return ctypes.addressof(self._tables.races)

    def excuse(self, code: "KernelCode", pc: int, other: int, detail: int) -> Verdict | None:
        from pytest_rocemu.checks.races.intentions import (
            Side,
            verdict_on_flag,
            verdict_on_pair,
            verdict_on_use,
        )

        if detail == SPINS:
            return verdict_on_flag(code, pc)
        if detail == IS_FED:
            return verdict_on_use(code, pc, other)
        in_lds, mine, theirs = bool(detail >> 8), Touch(detail >> 4 & 15), Touch(detail & 15)
        return verdict_on_pair(Side(code, pc, mine, in_lds), Side(code, other, theirs, in_lds))

    def culprit(self, scene: Scene) -> int:
        return int(self._tables.races.used_read or scene.wave.pc)

    def finish(self) -> None:
        self.gave_up |= bool(self._tables.races.is_full or self._tables.races.has_gaps)
        self._tables.give_back()

    def explain(self, scene: Scene) -> list[str]:
        runner, races = scene.runner, self._tables.races
        event = Event.at(races.events + races.other * Event.size())
        ids = tuple(Ids.at(races.ids + event.group * Ids.size()).axes)
        mine, theirs = Touch(runner.fault_writes).verb, Touch(event.touch).verb
        remedy = "Put a barrier between them, such as __syncthreads()."
        if ids != scene.workgroup:
            remedy = (
                "Use atomics; or __threadfence() and then an atomic flag, which the other one "
                "reads before a __threadfence() of its own."
            )
        elif races.other < scene.wave.horizon:
            wait = "s_wait_dscnt" if scene.generation >= 12 else "s_waitcnt lgkmcnt"
            remedy = (
                f"A barrier does not wait for LDS stores. Wave {event.wave} needs a {wait} that "
                "covers its store, before the barrier. __syncthreads() has one, unless the "
                "compiler lost it: LLVM 22 can, in a loop (llvm/llvm-project 220357)."
            )
        place = scene.place_of(runner.fault_address)
        access = [f"race: {mine} of {runner.fault_bytes} bytes at {place}"]
        if races.used_read:
            read = scene.instruction_at(races.used_read)
            access = [f"race: use of what was read at {place}", f"The read: {read}"]
        return [
            *access,
            f"conflicts with the {theirs} by workgroup {ids}, wave {event.wave}:",
            f"  {scene.instruction_at(event.pc)}",
            remedy,
        ]

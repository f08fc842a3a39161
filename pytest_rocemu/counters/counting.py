"""The observer that tallies, and its state during one launch."""

import ctypes
from dataclasses import dataclass
from typing import Any

from pytest_rocemu.counters import memory_model
from pytest_rocemu.counters.derived import all_counters
from pytest_rocemu.counters.instruction_mix import mix_of
from pytest_rocemu.counters.memory_model import add
from pytest_rocemu.counters.names import TALLIED
from pytest_rocemu.counters.state import Caches, Placement, Tally
from pytest_rocemu.engine.emitter import Emitter
from pytest_rocemu.engine.launch import Launch
from pytest_rocemu.engine.monitors import Monitor, Results
from pytest_rocemu.engine.observers import Access, Notes, Observer, Use, Watch
from pytest_rocemu.engine.pages import Pages
from pytest_rocemu.isa.instruction import Instruction
from pytest_rocemu.isa.memory_operands import result_register
from pytest_rocemu.native import count_ones, u32, u64
from pytest_rocemu.targets import Target

_SCALAR_CACHE_BYTES, _SCALAR_LINE_BYTES = 16 << 10, 64
_L1_WAYS = 16


@dataclass(frozen=True)
class CountingObserver(Observer):
    def wave_bytes(self, grid: Any) -> int:
        return Placement.size()

    def on_wave_start(self, code: Emitter, notes: Notes) -> None:
        tally, grid, ids = Tally(notes.of_thread), code.wave.launch, code.wave.group.ids
        add(tally, "SQ_WAVES")
        add(tally, "SQ_ITEMS", count_ones(code.mask_bits()))
        add(tally, "SPI_CSN_NUM_THREADGROUPS", u64(code.wave.index == 0))
        number = u64(0)
        for axis in 2, 1, 0:
            groups = u64(grid.cluster_counts[axis] * grid.cluster_sizes[axis])
            number = number * groups + u64(ids[axis])
        Placement(notes.of_wave).number = number

    def on_instruction(self, code: Emitter, notes: Notes, instruction: Instruction) -> None:
        tally, counts = Tally(notes.of_thread), mix_of(instruction, code.machine.arch)
        code.close_loop()  # so that nothing is counted twice by an instruction lowered again
        for name, amount in counts.items():
            add(tally, name, amount)
        if cycles := counts["SQ_ACTIVE_INST_VALU"]:
            add(tally, "SQ_THREAD_CYCLES_VALU", count_ones(code.mask_bits()) * cycles)

    def on_access(
        self, code: Emitter, notes: Notes, instruction: Instruction, access: Access
    ) -> None:
        wave, tally, number = code.wave, Tally(notes.of_thread), Placement(notes.of_wave).number
        if instruction.encoding == "SMEM":
            memory_model.count_scalar_access(wave, tally, number, access.base)
            return
        use = memory_model.WRITE if access.use is Use.WRITE else memory_model.READ
        if access.use is Use.ATOMIC:
            returns = result_register(instruction)
            use = memory_model.ATOMIC_WITH_RET if returns else memory_model.ATOMIC_WITHOUT_RET
        lanes = access.base, access.low, access.high, access.mask, u32(access.size), u32(use)
        memory_model.count_vector_access(wave, tally, number, *lanes)


class Counting(Watch):
    """The counters of one launch, which starts with empty caches."""

    observer = CountingObserver()
    is_serial = True  # so that the caches see the same order of accesses every time

    def __init__(self, target: Target) -> None:
        self._target = target
        self._kept: list[Any] = []
        self._tally = Tally.new(
            scalar=self._caches(target.scalar_caches, _SCALAR_CACHE_BYTES, _SCALAR_LINE_BYTES),
            l1=self._caches(target.compute_units, target.l1_bytes, target.l1_line_bytes),
            l2=self._caches(target.xcds, target.l2_bytes, target.l2_line_bytes, target.l2_ways),
            lds_banks=max(target.lds_banks, 4),
            lanes_per_request=16 if target.generation == 9 else 32,
        )

    def _caches(self, count: int, size: int, line: int, ways: int = _L1_WAYS) -> int:
        sets = max(1, size // line // ways)
        tags = Pages(8 * count * sets * ways)
        caches = Caches.new(count=count, sets=sets, ways=ways, line_shift=line.bit_length() - 1)
        caches.tags = tags.address
        self._kept += [tags, caches]
        return ctypes.addressof(caches)

    def thread_notes(self) -> int:
        return ctypes.addressof(self._tally)

    def counters(self, resident_per_cu: int) -> dict[str, int]:
        """`resident_per_cu` is how many of the launch's workgroups fit on one CU."""
        tallied = dict(zip(TALLIED, self._tally.counts, strict=False))
        return all_counters(tallied, self._target, resident_per_cu)


class CountingMonitor(Monitor):
    def on_launch(self, launch: Launch) -> Results:
        launch.watches.append(counting := Counting(launch.program.target))
        return lambda outcome: {"counters": counting.counters(launch.workgroups_per_cu)}

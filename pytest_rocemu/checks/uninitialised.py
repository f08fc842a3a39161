"""`init`: a value that was never written reaches a store, an address or a branch.

Memory starts as `POISON`, so every kind of write and copy is followed at no cost. A load that
finds it marks its lanes, and `engine/marks.py` follows those.
"""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Any

from pytest_rocemu.engine import marks
from pytest_rocemu.engine.emitter import Emitter
from pytest_rocemu.engine.machine import POISON, SCRATCH_WINDOW
from pytest_rocemu.engine.memory.moves import Transfer
from pytest_rocemu.engine.memory.places import host_address_of
from pytest_rocemu.engine.memory.spaces import (
    access_flat,
    access_global,
    access_lds,
    access_scratch,
)
from pytest_rocemu.engine.observers import Access, Notes, Observer, Scene, Use, Watch
from pytest_rocemu.engine.state import Wave, fail
from pytest_rocemu.engine.verdicts import is_excused
from pytest_rocemu.isa.instruction import Instruction, Kind
from pytest_rocemu.isa.memory_operands import ALU_ENCODINGS, MEMORY_ENCODINGS, loaded_register
from pytest_rocemu.native import (
    Address,
    Pointer,
    Record,
    array,
    boolean,
    lanes_to_mask,
    load,
    primitive,
    routine,
    stack_array,
    store,
    trailing_zeros,
    u32,
    u64,
)

_MOST_DWORDS = 4
_LARGEST_ALIGNMENT = 128
# Their dwords or lanes do not arrive where they were read, or fill only half a register.
_REARRANGES = re.compile("_tr|format|block|d16")


class Finds(Record):
    """What the running instruction's loads have found."""

    poisoned: Pointer[u64] = array(2 * _MOST_DWORDS)  # lanes, by dword
    dwords: u64
    address: u64  # of one such read, or 0
    has_stray: u64  # poison that cannot be a struct's padding


@primitive
def _read(
    wave: Wave, space: str, base: u64, low: Any, high: Any, rows: Any, mask: u64, transfer: Transfer
) -> boolean:
    """`low` may have been rounded down past 0, since `base` holds the instruction's offset."""
    if space == "global":
        raised = stack_array(u32, transfer.lanes)
        store(raised, load(low, transfer.lanes) + _LARGEST_ALIGNMENT)
        return access_global(wave, base - _LARGEST_ALIGNMENT, raised, high, rows, mask, transfer)
    if space == "flat":
        return access_flat(wave, low, high, rows, mask, transfer)
    read = access_lds if space == "lds" else access_scratch
    return read(wave, low, rows, mask, transfer)


@routine
def _lanes_of_padding(
    wave: Wave, base: u64, low: Pointer[u32], high: Pointer[u32], mask: u64, space: str, lanes: int
) -> u64:
    """Padding shares an aligned block with a member that comes first, and has been written."""
    starts, row, padding = stack_array(u32, lanes), stack_array(u32, lanes), u64(0)
    spread = u32(lanes if base >> 32 == SCRATCH_WINDOW >> 32 else 1)
    block, overread_address = u32(8), wave.overread_address
    while block <= _LARGEST_ALIGNMENT and padding != mask:
        store(starts, load(low, lanes) - (load(low, lanes) + u32(base) & (block - 4) * spread))
        if _read(wave, space, base, starts, high, row, mask, Transfer(4, False, lanes)):
            padding |= mask & lanes_to_mask(load(row, lanes) != POISON, u64)
        block *= 2
    wave.overread_address = overread_address
    return padding


@routine
def _look(
    wave: Wave,
    finds: Finds,
    base: u64,
    low: Pointer[u32],
    high: Pointer[u32],
    mask: u64,
    space: str,
    transfer: Transfer,
) -> None:
    """Read the dwords that the lanes are about to. What is out of bounds will fault by itself."""
    lanes = transfer.lanes
    starts, rows = stack_array(u32, lanes), stack_array(u32, transfer.dwords * lanes)
    store(starts, load(low, lanes) - (load(low, lanes) + u32(base) & 3))
    overread_address = wave.overread_address
    could_read = _read(wave, space, base, starts, high, rows, mask, transfer)
    wave.overread_address = overread_address  # only the instruction's own read may set it
    for dword in range(transfer.dwords):
        found = mask & lanes_to_mask(load(rows + dword * lanes, lanes) == POISON, u64)
        finds.poisoned[finds.dwords % (2 * _MOST_DWORDS)] = found if could_read else u64(0)
        finds.dwords += 1
        if found and could_read:
            lane = trailing_zeros(found)
            finds.address = base + (u64(high[lane]) << 32 | u64(low[lane])) + 4 * dword
            finds.has_stray |= found ^ _lanes_of_padding(
                wave, base, starts, high, found, space, lanes
            )
        store(starts, load(starts, lanes) + 4)


@routine
def _is_scalar_padding(wave: Wave, address: u64) -> boolean:
    block = u64(8)
    while block <= _LARGEST_ALIGNMENT:
        host = host_address_of(wave, address & -block, u32(0), u32(4), boolean(False))
        if host and Pointer[u32](Address(host))[0] != POISON:
            return boolean(True)
        block *= 2
    return boolean(False)


@dataclass(frozen=True)
class InitObserver(Observer):
    def wave_bytes(self, grid: Any) -> int:
        return Finds.size()

    def on_instruction(self, code: Emitter, notes: Notes, instruction: Instruction) -> None:
        if not instruction.encoding.startswith(ALU_ENCODINGS):
            finds = Finds(notes.of_wave)
            finds.dwords = finds.address = finds.has_stray = u64(0)

    def on_access(
        self, code: Emitter, notes: Notes, instruction: Instruction, access: Access
    ) -> None:
        finds, name = Finds(notes.of_wave), instruction.name
        if access.use is Use.ATOMIC:
            if not re.search("swap|xchg|barrier", name) or "cmp" in name:
                self._look(code, finds, access)
                self._refuse_update(code, notes)
        elif instruction.encoding == "SMEM":
            finds.address = access.base
        elif access.use is Use.READ and self._is_followed(instruction):
            self._look(code, finds, access)

    def _is_followed(self, instruction: Instruction) -> bool:
        is_load = re.search("_load|_read", instruction.name) is not None
        return (
            is_load
            and instruction.encoding in MEMORY_ENCODINGS
            and bool(loaded_register(instruction))
            and not _REARRANGES.search(instruction.name)
        )

    def _look(self, code: Emitter, finds: Finds, access: Access) -> None:
        transfer = Transfer(max(access.size, 4), False, code.wave_size)
        mask = access.mask
        if access.size >= 4:  # a register that is loaded from two dwords may be written in part
            misalignments = load(access.low, code.wave_size) + u32(access.base) & 3
            mask &= lanes_to_mask(misalignments == 0, u64)
        _look(code.wave, finds, access.base, access.low, access.high, mask, access.space, transfer)

    def _refuse_update(self, code: Emitter, notes: Notes) -> None:
        finds = Finds(notes.of_wave)
        with code.only_if(finds.address != 0):
            lane = u32(trailing_zeros(finds.poisoned[0] | u64(1) << code.wave_size - 1))
            fail(code.wave, notes.cause, lane, finds.address, u32(0), u32(1))
            code.check(is_excused(code.wave, notes.cause, code.pc(), code.pc()))

    def after_memory_instruction(
        self, code: Emitter, notes: Notes, instruction: Instruction
    ) -> None:
        register = loaded_register(instruction) if self._is_followed(instruction) else None
        if register is None:
            return
        code.close_loop()
        finds, address = Finds(notes.of_wave), Finds(notes.of_wave).address
        dwords = range(register.dwords)
        if register.kind is Kind.SGPR:
            found = [u64(code.read(register, d) == POISON) * u32.highest for d in dwords]
        else:
            found = [finds.poisoned[dword] for dword in dwords]
        any_found = u64(0)
        for lanes in found:
            any_found |= lanes
        with code.only_if(any_found != 0):
            is_padding = finds.has_stray == 0
            # There, compilers keep padding by itself.
            if instruction.encoding == "DS" or marks.may_be_spill(code, instruction):
                is_padding |= code.wave.mark_cause != 0
            for dword in dwords if register.kind is Kind.SGPR else ():
                is_padding &= _is_scalar_padding(code.wave, address + 4 * dword) | (
                    found[dword] == 0
                )
            marks.note_origin(code.wave, code.pc(), address, notes.cause, is_padding)
            for dword, lanes in enumerate(found):
                marks.marks_of(code, register, dword)[0] |= lanes
        marks.track_from_here(code, instruction)


class Check(Watch):
    check, observer = "init", InitObserver()

    def culprit(self, scene: Scene) -> int:
        return int(scene.wave.pc if scene.runner.fault_writes else scene.wave.marked_at)

    def explain(self, scene: Scene) -> list[str]:
        runner = scene.runner
        place = f"Nothing had been written to {scene.place_of(runner.fault_address)}."
        if place.startswith("Nothing had been written to LDS"):
            place += " If another wave was to, this is a race: put a barrier between them."
        if runner.fault_writes:
            return ["atomic update of uninitialised memory", place]
        load_pc = Wave.at(runner.wave).marked_at
        return ["use of an uninitialised value", f"load: {scene.instruction_at(load_pc)}", place]

"""`wait`: a register or LDS location is used before the wait that its load needs.

Each memory instruction draws a ticket in its queue, and leaves it on what it loads. A wait retires
all but the last few tickets of a queue.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from pytest_rocemu.engine.memory.moves import Transfer, move
from pytest_rocemu.engine.memory.places import is_shared
from pytest_rocemu.engine.memory.spaces import lanes_beyond
from pytest_rocemu.engine.observers import Access, Notes, Observer, Scene, Use, Watch
from pytest_rocemu.engine.state import NO_LANE, Wave, fail
from pytest_rocemu.engine.verdicts import is_excused
from pytest_rocemu.isa.instruction import SCALAR_REGISTERS, Instruction, Kind, Operand
from pytest_rocemu.isa.memory_operands import copies_with_lds, loaded_register
from pytest_rocemu.isa.waits import Queue, limits_of, queues_of
from pytest_rocemu.native import (
    Address,
    Pointer,
    Record,
    array,
    boolean,
    lanes_to_mask,
    load,
    maximum,
    routine,
    select,
    splat,
    stack_array,
    store,
    trailing_zeros,
    u32,
    u64,
    zero_bytes,
)

if TYPE_CHECKING:
    from pytest_rocemu.engine.emitter import Emitter

_RECENT_COPIES = 64  # no queue holds more
_TICKETS = 1 << 23  # they wrap
_HALF = 1 << 31  # the load fills half of its register
_IN_LDS = 1 << 31  # of a finding's place


class Queues(Record):
    """A wave's notes. For each SGPR and then each VGPR, its load's pc and label follow, or 0."""

    issued: Pointer[u32] = array(8)
    retired: Pointer[u32] = array(8)
    copy_pcs: Pointer[u32] = array(8 * _RECENT_COPIES)

    @property
    def loads(self) -> Pointer[u64]:
        return Pointer[u64](self[1])


class Copies(Record):
    """A workgroup's notes. Once `any` is set, the label of each LDS dword's last copy follows."""

    any: u64

    @property
    def labels(self) -> Address:
        return Address(self[1])


def _label(queues: Queues, queue: u32 | int, wave: u32) -> u32:
    return queues.issued[queue] % _TICKETS << 8 | u32(queue) << 5 | wave


def _is_pending(queues: Queues, label: u32) -> boolean:
    queue = label >> 5 & 7
    later_tickets = (queues.issued[queue] - (label >> 8)) % _TICKETS
    return later_tickets < queues.issued[queue] - queues.retired[queue]


@routine
def _have_arrived(
    wave: Wave,
    queues: Queues,
    first: u32,
    count: u32,
    excused_queue: u32,
    is_half: boolean,
    cause: u32,
    pc: u64,
) -> boolean:
    for register in range(first, first + count):
        entry = queues.loads[register]
        label = u32(entry)
        if not _is_pending(queues, label):
            queues.loads[register] = 0
        elif label >> 5 & 7 != excused_queue and not (is_half and label & _HALF):
            if is_excused(wave, cause, pc, entry >> 32):
                continue
            fail(wave, cause, u32(NO_LANE), entry, u32(register), u32(0))
            return boolean(False)
    return boolean(True)


@routine
def _meet_copies(
    wave: Wave,
    copies: Copies,
    queues: Queues,
    offsets: Pointer[u32],
    mask: u64,
    size: u32,
    label: u32,
    cause: u32,
    pc: u64,
    lanes: int,
) -> boolean:
    """Leave `label` on these LDS dwords; or if it is 0, check the labels that they have."""
    if not copies.any:
        copies.any = u64(1)
        zero_bytes(copies.labels, wave.lds_bytes + 4)
    places, labels = stack_array(u32, lanes), stack_array(u32, lanes)
    for dword in range((size + 3) // 4):
        store(places, (load(offsets, lanes) & ~3) + 4 * dword)
        mask &= ~lanes_beyond(places, wave.lds_bytes, 1, lanes)
        store(labels, splat(label, lanes))
        if label:
            move(copies.labels, places, labels, mask, Transfer(4, True, lanes))
            continue
        move(copies.labels, places, labels, mask, Transfer(4, False, lanes))
        unchecked = lanes_to_mask(load(labels, lanes) != 0, u64)
        while unchecked:
            lane = u32(trailing_zeros(unchecked))
            found = labels[lane]
            theirs = queues.plus_bytes(
                (u64(found & 31) - u64(wave.index)) * wave.launch.wave_stride
            )
            if _is_pending(theirs, found):
                entry = u64(theirs.copy_pcs[_copy_slot(found)]) << 32 | u64(found)
                if not is_excused(wave, cause, pc, entry >> 32):
                    fail(wave, cause, lane, entry, _IN_LDS | places[lane], u32(0))
                    return boolean(False)
            unchecked &= lanes_to_mask(load(labels, lanes) != found, u64)
    return boolean(True)


def _copy_slot(label: u32) -> u32:
    return (label >> 5 & 7) * _RECENT_COPIES + (label >> 8) % _RECENT_COPIES


def _first_of(code: Emitter, register: Operand) -> u32:
    return code.number(register.value, u32) + SCALAR_REGISTERS * (register.kind is Kind.VGPR)


def _queues_of(code: Emitter, instruction: Instruction) -> list[Queue]:
    returns = "_atomic_" in instruction.name and loaded_register(instruction) is not None
    return queues_of(instruction, code.machine.generation, returns)


@dataclass(frozen=True)
class WaitObserver(Observer):
    def wave_bytes(self, grid: Any) -> int:
        return int(Queues.size() + 8 * (SCALAR_REGISTERS + grid.vgpr_count))

    def group_bytes(self, grid: Any) -> int:
        return int(Copies.size() + grid.lds_bytes + 4)

    def on_group_start(self, code: Emitter, notes: Notes) -> None:
        Copies(notes.of_group).any = u64(0)

    def on_wave_start(self, code: Emitter, notes: Notes) -> None:
        queues = Queues(notes.of_wave)
        zero_bytes(queues, Queues.offset_of("copy_pcs"))
        zero_bytes(queues.loads, 8 * (SCALAR_REGISTERS + code.wave.launch.vgpr_count))

    def on_instruction(self, code: Emitter, notes: Notes, instruction: Instruction) -> None:
        queues, counted = Queues(notes.of_wave), _queues_of(code, instruction)
        self._retire(code, queues, instruction)
        self._check_operands(code, notes, instruction, counted)
        for queue in counted:
            queues.issued[queue] += 1
        if counted:
            self._leave_ticket(code, queues, instruction, u32(counted[0]))

    def _retire(self, code: Emitter, queues: Queues, instruction: Instruction) -> None:
        immediate = instruction.operand("simm16")
        for queue, limit in limits_of(instruction.name, code.machine.generation).items():
            allowed = code.number(immediate.value if immediate else 0, u32, limit)
            issued, retired = queues.issued[queue], queues.retired[queue]
            helps = allowed == 0 if queue is Queue.SCALAR else allowed < issued
            queues.retired[queue] = select(helps, maximum(issued - allowed, retired), retired)

    def _check_operands(
        self, code: Emitter, notes: Notes, instruction: Instruction, counted: list[Queue]
    ) -> None:
        queues = Queues(notes.of_wave)
        parts = filter(None, (instruction, instruction.partner))
        registers = [o for part in parts for o in part.operands if o.kind in (Kind.VGPR, Kind.SGPR)]
        entries = u64(0)
        for register in registers:
            first = queues.loads + _first_of(code, register)
            for dword in range(register.dwords):
                entries |= first[dword]
        if not registers:
            return
        # Loads of one queue complete in order, so one may overwrite another's result.
        result = loaded_register(instruction) if counted else None
        with code.only_if(entries != 0):
            for register in registers:
                excused = u32(counted[0] if register is result else 0)
                is_half = boolean(bool(register.half) or "d16" in instruction.name)
                lowest, count = _first_of(code, register), u32(register.dwords)
                use = excused, is_half, notes.cause, code.pc()
                code.check(_have_arrived(code.wave, queues, lowest, count, *use))

    def _leave_ticket(
        self, code: Emitter, queues: Queues, instruction: Instruction, queue: u32
    ) -> None:
        if register := loaded_register(instruction):
            label = _label(queues, queue, u32(0)) | _HALF * ("d16" in instruction.name)
            for dword in range(register.dwords):
                queues.loads[_first_of(code, register) + dword] = code.pc() << 32 | u64(label)

    def on_access(
        self, code: Emitter, notes: Notes, instruction: Instruction, access: Access
    ) -> None:
        queues, copies = Queues(notes.of_wave), Copies(notes.of_group)
        queue = _queues_of(code, instruction)[0]
        if instruction.encoding == "FLAT":
            lane = trailing_zeros(access.mask) % code.wave_size
            in_lds = is_shared(access.high[lane])
            self._leave_ticket(code, queues, instruction, select(in_lds, u32(Queue.LDS), queue))
        elif access.use is Use.ATOMIC and queue in (Queue.ASYNC, Queue.TENSOR):
            queues.retired[queue] = queues.issued[queue]  # a barrier in LDS tells of these
        elif access.space == "lds":
            is_copy = access.use is Use.WRITE and copies_with_lds(instruction)
            label = _label(queues, queue, code.wave.index) if is_copy else u32(0)
            if is_copy:
                queues.copy_pcs[_copy_slot(label)] = u32(code.pc())
            with code.only_if((copies.any != 0) | is_copy):
                lanes = access.low, access.mask, u32(access.size), label, notes.cause, code.pc()
                code.check(_meet_copies(code.wave, copies, queues, *lanes, code.wave_size))


_WAITS = {  # on GFX9 and GFX11, and on GFX12
    Queue.VECTOR: ("s_waitcnt vmcnt", "s_wait_loadcnt"),
    Queue.LDS: ("s_waitcnt lgkmcnt", "s_wait_dscnt"),
    Queue.SCALAR: ("s_waitcnt lgkmcnt(0)", "s_wait_kmcnt 0"),
    Queue.ASYNC: ("", "s_wait_asynccnt"),
    Queue.TENSOR: ("", "s_wait_tensorcnt"),
}


class Check(Watch):
    check, observer = "wait", WaitObserver()

    def culprit(self, scene: Scene) -> int:
        return int(scene.runner.fault_address >> 32)

    def explain(self, scene: Scene) -> list[str]:
        entry, place = scene.runner.fault_address, scene.runner.fault_bytes
        wait = _WAITS[Queue(entry >> 5 & 7)][scene.generation >= 12]
        if place & _IN_LDS:
            what, who = f"LDS offset {place ^ _IN_LDS}", f"Wave {entry & 31}"
        else:
            what = f"s{place}" if place < SCALAR_REGISTERS else f"v{place - SCALAR_REGISTERS}"
            who = "This wave"
        return [
            f"missing wait: {what} is used before its load has completed",
            f"load: {scene.instruction_at(entry >> 32)}",
            f"{who} needs a {wait} that covers the load, before this use.",
        ]

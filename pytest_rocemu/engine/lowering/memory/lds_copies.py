"""Copies between memory and LDS that use no VGPR for the data. Each is over once it is issued.

Every workgroup that a multicast names must make the same request, so each serves only its own.
"""

from pytest_rocemu.engine.emitter import M0_OPERAND, Emitter
from pytest_rocemu.engine.lowering.memory.addressing import (
    Addresses,
    GlobalAddresses,
    LdsAddresses,
    addresses_of,
    required,
)
from pytest_rocemu.engine.lowering.memory.atomics import update
from pytest_rocemu.engine.lowering.memory.elements import Element
from pytest_rocemu.engine.lowering.operands import accept_modifiers
from pytest_rocemu.engine.lowering.registry import lowers
from pytest_rocemu.engine.memory import tensors
from pytest_rocemu.engine.memory.moves import Transfer
from pytest_rocemu.engine.state import Cause
from pytest_rocemu.isa.atomics import BARRIER_ARRIVAL
from pytest_rocemu.isa.instruction import Instruction, Kind
from pytest_rocemu.native import lanes_to_mask, load, select, u32, u64


def _lds_window(code: Emitter) -> int:
    """How many bytes an LDS address has the bits for."""
    return 1 << {"gfx950": 18, "gfx1250": 19}.get(code.machine.arch, 16)


def lds_base(code: Emitter, instruction: Instruction) -> u32:
    """The LDS address that M0 and the instruction's offset give."""
    offset = code.number(instruction.modifiers["offset"], u32)
    return (code.read(M0_OPERAND) & _lds_window(code) - 1) + offset


def _destination(code: Emitter, offset: u32, size: int) -> LdsAddresses:
    """Compilers turn a lane off with an address that no LDS has."""
    offsets = code.stage(offset)
    code.close_loop()
    possible = lanes_to_mask(load(offsets, code.wave_size) <= _lds_window(code) - size, u64)
    return LdsAddresses(code, offsets, lanes=code.mask_bits() & possible)


def consecutive_slots(code: Emitter, instruction: Instruction, size: int) -> LdsAddresses:
    """Where GFX9 puts what each lane loads. Three dwords take the room of four."""
    stride = 16 if size > 4 else 4
    return _destination(code, lds_base(code, instruction) + code.lane_ids() * stride, size)


def _copy(source: Addresses, destination: Addresses, size: int) -> None:
    transfer = Transfer(size, False, source.code.wave_size)
    rows = source.code.rows(transfer.dwords)
    source.transfer(rows, transfer)
    destination.transfer(rows, transfer._replace(stores=True))


@lowers(r"(global|scratch)_load_lds_\w+")
def load_to_lds(code: Emitter, instruction: Instruction) -> None:
    """Bytes and shorts are extended to dwords."""
    element = Element.of(instruction.name)
    loaded = Transfer(element.size, False, code.wave_size)
    slots = consecutive_slots(code, instruction, 4 * loaded.dwords)
    source, rows = addresses_of(code, instruction, element.size), code.rows(loaded.dwords)
    source.lanes = slots.lanes
    source.transfer(rows, loaded)
    if element.signed:
        rows = code.stage(element.extended(code.load_lanes(rows)))
    slots.transfer(rows, Transfer(4 * loaded.dwords, True, code.wave_size))


@lowers("buffer_store_lds_dword")
def store_from_lds(code: Emitter, instruction: Instruction) -> None:
    accept_modifiers(instruction, "lds")
    slots = LdsAddresses(code, code.stage(lds_base(code, instruction) + code.lane_ids() * 4))
    _copy(slots, addresses_of(code, instruction, 4), 4)


def _lds_offset(code: Emitter, instruction: Instruction, role: str) -> u32:
    """The instruction's offset counts on both sides of an asynchronous copy."""
    offset = code.number(instruction.modifiers["offset"], u32)
    return code.read(required(instruction, role)) + offset


@lowers(r"(global|cluster)_load_async_to_lds_b\d+")
def load_asynchronously(code: Emitter, instruction: Instruction) -> None:
    size = Element.of(instruction.name).size
    destination = _destination(code, _lds_offset(code, instruction, "vdst"), size)
    source = addresses_of(code, instruction, size)
    source.lanes = destination.lanes
    _copy(source, destination, size)


@lowers(r"global_store_async_from_lds_b\d+")
def store_asynchronously(code: Emitter, instruction: Instruction) -> None:
    size = Element.of(instruction.name).size
    source = LdsAddresses(code, code.stage(_lds_offset(code, instruction, "vdata")))
    _copy(source, addresses_of(code, instruction, size), size)


def _start_walk(code: Emitter, instruction: Instruction) -> tensors.Walk:
    walk = tensors.Walk(code.rows(-(-tensors.Walk.size() // (4 * code.wave_size))))
    words = [code.read(group, n) for group in instruction.operands for n in range(group.dwords)]
    third, fourth = instruction.operands[2:]
    if third.kind is fourth.kind is Kind.SGPR:  # naming the third again leaves the fourth out
        is_unused = code.number(third.value, u32) == code.number(fourth.value, u32)
        is_unused &= words[0] >> tensors.GATHERS == 0
        words[-4:] = [select(is_unused, u32(0), word) for word in words[-4:]]
    for position, word in enumerate(words):
        walk.descriptor[position] = word
    code.fault(Cause.BAD_TENSOR, when=~tensors.start(walk))
    return walk


@lowers("tensor_load_to_lds|tensor_store_from_lds")
def copy_tile(code: Emitter, instruction: Instruction) -> None:
    """The tile goes in batches, each of which is like an asynchronous copy."""
    stores = "store" in instruction.name
    walk = _start_walk(code, instruction)
    with code.repeating() as stop_if:
        size = tensors.next_batch(walk, u32(not stores))
        stop_if(size == 0)
        memory = GlobalAddresses(code, u64(0), walk.low, walk.high, lanes=walk.inside)
        lds = LdsAddresses(code, walk.lds_offsets, lanes=walk.inside if stores else walk.filled)
        for piece in tensors.PIECES:
            with code.only_if(size == piece):
                source, destination = (lds, memory) if stores else (memory, lds)
                source.transfer(walk.data, Transfer(piece, False, code.wave_size))
                destination.transfer(walk.data, Transfer(piece, True, code.wave_size))
    with code.only_if(walk.arrives != 0):
        cell = LdsAddresses(code, code.stage(walk.barrier), lanes=u64(1))
        _arrive_once(cell)


def _arrive_once(cells: Addresses) -> None:
    update(cells, BARRIER_ARRIVAL, cells.code.stage(u32(1), u32(0)))


@lowers("ds_atomic_async_barrier_arrive_b64")
def arrive_after_copies(code: Emitter, instruction: Instruction) -> None:
    _arrive_once(addresses_of(code, instruction, 8))

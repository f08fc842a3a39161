"""The DS instructions that address LDS in ways of their own."""

import functools
import re

from pytest_rocemu.engine import marks
from pytest_rocemu.engine.emitter import Emitter
from pytest_rocemu.engine.lowering.memory.addressing import LdsAddresses, lds_addresses, required
from pytest_rocemu.engine.lowering.memory.atomics import update
from pytest_rocemu.engine.lowering.memory.elements import Element
from pytest_rocemu.engine.lowering.memory.lds_copies import lds_base
from pytest_rocemu.engine.lowering.memory.vector import load_register, store_register
from pytest_rocemu.engine.lowering.registry import Lowering, finds_lowerings, lowers
from pytest_rocemu.engine.memory.moves import Transfer
from pytest_rocemu.isa import atomics
from pytest_rocemu.isa.atomics import Atomic
from pytest_rocemu.isa.instruction import Instruction
from pytest_rocemu.native import UNSIGNED, count_ones, i32, select, trailing_zeros, u32, u64

_DWORD = Element.of("ds_load_b32")


def _paired_offsets(code: Emitter, instruction: Instruction, size: int) -> list[u32]:
    unit = size * (64 if re.search("st64|stride64", instruction.name) else 1)
    return [code.number(instruction.modifiers[name], u32) * unit for name in ("offset0", "offset1")]


def _paired_addresses(code: Emitter, instruction: Instruction, size: int) -> list[LdsAddresses]:
    return [lds_addresses(code, instruction, n) for n in _paired_offsets(code, instruction, size)]


@lowers(r"ds_(read2(st64)?|load_2addr(_stride64)?)_b\d+")
def load_pair(code: Emitter, instruction: Instruction) -> None:
    element = Element.of(instruction.name)
    for index, addresses in enumerate(_paired_addresses(code, instruction, element.size)):
        load_register(addresses, required(instruction, "vdst"), element, index * element.size // 4)
    marks.track_from_here(code, instruction)


@lowers(r"ds_(write2(st64)?|store_2addr(_stride64)?)_b\d+")
def store_pair(code: Emitter, instruction: Instruction) -> None:
    element = Element.of(instruction.name)
    for index, addresses in enumerate(_paired_addresses(code, instruction, element.size)):
        store_register(addresses, required(instruction, f"data{index}"), element)


@lowers(r"ds_(wrxchg2(st64)?|storexchg_2addr(_stride64)?)_rtn_b\d+")
def exchange_pair(code: Emitter, instruction: Instruction) -> None:
    size, result = Element.of(instruction.name).size, required(instruction, "vdst")
    swap = Atomic(atomics.swap, UNSIGNED[8 * size])
    first, second = (
        update(addresses, swap, code.address_of(required(instruction, f"data{index}")))[0]
        for index, addresses in enumerate(_paired_addresses(code, instruction, size))
    )
    # Both places are read before either is written.
    near, far = _paired_offsets(code, instruction, size)
    for index, rows in enumerate((first, select(near == far, first, second))):
        for dword in range(swap.dwords):
            old = code.load_lanes(rows + dword * code.wave_size)
            code.write(result, old, index * swap.dwords + dword)


@lowers("ds_condxchg32_rtn_b64")
def exchange_flagged(code: Emitter, instruction: Instruction) -> None:
    result, address, data = instruction.operands
    offset = code.read(address) + code.number(instruction.modifiers["offset"], u32)
    addresses = LdsAddresses(code, code.stage(offset & ~7))
    old, _ = update(addresses, Atomic(atomics.swap_flagged, u64), code.address_of(data))
    for dword in range(2):
        code.write(result, code.load_lanes(old + dword * code.wave_size), dword)


@lowers(r"ds_(read|load|write|store)_addtid_b32")
def access_by_lane(code: Emitter, instruction: Instruction) -> None:
    (register,) = instruction.operands
    addresses = LdsAddresses(code, code.stage(lds_base(code, instruction) + code.lane_ids() * 4))
    if register.role == "data0":
        store_register(addresses, register, _DWORD)
    else:
        load_register(addresses, register, _DWORD)
        marks.track_from_here(code, instruction)


@lowers("ds_append|ds_consume")
def count_lanes(code: Emitter, instruction: Instruction) -> None:
    """One atomic for the whole wave, made by its first active lane."""
    active = code.mask_bits()
    counter = LdsAddresses(code, code.stage(lds_base(code, instruction)), lanes=active & -active)
    change = Atomic(atomics.add if instruction.name == "ds_append" else atomics.subtract, u32)
    old, _ = update(counter, change, code.stage(u32(count_ones(active))))
    code.write(instruction.operands[0], old[trailing_zeros(active) & code.wave_size - 1])


@finds_lowerings
def _find_with_second_address(name: str, arch: str) -> Lowering | None:
    match = re.fullmatch(r"ds_(\w+)_src2(_\w+)", name)
    atomic = atomics.atomic_named(match[1].replace("write", "swap") + match[2]) if match else None
    return atomic and functools.partial(_update_from_lds, atomic)


def _update_from_lds(atomic: Atomic, code: Emitter, instruction: Instruction) -> None:
    """The operand lies some dwords away. The offset says how many, or that the address does."""
    address = code.read(instruction.operands[0])
    offset = code.number(instruction.modifiers["offset"], u32)
    is_in_address = offset >> 15 != 0
    distance = u32(i32(select(is_in_address, address, offset << 17)) >> 17)
    target = select(is_in_address, address & 0x1FFFF, address)
    targets, sources = code.stage(target), code.stage(target + 4 * distance)
    operand = code.rows(atomic.dwords)
    LdsAddresses(code, sources).transfer(
        operand, Transfer(4 * atomic.dwords, False, code.wave_size)
    )
    update(LdsAddresses(code, targets), atomic, operand)

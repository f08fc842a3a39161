"""Writes an ALU instruction's results into all or part of its destination."""

import re
from collections.abc import Callable, Sequence

from pytest_rocemu.engine.emitter import Emitter
from pytest_rocemu.engine.lowering.alu.sources import SDWA_FIELDS, half_of
from pytest_rocemu.isa.instruction import Instruction, Kind, Operand
from pytest_rocemu.isa.semantics.bits import pack_fields
from pytest_rocemu.native import Number, bits_of, i32, u32

# A write that has read all that it needs, so that it may follow other writes.
Write = Callable[[], None]

_SIGN_EXTEND, _PRESERVE = 1, 2  # SDWA's dst_unused
# On GFX9 a 16-bit result zeroes the other half of its register, but for these.
_KEEPS_HALF_ON_GFX9 = re.compile(
    r"v_(ma[cd]|fma|div_fixup|min3|max3|med3|add_i|sub_i|bitop3|ashr_pk)(?!_legacy)"
)


def prepare_write(
    code: Emitter, instruction: Instruction, destination: Operand, values: Sequence[Number]
) -> Write:
    """Put the values, which have one width, side by side."""
    width = values[0].bits
    fields = [u32(bits_of(value) >> at) for value in values for at in range(0, width, 32)]
    dwords = pack_fields(fields, min(width, 32))
    if "dst_sel" in instruction.modifiers:
        dwords = (_place_for_sdwa(code, instruction, destination, dwords[0]),)
    elif width * len(values) == 16 and _keeps_other_half(code, instruction, destination):
        is_high = half_of(instruction, destination) or "mixhi" in instruction.name
        dwords = (insert(code.read(destination), dwords[0], 16 * is_high, 16),)
    return write_dwords(code, destination, dwords)


def write_dwords(code: Emitter, destination: Operand, dwords: Sequence[u32]) -> Write:
    def write() -> None:
        for index, dword in enumerate(dwords):
            code.write(destination, dword, index)

    return write


def insert(old: u32, field: u32, offset: int, width: int) -> u32:
    mask = (1 << width) - 1 << offset
    return old & ~mask | field << offset & mask


def _keeps_other_half(code: Emitter, instruction: Instruction, destination: Operand) -> bool:
    if destination.kind is not Kind.VGPR:
        return False
    return code.machine.generation > 9 or bool(_KEEPS_HALF_ON_GFX9.match(instruction.name))


def _place_for_sdwa(code: Emitter, instruction: Instruction, destination: Operand, x: u32) -> u32:
    offset, width = SDWA_FIELDS[instruction.modifiers["dst_sel"]]
    unused = instruction.modifiers["dst_unused"]
    if unused == _SIGN_EXTEND:
        return u32(i32(x) << 32 - width >> 32 - width) << offset
    return insert(code.read(destination) if unused == _PRESERVE else u32(0), x, offset, width)

"""Reads any kind of source as a number of a given type, and writes wide results."""

from functools import partial
from typing import Any

from pytest_rocemu.engine.emitter import VCC_OPERAND, Emitter
from pytest_rocemu.engine.machine import PRIVATE_APERTURE, SHARED_APERTURE, Unsupported
from pytest_rocemu.isa.instruction import Instruction, Kind, Operand, Special
from pytest_rocemu.isa.operands import float_bits
from pytest_rocemu.isa.semantics.operation import N
from pytest_rocemu.native import Float, Integer, Number, bf16, bitcast, bits_of, u32, u64

_APERTURES = {
    Special.SHARED_BASE: SHARED_APERTURE,
    Special.SHARED_LIMIT: SHARED_APERTURE | 0xFFFFFFFF,
    Special.PRIVATE_BASE: PRIVATE_APERTURE,
    Special.PRIVATE_LIMIT: PRIVATE_APERTURE | 0xFFFFFFFF,
}
_REGISTERS = (Kind.VGPR, Kind.SGPR, Kind.NULL)


def read_source(code: Emitter, operand: Operand, kind: type[N], index: int = 0) -> N:
    """A source as `kind`, before any modifier. `index` counts such elements from the low bits."""
    offset = index * kind.bits
    bits: Integer
    if operand.kind is Kind.SPECIAL:
        bits = u64(_special(code, operand.value)) >> offset
    elif operand.kind not in _REGISTERS:
        bits = read_constant(code, operand, kind, offset)
    elif kind.bits == 64:
        bits = u64(code.read(operand)) | u64(code.read(operand, 1)) << 32
    else:
        bits = code.read(operand, offset // 32) >> offset % 32
    return bitcast(kind.unsigned(bits), kind)


def read_constant(code: Emitter, operand: Operand, kind: type[Number], offset: int = 0) -> u64:
    """The bits, from `offset` up, that a constant has for an instruction that takes `kind`."""
    return code.number(operand.value, u64, partial(_constant_part, operand.kind, kind, offset))


def write_result(code: Emitter, operand: Operand, value: Number) -> None:
    """Write a value of 32 or 64 bits."""
    bits = bits_of(value)
    for dword in range(value.bits // 32):
        code.write(operand, u32(bits >> 32 * dword), dword)


def accept_modifiers(instruction: Instruction, *names: str) -> None:
    """Read modifiers that change nothing here. Any that is left unread makes the wave fault."""
    for name in names:
        instruction.modifiers.get(name)


def _constant_part(form: Kind, kind: type[Number], offset: int, value: Any) -> int:
    return _constant_bits(form, value, kind) >> offset & u64.highest


def _constant_bits(form: Kind, value: Any, kind: type[Number]) -> int:
    if isinstance(value, float):
        # 16-bit integers see the low half of the f32, and bf16 its high half.
        width = kind.bits if issubclass(kind, Float) and kind is not bf16 else max(kind.bits, 32)
        return float_bits(value, width) >> (16 if kind is bf16 else 0)
    if form is Kind.IMMEDIATE and issubclass(kind, Integer) and kind.is_signed:
        return int((value ^ 1 << 15) - (1 << 15))
    if form is Kind.LITERAL and kind.bits == 64:
        if issubclass(kind, Float):
            return int(value << 32)
        if issubclass(kind, Integer) and kind.is_signed:
            return int((value ^ 1 << 31) - (1 << 31))
    return int(value)


def _special(code: Emitter, source: Any) -> Integer:
    if source in _APERTURES:
        return u64(_APERTURES[source])
    if source is Special.SCC:
        return code.scc
    if source is Special.VCCZ:
        return code.mask_bits(VCC_OPERAND) == 0
    if source is Special.EXECZ:
        return code.mask_bits() == 0
    if source is Special.FLAT_SCRATCH_BASE_LO:
        return u64(PRIVATE_APERTURE)
    if source is Special.FLAT_SCRATCH_BASE_HI:
        return u32(PRIVATE_APERTURE >> 32)
    raise Unsupported(f"the source {source.name.lower()} belongs to graphics")

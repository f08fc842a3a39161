"""Reads an ALU instruction's sources, with the modifiers that select and change them."""

from typing import Any, get_args

from pytest_rocemu.engine.emitter import Emitter
from pytest_rocemu.engine.lowering.operands import read_constant, read_source
from pytest_rocemu.engine.machine import Unsupported
from pytest_rocemu.isa.instruction import Instruction, Kind, Operand
from pytest_rocemu.isa.semantics.operation import N
from pytest_rocemu.native import (
    Float,
    Number,
    bf16,
    bitcast,
    bits_of,
    boolean,
    f32,
    i32,
    i64,
    u16,
    u32,
    u64,
)

DESTINATION_BIT = 3  # of op_sel
_CONSTANTS = (Kind.INLINE, Kind.LITERAL, Kind.LITERAL64)
# The offset and width of the field that an SDWA selector names.
SDWA_FIELDS = ((0, 8), (8, 8), (16, 8), (24, 8), (0, 16), (16, 16), (0, 32))


def sources_of(instruction: Instruction) -> list[Operand]:
    return [operand for operand in instruction.operands if not operand.role.endswith("dst")]


def modifier_bit(instruction: Instruction, name: str, operand: Operand) -> int:
    """The operand's bit of a modifier that has one for each."""
    position = int(operand.role[3]) if operand.role.startswith("src") else DESTINATION_BIT
    return instruction.modifiers.get(name, 0) >> position & 1


def half_of(instruction: Instruction, operand: Operand) -> int:
    """Which half of its register a 16-bit operand is."""
    return modifier_bit(instruction, "op_sel", operand) | (operand.half == "h")


def read_element(code: Emitter, instruction: Instruction, operand: Operand, kind: type[N]) -> N:
    """A source that is one number."""
    half = half_of(instruction, operand)
    if f"{operand.role}_sel" in instruction.modifiers:
        offset, width = SDWA_FIELDS[instruction.modifiers[f"{operand.role}_sel"]]
        whole = (i32 if operand.sext else u32)(_read_dword(code, operand, kind))
        value = bitcast(kind.unsigned(whole << 32 - offset - width >> 32 - width), kind)
    elif half and _is_inline_bf16(code, operand, kind):
        value = bitcast(read_source(code, operand, u16, 1), kind)
    else:
        value = read_source(code, operand, kind, half if kind.bits == 16 else 0)
    return with_sign(value, operand.abs, operand.neg)


def read_packed(
    code: Emitter, instruction: Instruction, operand: Operand, kind: type[N], high: bool
) -> N:
    """The element of a source that goes into the low or the high result."""
    if instruction.encoding != "VOP3P":
        repeats = operand.kind is Kind.INLINE and code.machine.generation >= 11
        value = read_source(code, operand, kind, high and not repeats)
        return with_sign(value, operand.abs, operand.neg)
    index = modifier_bit(instruction, "op_sel_hi" if high else "op_sel", operand)
    if kind.bits == 32 and operand.kind is not Kind.VGPR and code.machine.is_gfx1250:
        index = 0  # it reads one scalar dword for both
    if kind is bf16 and operand.kind is Kind.INLINE and code.machine.generation >= 11:
        index *= code.machine.is_gfx1250  # RDNA has such a constant in both halves
    both_high = all(modifier_bit(instruction, name, operand) for name in ("op_sel", "op_sel_hi"))
    if both_high and _is_inline_bf16(code, operand, kind):
        value = bitcast(read_source(code, operand, u16, 1), kind)
    else:
        value = read_source(code, operand, kind, index)
    negate = modifier_bit(instruction, "neg_hi" if high else "neg_lo", operand)
    if negate and not issubclass(kind, Float):
        raise Unsupported(
            "AMD defines neg_lo and neg_hi for floats only, though LLVM puts them on a negated "
            "float that is cast to an integer; flip the sign bit with an integer XOR instead"
        )
    return with_sign(value, False, negate)


def read_condition(code: Emitter, operand: Operand) -> boolean:
    """The lane's bit of a mask."""
    if operand.kind is Kind.SPECIAL:
        raise Unsupported(f"its {operand.role} is a lane mask, and must be a scalar register")
    return code.read_mask(operand)


def read_mixed(
    code: Emitter, instruction: Instruction, operand: Operand, narrow: type[N]
) -> Number:
    """An f32, or a 16-bit float if op_sel_hi says so."""
    is_narrow = modifier_bit(instruction, "op_sel_hi", operand)
    return read_element(code, instruction, operand, narrow if is_narrow else f32)


def read_addend(code: Emitter, instruction: Instruction, operand: Operand, kind: type[N]) -> N:
    """The float that a dot product is added to."""
    negate, absolute = (modifier_bit(instruction, name, operand) for name in ("neg_lo", "neg_hi"))
    # Compilers negate it by setting both bits. Only RDNA was measured, and takes both to heart.
    if instruction.name.startswith("v_dot2") and code.machine.generation == 9:
        absolute &= ~negate
    return with_sign(read_element(code, instruction, operand, kind), absolute, negate)


def read_tuple(
    code: Emitter, instruction: Instruction, operand: Operand, hint: Any, named: type[Number]
) -> tuple[Number, ...]:
    """A source that is several numbers. `named` is the type that a type variable stands for."""
    kinds: list[type[Number]] = [
        each if isinstance(each, type) else named for each in get_args(hint)
    ]
    if operand.dwords == 1:
        return tuple(read_packed(code, instruction, operand, kinds[0], h) for h in (False, True))
    if operand.kind not in _CONSTANTS:
        return tuple(read_source(code, operand, kind, i) for i, kind in enumerate(kinds))
    bits = read_source(code, operand, i64 if "_i64" in instruction.name else u64)
    return tuple(kind(bits >> i * kind.bits % 64) for i, kind in enumerate(kinds))


def with_sign(value: N, absolute: int, negate: int) -> N:
    """These modifiers touch the top bit and nothing else, in a NaN or an integer too."""
    if isinstance(value, Float):
        magnitude: Any = abs(value) if absolute else value
        return -magnitude if negate else magnitude
    sign = 1 << value.bits - 1
    bits = bits_of(value) & ~sign if absolute else bits_of(value)
    return bitcast(bits ^ sign if negate else bits, type(value))


def _is_inline_bf16(code: Emitter, operand: Operand, kind: type[Number]) -> bool:
    """gfx1250 has such a constant in the high half of the f32; LLVM 22 looks in the low half."""
    return kind is bf16 and operand.kind is Kind.INLINE and code.machine.is_gfx1250


def _read_dword(code: Emitter, operand: Operand, kind: type[Number]) -> u32:
    """The 32 bits that a field of type `kind` is taken from."""
    if operand.kind in _CONSTANTS:
        return u32(read_constant(code, operand, kind))
    return read_source(code, operand, u32)

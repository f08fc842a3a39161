"""Conversions from and to fp8, fp6 and fp4, and those that round stochastically.

Their mnemonics say all: `v_cvt_[scale_|scalef32_][sr_][pk<count>_]<result>_<source>`. After the
data come the random bits of `sr`, and then the scale.
"""

import re
from typing import NamedTuple

from pytest_rocemu.engine.emitter import Emitter
from pytest_rocemu.engine.lowering.alu.float_modes import finish_float, flush_source
from pytest_rocemu.engine.lowering.alu.results import insert, prepare_write, write_dwords
from pytest_rocemu.engine.lowering.alu.sources import (
    half_of,
    read_element,
    sources_of,
    with_sign,
)
from pytest_rocemu.engine.lowering.operands import accept_modifiers, read_source
from pytest_rocemu.engine.machine import Mode, Unsupported
from pytest_rocemu.isa.instruction import Instruction, Operand
from pytest_rocemu.isa.semantics.bits import field_of, next_random, pack_fields
from pytest_rocemu.isa.semantics.conversions import Narrowing, compress, expand
from pytest_rocemu.isa.semantics.floats import exponent_field
from pytest_rocemu.isa.semantics.small_floats import E5M3, E8M0, SmallFloat, decode, format_named
from pytest_rocemu.native import Float, apply, bf16, bits_of, copy_bytes, f16, f32, select, u32, u64

_MNEMONIC = re.compile(r"v_cvt_(scale_|scalef32_)?(sr_)?(?:(2x)?pk(\d*)_)?([a-z]+\d+)_([a-z]+\d+)")
_FLOATS: dict[str, type[Float]] = {"f16": f16, "bf16": bf16, "f32": f32}
_SMALL = ("fp8", "bf8", "fp6", "bf6", "fp4")
_HALF_WAVE = 16
# By scale_sel / 2, the bytes that the low and the high half of the wave take their scales from.
_SCALE_BYTES_OF_8_BITS = ((0, 0), (2, 2), (1, 1), (3, 3), (0, 1), (2, 3))
_SCALE_BYTES_OF_FEWER_BITS = ((0, 1), (2, 3), (0, 2), (1, 3))


class Conversion(NamedTuple):
    source: str
    result: str
    elements: int
    scaling: str | None
    stochastic: bool


def conversion_named(mnemonic: str) -> Conversion | None:
    if not (match := _MNEMONIC.fullmatch(mnemonic)):
        return None
    scaling, stochastic, twice, count, result, source = match.groups()
    if not (stochastic or source in _SMALL or result in _SMALL):
        return None
    elements = 1 if count is None else int(count or 2) * (2 if twice else 1)
    return Conversion(source, result, elements, scaling, bool(stochastic))


def lower_conversion(conversion: Conversion, code: Emitter, instruction: Instruction) -> None:
    accept_modifiers(instruction, "sdwa")
    operands = sources_of(instruction)
    if conversion.scaling == "scale_":
        format = _format(conversion, code, instruction)
        scale = _shared_scale(code, instruction, operands.pop(), format)
    elif conversion.scaling:
        scale = u32(exponent_field(read_source(code, operands.pop(), f32)))
    else:
        scale = u32(E8M0.bias)
    if conversion.source in _SMALL:
        _expand(conversion, code, instruction, scale)
    else:
        _compress(conversion, code, instruction, scale, operands)


def _format(conversion: Conversion, code: Emitter, instruction: Instruction) -> SmallFloat:
    name = conversion.source if conversion.source in _SMALL else conversion.result
    may_be_unsigned = {conversion.source, conversion.result} == {"fp8", "f32"}
    if code.machine.is_gfx1250 and may_be_unsigned and instruction.modifiers.get("clamp"):
        return E5M3
    return format_named(name, code.machine.arch)


def _expand(conversion: Conversion, code: Emitter, instruction: Instruction, scale: u32) -> None:
    source, format = sources_of(instruction)[0], _format(conversion, code, instruction)
    used = conversion.elements * format.bits
    dwords: tuple[u32, ...]
    if used >= 32:
        dwords = tuple(read_source(code, source, u32, i) for i in range(source.dwords))
    else:  # one byte or half of the register
        modifiers = instruction.modifiers
        part = modifiers.get("byte_sel", 0) | modifiers.get("op_sel", 0) | (source.half == "h")
        dwords = (read_element(code, instruction, source, u32) >> part * used % 32,)
    if format is E5M3:  # clamp has chosen the format, and does not clamp
        instruction = instruction._replace(modifiers={})
    results = []
    for index in range(conversion.elements):
        bits = field_of(dwords, index * format.bits, format.bits)
        result = apply(expand, bits, scale, format, _FLOATS[conversion.result])
        exact = [decode(bits, format)] if code.mode.has(Mode.FP16_OVERFLOW) else []
        results.append(finish_float(code, instruction, result, exact))
    destination = instruction.operands[0]
    if len(results) == 1 and results[0].bits == 16:
        _write_part(code, instruction, u32(bits_of(results[0])), 16)
    else:
        prepare_write(code, instruction, destination, results)()


def _compress(
    conversion: Conversion,
    code: Emitter,
    instruction: Instruction,
    scale: u32,
    operands: list[Operand],
) -> None:
    format = _format(conversion, code, instruction)
    random = read_source(code, operands.pop(), u32) if conversion.stochastic else u32(0)
    kind = _FLOATS[conversion.source]
    narrowing = Narrowing(
        conversion.stochastic,
        saturates=code.mode.has(Mode.FP16_OVERFLOW),
        keeps_infinity=code.machine.generation >= 12 or format.bits == 16,
    )
    fields = []
    for index in range(conversion.elements):
        position, which = divmod(index, len(operands))  # several sources take turns
        source = operands[which]
        if conversion.elements == len(operands):
            x = read_element(code, instruction, source, kind)
        else:
            x = with_sign(read_source(code, source, kind, position), source.abs, source.neg)
        x = flush_source(code, x)
        fields.append(apply(compress, x, scale, random, format, narrowing))
        random = apply(next_random, random) if conversion.stochastic else random
    dwords, used = pack_fields(fields, format.bits), conversion.elements * format.bits
    if used >= 32:
        write_dwords(code, instruction.operands[0], dwords)()
    else:
        _write_part(code, instruction, dwords[0], used)


def _write_part(code: Emitter, instruction: Instruction, field: u32, width: int) -> None:
    """Write one byte or half of the destination, and keep the rest."""
    destination, modifiers = instruction.operands[0], instruction.modifiers
    if width == 16:
        part = half_of(instruction, destination)
    else:
        part = modifiers.get("byte_sel", 0) | modifiers.get("op_sel", 0) >> 2
    code.write(destination, insert(code.read(destination), field, part * width, width))


def _shared_scale(
    code: Emitter, instruction: Instruction, source: Operand, format: SmallFloat
) -> u32:
    """The scale of gfx1250's block conversions.

    One half of the wave holds the scales of both, so lane i reads a byte of lane i % 16 there.
    """
    selector = instruction.modifiers.get("scale_sel", 0)
    choices = _SCALE_BYTES_OF_8_BITS if format.bits == 8 else _SCALE_BYTES_OF_FEWER_BITS
    if selector >> 1 >= len(choices):
        raise Unsupported(f"scale_sel:{selector} is reserved")
    holder = selector & 1
    row = code.stage(read_source(code, source, u32))
    code.close_loop()
    copy_bytes(row + _HALF_WAVE * (1 - holder), row + _HALF_WAVE * holder, u64(4 * _HALF_WAVE))
    low, high = choices[selector >> 1]
    byte: u32 = select(code.lane_ids() < _HALF_WAVE, u32(low), u32(high))
    return code.load_lanes(row) >> 8 * byte & 0xFF

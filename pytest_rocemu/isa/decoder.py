"""Turns machine code into `Instruction`s, in the same terms for every architecture.

Operands are all those that the assembler's text shows, in its order, implied ones too: `vcc` is an
SGPR operand as wide as the wave, and the constant of fmaak and fmamk is a literal. Registers are as
encoded, without `s_set_vgpr_msb`. `off` and `null` are `Kind.NULL`. A true16 VGPR has its `half`
from its number or from op_sel, which can give other true16 sources an `h` too. The roles are:

    ALU     vdst (a VGPR or AGPR result), sdst (a scalar one), src0, src1, ... in the assembler's
            order, and simm16 (a raw field). SOPK's register is sdst if written, and else src0.
    memory  vdst, vdata (buffer loads too; DS has data0 and data1), vaddr, saddr, srsrc, soffset,
            sbase, sdata. SMEM has soffset even where it is NULL, and TENSOR has src0 to src3.

Modifiers go by the assembler's names, have the raw values of their fields, and are left out when
zero. Offsets are sign-extended where the hardware does that. Bit i of `op_sel` is for source i, and
bit 3 for the result. Those that select something are there even when zero: `op_sel_hi`; `dpp_ctrl`,
`row_mask` and `bank_mask`; `dpp8`; `sdwa` (1), `dst_sel`, `dst_unused`, `src0_sel` and `src1_sel`.

An instruction that has a modifier bit set which its opcode lacks is refused, unless a GPU has
been measured with it. The field of an operand that it lacks may hold anything, as on a GPU.
"""

import functools
import operator
from typing import NamedTuple

from pytest_rocemu.errors import RocemuError
from pytest_rocemu.isa.encodings import base_formats
from pytest_rocemu.isa.encodings.architectures import version_of, wave_sizes
from pytest_rocemu.isa.encodings.fields import Field, Format
from pytest_rocemu.isa.forms import Form, Shape
from pytest_rocemu.isa.instruction import Instruction, Kind, Operand
from pytest_rocemu.isa.opcodes import table
from pytest_rocemu.isa.operands import InvalidOperand, OperandReader

_LONGEST = 20  # bytes
_PREFIX_SHIFT = 23  # the bits of the first dword from here up narrow the formats down to a few
_LITERAL_BYTES = {Kind.LITERAL: 4, Kind.LITERAL64: 8}


class DecodeError(RocemuError):
    """The bytes are no compute instruction of the architecture."""


class _Plan(NamedTuple):
    """A form, prepared for decoding."""

    name: str
    format: Format
    fixed_mask: int
    fixed_bits: int
    unused_mask: int  # of the operands that it lacks
    operands: list[OperandReader]
    takes_literal: bool
    modifiers: list[tuple[str, Field, int, bool]]  # name, field, its bits, reported when zero


class Decoder:
    def __init__(self, arch: str, wave_size: int) -> None:
        if wave_size not in wave_sizes(arch):
            sizes = " or ".join(map(str, wave_sizes(arch)))
            raise RocemuError(f"{arch} has no wave{wave_size}; compile for a wave size of {sizes}")
        self.arch = arch
        self.wave_size = wave_size
        self._table = table(arch)
        self._candidates: dict[int, list[Format]] = {}
        self._plans: dict[tuple[str, int], list[_Plan]] = {}
        self._readers: dict[tuple[str, Shape], OperandReader] = {}

    def decode(self, code: bytes, offset: int = 0) -> Instruction:
        """The instruction that starts at `offset`."""
        window = code[offset : offset + _LONGEST] if offset >= 0 else b""
        if len(window) < 4:
            raise DecodeError(f"there is no whole instruction at offset {offset} of the code")
        word = int.from_bytes(window, "little")
        plan = self._identify(word, window)
        instruction = self._build(plan, word, window)
        if plan.format.partner is None:
            return instruction
        if self.wave_size != 32:
            raise self._invalid(window, plan.format, "dual issue needs wave32")
        second = self._match(plan.format.partner, word)
        if second is None:
            raise self._invalid(window, plan.format, self._why_not(plan.format.partner, word))
        partner = self._build(second, word, window)
        size = max(instruction.size, partner.size)
        return instruction._replace(size=size, partner=partner._replace(size=size))

    def _identify(self, word: int, window: bytes) -> _Plan:
        prefix = (word & 0xFFFFFFFF) >> _PREFIX_SHIFT
        candidates = self._candidates.get(prefix)
        if candidates is None:
            candidates = self._candidates[prefix] = [
                format
                for format in base_formats(self.arch)
                if not ((word ^ format.match) & format.mask & 0xFFFFFFFF) >> _PREFIX_SHIFT
            ]
        tried = []
        for format in candidates:
            if word & format.mask == format.match:
                if format.escape:
                    format = format.extensions.get(format.escape.read(word), format)
                if plan := self._match(format, word):
                    return plan
                tried.append(format)
        if not tried:
            raise self._invalid(window, None, "no encoding starts like that")
        known = (each for each in tried if self._table.find(each, each.opcode.read(word)))
        format = next(known, tried[0])
        raise self._invalid(window, format, self._why_not(format, word))

    def _match(self, format: Format, word: int) -> _Plan | None:
        key = (format.name, format.opcode.read(word))
        plans = self._plans.get(key)
        if plans is None:
            opcode = self._table.find(format, key[1])
            forms = opcode.forms_in(format) if opcode else []
            plans = self._plans[key] = [
                self._prepare(opcode.name, form)
                for form in forms
                if opcode and form.number == key[1]
            ]
        for plan in plans:
            if word & plan.fixed_mask == plan.fixed_bits:
                return plan
        for plan in plans:
            if not (word ^ plan.fixed_bits) & plan.fixed_mask & ~plan.unused_mask:
                return plan
        return None

    def _prepare(self, name: str, form: Form) -> _Plan:
        format = form.format
        readers = [self._reader(format, shape) for shape in form.operands]
        free = format.foreign | format.idle
        for reader in readers:
            free |= reader.mask
        for modifier in form.modifiers + form.ignored:
            free |= modifier.field.place(modifier.varying_in(self.wave_size))
        fixed_mask = (1 << 8 * format.size) - 1 & ~free
        idle, negations = (bits & fixed_mask for bits in _measured_bits(self.arch, name, format))
        modifiers = [
            (
                each.name,
                each.field,
                each.field.place(each.varying | each.forced)
                | each.field.only_if
                | each.field.mask & negations,
                each.name in format.always,
            )
            for each in form.modifiers
        ]
        takes_literal = any("l" in shape.classes for shape in form.operands)
        unused = _operand_fields(format) & fixed_mask | idle | negations
        masks = fixed_mask, form.word & fixed_mask, unused
        return _Plan(name, format, *masks, readers, takes_literal, modifiers)

    def _reader(self, format: Format, shape: Shape) -> OperandReader:
        key = (format.name, shape)
        if key not in self._readers:
            self._readers[key] = OperandReader(version_of(self.arch), self.wave_size, format, shape)
        return self._readers[key]

    def _build(self, plan: _Plan, word: int, window: bytes) -> Instruction:
        format = plan.format
        size = format.size
        try:
            operands = [reader[word & reader.mask] for reader in plan.operands]
            if plan.takes_literal:
                size += _fill_literals(operands, word >> 8 * size)
        except InvalidOperand as error:
            raise self._invalid(window, format, f"in {plan.name}, {error}") from None
        if size > len(window):
            raise self._invalid(window, format, f"the code ends inside {plan.name}")
        modifiers = {}
        for name, field, bits, always in plan.modifiers:
            if word & bits or always:
                value = field.read(word & bits)
                if field.valid is not None and value not in field.valid:
                    raise self._invalid(window, format, f"{plan.name} has no {name} of {value:#x}")
                if value or always:
                    modifiers[name] = value
        return Instruction(plan.name, format.encoding, size, tuple(operands), modifiers)

    def _why_not(self, format: Format, word: int) -> str:
        number = format.opcode.read(word)
        opcode = self._table.find(format, number)
        if opcode is None:
            return f"{format.encoding} has no opcode {number}"
        if opcode.graphics:
            return f"{opcode.name} is a graphics instruction, and only compute code is emulated"
        plans = self._plans[format.name, number]
        if not plans:
            return f"{opcode.name} has no {format.name} form"
        wrong = min(
            ((word ^ each.fixed_bits) & each.fixed_mask for each in plans), key=int.bit_count
        )
        positions = ", ".join(str(n) for n in range(wrong.bit_length()) if wrong >> n & 1)
        return f"{opcode.name} has no modifier or operand in bit {positions}"

    def _invalid(self, window: bytes, format: Format | None, reason: str) -> DecodeError:
        size = format.size if format else 4
        if len(window) < size:
            reason = "the code ends inside this instruction"
        starts = range(0, min(size, len(window) - 3), 4)
        dwords = " ".join(window[start : start + 4][::-1].hex() for start in starts)
        return DecodeError(f"cannot decode {dwords} for {self.arch}: {reason}")


def _operand_fields(format: Format) -> int:
    """The bits that are never anything but a register's number."""
    others = [format.opcode, *format.modifiers.values(), *filter(None, [format.escape])]
    fields = functools.reduce(operator.or_, (slot.field.mask for slot in format.slots.values()), 0)
    return fields & ~functools.reduce(operator.or_, (field.mask for field in others), format.mask)


def _measured_bits(arch: str, name: str, format: Format) -> tuple[int, int]:
    """Bits that no assembler sets, as RDNA takes them: those it ignores, and those that negate."""

    def bits(*names: str) -> int:
        return functools.reduce(operator.or_, (format.modifiers[each].mask for each in names))

    if arch != "gfx1250" and name.startswith("v_wmma_"):
        return bits("op_sel", "op_sel_hi", "clamp"), 0
    if arch != "gfx1250" and name.startswith("v_swmmac_") and name.endswith("f16"):
        return 0, bits("neg_lo", "neg_hi")
    return 0, 0


def _fill_literals(operands: list[Operand], following: int) -> int:
    """Gives the literals their value, which they all share. Returns how many bytes it takes."""
    size = 0
    for index, operand in enumerate(operands):
        if operand.kind is Kind.LITERAL or operand.kind is Kind.LITERAL64:
            if size not in (0, _LITERAL_BYTES[operand.kind]):
                raise InvalidOperand("the literals differ in size")
            size = _LITERAL_BYTES[operand.kind]
            operands[index] = operand._replace(value=following & (1 << 8 * size) - 1)
    return size

"""Reads one operand out of an instruction word."""

import struct

from pytest_rocemu.isa.encodings.architectures import GFX11, GFX908, GFX1250, aligns_vector_tuples
from pytest_rocemu.isa.encodings.fields import (
    ABSENT,
    FIRST_VGPR_CODE,
    LITERAL64_CODE,
    LITERAL_CODE,
    NULL_CODE,
    Field,
    Format,
    Slot,
)
from pytest_rocemu.isa.forms import VARIES, Shape
from pytest_rocemu.isa.instruction import (
    EXEC,
    FLAT_SCRATCH,
    M0,
    SCALAR_REGISTERS,
    TTMP0,
    VCC,
    Kind,
    Operand,
    Special,
)

# The last is the hardware's 1/(2 pi), which is one below the nearest double.
INLINE_FLOATS = (0.5, -0.5, 1.0, -1.0, 2.0, -2.0, 4.0, -4.0, 0.15915494309189532)
INLINE_CONSTANTS: dict[int, int | float] = {
    **{128 + value: value for value in range(65)},
    **{192 + value: -value for value in range(1, 17)},
    **dict(enumerate(INLINE_FLOATS, start=240)),
}
_SPECIALS = {special.value: special for special in Special}
_IMPLIED = {
    "vcc": Slot(Field(""), code=lambda word: VCC),
    "literal": Slot(Field(""), code=lambda word: LITERAL_CODE),
}


class InvalidOperand(Exception):
    """Says what is wrong with an operand; the decoder adds which instruction it is in."""


def float_bits(value: float, width: int) -> int:
    """An inline constant as an IEEE float of that many bits."""
    return int.from_bytes(struct.pack({16: "<e", 32: "<f", 64: "<d"}[width], value), "little")


def slot_of(format: Format, shape: Shape) -> Slot:
    return _IMPLIED.get(shape.slot) or format.slots[shape.slot]


def bits_of(slot: Slot, shape: Shape) -> int:
    """The bits of the word that decide an operand."""
    flags = {"n": slot.neg, "a": slot.abs, "x": slot.sext, "h": slot.half}
    mask = slot.field.mask
    for flag in shape.flags:
        mask |= flags.get(flag, 0)
    if slot.code or shape.dwords == VARIES:
        mask |= slot.depends
    if "v" in shape.classes and "a" in shape.classes:
        mask |= slot.accumulator
    if "v" in shape.classes and "s" in shape.classes:
        mask |= slot.scalar
    return mask


class OperandReader(dict[int, Operand]):
    """Maps `word & mask` to an operand, working each out once. A literal's value is left as 0."""

    def __init__(self, version: int, wave_size: int, format: Format, shape: Shape) -> None:
        self._version = version
        self._shape = shape
        self._slot = slot_of(format, shape)
        self._dwords = shape.wave64_dwords if wave_size == 64 else shape.dwords
        self._takes_literal64 = version == GFX1250 and shape.type in ("b64", "f64")
        self.mask = bits_of(self._slot, shape)

    def __missing__(self, word: int) -> Operand:
        slot, shape = self._slot, self._shape
        code = slot.code(word) if slot.code else slot.field.read(word)
        dwords = self._dwords
        if dwords == VARIES and slot.dwords:
            dwords = slot.dwords(word)
            if dwords < 0:
                raise InvalidOperand(f"{shape.role} has an unknown element format")
        half = "h" if "h" in shape.flags and word & slot.half else ""
        value: int | float | Special
        if code == ABSENT or dwords == 0:
            kind, value, dwords = Kind.NULL, 0, dwords or 1
        elif shape.classes == "#":
            kind, value = Kind.IMMEDIATE, code
        elif self._is_vector(word, code):
            value = code % FIRST_VGPR_CODE
            if "h" in shape.flags and not slot.half:
                half, value = "lh"[value >> 7], value & 0x7F
            elif "h" in shape.flags:
                half = half or "l"
            kind = self._vector_kind(word, value, dwords)
        elif code < SCALAR_REGISTERS:
            kind, value = self._scalar_register(code, dwords)
        else:
            kind, value = self._constant(code, dwords)
        flags = shape.flags
        operand = self[word] = Operand(
            shape.role,
            kind,
            value,
            dwords,
            half,
            "n" in flags and word & slot.neg != 0,
            "a" in flags and word & slot.abs != 0,
            "x" in flags and word & slot.sext != 0,
        )
        return operand

    def _is_vector(self, word: int, code: int) -> bool:
        if self._slot.field.width == 9:
            return code >= FIRST_VGPR_CODE
        return self._shape.classes[0] in "va" and not word & self._slot.scalar

    def _require(self, classes: str, what: str) -> None:
        if not any(letter in self._shape.classes for letter in classes):
            raise InvalidOperand(f"{self._shape.role} cannot be {what}")

    def _vector_kind(self, word: int, number: int, dwords: int) -> Kind:
        role, classes = self._shape.role, self._shape.classes
        self._require("va", "a vector register")
        if number + dwords > 256 and self._version != GFX1250:
            raise InvalidOperand(f"{role} runs past the last vector register")
        aligned = aligns_vector_tuples(self._version) and "u" not in self._shape.flags
        if aligned and dwords > 1 and number % 2:
            raise InvalidOperand(f"{role} must start at an even register")
        return Kind.AGPR if "v" not in classes or word & self._slot.accumulator else Kind.VGPR

    def _scalar_register(self, code: int, dwords: int) -> tuple[Kind, int]:
        self._require("s", "a scalar register")
        role, gfx9 = self._shape.role, self._version < GFX11
        if code == NULL_CODE and not gfx9:
            return Kind.NULL, 0
        if code in (M0, M0 + 1):
            if dwords > 1 or (gfx9 and code != M0):
                raise InvalidOperand(f"{role} has the reserved register code {code}")
            return Kind.SGPR, M0
        # No tuple reaches from one group of registers into the next.
        ends = (FLAT_SCRATCH, FLAT_SCRATCH + 2) * gfx9 + (VCC, TTMP0, M0, EXEC + 2)
        if code + dwords > next(end for end in ends if end > code):
            raise InvalidOperand(f"{role} runs past the last scalar register")
        if code % (4 if dwords > 2 else dwords):
            raise InvalidOperand(f"{role} is a misaligned tuple of scalar registers")
        return Kind.SGPR, code

    def _constant(self, code: int, dwords: int) -> tuple[Kind, int | float | Special]:
        if code in INLINE_CONSTANTS:
            self._require("i", "an inline constant")
            return Kind.INLINE, INLINE_CONSTANTS[code]
        if code == LITERAL_CODE:
            self._require("l", "a literal")
            return (
                Kind.LITERAL64 if self._shape.slot == "literal" and dwords == 2 else Kind.LITERAL,
                0,
            )
        if code == LITERAL64_CODE and self._takes_literal64:
            self._require("l", "a literal")
            return Kind.LITERAL64, 0
        special = _SPECIALS.get(code)
        if special is None or not self._has(special, dwords):
            raise InvalidOperand(f"{self._shape.role} has the reserved source code {code}")
        return Kind.SPECIAL, special

    def _has(self, special: Special, dwords: int) -> bool:
        classes = self._shape.classes
        if special is Special.LDS_DIRECT:
            return self._version == GFX908 and dwords == 1 and "v" in classes
        if "s" not in classes or self._shape.role == "sdst" or dwords > 2:
            return False
        if special is Special.FLAT_SCRATCH_BASE_HI:
            return self._version == GFX1250 and dwords == 1
        return special is not Special.FLAT_SCRATCH_BASE_LO or self._version == GFX1250

"""A form is one way to encode an opcode. This module reads and writes its line in the tables.

    VOP3 _e64 vdst:v1 src0:vsil1.f16+na src1:vsil1.f16+na | op_sel[013] clamp omod ?src2

After the format and any suffix of the mnemonic come the operands, in the assembler's order:

    role[@slot]:<classes><dwords>[.type][+flags]

    slot     where the format keeps it, if not under its role; `vcc` and `literal` are implied
    classes  v VGPR, a AGPR, s scalar register, i inline constant, l literal, # immediate field
    dwords   `1/2` is one in wave32 and two in wave64; `*` depends on other fields
    type     how LLVM spells constants here, if not as b32
    flags    n neg, a abs, x sext, h true16 half, u may be an odd tuple where others may not

After the bar comes what the other bits mean. Those that it leaves out must be zero.

    clamp        a modifier
    th/6=1       only its bits 6 vary, and its bits 1 are set; `gds=1` does not vary at all
    index_key^2  its bits 2 vary in wave64 only
    op_sel[013]  a list, with the bit that each element shows; `-` is an element without a bit
    ?src2        a field, or with `/` some of its bits, that the instruction ignores
    +0x7c        other bits of the word that are set
"""

import re
from typing import NamedTuple

from pytest_rocemu.isa.encodings.fields import Field, Format

_SHAPE = re.compile(r"(\w+)(?:@(\w+))?:([a-z#]+)([\d*]+)(?:/(\d+))?(?:\.(\w+))?(?:\+(\w+))?")
_MODIFIER = re.compile(r"(\w+)(?:\[(.*)\])?(?:/(\d+))?(?:=(\d+))?(?:\^(\d+))?")
VARIES = 0  # as a shape's dwords


class Shape(NamedTuple):
    """What an opcode accepts as one of its operands."""

    role: str
    slot: str
    classes: str
    dwords: int
    wave64_dwords: int
    type: str = "b32"
    flags: str = ""

    @classmethod
    def parse(cls, text: str) -> "Shape":
        match = _SHAPE.fullmatch(text)
        assert match, text
        role, slot, classes, size, wave64_size, type, flags = match.groups("")
        dwords = VARIES if size == "*" else int(size)
        wave64_dwords = int(wave64_size or dwords)
        return cls(role, slot or role, classes, dwords, wave64_dwords, type or "b32", flags)

    def __str__(self) -> str:
        return "".join(
            (
                self.role,
                f"@{self.slot}" * (self.slot != self.role),
                f":{self.classes}{self.dwords or '*'}",
                f"/{self.wave64_dwords}" * (self.wave64_dwords != self.dwords),
                f".{self.type}" * (self.type != "b32"),
                f"+{self.flags}" * bool(self.flags),
            )
        )


class Modifier(NamedTuple):
    """How an opcode uses one field of its format."""

    key: str  # the field's name in the format
    field: Field
    varying: int  # the bits of the field that may have either value
    forced: int = 0  # those that must be set
    elements: str = ""  # for a list, the bit that each element shows
    wave64_only: int = 0  # those of the varying bits that must be clear in wave32

    def varying_in(self, wave_size: int) -> int:
        return self.varying if wave_size == 64 else self.varying & ~self.wave64_only

    @property
    def name(self) -> str:
        """The assembler has one name for the byte selectors of a source and of a result."""
        return self.key.removeprefix("source_")

    @classmethod
    def parse(cls, text: str, format: Format) -> "Modifier":
        match = _MODIFIER.fullmatch(text)
        assert match, text
        key, elements, varying, forced, wave64_only = match.groups("")
        field = format.modifiers[key] if key in format.modifiers else format.slots[key].field
        implied = _implied_bits(field, elements, bool(forced))
        bits = int(varying or implied)
        return cls(key, field, bits, int(forced or 0), elements, int(wave64_only or 0))

    def __str__(self) -> str:
        implied = _implied_bits(self.field, self.elements, bool(self.forced))
        return "".join(
            (
                self.key,
                f"[{self.elements}]" * bool(self.elements),
                f"/{self.varying}" * (self.varying != implied),
                f"={self.forced}" * bool(self.forced),
                f"^{self.wave64_only}" * bool(self.wave64_only),
            )
        )


def _implied_bits(field: Field, elements: str, forced: bool) -> int:
    if elements:
        return sum({1 << int(element) for element in elements if element != "-"})
    return 0 if forced else (1 << field.width) - 1


class Form(NamedTuple):
    format: Format
    number: int
    suffix: str  # "_e32", "_e64_dpp", ... where LLVM prints one
    operands: tuple[Shape, ...]
    modifiers: tuple[Modifier, ...]
    ignored: tuple[Modifier, ...]
    set_bits: int

    @property
    def encoding(self) -> str:
        return self.format.encoding

    @property
    def word(self) -> int:
        """The bits that every instruction of this form has set, an escape code apart."""
        word = self.format.match | self.format.opcode.place(self.number) | self.set_bits
        for modifier in self.modifiers:
            word |= modifier.field.place(modifier.forced)
        return word

    @classmethod
    def parse(cls, format: Format, number: int, line: str) -> "Form":
        head, _, tail = line.partition("|")
        operands, rest = head.split()[1:], tail.split()
        suffix = operands.pop(0) if operands and operands[0][0] == "_" else ""
        return cls(
            format,
            number,
            suffix,
            tuple(map(Shape.parse, operands)),
            tuple(Modifier.parse(text, format) for text in rest if text[0] not in "?+"),
            tuple(Modifier.parse(text[1:], format) for text in rest if text[0] == "?"),
            sum(int(text, 16) for text in rest if text[0] == "+"),
        )

    def __str__(self) -> str:
        head = [self.format.name, self.suffix, *map(str, self.operands)]
        tail = [*map(str, self.modifiers), *(f"?{field}" for field in self.ignored)]
        tail += [f"+{self.set_bits:#x}"] * bool(self.set_bits)
        return " ".join(filter(None, head + ["|"] * bool(tail) + tail))

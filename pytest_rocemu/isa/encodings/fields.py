"""The terms in which encodings are declared. A *word* is a whole instruction as one integer."""

from collections.abc import Callable, Container, Mapping
from typing import NamedTuple

# Source codes, as GFX11 numbers them. GFX9 has m0 where `null` is here, and no `null`.
NULL_CODE = 124
DPP8_CODES = (233, 234)
SDWA_CODE = 249
DPP_CODE = 250
LITERAL64_CODE = 254
LITERAL_CODE = 255
FIRST_VGPR_CODE = 256
ABSENT = -1  # what a slot reads as when the instruction leaves its operand out


class Field:
    """Bits of a word: `Field("8:0")`, or `Field("60:59 14")` with the low part first."""

    def __init__(
        self,
        bits: str,
        *,
        signed: bool = False,
        valid: Container[int] | None = None,
        only_if: int = 0,
    ) -> None:
        self.signed = signed
        self.valid = valid  # the values that mean something, unless all do
        self.only_if = only_if  # the field reads as zero unless these bits of the word are set
        self.width = self.mask = 0
        self._parts = []
        for part in bits.split():
            high, _, low = part.partition(":")
            shift = int(low or high)
            width = int(high) - shift + 1
            self._parts.append((shift, (1 << width) - 1, self.width))
            self.mask |= (1 << width) - 1 << shift
            self.width += width

    def read(self, word: int) -> int:
        if word & self.only_if != self.only_if:
            return 0
        value = 0
        for shift, ones, position in self._parts:
            value |= (word >> shift & ones) << position
        if self.signed and value >> self.width - 1:
            value -= 1 << self.width
        return value

    def place(self, value: int) -> int:
        """The word that has `value` in this field, and zeros elsewhere."""
        return sum((value >> position & ones) << shift for shift, ones, position in self._parts)

    def write(self, word: int, value: int) -> int:
        return word & ~self.mask | self.place(value)


def bit(position: int) -> int:
    return 1 << position


def fields(**bits: str | Field) -> dict[str, Field]:
    return {name: Field(at) if isinstance(at, str) else at for name, at in bits.items()}


class Slot(NamedTuple):
    """Where an encoding keeps one operand. Its flags are masks of the word, 0 if it has none."""

    field: Field
    neg: int = 0
    abs: int = 0
    sext: int = 0
    half: int = 0  # without it, a true16 register has its half in the top bit of its number
    accumulator: int = 0  # an AGPR in place of a VGPR
    scalar: int = 0  # a scalar source in place of a VGPR
    code: Callable[[int], int] | None = None  # the source code, where it is not just the field
    dwords: Callable[[int], int] | None = None  # for operands sized by other fields; 0 is `off`
    depends: int = 0  # the other bits that `code` and `dwords` read


def slot(bits: str) -> Slot:
    return Slot(Field(bits))


class Format(NamedTuple):
    """One layout of bits. Fields may overlap: an opcode's row says which of them it has."""

    name: str  # "VOP3", or "VOP3.dpp8" for an extension, which shares the opcode numbers
    encoding: str
    size: int  # in bytes, without any literal
    mask: int
    match: int  # a word is of this format if `word & mask == match`
    opcode: Field
    slots: Mapping[str, Slot] = {}
    modifiers: Mapping[str, Field] = {}  # in the order that the assembler takes them
    always: Container[str] = ()  # modifiers that are reported even when zero
    escape: Field | None = None  # src0, where some of its codes select an extension
    extensions: Mapping[int, "Format"] = {}
    partner: "Format | None" = None  # the Y half of a dual issue
    foreign: int = 0  # bits that are not this format's to check: an escape code, the other half
    idle: int = 0  # bits that mean nothing to any of its opcodes, whatever LLVM 22 puts there


def declare(
    name: str,
    size: int,
    prefix: str,
    opcode: str,
    slots: Mapping[str, Slot] | None = None,
    modifiers: Mapping[str, Field] | None = None,
    encoding: str = "",
) -> Format:
    """A format whose first dword starts, from bit 31 down, with `prefix`; `x` is any bit."""
    digits = prefix.replace(" ", "").ljust(32, "x")
    mask = int(digits.replace("0", "1").replace("x", "0"), 2)
    match = int(digits.replace("x", "0"), 2)
    return Format(
        name, encoding or name, size, mask, match, Field(opcode), slots or {}, modifiers or {}
    )

"""Finds out which slot each operand of an opcode comes from, and what it may be."""

import re

from pytest_rocemu.isa.encodings.architectures import GFX11, aligns_vector_tuples, version_of
from pytest_rocemu.isa.encodings.fields import FIRST_VGPR_CODE, LITERAL_CODE, Slot
from pytest_rocemu.isa.forms import VARIES, Shape
from tools.opcode_tables.listing import Lister, Listing

_ONE, _HALF, _INVERSE_TWO_PI = 129, 240, 248  # source codes
_READS_SDST = re.compile(r"s_cmpk_|s_setreg_|s_cbranch_|s_waitcnt_")
_NO_LITERAL = re.compile(r"s_(\w+_)?barrier|v_s?wmma|v_.*ld_scale")
_READS_LANE_MASK = re.compile(r"v_(cndmask|\w+_co(_ci)?_u32)")  # LLVM lets a VGPR pass as one
_MEMORY = ("SMEM", "DS", "FLAT", "GLOBAL", "SCRATCH", "MUBUF", "MTBUF")


def probe_shapes(lister: Lister, word: int) -> list[Shape]:
    base = lister(word)
    assert base
    if lister.format.encoding == "SOPP":  # some leave their operand out when it is zero
        with_operand = lister(word | 1)
        return (
            [Shape("simm16", "simm16", "#", 1, 1)] if with_operand and with_operand.operands else []
        )
    found: dict[int, Shape] = {}
    for name, slot in lister.format.slots.items():
        if located := _locate(lister, word, base, slot):
            index, start = located
            found[index] = _OperandProbe(lister, start, index, slot).shape(name)
    other_literal, widest = lister(word, literal=0x4321), lister(word, widest=True)
    assert other_literal and widest
    for index, text in enumerate(base.operands):
        if index in found:
            continue
        if text != other_literal.operands[index]:
            dwords = (base.size - lister.format.size) // 4
            found[index] = Shape("", "literal", "l", dwords, dwords)
        else:
            assert text in ("vcc", "vcc_lo"), (lister.arch, lister.format.name, hex(word), base)
            found[index] = Shape("", "vcc", "s", base.register(index)[1], widest.register(index)[1])
    return _with_roles(lister.format.encoding, base.name, [found[n] for n in sorted(found)])


def _locate(lister: Lister, word: int, base: Listing, slot: Slot) -> tuple[int, int] | None:
    """Which operand follows a slot, and a word in which it is an ordinary register if it can be."""
    pairs = [(FIRST_VGPR_CODE + 8, FIRST_VGPR_CODE + 16)] * (slot.field.width == 9)
    for values in (*pairs, (8, 16), (_ONE, _ONE + 1)):
        words = [slot.field.write(word, value) for value in values]
        one, other = map(lister, words)
        if one and other and one.name == other.name == base.name:
            for index in range(len(base.operands)):
                if len(one.operands) == len(base.operands) and one.bare(index) != other.bare(index):
                    return index, words[0]
    return None


def _with_roles(encoding: str, name: str, shapes: list[Shape]) -> list[Shape]:
    named, sources = [], 0
    for shape in shapes:
        result = shape.slot in ("vdst", "sdst") or (shape.slot == "vcc" and not sources)
        if encoding in _MEMORY:
            role = shape.slot
        elif shape.classes == "#" and encoding != "SOPC":
            role = "simm16"
        elif result and not _READS_SDST.match(name):
            role = "vdst" if shape.classes[0] in "va" else "sdst"
        else:
            role, sources = f"src{sources}", sources + 1
        named.append(shape._replace(role=role))
    return named


class _OperandProbe:
    def __init__(self, lister: Lister, word: int, index: int, slot: Slot) -> None:
        self._list = lister
        self._word = word
        self._index = index
        self._slot = slot
        base = lister(word)
        assert base
        self._base = base

    def shape(self, slot_name: str) -> Shape:
        letter, dwords = self._base.register(self._index)
        if not letter and self._slot.field.read(self._word) != _ONE:
            return Shape("", slot_name, "#", 1, 1)
        widest = self._list(self._word, widest=True)
        wave64_dwords = widest.register(self._index)[1] if widest else dwords
        classes = self._classes(letter)
        if slot_name == "src2" and _READS_LANE_MASK.match(self._base.name):
            letter = classes = "s"
        if slot_name in ("src3", "src4") and self._base.name.startswith("v_mfma_scale"):
            classes = "vsi"  # as in v_mfma_ld_scale_b32, whose operands these are
        flags = self._flags(letter, dwords)
        if self._size_varies():
            dwords = wave64_dwords = VARIES
        return Shape("", slot_name, classes, dwords, wave64_dwords, self._type(classes), flags)

    def _listing(self, word: int, literal: int = 0) -> Listing | None:
        listing = self._list(word, literal)
        alike = listing and listing.name == self._base.name
        return (
            listing
            if listing and alike and len(listing.operands) == len(self._base.operands)
            else None
        )

    def _text(self, word: int, literal: int = 0) -> str:
        listing = self._listing(word, literal)
        return listing.operands[self._index] if listing else ""

    def _scalar(self, code: int) -> int:
        return self._slot.field.write(self._word, code) | self._slot.scalar

    def _classes(self, letter: str) -> str:
        slot = self._slot
        classes = {letter}
        if slot.accumulator and (other := self._listing(self._word ^ slot.accumulator)):
            classes.add(other.register(self._index)[0])
        if slot.field.width == 9 or slot.scalar or letter not in ("v", "a"):
            if self._text(self._scalar(8)).startswith("s"):
                classes.add("s")
            if slot.field.width >= 8 and self._text(self._scalar(_ONE)) == "1":
                classes.add("i")
            if slot.field.width >= 8 and self._takes_literal():
                classes.add("l")
        return "".join(each for each in "vasil" if each in classes)

    def _takes_literal(self) -> bool:
        # Where there can be no literal, LLVM may crash on one instead of refusing it.
        extended = "." in self._list.format.name
        too_long = extended or self._list.format.size > (
            4 if version_of(self._list.arch) < GFX11 else 8
        )
        if too_long or _NO_LITERAL.match(self._base.name):
            return False
        return self._text(self._scalar(LITERAL_CODE), literal=0x1234) == "0x1234"

    def _flags(self, letter: str, dwords: int) -> str:
        slot, word = self._slot, self._word
        marks = (("n", slot.neg, ("-", "neg(")), ("a", slot.abs, "|"), ("x", slot.sext, "sext("))
        flags = "".join(
            flag for flag, bit, mark in marks if bit and self._text(word | bit).startswith(mark)
        )
        if self._base.operands[self._index].endswith(".l"):
            flags += "h"
        aligned = aligns_vector_tuples(version_of(self._list.arch))
        if (
            aligned
            and letter in ("v", "a")
            and dwords > 1
            and self._text(word | slot.field.place(1))
        ):
            flags += "u"
        return flags

    def _size_varies(self) -> bool:
        slot = self._slot
        if slot.dwords is None:
            return False
        bits = (1 << n for n in range(slot.depends.bit_length()) if slot.depends >> n & 1)
        resizing = (b for b in bits if slot.dwords(self._word ^ b) != slot.dwords(self._word))
        listings = filter(None, (self._listing(self._word ^ bit) for bit in resizing))
        return any(each.bare(self._index) != self._base.bare(self._index) for each in listings)

    def _type(self, classes: str) -> str:
        """Tells the types apart by which literals LLVM knows to have an inline constant."""
        if "i" not in classes:
            return "b32"
        if self._text(self._scalar(_HALF)) == "0x3800":
            return "b16"
        long = len(self._text(self._scalar(_INVERSE_TWO_PI))) > len("0.15915494")
        if "l" not in classes:
            return "b64" if long else "b32"

        def spelled(literal: int) -> str:
            return self._text(self._scalar(LITERAL_CODE), literal=literal)

        if long:
            return "f64" if spelled(0x3FF00000) == "1.0" else "b64"
        packed = "" if spelled(0x3F800000).startswith("lit") else "v2"
        for name, one in (("f16", 0x3C00), ("bf16", 0x3F80)):
            if spelled(one).startswith("lit"):
                return packed + name
        return "b32"

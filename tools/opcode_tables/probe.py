"""Finds out what each bit of one opcode means."""

import re
from collections.abc import Iterator

from pytest_rocemu.isa.encodings.fields import Field
from pytest_rocemu.isa.forms import VARIES, Form, Modifier, Shape
from pytest_rocemu.isa.operands import bits_of, slot_of
from tools.opcode_tables.listing import Lister, Listing
from tools.opcode_tables.shapes import probe_shapes

_SWITCHES = ("glc", "sc0", "th", "lds", "tfe")  # modifiers that can add, drop or widen an operand
_MAY_BE_IGNORED = ("op_sel_hi", "format")  # LLVM sets these where they mean nothing
_IGNORED_BY = {"buffer_wbl2": ("glc", "scc")}  # clang gives gfx90a the scope bits of gfx942
_LIST = re.compile(r"\w+:\[([01,]+)\]")


def probe_forms(lister: Lister, seed: int) -> list[Form]:
    """The forms of the opcode in `seed`: several, if a modifier changes its operands."""
    words, forms = [seed], []
    for word in words:
        probe = _Probe(lister, word)
        forms.append(probe.form())
        words += [variant for variant in probe.variants if variant not in words]
    return forms


def _bits(field: Field) -> Iterator[tuple[int, int]]:
    """Each bit of a field, as a mask of the value and as a mask of the word."""
    return ((1 << index, field.place(1 << index)) for index in range(field.width))


class _Probe:
    def __init__(self, lister: Lister, word: int) -> None:
        self._list = lister
        self._format = lister.format
        self._word = word
        listing = lister(word)
        assert listing
        self._base = listing
        self._shapes = probe_shapes(lister, word)
        self._flipped: dict[int, Listing | None] = {}
        self.variants: list[int] = []

    def form(self) -> Form:
        format = self._format
        modifiers = [m for key in format.modifiers if (m := self._modifier(key))]
        explained = format.mask | format.opcode.mask | format.foreign
        for shape in self._shapes:
            explained |= bits_of(slot_of(format, shape), shape)
        for modifier in modifiers:
            explained |= modifier.field.place(modifier.varying | modifier.forced)
        ignored = []
        spare = {key: slot.field for key, slot in format.slots.items() if key != "sdst"}
        idle = _MAY_BE_IGNORED + _IGNORED_BY.get(self._base.name, ())
        spare |= {key: format.modifiers[key] for key in idle if key in format.modifiers}
        for key, field in spare.items():
            bits = sum(
                value
                for value, mask in _bits(field)
                if not mask & explained and self._flip(mask) == self._base
            )
            if bits:
                ignored.append(Modifier(key, field, bits))
                explained |= field.place(bits)
        rest = self._word & ~explained
        needed = rest if self._flip(rest) != self._base else 0
        number = format.opcode.read(self._word)
        shapes, suffix = tuple(self._shapes), self._base.suffix
        return Form(format, number, suffix, shapes, tuple(modifiers), tuple(ignored), needed)

    def _flip(self, mask: int) -> Listing | None:
        if mask not in self._flipped:
            listing = self._list(self._word ^ mask)
            self._flipped[mask] = listing if listing and listing.name == self._base.name else None
        return self._flipped[mask]

    def _modifier(self, key: str) -> Modifier | None:
        field = self._format.modifiers[key]
        everything = Modifier(key, field, (1 << field.width) - 1)
        name = everything.name
        if key == "sdwa" or (key == "fi" and "dpp8" in self._format.modifiers):
            return everything  # part of the escape code
        if key == "dpp8":
            return everything  # LLVM misprints a few of its values
        if key == "dpp_ctrl":
            start = field.read(self._word)
            return Modifier(key, field, 0xF, start) if start else everything
        before = self._base.modifiers.get(name)
        varying = 0
        for value, mask in _bits(field):
            after = self._flip(mask)
            if after is None:
                continue
            if not self._has_same_operands(after):
                if key in _SWITCHES and after.modifiers.get(name) != before:
                    self.variants.append(self._word ^ mask)
            elif after.modifiers.get(name) != before:
                varying |= value
        forced = field.read(self._word) & ~varying if before else 0
        wave64_only = self._in_wave64(name, field) & ~varying if key == "index_key" else 0
        if not varying | forced | wave64_only:
            return None
        elements = self._elements(name, field, varying)
        return Modifier(key, field, varying | wave64_only, forced, elements, wave64_only)

    def _in_wave64(self, name: str, field: Field) -> int:
        """The bits of a modifier that LLVM shows in the widest wave."""
        flips = (
            (value, self._list(self._word ^ mask, widest=True)) for value, mask in _bits(field)
        )
        return sum(value for value, listing in flips if listing and name in listing.modifiers)

    def _elements(self, name: str, field: Field, varying: int) -> str:
        """For a list of bits, which bit of the field each element shows."""
        elements: list[str] = []
        for value, _ in _bits(field):
            if value & varying:
                clear = self._word & ~field.place(varying)
                off, on = (self._shown(word, name) for word in (clear, clear | field.place(value)))
                if off or on:
                    # A list that is left out has its default, which is the same in every element.
                    on = on or ["1"] * len(off)
                    off = off or ["0"] * len(on)
                    elements = elements or ["-"] * len(on)
                    for index in range(len(on)):
                        if on[index] != off[index]:
                            elements[index] = str(value.bit_length() - 1)
        return "".join(elements)

    def _shown(self, word: int, name: str) -> list[str]:
        listing = self._list(word)
        match = listing and _LIST.fullmatch(listing.modifiers.get(name, ""))
        return match[1].split(",") if match else []

    def _has_same_operands(self, other: Listing) -> bool:
        def dwords(listing: Listing, shapes: list[Shape]) -> list[int]:
            return [listing.register(n)[1] for n, s in enumerate(shapes) if s.dwords != VARIES]

        base, shapes = self._base, self._shapes[: len(self._base.operands)]
        same_count = len(other.operands) == len(base.operands)
        return same_count and dwords(other, shapes) == dwords(base, shapes)

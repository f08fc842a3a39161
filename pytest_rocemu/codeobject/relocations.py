"""The AMDGPU relocations that are left for load time."""

from collections.abc import Sequence
from typing import NamedTuple

from pytest_rocemu.codeobject.elf import SHN_ABS, SHN_UNDEF, STB_WEAK, Elf, Segment
from pytest_rocemu.codeobject.limits import damaged
from pytest_rocemu.codeobject.names import demangle
from pytest_rocemu.errors import RocemuError


class _Field(NamedTuple):
    size: int
    shift: int = 0
    pc_relative: bool = False


_NONE = 0
_RELATIVE64 = 13
_FIELDS = {
    1: _Field(4),  # ABS32_LO
    2: _Field(4, shift=32),  # ABS32_HI
    3: _Field(8),  # ABS64
    4: _Field(4, pc_relative=True),  # REL32
    5: _Field(8, pc_relative=True),  # REL64
    6: _Field(4),  # ABS32
    10: _Field(4, pc_relative=True),  # REL32_LO
    11: _Field(4, shift=32, pc_relative=True),  # REL32_HI
    _RELATIVE64: _Field(8),
}


class Relocation(NamedTuple):
    offset: int
    field: _Field
    value: int
    moves_with_image: bool

    def apply(self, image: bytearray, base: int) -> None:
        size, shift, pc_relative = self.field
        value = self.value + (base if self.moves_with_image else 0)
        if pc_relative:
            value -= base + self.offset
        bits = (value >> shift) % (1 << 8 * size)
        image[self.offset : self.offset + size] = bits.to_bytes(size, "little")


def read_relocations(elf: Elf, segments: Sequence[Segment]) -> list[Relocation]:
    relocations = []
    for offset, kind, symbol, addend in elf.relocations():
        if kind == _NONE:
            continue
        if kind not in _FIELDS:
            raise damaged(f"it has a relocation of type {kind}, which no loader applies")
        field = _FIELDS[kind]
        if not any(segment.holds(offset, field.size) for segment in segments):
            raise damaged("a relocation lies outside its segments")
        if kind == _RELATIVE64 or symbol is None:
            relocations.append(Relocation(offset, field, addend, kind == _RELATIVE64))
            continue
        if symbol.section == SHN_UNDEF and symbol.binding != STB_WEAK:
            raise RocemuError(
                f"The code object uses {demangle(symbol.name)}, which it does not define. "
                "Link the code that defines it into the same code object."
            )
        moves = symbol.section not in (SHN_UNDEF, SHN_ABS)
        relocations.append(Relocation(offset, field, symbol.value + addend, moves))
    return relocations

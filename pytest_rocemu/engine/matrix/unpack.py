"""Converts an operand's registers to a panel: for each k, the values of all rows or columns."""

import math
from typing import Any, NamedTuple

from pytest_rocemu.engine.matrix.elements import Element
from pytest_rocemu.isa.matrix.layouts import Layout
from pytest_rocemu.native import (
    Address,
    Pointer,
    load,
    pointer_to,
    primitive,
    routine,
    store,
    u32,
    u64,
)

_LANES = 16  # converted at once; no group of lanes is narrower


class Packing(NamedTuple):
    element: Element
    layout: Layout
    wave_size: int
    skipped_bits: int = 0  # below the first slot
    flipped_bits: int = 0  # in every chunk

    @property
    def slots_per_chunk(self) -> int:
        """A chunk is the fewest registers that no element straddles the end of."""
        bits = self.element.bits
        return min(math.lcm(bits, 32) // bits, self.layout.slots)

    @property
    def dwords_per_chunk(self) -> int:
        return math.lcm(self.element.bits, 32) // 32

    @property
    def panel_rows(self) -> int:
        """The size of the panel, in registers."""
        dwords = self.layout.length * self.layout.width * self.element.kind.bits // 32
        return -(-dwords // self.wave_size)


@routine
def unpack(panel: Address, registers: Pointer[u32], packing: Packing) -> None:
    layout = packing.layout
    for chunk in range(layout.slots // packing.slots_per_chunk):
        for strip in range(layout.groups * layout.width // _LANES):
            _unpack_chunk(panel, registers, u64(chunk), u64(strip) * _LANES, packing)


@primitive
def _unpack_chunk(
    panel: Address, registers: Pointer[u32], chunk: u64, lane: u64, packing: Packing
) -> None:
    element, layout, count = packing.element, packing.layout, packing.dwords_per_chunk
    dwords = [
        load(registers + ((chunk * count + dword) * packing.wave_size + lane), _LANES)
        ^ packing.flipped_bits >> 32 * dword
        for dword in range(count)
    ]
    column = pointer_to(element.kind, panel) + lane % layout.width
    for slot in range(packing.slots_per_chunk):
        k = layout.element_at(chunk * packing.slots_per_chunk + slot, lane // layout.width)
        bits = _field(dwords, packing.skipped_bits + slot * element.bits, element.bits)
        store(column + k * layout.width, element.value(bits))


def _field(dwords: list[u32], start: int, length: int) -> Any:
    """A field of consecutive dwords, with whatever lies above it."""
    first, shift = divmod(start, 32)
    if length == 64:
        return u64(dwords[first]) | u64(dwords[first + 1]) << 32
    low = dwords[first] >> shift
    return low if shift + length <= 32 else low | dwords[first + 1] << 32 - shift


@routine
def permute_lanes(
    permuted: Pointer[u32], registers: Pointer[u32], count: u32, rotate: u32, keep: u32, force: u32
) -> None:
    """Give each lane of a wave64 the values of lane `lane + rotate & keep | force`."""
    for register in range(count):
        for quad in range(16):  # all patterns move whole quads
            source = u32(quad) * 4 + rotate & keep | force
            row = u32(register) * 64
            store(permuted + (row + u32(quad) * 4), load(registers + (row + source), 4))

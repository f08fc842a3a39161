"""Buffer instructions' addressing. Out of its range, a buffer reads 0 and ignores writes."""

from typing import Any, NamedTuple

from pytest_rocemu.engine.machine import Machine
from pytest_rocemu.engine.memory.moves import Transfer
from pytest_rocemu.engine.memory.spaces import access_global, zero_lanes
from pytest_rocemu.engine.state import Wave
from pytest_rocemu.native import (
    Pointer,
    boolean,
    iota,
    lanes_to_mask,
    load,
    maximum,
    minimum,
    primitive,
    routine,
    select,
    stack_array,
    store,
    u32,
    u64,
)

INDEXED, FORMATTED = 1, 2  # what an instruction's `form` may be
_ALL = ~0


class Family(NamedTuple):
    """What decides how descriptors are read. Machines that agree in it share compiled code."""

    lanes: int
    is_gfx9: bool
    is_gfx1250: bool
    checks_scalar_offset: bool

    @classmethod
    def of(cls, machine: Machine) -> "Family":
        is_gfx9 = machine.generation == 9
        return cls(machine.wave_size, is_gfx9, machine.is_gfx1250, machine.arch != "gfx908")


@primitive
def buffer_base(descriptor: Pointer[u32], family: Family) -> u64:
    return Pointer[u64](descriptor)[0] & (1 << (57 if family.is_gfx1250 else 48)) - 1


@primitive
def _records(descriptor: Pointer[u32], family: Family) -> u64:
    if family.is_gfx1250:
        return (u64(descriptor[1] >> 25) | Pointer[u64](descriptor)[1] << 7) & (1 << 45) - 1
    return u64(descriptor[2])


def _stride_field(descriptor: Pointer[u32], family: Family) -> u32:
    return (descriptor[3] >> 12 if family.is_gfx1250 else descriptor[1] >> 16) & 0x3FFF


def scalar_limit(descriptor: Pointer[u32], family: Family) -> u64:
    """The size in bytes, as scalar instructions see it."""
    return _records(descriptor, family) * u64(maximum(_stride_field(descriptor, family), 1))


def format_field(descriptor: Pointer[u32], family: Family) -> u32:
    """0 unbinds the buffer. On GFX9 this is only the layout, and the kind of number is apart."""
    return descriptor[3] >> 15 & 15 if family.is_gfx9 else descriptor[3] >> 12 & 63


@primitive
def _adds_lane(descriptor: Pointer[u32], form: u32, family: Family) -> boolean:
    if family.is_gfx1250:
        return boolean(False)
    asks, has_no_index = boolean(descriptor[3] >> 23 & 1), form & INDEXED == 0
    return asks & (has_no_index | boolean(descriptor[1] >> 31) if family.is_gfx9 else has_no_index)


@primitive
def _stride(descriptor: Pointer[u32], form: u32, family: Family) -> u32:
    stride = _stride_field(descriptor, family)
    if family.is_gfx1250:  # it is scaled by 1, 4, 8 or 32
        return stride << (0x5320 >> 4 * (descriptor[3] >> 26 & 3) & 7)
    if family.is_gfx9:  # a format that is not needed extends it
        is_extended = _adds_lane(descriptor, form, family) & (form & FORMATTED == 0)
        return stride | u32(is_extended) * format_field(descriptor, family) << 14
    return stride


@primitive
def _swizzle_bytes(descriptor: Pointer[u32], form: u32, family: Family) -> u32:
    """How many consecutive bytes belong to one index, or 0 if the buffer is not swizzled."""
    if family.is_gfx1250:
        return (descriptor[3] >> 28 & 1) * 16
    has_index = _adds_lane(descriptor, form, family) | boolean(form & INDEXED)
    if family.is_gfx9:
        return (descriptor[1] >> 31) * 4 * u32(has_index)
    setting = descriptor[1] >> 30
    return select(setting == 3, 16, u32(setting != 0) * 4) * u32(has_index)


@primitive
def _range_rule(descriptor: Pointer[u32], form: u32, family: Family) -> tuple[Any, ...]:
    """Whether the buffer is bound; and whether to check the index, the offset within a record,
    and the offset within the buffer."""
    has_stride = _stride_field(descriptor, family) != 0
    is_swizzled = _swizzle_bytes(descriptor, form, family) != 0
    if family.is_gfx1250:
        by_record = ~is_swizzled & boolean(descriptor[3] >> 29 & 1)
        return boolean(True), boolean(False), by_record, ~is_swizzled
    is_bound, indexed = format_field(descriptor, family) != 0, boolean(form & INDEXED)
    if family.is_gfx9:
        is_private = boolean(descriptor[3] >> 23 & 1)
        is_bound |= is_private & (form & FORMATTED == 0)
        by_index = indexed & has_stride
        return is_bound, by_index, boolean(False), ~by_index & (indexed | ~is_private)
    rule = descriptor[3] >> 28 & 3
    by_record = (rule == 0) | (rule == 3) & has_stride & is_swizzled
    is_bound &= descriptor[2] != 0
    return is_bound, by_record | (rule == 1), by_record, (rule == 3) & ~by_record


@routine
def buffer_offsets(
    descriptor: Pointer[u32],
    form: u32,
    indices: Pointer[u32],
    offsets: Pointer[u32],
    scalar_offset: u32,
    first: u32,
    end: u32,
    places: Pointer[u32],
    family: Family,
) -> u64:
    """Locate bytes `first` to `end` of each lane's access, and return the lanes in range.

    `places` gets their distances from the base plus the scalar offset.
    """
    lanes, stride = family.lanes, _stride(descriptor, form, family)
    element = _swizzle_bytes(descriptor, form, family)
    is_bound, by_index, by_record, by_offset = _range_rule(descriptor, form, family)
    adds_lane, records = _adds_lane(descriptor, form, family), _records(descriptor, family)
    start = offset = load(offsets, lanes)
    place, in_range = offset + first, u64(_ALL if is_bound else 0)
    # gfx1250 treats the scalar offset like the others. Elsewhere it only shortens the buffer.
    inner = scalar_offset * u32(family.is_gfx1250)
    if form & INDEXED or adds_lane or element or by_index:
        index = load(indices, lanes) + iota(u32, lanes) * u32(adds_lane)
        if element:
            group = u32(32) if family.is_gfx1250 else 8 << (descriptor[3] >> 21 & 3)
            byte = place + inner
            outer = (index & -group) * stride + (byte & -element) * group
            place = outer + (index & group - 1) * element + (byte & element - 1) - inner
        else:
            place += index * stride
        if family.is_gfx1250:
            start = place - first
        if by_index:
            in_range &= lanes_to_mask(index < u32(records), u64)
    if by_record:
        in_range &= _lanes_ending_by(offset, u64(end) + u64(inner), u64(stride))
    if by_offset:
        beyond = u64(scalar_offset) * u64(family.checks_scalar_offset)
        in_range &= _lanes_ending_by(start, u64(end) + beyond, records)
    store(places, place)
    return in_range


@primitive
def _lanes_ending_by(offset: u32, size: u64, limit: u64) -> u64:
    last = u32(minimum(limit - size, 0xFFFFFFFF))
    return select(limit >= size, lanes_to_mask(offset <= last, u64), 0)


@routine
def access_buffer(
    wave: Wave,
    descriptor: Pointer[u32],
    form: u32,
    indices: Pointer[u32],
    offsets: Pointer[u32],
    scalar_offset: u32,
    data: Pointer[u32],
    mask: u64,
    transfer: Transfer,
    family: Family,
) -> boolean:
    """`data` must not overlap the indices or offsets."""
    lanes, zeros, piece = transfer.lanes, wave.runner.zeros, transfer.first_dword
    base = buffer_base(descriptor, family) + u64(scalar_offset)
    places = stack_array(u32, lanes)
    if transfer.dwords > 1 and not _swizzle_bytes(descriptor, form, family):
        first, end = u32(0), u32(transfer.size)
        whole = buffer_offsets(
            descriptor, form, indices, offsets, scalar_offset, first, end, places, family
        )
        if not access_global(wave, base, places, zeros, data, mask & whole, transfer):
            return boolean(False)
        mask &= ~whole
        if not mask:
            return boolean(True)
    # Each dword has its own range check, and in a swizzled buffer its own place.
    for dword in range(transfer.dwords):
        row, first, end = data + dword * lanes, u32(4 * dword), u32(4 * dword + piece.size)
        inside = buffer_offsets(
            descriptor, form, indices, offsets, scalar_offset, first, end, places, family
        )
        split = u64(0)
        if family.is_gfx9 and _swizzle_bytes(descriptor, form, family):
            split = mask & inside & lanes_to_mask(load(places, lanes) % 4 + piece.size > 4, u64)
        if not access_global(wave, base, places, zeros, row, mask & inside & ~split, piece):
            return boolean(False)
        if split and not _access_split(wave, descriptor, base, places, row, split, piece):
            return boolean(False)
        if not transfer.stores and mask & ~inside:
            zero_lanes(row, mask & ~inside, lanes)
    return boolean(True)


@routine
def _access_split(
    wave: Wave,
    descriptor: Pointer[u32],
    base: u64,
    places: Pointer[u32],
    row: Pointer[u32],
    mask: u64,
    piece: Transfer,
) -> boolean:
    """An unaligned access to a swizzled GFX9 buffer goes on in the lane's own next dword."""
    lanes, stores = piece.lanes, piece.stores
    byte_places, values = stack_array(u32, lanes), stack_array(u32, lanes)
    other_lanes_bytes = (32 << (descriptor[3] >> 21 & 3)) - 4
    if not stores:
        zero_lanes(row, mask, lanes)
    for byte in range(piece.size):
        start, shift = load(places, lanes), u32(8 * byte)
        store(byte_places, start + u32(byte) + (start % 4 + u32(byte)) // 4 * other_lanes_bytes)
        store(values, load(row, lanes) >> shift if stores else load(wave.runner.zeros, lanes))
        if not access_global(wave, base, byte_places, wave.runner.zeros, values, mask, piece.byte):
            return boolean(False)
        if not stores:
            store(row, load(row, lanes) | load(values, lanes) << shift)
    return boolean(True)

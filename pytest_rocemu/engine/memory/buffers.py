"""Buffer instructions' addressing. Out of its range, a buffer reads 0 and ignores writes."""

from typing import Any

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
    minimum,
    primitive,
    routine,
    select,
    stack_array,
    store,
    u32,
    u64,
)

_ALL = ~0


@primitive
def buffer_base(descriptor: Pointer[u32], machine: Machine) -> u64:
    return Pointer[u64](descriptor)[0] & (1 << (57 if machine.is_gfx1250 else 48)) - 1


@primitive
def buffer_records(descriptor: Pointer[u32], machine: Machine) -> u64:
    if machine.is_gfx1250:
        return (u64(descriptor[1] >> 25) | Pointer[u64](descriptor)[1] << 7) & (1 << 45) - 1
    return u64(descriptor[2])


@primitive
def buffer_stride(descriptor: Pointer[u32], machine: Machine) -> u32:
    if machine.is_gfx1250:
        scale = descriptor[3] >> 26 & 3
        return (descriptor[3] >> 12 & 0x3FFF) << (0x5320 >> 4 * scale & 7)
    return descriptor[1] >> 16 & 0x3FFF


@primitive
def _swizzle_bytes(descriptor: Pointer[u32], machine: Machine) -> u32:
    """How many consecutive bytes belong to one index, or 0 if the buffer is not swizzled."""
    if machine.is_gfx1250:
        return (descriptor[3] >> 28 & 1) * 16
    if machine.generation == 9:
        return (descriptor[1] >> 31) * 4
    return select(descriptor[1] >> 30 == 0, u32(0), 2 << (descriptor[1] >> 30))


@primitive
def _adds_lane(descriptor: Pointer[u32], machine: Machine) -> boolean:
    return boolean(False) if machine.is_gfx1250 else boolean(descriptor[3] >> 23 & 1)


@primitive
def _range_rule(descriptor: Pointer[u32], indexed: boolean, machine: Machine) -> tuple[Any, ...]:
    """Whether to check the index, the offset within a record, and the offset within the buffer."""
    has_stride = buffer_stride(descriptor, machine) != 0
    structured = has_stride & (_swizzle_bytes(descriptor, machine) != 0)
    if machine.generation == 9:
        checked = ~_adds_lane(descriptor, machine) | indexed
        return checked & indexed & has_stride, boolean(False), checked & ~(indexed & has_stride)
    if machine.is_gfx1250:
        return boolean(False), has_stride & boolean(descriptor[3] >> 29 & 1), boolean(True)
    rule = descriptor[3] >> 28 & 3
    whole_record = (rule == 0) | (rule == 3) & structured
    return whole_record | (rule == 1), whole_record, (rule == 3) & ~structured


@routine
def buffer_offsets(
    descriptor: Pointer[u32],
    indices: Pointer[u32],
    indexed: boolean,
    offsets: Pointer[u32],
    extra: u32,
    size: u32,
    places: Pointer[u32],
    machine: Machine,
) -> u64:
    """Write each lane's distance from the base to `places`, and return the lanes in range."""
    lanes = machine.wave_size
    stride, records = buffer_stride(descriptor, machine), buffer_records(descriptor, machine)
    limit = u32(minimum(records, 0xFFFFFFFF))
    by_index, by_record, by_offset = _range_rule(descriptor, indexed, machine)
    offset = load(offsets, lanes) + extra
    place, in_range = offset, u64(_ALL if records else 0)
    if indexed or _adds_lane(descriptor, machine) or _swizzle_bytes(descriptor, machine):
        index = load(indices, lanes) + iota(u32, lanes) * u32(_adds_lane(descriptor, machine))
        place = index * stride + offset
        element = _swizzle_bytes(descriptor, machine)
        if element:
            group = u32(32) if machine.is_gfx1250 else 8 << (descriptor[3] >> 21 & 3)
            outer = (index & -group) * stride + (offset & -element) * group
            place = outer + (index & group - 1) * element + (offset & element - 1)
        if by_index:
            in_range &= lanes_to_mask(index < limit, u64)
    if by_record:
        in_range &= _lanes_ending_by(offset, size, stride)
    if by_offset:
        in_range &= _lanes_ending_by(place, size, limit)
    store(places, place)
    return in_range


@primitive
def _lanes_ending_by(offset: u32, size: u32, limit: u32) -> u64:
    return select(limit >= size, lanes_to_mask(offset <= limit - size, u64), 0)


@routine
def access_buffer(
    wave: Wave,
    descriptor: Pointer[u32],
    indices: Pointer[u32],
    indexed: boolean,
    offsets: Pointer[u32],
    scalar_offset: u32,
    data: Pointer[u32],
    mask: u64,
    transfer: Transfer,
    machine: Machine,
) -> boolean:
    """`data` must not overlap the indices or offsets."""
    lanes, zeros, piece = transfer.lanes, wave.runner.zeros, transfer.first_dword
    base = buffer_base(descriptor, machine) + u64(scalar_offset)
    places = stack_array(u32, lanes)
    if transfer.dwords > 1 and not _swizzle_bytes(descriptor, machine):
        size = u32(transfer.size)
        whole = buffer_offsets(descriptor, indices, indexed, offsets, u32(0), size, places, machine)
        if not access_global(wave, base, places, zeros, data, mask & whole, transfer):
            return boolean(False)
        mask &= ~whole
        if not mask:
            return boolean(True)
    # Each dword has its own range check, and in a swizzled buffer its own place.
    for dword in range(transfer.dwords):
        row, extra = data + dword * lanes, u32(4 * dword)
        inside = buffer_offsets(
            descriptor, indices, indexed, offsets, extra, u32(piece.size), places, machine
        )
        if not access_global(wave, base, places, zeros, row, mask & inside, piece):
            return boolean(False)
        if not transfer.stores and mask & ~inside:
            zero_lanes(row, mask & ~inside, lanes)
    return boolean(True)

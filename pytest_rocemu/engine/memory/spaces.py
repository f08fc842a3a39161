"""A wave's loads and stores in each address space, checked against their allocations.

Addresses come as rows of lanes. A routine that returns false has recorded a fault.
"""

from pytest_rocemu.engine.machine import PRIVATE_APERTURE, SHARED_APERTURE
from pytest_rocemu.engine.memory.moves import Transfer, is_one_run, move, move_run
from pytest_rocemu.engine.memory.overreads import overread
from pytest_rocemu.engine.memory.places import fail_at, is_private, is_shared, scratch_place
from pytest_rocemu.engine.memory.poison import reach_lanes, reach_scratch
from pytest_rocemu.engine.memory.spans import find_ready_span, find_span
from pytest_rocemu.engine.state import NO_LANE, Wave
from pytest_rocemu.native import (
    Address,
    Pointer,
    boolean,
    copy_bytes,
    highest_lane,
    i64,
    iota,
    lanes_to_mask,
    load,
    mask_to_lanes,
    maximum,
    minimum,
    routine,
    select,
    stack_array,
    store,
    trailing_zeros,
    u8,
    u32,
    u64,
    zero_bytes,
)

# Triton turns a lane's LDS store off with this address, to which an instruction adds its offset.
_NOWHERE = 0x7FFFFFFF


def lanes_beyond(offsets: Pointer[u32], limit: u32, size: int, lanes: int) -> u64:
    """The lanes whose `size` bytes do not end by `limit`."""
    if limit < size:
        return ~u64(0)
    return lanes_to_mask(load(offsets, lanes) > limit - size, u64)


def zero_lanes(row: Pointer[u32], mask: u64, lanes: int) -> None:
    store(row, select(mask_to_lanes(mask, lanes), 0, load(row, lanes)))


def _stray(
    wave: Wave, origin: u64, offsets: Pointer[u32], data: Pointer[u32], bad: u64, transfer: Transfer
) -> boolean:
    """For lanes that are out of bounds."""
    size, stride = u32(transfer.size), u32(transfer.lanes)
    while bad:
        lane = u32(trailing_zeros(bad))
        address = origin + u64(offsets[lane])
        if transfer.stores:
            fail_at(wave, address, lane, size, u32(1))
            return boolean(False)
        if not overread(wave, address, lane, size, data + lane, stride):
            return boolean(False)
        bad &= bad - 1
    return boolean(True)


@routine
def access_global(
    wave: Wave,
    base: u64,
    low: Pointer[u32],
    high: Pointer[u32],
    data: Pointer[u32],
    mask: u64,
    transfer: Transfer,
) -> boolean:
    """Each lane's address is `base` plus its `high` and `low` dwords."""
    if is_one_run(low, high, mask, transfer):
        address = base + (u64(high[0]) << 32 | u64(low[0]))
        length = u64(transfer.size * transfer.lanes)
        span = find_ready_span(wave, address, length, boolean(transfer.stores))
        if span:
            move_run(Address(address + span.to_host), data, transfer)
            return boolean(True)
    return _access_spans(wave, base, low, high, data, mask, transfer)


@routine
def _access_spans(
    wave: Wave,
    base: u64,
    low: Pointer[u32],
    high: Pointer[u32],
    data: Pointer[u32],
    mask: u64,
    transfer: Transfer,
) -> boolean:
    size, lanes = transfer.size, transfer.lanes
    while mask:  # once for each allocation that the lanes touch
        lane = u32(trailing_zeros(mask))
        origin = base + (u64(high[lane]) << 32)
        address = origin + u64(low[lane])
        span = find_span(wave, address, u64(size), boolean(transfer.stores))
        if not span:
            if not _stray(wave, origin, low, data, mask & -mask, transfer):
                return boolean(False)
            mask &= mask - 1
            continue
        first = i64(span.start - origin)
        lowest = u32(maximum(first, 0))
        highest = u32(minimum(first + i64(span.length) - size, 0xFFFFFFFF))
        inside = (load(low, lanes) - lowest <= highest - lowest) & (load(high, lanes) == high[lane])
        together = mask & lanes_to_mask(inside, u64)
        if span.fresh:
            reach_lanes(span.fresh, origin + span.to_host, low, together, u64(size))
        move(Address(origin + span.to_host), low, data, together, transfer)
        mask &= ~together
    return boolean(True)


@routine
def access_lds(
    wave: Wave, offsets: Pointer[u32], data: Pointer[u32], mask: u64, transfer: Transfer
) -> boolean:
    if mask & lanes_beyond(offsets, wave.lds_bytes, transfer.size, transfer.lanes):
        return _access_past_lds(wave, offsets, data, mask, transfer)
    move(Address(wave.lds), offsets, data, mask, transfer)
    return boolean(True)


@routine
def _access_past_lds(
    wave: Wave, offsets: Pointer[u32], data: Pointer[u32], mask: u64, transfer: Transfer
) -> boolean:
    limit = wave.lds_bytes
    if transfer.size == 4 and not transfer.stores:  # as a widened atomic begins
        limit = limit + 3 & ~3
    bad = mask & lanes_beyond(offsets, limit, transfer.size, transfer.lanes)
    if transfer.stores and bad:
        turned_off = lanes_to_mask(load(offsets, transfer.lanes) - _NOWHERE < 1 << 16, u64)
        mask, bad = mask & ~turned_off, bad & ~turned_off
    if bad and not _stray(wave, u64(SHARED_APERTURE), offsets, data, bad, transfer):
        return boolean(False)
    move(Address(wave.lds), offsets, data, mask & ~bad, transfer)
    return boolean(True)


@routine
def access_scratch(
    wave: Wave, offsets: Pointer[u32], data: Pointer[u32], mask: u64, transfer: Transfer
) -> boolean:
    lanes = transfer.lanes
    if mask & lanes_beyond(offsets, wave.scratch_reached, transfer.size, lanes):
        bad = mask & lanes_beyond(offsets, wave.launch.scratch_bytes, transfer.size, lanes)
        if not _stray(wave, u64(PRIVATE_APERTURE), offsets, data, bad, transfer):
            return boolean(False)
        mask &= ~bad
        used = select(mask_to_lanes(mask, lanes), load(offsets, lanes), 0)
        reach_scratch(wave, highest_lane(used) + transfer.size)
    offset, piece = load(offsets, lanes), transfer.first_dword
    straddling = mask & lanes_to_mask(offset % 4 + piece.size > 4, u64)
    places = stack_array(u32, lanes)
    store(places, scratch_place(offset, iota(u32, lanes), lanes))
    for dword in range(transfer.dwords):
        row = Address(wave.scratch + 4 * lanes * dword)
        move(row, places, data + dword * lanes, mask & ~straddling, piece)
    if straddling:
        store(places, offset)
        _move_scratch_bytes(
            wave, places, data, straddling, u32(transfer.size), boolean(transfer.stores)
        )
    return boolean(True)


@routine
def _move_scratch_bytes(
    wave: Wave, offsets: Pointer[u32], data: Pointer[u32], mask: u64, size: u32, stores: boolean
) -> None:
    lanes = wave.launch.wave_size
    while mask:
        lane = u32(trailing_zeros(mask))
        if not stores:
            data[lane] = 0
        for byte in range(size):
            register = Pointer[u8](data) + scratch_place(u32(byte), lane, lanes)
            memory = wave.scratch + scratch_place(offsets[lane] + byte, lane, lanes)
            if stores:
                memory[0] = register[0]
            else:
                register[0] = memory[0]
        mask &= mask - 1


@routine
def access_flat(
    wave: Wave,
    low: Pointer[u32],
    high: Pointer[u32],
    data: Pointer[u32],
    mask: u64,
    transfer: Transfer,
) -> boolean:
    """`data` must not overlap the addresses."""
    apertures = load(high, transfer.lanes)
    shared = mask & lanes_to_mask(is_shared(apertures), u64)
    private = mask & lanes_to_mask(is_private(apertures), u64)
    if shared and not access_lds(wave, low, data, shared, transfer):
        return boolean(False)
    if private and not access_scratch(wave, low, data, private, transfer):
        return boolean(False)
    return access_global(wave, u64(0), low, high, data, mask & ~shared & ~private, transfer)


@routine
def load_scalars(wave: Wave, address: u64, data: Pointer[u32], size: int) -> boolean:
    span = find_ready_span(wave, address, u64(size), boolean(False))
    if size < 4 or not span:
        return _load_some_scalars(wave, address, data, size)
    copy_bytes(data, Address(address + span.to_host), size)
    return boolean(True)


@routine
def _load_some_scalars(wave: Wave, address: u64, data: Pointer[u32], size: int) -> boolean:
    """Compilers widen a scalar load to a power of two, so only over half of it must exist."""
    needed = size if size < 4 else 1 if size == 4 else size // 8 * 4 + 1
    span = find_span(wave, address, u64(needed), boolean(False))
    if not span:
        return overread(wave, address, u32(NO_LANE), u32(size), data, u32(1))
    if span.fresh:  # the rest may lie in the next chunk
        find_span(wave, min(address + size, span.start + span.length) - 1, u64(1), boolean(False))
    source, left = Address(address + span.to_host), span.start + span.length - address
    if size >= 4 and left >= size:
        copy_bytes(data, source, size)
    else:
        zero_bytes(data, max(size, 4))
        copy_bytes(data, source, minimum(left, size))
    return boolean(True)

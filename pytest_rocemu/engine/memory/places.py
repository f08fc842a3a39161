"""Where one lane's flat address lies, in whichever address space."""

from typing import Any

from pytest_rocemu.engine.machine import PRIVATE_APERTURE, SHARED_APERTURE
from pytest_rocemu.engine.memory.poison import reach_scratch
from pytest_rocemu.engine.memory.spans import find_span
from pytest_rocemu.engine.state import Cause, Wave, fail
from pytest_rocemu.native import boolean, primitive, routine, u32, u64


@primitive
def is_shared(high: u32) -> boolean:
    return high == SHARED_APERTURE >> 32


@primitive
def is_private(high: u32) -> boolean:
    """gfx1250 puts the lane's number in the bits that this leaves out."""
    return high >> 26 == PRIVATE_APERTURE >> 58


@primitive
def scratch_place(offset: u32, lane: u32, lanes: Any) -> u32:
    """Where a lane's byte lies in its wave's scratch."""
    return (offset & ~3) * lanes + 4 * lane + (offset & 3)


@routine
def host_address_of(wave: Wave, address: u64, lane: u32, size: u32, writes: boolean) -> u64:
    """0 unless the lane may touch all these bytes, and they lie together."""
    aperture, offset = u32(address >> 32), u32(address)
    if is_shared(aperture):
        is_inside = u64(offset) + u64(size) <= u64(wave.lds_bytes)
        return u64(wave.lds + offset) if is_inside else u64(0)
    if is_private(aperture):
        if offset % 4 + size > 4 or offset >= wave.launch.scratch_bytes:
            return u64(0)
        reach_scratch(wave, offset)
        return u64(wave.scratch + scratch_place(offset, lane, wave.launch.wave_size))
    span = find_span(wave, address, u64(size), writes)
    return address + span.to_host if span else u64(0)


@routine
def fail_at(wave: Wave, address: u64, lane: u32, size: u32, writes: u32) -> None:
    """Record that an access is out of bounds."""
    cause, shown = u32(Cause.GLOBAL), address
    if is_shared(u32(address >> 32)):
        cause, shown = u32(Cause.LDS), u64(u32(address))
    elif is_private(u32(address >> 32)):
        cause, shown = u32(Cause.SCRATCH), u64(u32(address))
    fail(wave, cause, lane, shown, size, writes)

"""Reads that are out of bounds, and may go on all the same. What does not exist reads as poison.

Users may silence those that stay near an allocation. And compilers make an atomic on one or two
bytes of a read and a compare-and-swap of the whole dword, which may end past the allocation. So
such a read is a fault only if its wave ends with no atomic on that dword.
"""

from pytest_rocemu.engine.machine import POISON, SCRATCH_WINDOW
from pytest_rocemu.engine.memory.places import fail_at, host_address_of, is_private, is_shared
from pytest_rocemu.engine.memory.spans import is_near_a_span
from pytest_rocemu.engine.state import Cause, Wave, fail
from pytest_rocemu.engine.verdicts import is_excused
from pytest_rocemu.native import Address, Pointer, boolean, routine, u8, u32, u64


def _is_last_dword(wave: Wave, address: u64, lane: u32, size: u32) -> boolean:
    return (size == 4) & (address % 4 == 0) & (_byte_at(wave, address, lane) != 0)


def _byte_at(wave: Wave, address: u64, lane: u32) -> u64:
    return host_address_of(wave, address, lane, u32(1), boolean(False))


@routine
def overread(
    wave: Wave, address: u64, lane: u32, size: u32, data: Pointer[u32], stride: u32
) -> boolean:
    """Load for the instruction at `wave.pc`, to dwords `stride` apart; or record a fault."""
    aperture = u32(address >> 32)
    is_global = ~(is_shared(aperture) | is_private(aperture) | (aperture == SCRATCH_WINDOW >> 32))
    if is_global and not is_near_a_span(wave, address):
        fail_at(wave, address, lane, size, u32(0))
        return boolean(False)
    if not is_excused(wave, u32(Cause.OVERREAD), wave.pc, wave.pc):
        if not is_global:
            fail_at(wave, address, lane, size, u32(0))
            return boolean(False)
        if not _is_last_dword(wave, address, lane, size):
            fail(wave, u32(Cause.OVERREAD), lane, address, size, u32(0))
            return boolean(False)
        if not wave.overread_address:
            wave.overread_address = address
            wave.overread_pc, wave.overread_lane = u32(wave.pc), lane
    data[0] = 0
    for byte in range(size):
        host, value = _byte_at(wave, address + u64(byte), lane), u32(POISON) >> 8 * (byte % 4)
        if host:
            value = u32(Pointer[u8](Address(host))[0])
        Pointer[u8](data + byte // 4 * stride)[byte % 4] = u8(value)
    return boolean(True)


def has_overread(wave: Wave) -> boolean:
    """For a wave that is about to end. It records the fault."""
    if wave.overread_address:
        fail(wave, u32(Cause.OVERREAD), wave.overread_lane, wave.overread_address, u32(4), u32(0))
        wave.pc = u64(wave.overread_pc)
    return wave.overread_address != 0

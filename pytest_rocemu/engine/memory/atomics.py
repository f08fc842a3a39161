"""Atomics, in two steps: find each lane's host address, then update them in the lanes' order."""

from collections.abc import Callable
from typing import Any

from pytest_rocemu.engine.memory.spaces import is_private, is_shared, scratch_place
from pytest_rocemu.engine.memory.spans import find_span
from pytest_rocemu.engine.state import Cause, Wave, fail
from pytest_rocemu.native import (
    Address,
    Number,
    Pointer,
    atomic_load,
    bitcast,
    bits_of,
    boolean,
    compare_exchange,
    pointer_to,
    primitive,
    routine,
    trailing_zeros,
    u32,
    u64,
)


@routine
def locate_lanes(
    wave: Wave,
    base: u64,
    low: Pointer[u32],
    high: Pointer[u32],
    size: u32,
    mask: u64,
    hosts: Pointer[u64],
) -> boolean:
    """Turn flat addresses into host addresses that may be updated."""
    while mask:
        lane = u32(trailing_zeros(mask))
        address = base + (u64(high[lane]) << 32 | u64(low[lane]))
        aperture, offset = u32(address >> 32), u32(address)
        cause, shown, host = u32(Cause.GLOBAL), address, u64(0)
        if address & u64(size - 1):
            cause = u32(Cause.MISALIGNED)
        elif is_shared(aperture):
            cause, shown = u32(Cause.LDS), u64(offset)
            if shown + u64(size) <= u64(wave.lds_bytes):
                host = u64(wave.lds + offset)
        elif is_private(aperture):
            cause, shown = u32(Cause.SCRATCH), u64(offset)
            if size == 4 and offset < wave.launch.scratch_bytes:
                host = u64(wave.scratch + scratch_place(offset, lane, wave.launch.wave_size))
        else:
            span = find_span(wave, address, u64(size), boolean(True))
            host = address + span.to_host if span else host
        if not host:
            fail(wave, cause, lane, shown, size, u32(1))
            return boolean(False)
        hosts[lane] = host
        mask &= mask - 1
    return boolean(True)


@routine
def update_lanes(
    hosts: Pointer[u64],
    first: Pointer[u32],
    second: Pointer[u32],
    results: Pointer[u32],
    mask: u64,
    update: Callable[..., Any],
    kind: type[Number],
    lanes: u32,
) -> None:
    """Replace each lane's `old` by `update(old, first, second)`, and give it `old`."""
    while mask:
        lane = trailing_zeros(mask)
        cell = pointer_to(kind.unsigned, Address(hosts[lane]))
        a, b = _read(first + lane, kind, lanes), _read(second + lane, kind, lanes)
        old = atomic_load(cell)
        while not compare_exchange(cell, old, bits_of(update(bitcast(old, kind), a, b))):
            old = atomic_load(cell)
        for dword in range(kind.bits // 32):
            (results + lane)[dword * lanes] = u32(old >> 32 * dword)
        mask &= mask - 1


@primitive
def _read(row: Pointer[u32], kind: type[Number], lanes: u32) -> Any:
    return bitcast(row[0] if kind.bits == 32 else u64(row[0]) | u64(row[lanes]) << 32, kind)

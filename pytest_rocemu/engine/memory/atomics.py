"""Atomics, in two steps: find each lane's host address, then update them in the lanes' order."""

from collections.abc import Callable
from typing import Any

from pytest_rocemu.engine.machine import SHARED_APERTURE
from pytest_rocemu.engine.memory.places import fail_at, host_address_of, is_shared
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
    lanes_to_mask,
    leading_zeros,
    load,
    pointer_to,
    primitive,
    routine,
    store,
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
    changes: Pointer[u32],
    hosts: Pointer[u64],
    lanes: int,
) -> boolean:
    """Turn flat addresses into host addresses that may be updated.

    `changes`, unless it is null, has the bits of its dword that each lane may change. Compilers
    widen narrower atomics, so only those bytes must exist.
    """
    if mask:
        mask &= ~_locate_together(wave, base, low, high, size, mask, hosts, lanes)
    while mask:
        lane = u32(trailing_zeros(mask))
        address = base + (u64(high[lane]) << 32 | u64(low[lane]))
        if address & u64(size - 1):
            fail(wave, u32(Cause.MISALIGNED), lane, address, size, u32(1))
            return boolean(False)
        host = host_address_of(wave, address, lane, size, boolean(True))
        if not host and changes:
            needed = 4 - leading_zeros(changes[lane] | 1) // 8
            host = host_address_of(wave, address, lane, needed, boolean(True))
            if wave.overread_address == address:
                wave.overread_address = u64(0)
        if not host:
            fail_at(wave, address, lane, size, u32(1))
            return boolean(False)
        hosts[lane] = host
        mask &= mask - 1
    return boolean(True)


def _locate_together(
    wave: Wave,
    base: u64,
    low: Pointer[u32],
    high: Pointer[u32],
    size: u32,
    mask: u64,
    hosts: Pointer[u64],
    lanes: int,
) -> u64:
    """The lanes that are aligned, and lie in LDS or in one allocation with the first."""
    lane = trailing_zeros(mask)
    origin = base + (u64(high[lane]) << 32)
    start, length = u64(SHARED_APERTURE), u64(wave.lds_bytes)
    to_host = u64(wave.lds) - start
    if not is_shared(u32(origin >> 32)):
        span = find_span(wave, origin + u64(low[lane]), u64(size), boolean(True))
        if not span or (span.fresh and span.fresh.chunks_left):
            return u64(0)
        start, length, to_host = span.start, span.length, span.to_host
    if length < u64(size):
        return u64(0)
    addresses = origin + u64(load(low, lanes))
    store(hosts, addresses + to_host)
    is_inside = (addresses - start <= length - u64(size)) & (load(high, lanes) == high[lane])
    return lanes_to_mask(is_inside & (u32(addresses) & size - 1 == 0), u64)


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
    in_lds: bool,
) -> None:
    """Replace each lane's `old` by `update(old, first, second)`, and give it `old`."""
    leader = trailing_zeros(mask)
    while mask:
        lane = trailing_zeros(mask)
        cell = pointer_to(kind.unsigned, Address(hosts[lane]))
        a, b = _read(first + lane, kind, lanes), _read(second + lane, kind, lanes)
        old = atomic_load(cell)
        new = bits_of(update(bitcast(old, kind), a, b))
        if in_lds:  # which only this thread reaches
            cell[0] = new
        else:  # One exchange orders the host's earlier stores. After it, no change is a mere load.
            while (new != old or lane == leader) and not compare_exchange(cell, old, new):
                old = atomic_load(cell)
                new = bits_of(update(bitcast(old, kind), a, b))
        for dword in range(kind.bits // 32):
            (results + lane)[dword * lanes] = u32(old >> 32 * dword)
        mask &= mask - 1


@primitive
def _read(row: Pointer[u32], kind: type[Number], lanes: u32) -> Any:
    return bitcast(row[0] if kind.bits == 32 else u64(row[0]) | u64(row[lanes]) << 32, kind)

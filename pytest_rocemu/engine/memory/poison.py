"""Native code that gives fresh memory its poison. What is large gets it only as it is reached."""

from pytest_rocemu.engine.machine import POISON
from pytest_rocemu.engine.state import FreshMemory, Span, Wave
from pytest_rocemu.native import (
    Address,
    Pointer,
    boolean,
    call_address,
    minimum,
    routine,
    splat,
    store,
    trailing_zeros,
    u32,
    u64,
)

CHUNK_BYTES = 64 << 10
_SCRATCH_STEP = 128  # bytes a lane


@routine
def poison(start: Address, size: u64) -> None:
    """The memory must have room for a multiple of 64 bytes."""
    for first in range(0, (size + 3) // 4, 16):
        store(Pointer[u32](start) + first, splat(u32(POISON), 16))


@routine
def reach_scratch(wave: Wave, end: u32) -> None:
    """Call this before a lane touches bytes below `end` that may lie past `scratch_reached`."""
    grid, span = wave.launch, Span(wave.scratch_span)
    reached = minimum(minimum(end, grid.scratch_bytes) + _SCRATCH_STEP & ~3, grid.scratch_bytes)
    if reached > wave.scratch_reached:
        length = u64(reached) * u64(grid.wave_size)
        poison(Address(wave.scratch + span.length), length - span.length)
        wave.scratch_reached, span.length = reached, length


def is_reached(fresh: FreshMemory, host_address: u64, size: u64) -> boolean:
    """`size` is no more than a chunk."""
    first = host_address - fresh.host_address
    return fresh.filled[first // CHUNK_BYTES] & fresh.filled[(first + size - 1) // CHUNK_BYTES] != 0


@routine
def reach(fresh: FreshMemory, host_address: u64, size: u64) -> None:
    if not is_reached(fresh, host_address, size):
        call_address(fresh.fill, u32, fresh, host_address, size)


@routine
def reach_lanes(fresh: FreshMemory, host: u64, offsets: Pointer[u32], mask: u64, size: u64) -> None:
    while mask and fresh.chunks_left:
        reach(fresh, host + u64(offsets[trailing_zeros(mask)]), size)
        mask &= mask - 1

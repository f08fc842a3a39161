"""Native code that passes a wave's accesses through models of the LDS banks and the caches."""

from pytest_rocemu.counters.names import PLACES
from pytest_rocemu.counters.state import Caches, Tally
from pytest_rocemu.engine.machine import SCRATCH_WINDOW
from pytest_rocemu.engine.memory.places import is_private, is_shared, scratch_place
from pytest_rocemu.engine.memory.spans import find_span
from pytest_rocemu.engine.state import Wave
from pytest_rocemu.native import (
    Pointer,
    boolean,
    count_ones,
    maximum,
    minimum,
    primitive,
    routine,
    stack_array,
    trailing_zeros,
    u32,
    u64,
    zero_bytes,
)

READ, WRITE, ATOMIC_WITH_RET, ATOMIC_WITHOUT_RET = range(4)  # as in `names.L1_USES`
_SECTOR_SHIFT = 6  # writes leave the L1, and traffic leaves the L2, in sectors of 64 bytes
_DIRTY_BITS = 8  # below each tag, one for each sector
_MOST_PIECES = 64 * 4  # the dwords of one access
_MOST_BANKS = 128
_MOST_WAVES = 32  # in a workgroup


@primitive
def add(tally: Tally, name: str, amount: u64 | int = 1, variant: u32 | int = 0) -> None:
    """`variant` counts on from `name`, to one of the counters after it."""
    place = tally.counts + (u32(variant) + PLACES[name])
    place[0] += amount


def _is_new(seen: Pointer[u64], count: u64, item: u64) -> boolean:
    """Whether `item` is none of the first `count`. It is put after them in any case."""
    seen[count] = item
    for index in range(count):
        if seen[count - 1 - index] == item:
            return boolean(False)
    return boolean(True)


@routine
def _touch(wave: Wave, caches: Caches, number: u64, address: u64) -> Pointer[u64]:
    """The set of `address`, with its line moved to the front if it is there."""
    # By the offset in the allocation, since addresses differ from run to run.
    span = find_span(wave, address, u64(1), boolean(False))
    line = (address - span.start if span else address) >> caches.line_shift
    index = number % caches.count * caches.sets + (line ^ line // caches.sets) % caches.sets
    ways = caches.tags + index * caches.ways
    tag, found = address >> caches.line_shift, caches.ways - 1
    for way in range(caches.ways):
        if ways[way] >> _DIRTY_BITS == tag:
            found = u64(way)
    entry = ways[found]
    for step in range(found):
        ways[found - step] = ways[found - step - 1]
    ways[0] = entry
    return ways


def _hits(ways: Pointer[u64], caches: Caches, address: u64) -> boolean:
    """After `_touch`. On a miss, the line replaces the least recently used."""
    tag = address >> caches.line_shift
    if ways[0] >> _DIRTY_BITS == tag:
        return boolean(True)
    ways[0] = tag << _DIRTY_BITS
    return boolean(False)


@routine
def _request_of_l2(wave: Wave, tally: Tally, number: u64, address: u64, use: u32) -> None:
    add(tally, "TCC_READ", variant=minimum(use, 2))
    ways = _touch(wave, tally.l2, number, address)
    was_full = ways[0] != 0
    if _hits(ways, tally.l2, address):
        add(tally, "TCC_HIT")
    else:
        add(tally, "TCC_MISS")
        add(tally, "TCC_NORMAL_EVICT", u64(was_full))
        add(tally, "lines fetched", u64(use != WRITE))
    if use != READ:
        # What is dirty gets written back, at the kernel's end if not before.
        sector = 1 << ((address & (1 << tally.l2.line_shift) - 1) >> _SECTOR_SHIFT)
        add(tally, "TCC_WRITEBACK", u64(ways[0] % (1 << _DIRTY_BITS) == 0))
        add(tally, "sectors written", u64(ways[0] & sector == 0))
        ways[0] |= sector


@routine
def count_scalar_access(wave: Wave, tally: Tally, number: u64, address: u64) -> None:
    # Consecutive workgroups go to different XCDs, so a cache stays with one L2.
    if _hits(_touch(wave, tally.scalar, number, address), tally.scalar, address):
        add(tally, "SQC_DCACHE_HITS")
    else:
        add(tally, "SQC_DCACHE_MISSES")
        _request_of_l2(wave, tally, number, address, u32(READ))


@routine
def _count_banks(tally: Tally, addresses: Pointer[u64], mask: u64, size: u32, use: u32) -> None:
    """A cycle serves as many lanes as fill the banks, and one dword a bank."""
    banks, dwords = u64(minimum(tally.lds_banks, _MOST_BANKS)), u64(size + 3) // 4
    together = minimum(banks // (4 if dwords == 3 else dwords), 64)
    seen, depths = stack_array(u64, _MOST_PIECES + 1), stack_array(u32, _MOST_BANKS)
    for first in range(0, 64, together):
        lanes = mask >> first & ~u64(0) >> 64 - together
        if not lanes:
            continue
        zero_bytes(depths, 4 * _MOST_BANKS)
        count, cycles, repeats = u64(0), u32(0), u64(0)
        while lanes:
            for dword in range(minimum(dwords, 4)):
                word = (addresses[first + trailing_zeros(lanes)] >> 2) + dword
                if _is_new(seen, count, word):
                    count += 1
                    depths[word % banks] += 1
                    cycles = maximum(cycles, depths[word % banks])
                elif use > WRITE:  # atomics on one place take turns
                    repeats += 1
            lanes &= lanes - 1
        add(tally, "SQ_LDS_IDX_ACTIVE", u64(cycles) + repeats // dwords)
        add(tally, "SQ_LDS_BANK_CONFLICT", u64(cycles) - 1)
        add(tally, "SQ_LDS_ADDR_CONFLICT", repeats // dwords)


def _distinct(
    addresses: Pointer[u64], mask: u64, size: u32, shift: u64, blocks: Pointer[u64]
) -> u64:
    """List the aligned blocks of 2^`shift` bytes that the lanes touch, and return their number."""
    count = u64(0)
    while mask:
        address = addresses[trailing_zeros(mask)]
        count += u64(_is_new(blocks, count, address >> shift))
        count += u64(_is_new(blocks, count, address + u64(size) - 1 >> shift))
        mask &= mask - 1
    return count


@routine
def _count_lines(
    wave: Wave, tally: Tally, number: u64, addresses: Pointer[u64], mask: u64, size: u32, use: u32
) -> None:
    blocks, l1 = stack_array(u64, _MOST_PIECES + 1), tally.l1
    add(tally, "TCP_TOTAL_READ", count_ones(mask), use)
    together = u64(tally.lanes_per_request if size <= 4 else 4)
    for first in range(0, 64, together):
        lanes = mask & (1 << together) - 1 << first
        lookups = _distinct(addresses, lanes, size, l1.line_shift, blocks)
        add(tally, "TCP_TOTAL_CACHE_ACCESSES", lookups)
    if use != READ:  # the L1 writes through
        for index in range(_distinct(addresses, mask, size, u64(_SECTOR_SHIFT), blocks)):
            add(tally, "TCP_TCC_READ_REQ", variant=use)
            _request_of_l2(wave, tally, number, blocks[index] << _SECTOR_SHIFT, use)
        return
    asked, count = stack_array(u64, _MOST_PIECES + 1), u64(0)
    for index in range(_distinct(addresses, mask, size, l1.line_shift, blocks)):
        address = blocks[index] << l1.line_shift
        if not _hits(_touch(wave, l1, number, address), l1, address):
            add(tally, "TCP_TCC_READ_REQ")
            # Requests for one line of the L2 merge.
            if _is_new(asked, count, address >> tally.l2.line_shift):
                count += 1
                _request_of_l2(wave, tally, number, address, use)


@routine
def count_vector_access(
    wave: Wave,
    tally: Tally,
    number: u64,
    base: u64,
    low: Pointer[u32],
    high: Pointer[u32],
    mask: u64,
    size: u32,
    use: u32,
) -> None:
    addresses, grid = stack_array(u64, 64), wave.launch
    in_lds, in_scratch = u64(0), u64(0)
    # Each CU has scratch of its own, which its workgroups use in turn.
    slot = number % tally.l1.count * _MOST_WAVES + u64(wave.index)
    own_scratch = slot * u64(grid.wave_size) * u64(grid.scratch_bytes)
    for lane in range(grid.wave_size):
        address = base + (u64(high[lane]) << 32 | u64(low[lane]))
        if is_shared(u32(address >> 32)):
            in_lds |= u64(1) << lane
        elif is_private(u32(address >> 32)):
            in_scratch |= u64(1) << lane
            address = SCRATCH_WINDOW + u64(scratch_place(u32(address), u32(lane), grid.wave_size))
        if address >> 32 == SCRATCH_WINDOW >> 32:
            address += own_scratch
        addresses[lane] = address
    if mask & in_lds:
        _count_banks(tally, addresses, mask & in_lds, size, use)
    if mask & ~in_lds & ~in_scratch:
        _count_lines(wave, tally, number, addresses, mask & ~in_lds & ~in_scratch, size, use)
    if mask & in_scratch:  # where a lane's dwords lie a row apart
        for _ in range((size + 3) // 4):
            _count_lines(wave, tally, number, addresses, mask & in_scratch, minimum(size, 4), use)
            for lane in range(grid.wave_size):
                addresses[lane] += u64(4 * grid.wave_size)

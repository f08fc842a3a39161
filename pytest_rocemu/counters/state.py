"""The records of the counters' native code."""

from __future__ import annotations

from pytest_rocemu.native import Pointer, Record, array, u32, u64

MOST_COUNTERS = 128


class Caches(Record):
    """Equal set-associative caches. A set lists its lines' tags, the most recently used first."""

    tags: Pointer[u64]
    count: u64
    sets: u64
    ways: u64
    line_shift: u64


class Tally(Record):
    counts: Pointer[u64] = array(MOST_COUNTERS)
    scalar: Caches
    l1: Caches
    l2: Caches
    lds_banks: u32
    lanes_per_request: u32  # of dwords or less


class Placement(Record):
    """Where a wave's workgroup would run: workgroups are dealt out in turn."""

    number: u64

"""Finds the allocation that a device address lies in."""

from pytest_rocemu.engine.machine import SCRATCH_WINDOW
from pytest_rocemu.engine.memory.poison import is_reached, reach, reach_scratch
from pytest_rocemu.engine.state import REGION_CACHE_SLOTS, Span, Wave
from pytest_rocemu.native import boolean, maximum, routine, u32, u64

_NEAR = 64 << 10


def _holds(span: Span, address: u64) -> boolean:
    return address - span.start < span.length


def _cache_slot(address: u64) -> u64:
    return (address >> 16) * 0x9E3779B97F4A7C15 >> 32 & REGION_CACHE_SLOTS - 1


def _count_starting_by(wave: Wave, address: u64) -> u64:
    low, high = u64(0), wave.runner.span_count
    while low < high:
        middle = (low + high) // 2
        if wave.runner.spans[middle].start <= address:
            low = middle + 1
        else:
            high = middle
    return low


@routine
def _search(wave: Wave, address: u64) -> Span:
    if address >> 32 == SCRATCH_WINDOW >> 32:
        reach_scratch(wave, u32(address) // wave.launch.wave_size)
        return Span(wave.scratch_span)
    count = _count_starting_by(wave, address)
    if not count or not _holds(wave.runner.spans[count - 1], address):
        return Span(0)
    wave.runner.recent_spans[_cache_slot(address)] = u64(wave.runner.spans[count - 1])
    return wave.runner.spans[count - 1]


def is_near_a_span(wave: Wave, address: u64) -> boolean:
    """Whether it lies in one, or in the gap that the runtime leaves around each."""
    count = _count_starting_by(wave, address)
    for index in range(maximum(count, 1) - 1, min(count + 1, wave.runner.span_count)):
        span = wave.runner.spans[index]
        gap = maximum(span.length // 2, _NEAR)
        if address - span.start + gap < span.length + 2 * gap:
            return boolean(True)
    return boolean(False)


def find_ready_span(wave: Wave, address: u64, size: u64, writes: boolean) -> Span:
    """As `find_span`, but also null wherever that would have to make a call."""
    span = Span(wave.runner.recent_spans[_cache_slot(address)])
    if not span or not _holds(span, address) or address - span.start + size > span.length:
        return Span(0)
    if span.writable < u64(writes) or (
        span.fresh and not is_reached(span.fresh, address + span.to_host, size)
    ):
        return Span(0)
    return span


def find_span(wave: Wave, address: u64, size: u64, writes: boolean) -> Span:
    """The span that allows this access, or null."""
    span = Span(wave.runner.recent_spans[_cache_slot(address)])
    if not span or not _holds(span, address):
        span = _search(wave, address)
    if not span or address - span.start + size > span.length or span.writable < u64(writes):
        return Span(0)
    if span.fresh:
        reach(span.fresh, address + span.to_host, size)
    return span

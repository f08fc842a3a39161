"""Finds the allocation that a device address lies in."""

from pytest_rocemu.engine.state import REGION_CACHE_SLOTS, Span, Wave
from pytest_rocemu.native import boolean, routine, u64


def _holds(span: Span, address: u64) -> boolean:
    return address - span.start < span.length


def _cache_slot(address: u64) -> u64:
    return (address >> 16) * 0x9E3779B97F4A7C15 >> 32 & REGION_CACHE_SLOTS - 1


@routine
def _search(wave: Wave, address: u64) -> Span:
    if _holds(Span(wave.scratch_span), address):
        return Span(wave.scratch_span)
    runner = wave.runner
    low, high = u64(0), runner.span_count
    while low < high:
        middle = (low + high) // 2
        span = runner.spans[middle]
        if _holds(span, address):
            runner.recent_spans[_cache_slot(address)] = u64(span)
            return span
        if span.start < address:
            low = middle + 1
        else:
            high = middle
    return Span(0)


def find_span(wave: Wave, address: u64, size: u64, writes: boolean) -> Span:
    """The span that allows this access, or null."""
    span = Span(wave.runner.recent_spans[_cache_slot(address)])
    if not span or not _holds(span, address):
        span = _search(wave, address)
    if not span or address - span.start + size > span.length or span.writable < u64(writes):
        return Span(0)
    return span

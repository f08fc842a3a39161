"""Advice on managed memory. It is equally near to all, so advice is only checked and remembered."""

import mmap
from collections.abc import Hashable

from pytest_rocemu.hip.server.api import Int, Pointer, Unsigned, api
from pytest_rocemu.hip.server.calls.pointers import CPU, NO_DEVICE, holder
from pytest_rocemu.hip.server.status import require
from pytest_rocemu.hip.server.stream import Stream
from pytest_rocemu.hip.server.thread import Thread
from pytest_rocemu.runtime.memory import SHARED_KINDS, Allocation, Kind

_ON_DEVICE, _ON_HOST = 1, (2, 3, 4)
_READ_MOSTLY, _PREFERRED_LOCATION, _ACCESSED_BY, _LAST_PREFETCH, _COHERENCY = 1, 2, 3, 4, 100
# The attribute that each piece of advice is about, and whether it sets or unsets it.
_ADVICE = {
    **{1: (_READ_MOSTLY, True), 2: (_READ_MOSTLY, False)},
    **{3: (_PREFERRED_LOCATION, True), 4: (_PREFERRED_LOCATION, False)},
    **{5: (_ACCESSED_BY, True), 6: (_ACCESSED_BY, False)},
    **{100: (_COHERENCY, True), 101: (_COHERENCY, False)},
}
_ADVICE_ON_A_DEVICE = (3, 5, 6)
_FINE, _COARSE, _MIXED = range(3)
_ATTACH_GLOBAL, _ATTACH_HOST, _ATTACH_SINGLE = 1, 2, 4
_NON_COHERENT = 0x8000_0000


def _device_at(location: int) -> int:
    """The ordinal that a `hipMemLocation` stands for."""
    ordinal, kind = divmod(location, 1 << 32)
    require(kind == _ON_DEVICE or kind in _ON_HOST)
    return ordinal if kind == _ON_DEVICE else CPU


def _check(thread: Thread, address: int, size: int, device: int = CPU) -> Allocation:
    if device != CPU:
        thread.gpu_numbered(device)
    require(size)
    return holder(thread, address, size)


def _pages(address: int, size: int) -> range:
    return range(address // mmap.PAGESIZE, (address + size - 1) // mmap.PAGESIZE + 1)


def _remember(
    thread: Thread, allocation: Allocation, topic: Hashable, pages: range, value: int
) -> None:
    advice = thread.program.advice.setdefault(allocation, {})
    kept = [
        (part, earlier)
        for old, earlier in advice.get(topic, ())
        for part in (
            range(old.start, min(old.stop, pages.start)),
            range(max(old.start, pages.stop), old.stop),
        )
        if part
    ]
    advice[topic] = [*kept, (pages, value)]


def _values(
    thread: Thread, allocation: Allocation, topic: Hashable, pages: range, default: int
) -> set[int]:
    given = thread.program.advice.get(allocation, {}).get(topic, ())
    common = [(range(max(p.start, pages.start), min(p.stop, pages.stop)), v) for p, v in given]
    has_gaps = sum(len(part) for part, _ in common) < len(pages)
    return {value for part, value in common if part} | ({default} if has_gaps else set())


@api()
def hipMemPrefetchAsync(
    thread: Thread, address: Pointer, size: int, device: Int, stream: Stream
) -> None:
    allocation = _check(thread, address, size, device)
    _remember(thread, allocation, _LAST_PREFETCH, _pages(address, size), device)


@api()
def hipMemPrefetchAsync_v2(
    thread: Thread, address: Pointer, size: int, location: int, flags: Unsigned, stream: Stream
) -> None:
    require(not flags)
    hipMemPrefetchAsync(thread, address, size, _device_at(location), stream)


@api()
def hipMemAdvise(thread: Thread, address: Pointer, size: int, advice: Int, device: Int) -> None:
    require(advice in _ADVICE)
    allocation = _check(thread, address, size, device if advice in _ADVICE_ON_A_DEVICE else CPU)
    attribute, sets = _ADVICE[advice]
    topic = (attribute, device) if attribute == _ACCESSED_BY else attribute
    value = (device if sets else NO_DEVICE) if attribute == _PREFERRED_LOCATION else int(sets)
    _remember(thread, allocation, topic, _pages(address, size), value)


@api()
def hipMemAdvise_v2(
    thread: Thread, address: Pointer, size: int, advice: Int, location: int
) -> None:
    device = _device_at(location) if advice in _ADVICE_ON_A_DEVICE else CPU
    hipMemAdvise(thread, address, size, advice, device)


@api()
def hipStreamAttachMemAsync(
    thread: Thread, stream: Stream, address: Pointer, size: int, flags: Unsigned
) -> None:
    require(
        flags in (_ATTACH_GLOBAL, _ATTACH_HOST) or (flags == _ATTACH_SINGLE and not stream.is_null)
    )
    allocation = _check(thread, address, size or 1)
    require(size in (0, allocation.size))


@api()
def hipMemRangeGetAttribute(
    thread: Thread, out: Pointer, out_size: int, attribute: Int, address: Pointer, size: int
) -> None:
    allocation, pages = _check(thread, address, size), _pages(address, size)
    require(attribute == _COHERENCY or allocation.kind is Kind.MANAGED)

    def common(topic: Hashable, default: int, if_mixed: int) -> int:
        values = _values(thread, allocation, topic, pages, default)
        return values.pop() if len(values) == 1 else if_mixed

    if attribute == _ACCESSED_BY:
        require(out_size and not out_size % 4 and out_size <= mmap.PAGESIZE)
        devices = *range(len(thread.program.gpus)), CPU
        answers = [each for each in devices if common((attribute, each), 0, 0)]
        answers += [NO_DEVICE] * (out_size // 4)
    else:
        defaults = {
            _READ_MOSTLY: (0, 0),
            _PREFERRED_LOCATION: (NO_DEVICE, NO_DEVICE),
            _LAST_PREFETCH: (NO_DEVICE, NO_DEVICE),
            _COHERENCY: (_grain_of(allocation), _MIXED),
        }
        require(out_size == 4 and attribute in defaults)
        answers = [common(attribute, *defaults[attribute])]
    for index in range(out_size // 4):
        thread.remote.write_int(out + 4 * index, answers[index])


def _grain_of(allocation: Allocation) -> int:
    if allocation.kind in SHARED_KINDS:
        return _COARSE if allocation.flags & _NON_COHERENT else _FINE
    return _FINE if allocation.flags else _COARSE


@api()
def hipMemRangeGetAttributes(
    thread: Thread,
    outs: Pointer,
    out_sizes: Pointer,
    attributes: Pointer,
    count: int,
    address: Pointer,
    size: int,
) -> None:
    require(count and holder(thread, address).kind is Kind.MANAGED)
    remote = thread.remote
    wanted = remote.read_words(outs, count), remote.read_words(out_sizes, count)
    for out, out_size, attribute in zip(*wanted, remote.read_ints(attributes, count), strict=True):
        require(out)
        hipMemRangeGetAttribute(thread, out, out_size, attribute, address, size)

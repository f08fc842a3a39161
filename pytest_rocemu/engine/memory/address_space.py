"""The allocations that one client's kernels may touch on one GPU."""

import bisect
import ctypes
import struct
import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol

from pytest_rocemu.errors import RocemuError

_SPAN = struct.Struct("<6Q")  # a `state.Span`
_REMEMBERED_FREES = 1024
_NEAR = 1 << 32
_NAP_SECONDS = 0.0001


class Fresh(Protocol):
    address: int  # of a `state.FreshMemory`


class Region(NamedTuple):
    start: int
    size: int
    host_address: int
    writable: bool = True
    label: str = ""
    fresh: Fresh | None = None
    is_the_runtimes: bool = False  # so ROCm's device library manages it

    def __str__(self) -> str:
        return f"{self.label or 'an allocation'} ({self.size} bytes at {self.start:#x})"


class SpanTable:
    """An unchanging copy of the regions, for native code."""

    def __init__(self, spans: bytearray, regions: list[Region]) -> None:
        self._regions = regions.copy()  # the spans point into them
        self._spans = (ctypes.c_char * len(spans)).from_buffer_copy(spans)

    def install(self, runner: Any) -> None:
        runner.spans = ctypes.addressof(self._spans)
        runner.span_count = len(self._spans) // _SPAN.size
        ctypes.memset(runner.recent_spans, 0, ctypes.sizeof(runner.recent_spans))


class AddressSpace:
    """Running kernels see a change from their next time slice on."""

    def __init__(self) -> None:
        self.explain_forbidden: Callable[[int], str | None] = lambda address: None
        """Says so if an address belongs to another GPU."""
        self.in_use: dict[int, tuple[SpanTable, bool]] = {}
        """For each thread in a slice: its table, and whether its waves have polled memory."""
        self._lock = threading.RLock()
        self._regions: list[Region] = []
        self._spans = bytearray()
        self._freed: deque[Region] = deque(maxlen=_REMEMBERED_FREES)
        self._table: SpanTable | None = None

    def map(self, region: Region) -> None:
        to_host = (region.host_address - region.start) % (1 << 64)
        fresh = region.fresh.address if region.fresh else 0
        with self._lock:
            index = self._index_at(region.start) + 1
            for other in self._regions[max(index - 1, 0) : index + 1]:
                if region.start - other.size < other.start < region.start + region.size:
                    raise RocemuError(f"Cannot map {region}, since it overlaps {other}.")
            self._regions.insert(index, region)
            place = index * _SPAN.size
            self._spans[place:place] = _SPAN.pack(
                region.start, region.size, to_host, region.writable, fresh, region.is_the_runtimes
            )
            self._table = None

    def unmap(self, start: int, *, is_freed: bool = True) -> None:
        with self._lock:
            index = self._index_at(start)
            if index < 0 or self._regions[index].start != start:
                raise KeyError(f"no region starts at {start:#x}")
            region = self._regions.pop(index)
            if is_freed:
                self._freed.append(region)
            del self._spans[index * _SPAN.size : (index + 1) * _SPAN.size]
            self._table = None

    def replace(self, old: Sequence[Region], new: Sequence[Region]) -> None:
        """In one step, as running kernels see it."""
        with self._lock:
            for region in old:
                self.unmap(region.start, is_freed=False)
            for region in new:
                self.map(region)

    @property
    def table(self) -> SpanTable:
        with self._lock:
            if self._table is None:
                self._table = SpanTable(self._spans, self._regions)
            return self._table

    def enter(self, thread: int, has_polled: bool) -> SpanTable:
        """The table for a slice, after which the thread removes itself from `in_use`."""
        with self._lock:
            self.in_use[thread] = (table := self.table), has_polled
        return table

    def wait_until_seen(self, *, by_pollers_only: bool = False) -> None:
        """Call it before the host can hand a new address to a kernel that is running."""
        for thread, held in self.in_use.copy().items():
            table, has_polled = held
            if (has_polled or not by_pollers_only) and table is not self._table:
                while self.in_use.get(thread) is held:
                    time.sleep(_NAP_SECONDS)

    def read(self, address: int, size: int) -> bytes:
        """`size` bytes, of which those outside the region at `address` are zero."""
        with self._lock:
            index = self._index_at(address)
            start, length, host_address = self._regions[index][:3] if index >= 0 else (0, 0, 0)
            inside = max(0, min(size, start + length - address))
            return ctypes.string_at(host_address + address - start, inside).ljust(size, b"\0")

    def explain(self, address: int, size: int) -> tuple[str, str]:
        """What is wrong with an access that was refused, and where it lies."""
        if place := self.explain_forbidden(address):
            return "forbidden", place
        with self._lock:
            index = self._index_at(address)
            neighbours, freed = self._regions[max(index, 0) : index + 2], list(self._freed)

        def distance(region: Region) -> int:
            return max(region.start - address, address - region.start - region.size + 1, 0)

        nearest = min(neighbours, key=distance, default=None)
        if nearest and distance(nearest) == 0:
            excess = address + size - nearest.start - nearest.size
            if excess <= 0:
                return "forbidden", f"It lies in {nearest}, which is read-only."
            return "out-of-bounds", f"It runs {excess} bytes past the end of {nearest}."
        for region in reversed(freed):
            if distance(region) == 0:
                return "use after free:", f"It lies in {region}, which was freed."
        if nearest is None or distance(nearest) > _NEAR:
            kind = "a null pointer" if address < _NEAR else "a host or stray pointer"
            return "out-of-bounds", f"It is near no allocation of this device: is it {kind}?"
        if address < nearest.start:
            return "out-of-bounds", f"It lies {distance(nearest)} bytes before {nearest}."
        return "out-of-bounds", f"It lies {distance(nearest) - 1} bytes past the end of {nearest}."

    def region_at(self, address: int) -> Region | None:
        with self._lock:
            index = self._index_at(address)
            region = self._regions[index] if index >= 0 else None
        return region if region and address < region.start + region.size else None

    def _index_at(self, address: int) -> int:
        """Of the last region that starts at or before `address`."""
        return bisect.bisect(self._regions, (address + 1,)) - 1

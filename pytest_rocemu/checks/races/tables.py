"""The host memory of the race check. Fresh pages would cost a small launch more than its run."""

import mmap
import resource
import threading

from pytest_rocemu.checks.races.state import (
    MOST_EVENTS,
    SHADOW_SLOTS,
    Event,
    Ids,
    Races,
    Reached,
    Shadow,
)
from pytest_rocemu.engine.pages import Pages

_CELL_BYTES = 128 << 30
_HUGE_CELLS = 4 << 20, 1 << 30  # a small launch stays below, and a sparse one costs no more
_MOST_KEPT_PAGES = 1 << 13
_MOST_KEPT_TABLES = 2

_thread = threading.local()
_spare: list["Tables"] = []


class Tables:
    """One launch uses them at a time, on one thread."""

    def __init__(self) -> None:
        self._events, self._ids, self._reached = (
            Pages(record.size() * (MOST_EVENTS + 1)) for record in (Event, Ids, Reached)
        )
        self._shadows, self._cells = Pages(Shadow.size() * SHADOW_SLOTS), Pages(_CELL_BYTES)
        self._pages_touched = 0
        self._has_huge_pages = False
        self.races = Races.new()

    @classmethod
    def take(cls) -> "Tables":
        try:
            return _spare.pop()._renewed()
        except IndexError:
            return cls()._renewed()

    def _renewed(self) -> "Tables":
        first = self.races.last + 1
        self.races = Races.new(
            first=first,
            last=first,
            events=self._events.address - first * Event.size(),
            ids=self._ids.address,
            reached=self._reached.address,
            shadows=self._shadows.address,
            free_cells=self._cells.address,
            free_bytes=_CELL_BYTES,
            search=self.races.search,
        )
        return self

    def expect_whole_launch(self) -> None:
        if not self._has_huge_pages:
            self._has_huge_pages = True
            self._cells.prefer_huge_pages(*_HUGE_CELLS)

    def give_back(self) -> None:
        if _CELL_BYTES - self.races.free_bytes > _MOST_KEPT_PAGES * mmap.PAGESIZE:
            self._pages_touched += _new_page_faults()
        is_worn = max(self.races.last + 1, self.races.search) >= MOST_EVENTS
        events_bytes = (self.races.last - self.races.first) * Event.size()
        is_small = max(self._pages_touched, events_bytes // mmap.PAGESIZE) <= _MOST_KEPT_PAGES
        if self._has_huge_pages:
            is_small &= _CELL_BYTES - self.races.free_bytes <= _HUGE_CELLS[0]
        if is_small and not is_worn and len(_spare) < _MOST_KEPT_TABLES:
            _spare.append(self)


def _new_page_faults() -> int:
    """No fewer than the pages that this thread has touched first, since it last asked."""
    before = getattr(_thread, "faults", 0)
    _thread.faults = resource.getrusage(resource.RUSAGE_THREAD).ru_minflt
    return int(_thread.faults - before)

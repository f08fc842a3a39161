"""A trace's records, sorted on disk, so that their number does not decide how much memory it takes.

They come from a program, and from the devices that its processes opened by themselves.
"""

import contextlib
import dataclasses
import itertools
import sqlite3
from collections.abc import Collection, Iterable, Iterator
from typing import Any

import msgpack

from pytest_rocemu.device.events import (
    Call,
    Copy,
    Event,
    Finding,
    MemoryEvent,
    Started,
    decode,
    encode,
)
from pytest_rocemu.device.records import Dispatch
from pytest_rocemu.errors import RocemuError
from pytest_rocemu.runtime.journal import Source
from pytest_rocemu.targets import Target

_COLUMNS = "domain, pid, start, duration, name, symbol, arch, source, fields"


def operation_name(record: Copy | MemoryEvent) -> str:
    if isinstance(record, Copy):
        return f"MEMORY_COPY_{record.direction}"
    return f"MEMORY_ALLOCATION_{record.operation}"


class Store:
    """A trace describes GPUs of one kind: `target`, or if nothing ran there, the first one used."""

    def __init__(self, events: Iterable[tuple[Source, Event]], target: Target, gpus: int) -> None:
        self.started: dict[int, Started] = {}
        self.cut_off: list[str] = []
        """The reports of traces that reached their limit."""
        self._last_correlations: dict[Source, int] = {}
        self._source_numbers: dict[Source, int] = {}
        self.database = sqlite3.connect("")  # A temporary file.
        with self._disk_errors(), self.database:
            self.database.execute(f"CREATE TABLE records ({_COLUMNS})")
            marks = ", ".join("?" * len(_COLUMNS.split()))
            self.database.executemany(f"INSERT INTO records VALUES ({marks})", self._rows(events))
            used = [source.target for source in self._source_numbers]
            self.target = target if not used or target.arch in (t.arch for t in used) else used[0]
            self.database.execute("DELETE FROM records WHERE arch != ?", [self.target.arch])
            self.database.execute("CREATE INDEX in_order ON records (pid, domain, start)")
        self.left_out = {each.product for each in used if each.arch != self.target.arch}
        kept = [source for source in self._source_numbers if source.target.arch == self.target.arch]
        self.gpus = max([gpus, *(source.gpus for source in kept)])
        # Each source counts its calls from 1.
        self._offsets = [0, *itertools.accumulate(self._last_correlations.values())]
        query = "SELECT pid FROM records GROUP BY pid ORDER BY min(start)"
        self.pids: list[int] = [pid for (pid,) in self.database.execute(query)]

    def close(self) -> None:
        self.database.close()

    def records(self, pids: Collection[int], domains: Collection[str]) -> Iterator[Any]:
        """In the order of their starts."""
        query = f"SELECT source, fields FROM {self.selection(pids, domains)} ORDER BY start"
        with self._disk_errors():
            for source, fields in self.database.execute(query):
                record: Any = decode(msgpack.unpackb(fields, use_list=False))
                if offset := self._offsets[source]:
                    change = dataclasses.replace if isinstance(record, Dispatch) else _replace
                    record = change(record, correlation=record.correlation + offset)
                yield record

    def selection(self, pids: Collection[int], domains: Collection[str]) -> str:
        """What follows FROM in a query. `domains` are our own words."""
        listed = ", ".join(f"'{domain}'" for domain in domains)
        return f"records WHERE pid IN ({', '.join(map(str, pids))}) AND domain IN ({listed})"

    def _rows(self, events: Iterable[tuple[Source, Event]]) -> Iterator[tuple[Any, ...]]:
        for source, event in events:
            if isinstance(event, Started):
                self.started[event.pid] = event
            elif isinstance(event, Finding) and event.check == "trace":
                self.cut_off.append(event.report)
            # What happened while tracing was paused has no cause.
            elif isinstance(event, Call | Copy | MemoryEvent | Dispatch) and event.correlation:
                number = self._source_numbers.setdefault(source, len(self._source_numbers))
                last = self._last_correlations.get(source, 0)
                self._last_correlations[source] = max(last, event.correlation)
                domain, name, symbol = _names(event)
                span = event.start, event.end - event.start
                fields = msgpack.packb(encode(event))
                yield domain, event.pid, *span, name, symbol, source.target.arch, number, fields

    @contextlib.contextmanager
    def _disk_errors(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.OperationalError as error:
            remedy = "Set TMPDIR to a folder with more room."
            raise RocemuError(f"Cannot sort the trace: {error}. {remedy}") from None


def _replace(record: Any, **changes: int) -> Any:
    return record._replace(**changes)


def _names(record: Call | Copy | MemoryEvent | Dispatch) -> tuple[str, str, str | None]:
    """Its domain, its name, and a kernel's symbol."""
    if isinstance(record, Dispatch):
        return "kernel", record.kernel, record.symbol
    if isinstance(record, Call):
        return record.domain, record.name, None
    domain = "memory_copy" if isinstance(record, Copy) else "memory_allocation"
    return domain, operation_name(record), None

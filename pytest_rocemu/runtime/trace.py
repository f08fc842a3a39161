"""What a traced program or device did."""

from collections.abc import Iterable
from fnmatch import fnmatchcase
from typing import Any, TypeVar

from pytest_rocemu.device.events import Call, Copy, Event, MemoryEvent
from pytest_rocemu.device.records import Dispatch

_Record = TypeVar("_Record", Call, Copy, MemoryEvent, Dispatch)


class Trace:
    """The records of a program and its children, each kind in the order of their starts."""

    def __init__(self, events: Iterable[Event]) -> None:
        self.events = list(events)
        self.calls = self._in_order(Call)
        self.copies = self._in_order(Copy)
        self.memory_events = self._in_order(MemoryEvent)
        self.kernels = self._in_order(Dispatch)

    @property
    def pids(self) -> list[int]:
        kinds = self.calls, self.kernels, self.copies, self.memory_events
        return list({record.pid: None for records in kinds for record in records})

    def find(self, name: str = "*", **fields: Any) -> list[Call]:
        """The calls whose name matches a glob, and whose other `fields` have these values."""
        named = (call for call in self.calls if fnmatchcase(call.name, name))
        return [call for call in named if all(getattr(call, k) == v for k, v in fields.items())]

    def kernels_of(self, call: Call) -> list[Dispatch]:
        return [kernel for kernel in self.kernels if kernel.correlation == call.correlation]

    def copies_of(self, call: Call) -> list[Copy]:
        return [copy for copy in self.copies if copy.correlation == call.correlation]

    def __repr__(self) -> str:
        counts = len(self.calls), len(self.kernels), len(self.copies)
        return "<Trace of {} calls, {} kernels and {} copies>".format(*counts)

    def _in_order(self, kind: type[_Record]) -> list[_Record]:
        """What happened while tracing was paused has no cause."""
        records = (each for each in self.events if isinstance(each, kind) and each.correlation)
        return sorted(records, key=lambda record: record.start)

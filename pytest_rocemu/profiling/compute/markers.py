"""The rows of an operator trace, in rocprof-compute's stacked encoding."""

import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from pytest_rocemu.profiling.compute.collection import Row
from pytest_rocemu.runtime.journal import Scope

COLUMNS = (
    *("Domain", "Function", "Process_Id", "Thread_Id", "Correlation_Id", "GUID"),
    *("Start_Timestamp", "End_Timestamp", "Backend"),
)

_ESCAPES = str.maketrans({"%": "%25", "/": "%2F", "|": "%7C", "#": "%23"})


@dataclass
class _Range:
    id: int
    names: list[str]
    contexts: list[str]
    pid: int
    backend: str
    start: int
    end: int


class Markers:
    """A range for each call that launched a kernel. It spans those kernels' timestamps."""

    def __init__(self, rows: Sequence[Row]) -> None:
        self.correlation_ids: dict[int, int] = {}
        """By dispatch id: that of the innermost range around it."""
        self._ranges: dict[object, _Range] = {}
        self._calls: Counter[tuple[str, str]] = Counter()
        for row in rows:
            if operator := row.entry.operator:
                outer = None
                for scope in operator.scopes:
                    call = scope.call or -operator.number
                    key = row.entry.pid, outer and outer.id, scope._replace(call=call)
                    if key not in self._ranges:
                        self._ranges[key] = self._open(scope, outer, row, operator.backend)
                    outer = self._ranges[key]
                    outer.end = row.end
                    self.correlation_ids[row.id] = outer.id

    def rows(self, guid: str) -> list[list[object]]:
        return [
            [
                *("MARKER_CORE_RANGE_API", f"{'/'.join(one.names)}:{'/'.join(one.contexts)}"),
                *(one.pid, one.pid, one.id, guid, one.start, one.end, one.backend),
            ]
            for one in self._ranges.values()
        ]

    def _open(self, scope: Scope, outer: _Range | None, row: Row, backend: str) -> _Range:
        name = scope.name.translate(_ESCAPES)
        location = f"{os.path.basename(scope.file).translate(_ESCAPES) or 'unknown'}:{scope.line}"
        self._calls[name, location] += 1
        context = f"#{self._calls[name, location]}@{location}"
        names, contexts = (outer.names, outer.contexts) if outer else ([], [])
        calls = [*names, name], [*contexts, context]
        return _Range(len(self._ranges) + 1, *calls, row.entry.pid, backend, row.start, row.end)

"""Calls and durations by name, as `--stats` reports them."""

import math
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from pytest_rocemu.profiling.tracing.recording import Recording

_DOMAINS = {"kernel": "KERNEL_DISPATCH"}


def statistics(recording: Recording) -> dict[str, list[dict[str, Any]]]:
    """A table for each kind of record that there is, and `domain`, which compares the kinds."""
    spans = recording.named_spans()
    spans["domain"] = [
        (_DOMAINS.get(table, table.upper()), duration)
        for table, named in spans.items()
        for _, duration in named
    ]
    return {table: _rows(named) for table, named in spans.items() if named}


def _rows(spans: Iterable[tuple[str, int]]) -> list[dict[str, Any]]:
    by_name = defaultdict(list)
    for name, duration in spans:
        by_name[name].append(duration)
    everything = sum(map(sum, by_name.values()))
    rows = []
    for name, durations in sorted(by_name.items(), key=lambda item: -sum(item[1])):
        total, calls = sum(durations), len(durations)
        squares = sum((duration - total / calls) ** 2 for duration in durations)
        rows.append({
            "Name": name,
            "Calls": calls,
            "TotalDurationNs": total,
            "AverageNs": round(total / calls, 6),
            "Percentage": round(100 * total / max(everything, 1), 4),
            "MinNs": min(durations),
            "MaxNs": max(durations),
            "StdDev": round(math.sqrt(squares / max(calls - 1, 1)), 6),
        })  # fmt: skip
    return rows

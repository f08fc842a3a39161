"""Calls and durations by name, as `--stats` reports them."""

import math
from collections.abc import Iterator
from typing import Any

from pytest_rocemu.profiling.tracing.recording import TABLES, Recording

Row = dict[str, Any]

_TITLES = {table: table.upper() for table in TABLES} | {"kernel": "KERNEL_DISPATCH"}
_TABLE_OF = {domain: table for table, domains in TABLES.items() for domain in domains}


def titles(recording: Recording) -> dict[str, str]:
    """Of the tables that have records."""
    query = f"SELECT DISTINCT domain FROM {recording.selection(*_TABLE_OF)}"
    found = {_TABLE_OF[domain] for (domain,) in recording.store.database.execute(query)}
    return {table: title for table, title in _TITLES.items() if table in found}


def statistics(recording: Recording) -> dict[str, Iterator[Row]]:
    """A table for each kind of record that there is, and `domain`, which compares the kinds."""
    tables = {table: by_name(recording, table) for table in titles(recording)}
    if tables:
        tables["domain"] = _rows(recording, "title(domain)", *tables)
    return {table: (row for _, row in rows) for table, rows in tables.items()}


def by_name(recording: Recording, *tables: str) -> Iterator[tuple[str, Row]]:
    """Each row, the longest first, with the title of its table."""
    return _rows(recording, "shown(name, symbol)", *tables)


def _rows(recording: Recording, key: str, *tables: str) -> Iterator[tuple[str, Row]]:
    database = recording.store.database
    database.create_function("shown", 2, recording.shown_name)
    database.create_function("title", 1, lambda domain: _TITLES[_TABLE_OF[domain]])
    records = recording.selection(*(domain for table in tables for domain in TABLES[table]))
    ((everything,),) = database.execute(f"SELECT total(duration) FROM {records}")
    figures = "count(), sum(duration), min(duration), max(duration), total(duration * duration)"
    query = f"SELECT title(domain), {key}, {figures} FROM {records} GROUP BY 1, 2 ORDER BY 4 DESC"
    for title, name, calls, total, least, most, squares in database.execute(query):
        variance = max(0, squares - total * total / calls) / max(calls - 1, 1)
        yield title, {
            "Name": name,
            "Calls": calls,
            "TotalDurationNs": total,
            "AverageNs": round(total / calls, 6),
            "Percentage": round(100 * total / max(everything, 1), 4),
            "MinNs": least,
            "MaxNs": most,
            "StdDev": round(math.sqrt(variance), 6) if least < most else 0.0,
        }  # fmt: skip

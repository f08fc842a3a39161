"""An analysis as data, with the columns of rocprof-compute's views: CSV files, or a database."""

import contextlib
import csv
import math
import sqlite3
import statistics
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from pytest_rocemu.profiling.compute.cells import as_text
from pytest_rocemu.profiling.compute.metrics import Evaluator
from pytest_rocemu.profiling.compute.report import Style
from pytest_rocemu.profiling.compute.selection import Selection
from pytest_rocemu.profiling.compute.workload import Workload

Row = tuple[object, ...]

_WORKLOAD, _KERNEL = "workload_id workload_name", "kernel_uuid kernel_name"
_METRIC = "metric_name metric_id table_name sub_table_name unit value_name value"
_DURATIONS = " ".join(f"duration_ns_{name}" for name in ("sum", "min", "max", "median", "mean"))
VIEWS = {
    "kernel": f"{_WORKLOAD} {_KERNEL} dispatch_count {_DURATIONS}".split(),
    "kernel_metric": f"{_WORKLOAD} {_KERNEL} {_METRIC}".split(),
    "workload_metric": f"{_WORKLOAD} {_METRIC}".split(),
}


def view_rows(
    selections: Sequence[Selection], blocks: Sequence[str], style: Style
) -> dict[str, list[Row]]:
    views: dict[str, list[Row]] = {name: [] for name in VIEWS}
    for number, selection in enumerate(selections, start=1):
        workload = selection.chosen()
        whose = number, str(workload.path)
        views["workload_metric"] += [(*whose, *row) for row in _metrics(workload, blocks, style)]
        for name, count, times in workload.top_kernels():
            kernel = *whose, len(views["kernel"]) + 1, name
            measures = sum, min, max, statistics.median, statistics.fmean
            views["kernel"].append(
                (*kernel, count, *(f(times) if times else None for f in measures))
            )
            own = replace(workload, samples=[s for s in workload.samples if s.kernel == name])
            views["kernel_metric"] += [(*kernel, *row) for row in _metrics(own, blocks, style)]
    return views


def _metrics(workload: Workload, blocks: Sequence[str], style: Style) -> Iterator[Row]:
    definitions = workload.catalogue
    evaluator = Evaluator(definitions, workload.specs, workload.samples)
    for metric in definitions.chosen(blocks):
        table = metric.id.rpartition(".")[0]
        titles = definitions.titles[table.partition(".")[0]], definitions.titles[table]
        figures = style.figures(evaluator, metric)
        for name, value in figures.items() if math.isfinite(figures["Avg"]) else ():
            if math.isfinite(value):
                yield metric.name, metric.id, *titles, style.unit(metric), name, value


def write_csv_files(folder: Path, views: dict[str, list[Row]]) -> None:
    folder.mkdir()
    for name, rows in views.items():
        with (folder / f"{name}.csv").open("w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows([VIEWS[name], *(map(as_text, row) for row in rows)])


def write_database(path: Path, views: dict[str, list[Row]]) -> None:
    try:
        with contextlib.closing(sqlite3.connect(path)) as database, database:
            for name, rows in views.items():
                table, marks = f"compute_{name}_view", ", ".join("?" * len(VIEWS[name]))
                database.execute(f"CREATE TABLE {table} ({', '.join(VIEWS[name])})")
                database.executemany(f"INSERT INTO {table} VALUES ({marks})", rows)
    except sqlite3.OperationalError as error:
        raise OSError(0, str(error)) from None

"""Writes a workload's files."""

import csv
import dataclasses
import gzip
import io
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from pytest_rocemu.profiling.compute import markers
from pytest_rocemu.profiling.compute.collection import HARDWARE_BLOCKS, MAX_PASSES, Collection, Row
from pytest_rocemu.profiling.compute.layouts import LAUNCH_COLUMNS
from pytest_rocemu.profiling.compute.roofline import CEILINGS_FILE
from pytest_rocemu.profiling.compute.roofline_picture import roofline_svg
from pytest_rocemu.profiling.compute.system_files import ceilings_row, system_row
from pytest_rocemu.profiling.compute.workload import (
    CONFIG_FILE,
    COUNTER_FILE,
    SYSTEM_FILE,
    load_workload,
)
from pytest_rocemu.profiling.compute.yaml_files import write_yaml

PICTURE = "roofline.svg"

_GUID = "rocemu"
_TIMES = "Start_Timestamp", "End_Timestamp"
_WIDE_COLUMNS = "Dispatch_ID", "Kernel_Name", "GPU_ID", *LAUNCH_COLUMNS, *_TIMES
_LONG_COLUMNS = (
    *("GPU_ID", "GUID", "Correlation_Id", "Dispatch_ID", *LAUNCH_COLUMNS, "Kernel_Name", *_TIMES),
    *("Kernel_ID", "Counter_Name", "Counter_Value"),
)


def file_names(options: Mapping[str, Any]) -> list[str]:
    """All that `write_files` may write for a `Request` with these fields."""
    names = [SYSTEM_FILE, CONFIG_FILE, COUNTER_FILE, "timestamps.csv"]
    names += [] if options["no_roof"] else [CEILINGS_FILE, PICTURE]
    for number in range(MAX_PASSES if options["iteration_multiplexing"] else 1):
        name = f"pmc_perf_{number}"
        if options["format_rocprof_output"] == "csv":
            names += [f"perfmon/{name}.txt"]
        else:
            names += [f"perfmon/{name}.yaml", f"results_{name}.csv.gz"]
        if options["operators"]:
            tables = "counter_collection", "marker_api_trace"
            names += [f"ml_api_trace_{name}_{table}.csv.gz" for table in tables]
    return names


def write_files(folder: Path, collection: Collection) -> None:
    """Into an empty folder."""
    request, target = collection.request, collection.target
    system = system_row(target, request)
    _write_csv(folder / SYSTEM_FILE, list(system), [map(_as_text, system.values())])
    _write_config(folder, collection)
    _write_counters(folder, collection)
    if not request.no_roof:
        ceilings = ceilings_row(target)
        device = max(0, request.device)
        _write_csv(folder / CEILINGS_FILE, ["device", *ceilings], [[device, *ceilings.values()]])
        if collection.rows:
            drawing = request.mem_level, request.sort, request.kernel_names
            picture = roofline_svg(load_workload(folder), *drawing)
            (folder / PICTURE).write_text(picture, encoding="utf-8")


def _write_config(folder: Path, collection: Collection) -> None:
    config = dataclasses.asdict(collection.request)
    blocks = config.pop("blocks")
    config["filter_blocks"] = [block for block in blocks if block not in HARDWARE_BLOCKS]
    config |= {"mode": "profile", "emulated": True}
    write_yaml(folder / CONFIG_FILE, config)
    (folder / "perfmon").mkdir()
    for number, names in enumerate(collection.counter_sets):
        path, headings = folder / f"perfmon/pmc_perf_{number}", list(map(_heading, names))
        if collection.request.format_rocprof_output == "csv":
            path.with_suffix(".txt").write_text(f"pmc: {' '.join(headings)}\n")
        else:
            write_yaml(path.with_suffix(".yaml"), {"jobs": [{"pmc": headings}]})


def _write_counters(folder: Path, collection: Collection) -> None:
    rows, sets, request = collection.rows, collection.counter_sets, collection.request
    trace = markers.Markers(rows)
    kernels = dict.fromkeys(row.entry.dispatch.kernel for row in rows)
    kernel_ids = {kernel: number for number, kernel in enumerate(kernels)}

    def long_rows(rows: Sequence[Row]) -> Iterator[Sequence[object]]:
        for row in rows:
            dispatch = row.entry.dispatch
            cells = (
                *(dispatch.gpu, _GUID, trace.correlation_ids.get(row.id, 0), row.id),
                *(*row.launch.values(), _as_text(dispatch.kernel), row.start, row.end),
                kernel_ids[dispatch.kernel],
            )
            for name in sets[row.counter_set]:
                yield *cells, _heading(name), dispatch.counters[name]

    _write_csv(folder / "timestamps.csv", _WIDE_COLUMNS, (_wide_row(row, ()) for row in rows))
    if request.format_rocprof_output == "csv":
        header = [*_WIDE_COLUMNS, *map(_heading, sets[0])]
        _write_csv(folder / COUNTER_FILE, header, (_wide_row(row, sets[0]) for row in rows))
    else:  # Older versions of rocprof-compute read this file, and newer ones the passes.
        _write_csv(folder / COUNTER_FILE, _LONG_COLUMNS, long_rows(rows))
    for number in range(len(sets)):
        own, name = [row for row in rows if row.counter_set == number], f"pmc_perf_{number}"
        if request.format_rocprof_output != "csv":
            _write_csv(folder / f"results_{name}.csv.gz", _LONG_COLUMNS, long_rows(own))
        if request.operators:
            prefix = folder / f"ml_api_trace_{name}"
            _write_csv(f"{prefix}_counter_collection.csv.gz", _LONG_COLUMNS, long_rows(own))
            ranges = (map(_as_text, cells) for cells in trace.rows(_GUID))
            _write_csv(f"{prefix}_marker_api_trace.csv.gz", markers.COLUMNS, ranges)


def _wide_row(row: Row, counters: Sequence[str]) -> list[object]:
    dispatch = row.entry.dispatch
    launch = row.id, _as_text(dispatch.kernel), dispatch.gpu, *row.launch.values()
    return [*launch, row.start, row.end, *(dispatch.counters[name] for name in counters)]


def _heading(counter: str) -> str:
    """Profilers add up the instances of these blocks, and say so in the name."""
    return f"{counter}_sum" if counter.startswith(("TA_", "TD_", "TCP_", "TCC_")) else counter


def _as_text(cell: object) -> object:
    """A spreadsheet would run a cell that starts like a formula."""
    return f"'{cell}" if isinstance(cell, str) and re.match(r"\s*[-=+@']", cell) else cell


def _write_csv(path: Path | str, header: Sequence[str], rows: Iterable[Iterable[object]]) -> None:
    with open(path, "wb") as file:
        packed = gzip.GzipFile("", "wb", 1, file, mtime=0) if str(path).endswith(".gz") else file
        with io.TextIOWrapper(packed, "utf-8", "backslashreplace", newline="") as text:
            writer = csv.writer(text, lineterminator="\n")
            writer.writerow(header)
            writer.writerows(rows)

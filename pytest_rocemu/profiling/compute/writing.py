"""Writes a workload's files."""

import csv
import dataclasses
import gzip
import io
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from pytest_rocemu.profiling.compute import markers
from pytest_rocemu.profiling.compute.cells import as_text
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
from pytest_rocemu.profiling.rdna_counters import is_rdna35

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
    _write_csv(folder / SYSTEM_FILE, list(system), [map(as_text, system.values())])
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
        path = folder / f"perfmon/pmc_perf_{number}"
        headings = [_heading(name, collection) for name in names]
        if collection.request.is_for_older_versions:
            path.with_suffix(".txt").write_text(f"pmc: {' '.join(headings)}\n")
        else:
            write_yaml(path.with_suffix(".yaml"), {"jobs": [{"pmc": headings}]})


def _write_counters(folder: Path, collection: Collection) -> None:
    rows, sets, request = collection.rows, collection.counter_sets, collection.request
    trace, first_id = markers.Markers(rows), int(not request.is_for_older_versions)
    headings = {name: _heading(name, collection) for names in sets for name in names}
    kernels = dict.fromkeys(row.entry.dispatch.kernel for row in rows)
    kernel_ids = {kernel: number for number, kernel in enumerate(kernels)}

    def long_rows(rows: Sequence[Row]) -> Iterator[Sequence[object]]:
        for row in rows:
            dispatch = row.entry.dispatch
            cells = (
                *(dispatch.gpu, _GUID, trace.correlation_ids.get(row.id, 0), first_id + row.id),
                *(*row.launch.values(), as_text(dispatch.kernel), row.start, row.end),
                kernel_ids[dispatch.kernel],
            )
            for name in sets[row.counter_set]:
                yield *cells, headings[name], row.counters[name]

    def wide_rows(counters: Sequence[str]) -> Iterator[Sequence[object]]:
        for row in rows:
            dispatch = row.entry.dispatch
            launch = first_id + row.id, as_text(dispatch.kernel), dispatch.gpu, *row.launch.values()
            yield *launch, row.start, row.end, *map(row.counters.get, counters)

    _write_csv(folder / "timestamps.csv", _WIDE_COLUMNS, wide_rows(()))
    if not request.iteration_multiplexing:
        header = [*_WIDE_COLUMNS, *headings.values()]
        _write_csv(folder / COUNTER_FILE, header, wide_rows(sets[0]))
    for number in range(len(sets)):
        own, name = [row for row in rows if row.counter_set == number], f"pmc_perf_{number}"
        if not request.is_for_older_versions:
            _write_csv(folder / f"results_{name}.csv.gz", _LONG_COLUMNS, long_rows(own))
        if request.operators:
            prefix = folder / f"ml_api_trace_{name}"
            _write_csv(f"{prefix}_counter_collection.csv.gz", _LONG_COLUMNS, long_rows(own))
            ranges = (map(as_text, cells) for cells in trace.rows(_GUID))
            _write_csv(f"{prefix}_marker_api_trace.csv.gz", markers.COLUMNS, ranges)


def _heading(counter: str, collection: Collection) -> str:
    """Profilers add up the instances of these blocks, and say so in the name."""
    summed = ["TA", "TD", "TCP", "TCC", "GL2C"]
    if is_rdna35(collection.target.arch) and not collection.request.is_for_older_versions:
        summed += ["SQ", "SQC"]
    return f"{counter}_sum" if counter.partition("_")[0] in summed else counter


def _write_csv(path: Path | str, header: Sequence[str], rows: Iterable[Iterable[object]]) -> None:
    with open(path, "wb") as file:
        packed = gzip.GzipFile("", "wb", 1, file, mtime=0) if str(path).endswith(".gz") else file
        with io.TextIOWrapper(packed, "utf-8", "backslashreplace", newline="") as text:
            writer = csv.writer(text, lineterminator="\n")
            writer.writerow(header)
            writer.writerows(rows)

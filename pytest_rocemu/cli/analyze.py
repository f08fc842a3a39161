"""`rocemu analyze`: prints what a workload folder says, whether ours or a real GPU's."""

import argparse
import math
import os
import re
import sys
from pathlib import Path
from typing import Any

from pytest_rocemu.cli import print_text
from pytest_rocemu.cli.compute_options import add_shared_options, warn
from pytest_rocemu.errors import RocemuError
from pytest_rocemu.profiling.compute.filters import METRIC_ID, listed
from pytest_rocemu.profiling.compute.metrics import NORMAL_UNITS, RENAMED_SPECS, SPECS, is_chosen
from pytest_rocemu.profiling.compute.operator_report import operator_report
from pytest_rocemu.profiling.compute.operator_traces import BACKENDS, read_operator_launches
from pytest_rocemu.profiling.compute.report import (
    OWN_TITLES,
    TIME_UNITS,
    Report,
    Style,
    metric_list,
)
from pytest_rocemu.profiling.compute.roofline_picture import roofline_svg
from pytest_rocemu.profiling.compute.selection import Selection
from pytest_rocemu.profiling.compute.workload import Workload, load_workload

_DATA_SUFFIXES = (".csv", ".gz", ".yaml", ".json")


def main(arguments: list[str], program: str = "rocemu analyze") -> int:
    parser = _parser(program)
    options = parser.parse_args(arguments)
    if not options.path and not options.list_metrics:
        parser.error("name a workload folder with --path")
    if options.roofline and options.roofline.suffix.lower() != ".svg":
        parser.error("the roofline picture is SVG, so its name must end in .svg")
    if options.output_format in ("csv", "db") and not options.list_metrics:
        return _export(parser, options)
    if options.output_format == "txt" and not options.output:
        options.output = Path(f"{options.output_name}.txt")
    text = metric_list(options.list_metrics) if options.list_metrics else _analysis(options)
    if options.output:
        _write(options.output, text + "\n", options.path)
        if options.output_format == "txt":
            print(f"rocemu: wrote {options.output}", file=sys.stderr)
    elif text:
        print_text(text)
    return 0


def _parser(program: str) -> argparse.ArgumentParser:
    description = "Print the metrics of a workload folder, or compare several with the first."
    parser = argparse.ArgumentParser(program, description=description, allow_abbrev=False)
    add = parser.add_argument
    several: dict[str, Any] = {"nargs": "+", "action": "extend", "default": []}
    for_each_path: dict[str, Any] = {**several, "action": "append"}
    add("-p", "--path", **several, type=Path, metavar="DIR", help="a workload folder")
    add("-k", "--kernel", **for_each_path, help="ids from the top kernels, or parts of names")
    add("-d", "--dispatch", **for_each_path, metavar="ID", help="such as 3, 0:2 or '> 3'")
    add("--gpu-id", **several, metavar="ID", help="only these GPUs' dispatches")
    add("-b", "--block", **several, metavar="ID", help="panels, tables or metrics: 2 7.1 17.3.1")
    add("--list-stats", action="store_true", help="list all kernels and dispatches, and no more")
    add("--list-metrics", metavar="ARCH", help="list the ids for an architecture such as gfx942")
    add("-n", "--normal-unit", choices=NORMAL_UNITS, default=Style.normal_unit)
    add("-t", "--time-unit", choices=TIME_UNITS, default=Style.time_unit)
    add("--decimal", type=int, choices=range(16), default=Style.decimals, metavar="DIGITS")
    add("--max-stat-num", type=_row_count, default=Style.most_rows, metavar="ROWS")
    add("--specs-correction", type=_corrections, metavar="NAME:VALUE,...", help="for sysinfo.csv")
    add("-o", "--output", type=Path, metavar="FILE", help="write the report here")
    summary = "txt and db write NAME.txt and NAME.db, and csv the folder NAME"
    add("--output-format", choices=["stdout", "txt", "csv", "db"], default="stdout", help=summary)
    name = f"rocprof_compute_{os.urandom(4).hex()}"
    add("--output-name", type=_plain_name, default=name, metavar="NAME")
    add("--roofline", type=Path, metavar="FILE.svg", help="draw the first workload's roofline")
    add = parser.add_argument_group("operators").add_argument
    for backend, label in BACKENDS.items():
        add(f"--list-{backend}-operators", action="store_true", help=f"{label}'s call tree")
        add(f"--{backend}-operator", nargs="*", metavar="GLOB", help="these operators' metrics")
    add_shared_options(parser)
    return parser


def _plain_name(text: str) -> str:
    if not re.fullmatch(r"[\w-]{1,200}", text):
        raise argparse.ArgumentTypeError(f"use only letters, digits, _ and -, not {text!r}")
    return text


def _row_count(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise argparse.ArgumentTypeError(f"expected a whole number above 0, not {text!r}")
    return int(text)


def _corrections(text: str) -> dict[str, float]:
    corrections = {}
    for pair in listed([text]):
        name, _, value = map(str.strip, pair.replace("=", ":").partition(":"))
        try:
            number = float(value)
        except ValueError:
            number = math.nan
        name = RENAMED_SPECS.get(name, name)
        if name not in SPECS or not 0 < number < math.inf:
            raise argparse.ArgumentTypeError(
                f"expected a number above 0 for one of {', '.join(SPECS)}, not {pair!r}"
            )
        corrections[name] = number
    return corrections


def _analysis(options: argparse.Namespace) -> str:
    selections = [_selection(options, place) for place in range(len(options.path))]
    blocks = _checked_blocks(listed(options.block), selections[0].workload)
    parts = [
        _operator_list(selection, backend)
        for backend in BACKENDS
        if getattr(options, f"list_{backend}_operators")
        for selection in selections
    ]
    if parts:
        return "\n".join(parts)
    for selection in selections:
        parts += _match_operators(selection, options)
        if selection.is_empty:
            return "\n".join(parts)
    if options.roofline:
        drawing = options.mem_level, options.sort, options.kernel_names
        _write(options.roofline, roofline_svg(selections[0].chosen(), *drawing), options.path)
    most_rows = None if options.list_stats else options.max_stat_num
    style = Style(options.normal_unit, options.time_unit, options.decimal, most_rows, options.sort)
    report = Report(selections, style).text(["0"] if options.list_stats else blocks)
    return "\n".join([*parts, report])


def _export(parser: argparse.ArgumentParser, options: argparse.Namespace) -> int:
    from pytest_rocemu import owned_files
    from pytest_rocemu.profiling.compute import exports

    lists = [getattr(options, f"list_{backend}_operators") for backend in BACKENDS]
    if any([*lists, options.list_stats, options.output, options.roofline]):
        parser.error("the formats csv and db go with neither lists, -o nor --roofline")
    is_database = options.output_format == "db"
    path = Path(options.output_name + ".db" * is_database)
    if os.path.lexists(path):
        raise RocemuError(f"{path} exists. Remove it, or choose another --output-name.")
    selections = [_selection(options, place) for place in range(len(options.path))]
    blocks = _checked_blocks(listed(options.block), selections[0].workload)
    for selection in selections:
        reports = _match_operators(selection, options)
        if selection.is_empty:
            print_text("\n".join(reports))
            return 0
    views = exports.view_rows(selections, blocks, Style(options.normal_unit, options.time_unit))
    try:
        with owned_files.staging_folder(Path()) as staged:
            write = exports.write_database if is_database else exports.write_csv_files
            write(staged / path, views)
            (staged / path).rename(path)
    except OSError as error:
        raise RocemuError(f"Cannot write {path}: {error.strerror}.") from None
    print(f"rocemu: wrote {path}", file=sys.stderr)
    return 0


def _selection(options: argparse.Namespace, place: int) -> Selection:
    def own(option: str) -> list[str]:
        """Given once for each folder, a filter goes with that folder. Otherwise all apply."""
        given = getattr(options, option)
        if len(given) == len(options.path):
            return given[place]
        return [word for words in given for word in words]

    workload = load_workload(options.path[place], options.specs_correction)
    for warning in workload.warnings:
        warn(warning)
    return Selection(workload, own("kernel"), own("dispatch"), options.gpu_id)


def _checked_blocks(blocks: list[str], workload: Workload) -> list[str]:
    known = [*OWN_TITLES, *(metric.id for metric in workload.catalogue.chosen(()))]
    remedy = f"`--list-metrics {workload.arch}` lists the ids."
    for block in blocks:
        if not METRIC_ID.fullmatch(block):
            raise RocemuError(f"--block takes ids such as 12 or 12.1, not {block!r}. {remedy}")
        if not any(is_chosen(number, [block]) for number in known):
            warn(f"There is no block {block} here. {remedy}")
    return blocks


def _operator_list(selection: Selection, backend: str) -> str:
    path, label = selection.workload.path, BACKENDS[backend]
    launches = [launch for launch in read_operator_launches(path) if launch.backend == backend]
    if not launches:
        return f"\n{label} Operators in: {path}\nTotal: 0 operators"
    kernels = [kernel.name for kernel in selection.top_kernels]
    return operator_report(f"{label} Operator Call Tree: {path}", launches, kernels)


def _match_operators(selection: Selection, options: argparse.Namespace) -> list[str]:
    """Narrow `selection` to the kernels of the operators asked for, if any, and describe those."""
    asked = {backend: getattr(options, f"{backend}_operator") for backend in BACKENDS}
    patterns = {key: listed(words) or ["all"] for key, words in asked.items() if words is not None}
    if not patterns:
        return []
    kernels = [kernel.name for kernel in selection.top_kernels]
    allowed, matched = selection.kernels or set(kernels), []
    all_launches, reports = read_operator_launches(selection.workload.path), []
    for backend, globs in patterns.items():
        launches = [
            launch
            for launch in all_launches
            if launch.backend == backend and launch.kernel in allowed
            if any(map(launch.matches, globs))
        ]
        matched += launches
        label, described = BACKENDS[backend], ", ".join(globs)
        if launches:
            title = f"Matched {label} Operators: {described}"
            reports.append(operator_report(title, launches, kernels))
        else:
            remedy = f"Try --list-{backend}-operators."
            reports.append(f"WARNING: No {label} operators matched {described}. {remedy}")
    selection.narrow_to(matched)
    if matched and not selection.chosen().samples:
        raise RocemuError("The operators that match have no dispatch that the filters leave.")
    return reports


def _write(path: Path, text: str, inputs: list[Path]) -> None:
    try:
        real = path.resolve()
        if real.suffix.lower() in _DATA_SUFFIXES and real.parent in map(Path.resolve, inputs):
            raise RocemuError(f"{path} would become part of the workload. Name another file.")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8", errors="backslashreplace")
    except OSError as error:
        raise RocemuError(f"Cannot write {path}: {error.strerror}.") from None

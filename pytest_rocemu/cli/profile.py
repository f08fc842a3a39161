"""`rocemu profile`: runs a program once, and writes its counters as a workload folder."""

import argparse
import dataclasses
import os
import re
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from pytest_rocemu.cli.compute_options import add_shared_options, warn
from pytest_rocemu.cli.launching import Launch, exit_like, launch_parser
from pytest_rocemu.errors import RocemuError
from pytest_rocemu.library.machine import Machine
from pytest_rocemu.profiling.compute.collection import HARDWARE_BLOCKS, Request, collect
from pytest_rocemu.profiling.compute.destination import (
    WorkloadKept,
    check_destination,
    write_workload,
)
from pytest_rocemu.profiling.compute.filters import listed
from pytest_rocemu.profiling.compute.metric_sets import SETS
from pytest_rocemu.profiling.compute.operator_traces import BACKENDS
from pytest_rocemu.profiling.tracing.naming import Namer
from pytest_rocemu.runtime.journal import Writer, temporary_journal
from pytest_rocemu.targets import Target


def main(arguments: list[str], program: str = "rocemu profile") -> int:
    return exit_like(profile(arguments, Launch.run, program))


def profile(
    arguments: list[str],
    run: Callable[[Launch], int],
    program: str = "rocemu profile",
    default: Machine | None = None,
) -> int:
    """The program's status, as `run` gives it."""
    parser = _parser(program)
    options = parser.parse_args(arguments)
    launch = Launch.from_options(parser, options, default)
    request, machine = _request(parser, options, launch.command), launch.machine

    def folder_for(target: Target) -> Path:
        folder = options.path or Path("workloads", request.name, target.profiler_model)
        if options.output_directory:
            folder = _expanded(options.output_directory, target)
        check_destination(folder, request, options.overwrite)
        return folder

    folder_for(machine.target)
    if request.device >= machine.gpus:
        raise RocemuError(f"There is no device {request.device}. Add --gpus {request.device + 1}.")
    with temporary_journal("counters", *request.operators) as journal:
        launch.variables |= journal.variables
        launch.session_options["counters"] = True
        own = Writer(journal.path, machine.target, machine.gpus)  # So that all are in one order.
        launch.observers.append(lambda dispatch: own.append([dispatch]))
        status = run(launch)
        entries = journal.dispatches()
    if status and not entries:
        warn(f"{launch.command[0]} failed before it ran a kernel, so nothing is written.")
        return status
    collection = collect(entries, machine.target, request)
    for warning in collection.warnings:
        warn(warning)
    if request.operators and not any(entry.operator for entry in entries):
        warn("No operator launched a kernel. Use cuda tensors, a TorchDevice or Triton.")
    if status:
        warn(f"{launch.command[0]} failed, so the profile may be incomplete.")
    folder = folder_for(collection.target)
    try:
        write_workload(folder, collection, bool(status), options.overwrite)
    except WorkloadKept as kept:
        if not status:  # A script would go on to analyse the earlier workload as this run's.
            raise
        warn(str(kept))
        return status
    print(f"rocemu: wrote {len(collection.rows)} dispatches to {folder}", file=sys.stderr)
    return status


def _parser(program: str) -> argparse.ArgumentParser:
    parser = launch_parser(program, "Run a program, and write a rocprof-compute workload folder.")
    add = parser.add_argument_group("workload").add_argument
    several: dict[str, Any] = {"nargs": "+", "action": "extend", "default": []}
    add("-n", "--name", help="the workload's name")
    add("-p", "--path", type=Path, metavar="DIR", help="the folder (default: workloads/NAME/MODEL)")
    summary = "the same, with %%rank%%, %%hostname%%, %%gpumodel%% and %%env{NAME}%%"
    add("-d", "--output-directory", type=_folder_pattern, metavar="DIR", help=summary)
    add("--overwrite", action="store_true", help="replace even a real or edited workload")
    add("--device", type=int, default=-1, metavar="N", help="only this GPU (default: -1, all)")
    add("--dispatch", **several, metavar="ID", help="only these, from 0, such as 3 or 0:2")
    summary = "only these launches of each kernel, from 1, such as 1 or 3:5"
    add("--kernel-iteration-range", **several, metavar="RANGE", help=summary)
    add("-k", "--kernel", **several, help="only kernels with this in their names")
    add("-b", "--block", **several, help=f"only {', '.join(HARDWARE_BLOCKS)}, or metric ids")
    add("--set", dest="set_selected", choices=SETS, help="only the counters of these metrics")
    add("--list-sets", action="version", version=" ".join(SETS), help="list those")
    add("--join-type", choices=["grid", "kernel"], default="grid", help="recorded; no effect")
    summary = "csv writes a folder for rocprof-compute 3.7 and older"
    add("--format-rocprof-output", choices=["csv", "rocpd"], default="rocpd", help=summary)
    add(
        "--iteration-multiplexing",
        nargs="?",
        choices=["kernel", "kernel_launch_params"],
        const="kernel_launch_params",
        help="give a kernel's dispatches sets of counters in turn",
    )
    add("--no-roof", action="store_true", help="write no roofline")
    add("--roof-only", action="store_true", help="keep only the roofline's counters")
    for backend, label in BACKENDS.items():
        add(f"--{backend}-trace", action="store_true", help=f"record {label}'s operators")
    add("--ml-api-trace", action="store_true", help="record both")
    add_shared_options(parser)
    return parser


def _folder_pattern(text: str) -> str:
    if re.fullmatch(r"\s*(> ?\d+|\d+([:-]\d+)?)(\s*,\s*\d+([:-]\d+)?)*\s*", text):
        raise argparse.ArgumentTypeError(
            f"this is the output folder, and {text!r} looks like a dispatch filter. Filter with "
            f"--dispatch or --kernel-iteration-range, or write ./{text} for a folder of that name"
        )
    return text


def _expanded(pattern: str, target: Target) -> Path:
    """Each rank of a launcher gets a folder of its own, whether or not the pattern says where."""
    rank, _ = Namer("").rank_and_size(os.environ)
    if rank is not None and "%rank%" not in pattern:
        pattern += "/%rank%"
    keys = {"rank": rank or "", "hostname": os.uname().nodename, "gpumodel": target.profiler_model}

    def value(key: re.Match[str]) -> str:
        return keys[key[1]] if key[1] else os.getenv(key[2], "")

    return Path(re.sub(rf"%({'|'.join(keys)})%|%env\{{(\w+)\}}%", value, pattern))


def _request(
    parser: argparse.ArgumentParser, options: argparse.Namespace, command: list[str]
) -> Request:
    folder = options.output_directory or options.path
    if not folder and not options.name:
        parser.error("name the workload with --name, or its folder with --output-directory")
    if not folder and ("/" in options.name or options.name == ".."):
        parser.error("--name is not a path; give that with --output-directory")
    if options.set_selected and (options.block or options.roof_only):
        parser.error("--set goes with neither --block nor --roof-only")
    if options.roof_only and (options.no_roof or options.block):
        parser.error("--roof-only goes with neither --no-roof nor --block")
    if options.iteration_multiplexing and options.format_rocprof_output == "csv":
        parser.error("--iteration-multiplexing needs the long layout, not csv")
    given: dict[str, Any] = vars(options) | {
        "name": options.name or Path(folder).absolute().name,
        "remaining": command,
        "blocks": [block.upper() for block in listed(options.block)],
        "no_roof": options.no_roof or bool(options.set_selected),
        "operators": [
            backend
            for backend in BACKENDS
            if options.ml_api_trace or getattr(options, f"{backend}_trace")
        ],
    }
    return Request(**{field.name: given[field.name] for field in dataclasses.fields(Request)})

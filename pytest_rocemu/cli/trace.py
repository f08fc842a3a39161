"""`rocemu trace`, which is also the SDK folder's `rocprofv3`."""

import argparse
import os
import re
import sys
from pathlib import Path

from pytest_rocemu.cli import version_line
from pytest_rocemu.cli.launching import Launch, exit_like, launch_parser
from pytest_rocemu.cli.machine_options import chosen_machine
from pytest_rocemu.counters.derived import counter_names
from pytest_rocemu.errors import RocemuError
from pytest_rocemu.profiling.tracing.merging import merge
from pytest_rocemu.profiling.tracing.outputs import DEFAULT_NAME, FORMATS, expand, write_outputs
from pytest_rocemu.profiling.tracing.recording import DOMAIN_NAMES, Request
from pytest_rocemu.runtime.journal import temporary_journal
from pytest_rocemu.targets import Target

_EVERYTHING = tuple(DOMAIN_NAMES)
_TRACES = {
    "--sys-trace -s": ("everything", _EVERYTHING),
    "--runtime-trace -r": (
        "everything but the calls that the compiler adds",
        tuple(domain for domain in _EVERYTHING if domain != "hip_compiler"),
    ),
    "--hip-trace": ("HIP calls", ("hip", "hip_compiler")),
    "--hip-runtime-trace": ("HIP calls of the program's own", ("hip",)),
    "--hip-compiler-trace": ("HIP calls that the compiler adds", ("hip_compiler",)),
    "--rccl-trace": ("RCCL calls", ("rccl",)),
    "--marker-trace": ("ROCTx marks and ranges", ("marker",)),
    "--kernel-trace": ("kernel dispatches", ("kernel",)),
    "--memory-copy-trace": ("copies", ("memory_copy",)),
    "--memory-allocation-trace": ("allocations", ("memory_allocation",)),
    "--hsa-trace --scratch-memory-trace": ("nothing: there is no layer below HIP here", ()),
}
_TRUTHS = dict.fromkeys(("1", "y", "yes", "on", "true"), True)
_TRUTHS |= dict.fromkeys(("0", "n", "no", "off", "false"), False)


def main(arguments: list[str], program: str = "rocemu trace") -> int:
    parser = _parser(program)
    options = parser.parse_args(arguments)
    if options.list_avail:
        print("\n".join(counter_names(chosen_machine(options).machine.target)))
        return 0
    launch = Launch.from_options(parser, options)
    request = _request(options, launch.machine.target)
    pattern = os.path.join(options.output_directory, options.output_file)
    _check_writable(pattern)
    launch.session_options |= {"trace": True, "counters": bool(request.counters)}
    with temporary_journal("trace", *["counters"] * bool(request.counters)) as journal:
        launch.variables |= journal.variables
        status = launch.run()
        if launch.trace is None:
            return status
        merged = merge(launch.trace, launch.machine.target, launch.machine.gpus, journal.events())
    for report in merged.cut_off:
        print(f"rocemu: {report}", file=sys.stderr)
        status = status or 1
    if merged.left_out:
        print(
            f"rocemu: the trace is of {merged.target.product}, and leaves out the work on "
            f"{', '.join(sorted(merged.left_out))}. Choose another with --target.",
            file=sys.stderr,
        )
    facts = {"target": merged.target, "gpus": merged.gpus, "command": launch.command}
    formats = [name for names in options.output_format or [["rocpd"]] for name in names]
    written = list(write_outputs(merged.trace, request, pattern, formats, options.stats, **facts))
    for path in written:
        print(f"rocemu: wrote {path}", file=sys.stderr)
    if not written:
        print(f"rocemu: {launch.command[0]} used no GPU, so there is no trace", file=sys.stderr)
    return exit_like(status)


def rocprofv3(arguments: list[str]) -> int:
    return main(["--version"] if arguments == ["-v"] else arguments, "rocprofv3")


def _parser(program: str) -> argparse.ArgumentParser:
    parser = launch_parser(program, "Trace a program on emulated GPUs, as rocprofv3 does.")
    parser.add_argument("--version", action="version", version=version_line("rocprofv3"))
    add = parser.add_argument_group("what to trace").add_argument
    switch = {"nargs": "?", "const": True, "default": False, "type": _truth, "metavar": "BOOL"}
    for flags, (summary, _) in _TRACES.items():
        add(*flags.split(), dest=flags, help=summary, **switch)  # type: ignore[arg-type]
    add("--pmc", nargs="+", action="extend", default=[], metavar="NAME", help="these counters")
    add("-L", "--list-avail", action="store_true", help="list the counters")
    for verb in "include", "exclude":
        add(f"--kernel-{verb}-regex", type=_regex, metavar="REGEX", help=f"{verb} these kernels")
    add = parser.add_argument_group("output").add_argument
    add("-o", "--output-file", default=DEFAULT_NAME, metavar="PREFIX", help="default: %(default)s")
    add("-d", "--output-directory", default="", metavar="DIR")
    formats = {"nargs": "+", "action": "append", "type": str.lower, "choices": FORMATS}
    add("-f", "--output-format", help="default: rocpd", **formats)  # type: ignore[arg-type]
    add("--stats", help="add calls and durations by name", **switch)  # type: ignore[arg-type]
    for flags, naming in (
        ("-M --mangled-kernels", "mangled"),
        ("-T --truncate-kernels", "truncated"),
    ):
        add(*flags.split(), dest="naming", action="store_const", const=naming, default="demangled")
    return parser


def _truth(text: str) -> bool:
    if text.lower() not in _TRUTHS:
        raise argparse.ArgumentTypeError(f"{text!r} is not on or off. Put -- before the program")
    return _TRUTHS[text.lower()]


def _regex(text: str) -> re.Pattern[str]:
    try:
        return re.compile(text)
    except (re.error, OverflowError, RecursionError) as error:
        raise argparse.ArgumentTypeError(f"{text!r} is no regular expression: {error}") from None


def _request(options: argparse.Namespace, target: Target) -> Request:
    chosen = [domains for flags, (_, domains) in _TRACES.items() if getattr(options, flags)]
    counters = [
        *dict.fromkeys(name for text in options.pmc for name in text.replace(",", " ").split())
    ]
    if not any(chosen) and not counters:
        raise RocemuError("Nothing is to be traced. Add an option such as --sys-trace, or --pmc.")
    known = counter_names(target)
    if unknown := [name for name in counters if name.removesuffix("_sum") not in known]:
        raise RocemuError(f"There is no counter {', '.join(unknown)}. --list-avail lists them.")
    domains = frozenset(domain for each in chosen for domain in each)
    filters = options.kernel_include_regex, options.kernel_exclude_regex
    return Request(domains, counters, *filters, options.naming)


def _check_writable(pattern: str) -> None:
    """Before the program runs, so that its trace is not lost afterwards."""
    folder = Path(f"{expand(pattern, 0)}_").absolute().parent
    existing = next(place for place in (folder, *folder.parents) if place.exists())
    if not existing.is_dir() or not os.access(existing, os.W_OK):
        raise RocemuError(f"Cannot write the trace in {existing}. Choose another with -d or -o.")

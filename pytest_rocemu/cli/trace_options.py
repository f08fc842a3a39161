"""rocprofv3's options, from the command line, an input file and the environment."""

import argparse
import os
import re
from pathlib import Path
from typing import Any, NoReturn

from pytest_rocemu.cli import version_line
from pytest_rocemu.cli.launching import launch_parser
from pytest_rocemu.errors import RocemuError
from pytest_rocemu.profiling.tracing.counters import available
from pytest_rocemu.profiling.tracing.input_files import as_arguments, read_jobs
from pytest_rocemu.profiling.tracing.naming import DEFAULT_NAME, Namer
from pytest_rocemu.profiling.tracing.outputs import FORMATS, Job
from pytest_rocemu.profiling.tracing.recording import DOMAIN_NAMES, Request
from pytest_rocemu.profiling.tracing.summary import NANOSECONDS, Summary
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
    "--hsa-trace --hsa-core-trace --hsa-amd-trace --hsa-image-trace --hsa-finalizer-trace "
    "--scratch-memory-trace --kfd-trace": ("nothing: there is no layer below HIP here", ()),
}
_TRUTHS = dict.fromkeys(("1", "y", "yes", "on", "t", "true"), True)
_TRUTHS |= dict.fromkeys(("0", "n", "no", "off", "f", "false"), False)


def trace_parser(program: str) -> argparse.ArgumentParser:
    parser = launch_parser(program, "Trace a program on emulated GPUs, as rocprofv3 does.")
    add = parser.add_argument
    add("--version", action="version", version=version_line("rocprofv3"))
    add("-L", "--list-avail", action="store_true", help="list the counters")
    add("-i", "--input", type=Path, metavar="FILE", help="counters (.txt) or jobs (.yaml, .json)")
    _add_job_options(parser)
    return parser


def _add_job_options(parser: argparse.ArgumentParser) -> None:
    """None has a default, so that a job in a file can supply it."""
    switch: dict[str, Any] = {"nargs": "?", "const": True, "type": _truth, "metavar": "BOOL"}
    add = parser.add_argument_group("what to trace").add_argument
    for flags, (summary, _) in _TRACES.items():
        add(*flags.split(), dest=flags, help=summary, **switch)
    add("--pmc", nargs="+", action="append", metavar="NAME", help="the counters of one pass")
    for verb in "include", "exclude":
        summary = f"{verb} these kernels when collecting counters"
        add(f"--kernel-{verb}-regex", type=_regex, metavar="REGEX", help=summary)
    summary = "collect counters for these launches of each kernel, such as 1 or 2-4"
    add("--kernel-iteration-range", nargs="+", metavar="RANGE", help=summary)
    add("--profile-mpi-ranks", metavar="RANKS", help="write only these ranks, such as 0-3,8")
    for what in "rank", "size":
        add(f"--mpi-world-{what}-variable", metavar="NAME", help=f"where to find %%{what}%%")

    add = parser.add_argument_group("output").add_argument
    add("-o", "--output-file", metavar="PREFIX", help="default: " + DEFAULT_NAME.replace("%", "%%"))
    add("-d", "--output-directory", metavar="DIR")
    formats: dict[str, Any] = {"nargs": "+", "action": "extend", "type": str.lower}
    add("-f", "--output-format", choices=FORMATS, help="default: rocpd", **formats)
    add("--stats", help="add calls and durations by name", **switch)
    add("-S", "--summary", help="print one table of those", **switch)
    add("-D", "--summary-per-domain", help="print a table for each domain", **switch)
    summary = "print a table for the domains that each matches"
    add("--summary-groups", nargs="+", type=_regex, metavar="REGEX", help=summary)
    add("--summary-output-file", metavar="NAME", help="stderr, stdout, or PREFIX_NAME.txt")
    add("-u", "--summary-units", choices=NANOSECONDS)
    add("-M", "--mangled-kernels", **switch)
    add("-T", "--truncate-kernels", **switch)
    add("--log-level", help="accepted, with no effect")


class _JobParser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise RocemuError(f"In {self.prog}: {message}. --help lists the options that a job takes.")


def jobs_of(options: argparse.Namespace, target: Target) -> list[Job]:
    """Each `--pmc` and each job of the input file is a pass, with a folder of its own."""
    groups, options.pmc = options.pmc or [], None
    listed, folder = _listed(options.input) if options.input else ([], "")
    if len(listed) < 2 and len(groups) + any(job["pmc"] for job in listed) < 2:
        only = _merged(options, listed[0] if listed else {})
        only.pmc = only.pmc or groups
        return [_job(only, f"{folder}1" if folder and only.pmc else "", target)]
    passes = [("pass_", {**next(iter(listed), {}), "pmc": [group]}) for group in groups]
    passes += [(folder, job) for job in listed if job["pmc"] or len(listed) > 1]
    return [
        _job(_merged(options, job), f"{start}{number}", target)
        for number, (start, job) in enumerate(passes, start=1)
    ]


def _listed(path: Path) -> tuple[list[dict[str, Any]], str]:
    _add_job_options(parser := _JobParser(str(path), allow_abbrev=False, add_help=False))
    jobs, folder = read_jobs(path)
    return [vars(parser.parse_args(as_arguments(job))) for job in jobs], folder


def _merged(options: argparse.Namespace, job: dict[str, Any]) -> argparse.Namespace:
    given = {name: value for name, value in job.items() if value is not None}
    for name, value in given.items():
        if getattr(options, name) not in (None, value):
            option = "--" + name.split()[0].lstrip("-").replace("_", "-")
            raise RocemuError(f"The command and {options.input} disagree on {option}. Keep one.")
    return argparse.Namespace(**vars(options) | given)


def _job(options: argparse.Namespace, folder: str, target: Target) -> Job:
    directory = options.output_directory or os.getenv("ROCPROF_OUTPUT_PATH") or ""
    name = options.output_file or os.getenv("ROCPROF_OUTPUT_FILE_NAME") or DEFAULT_NAME
    if folder and os.path.isabs(name):  # Or else the passes would overwrite each other.
        directory, name = os.path.split(name)
    launcher = options.mpi_world_rank_variable, options.mpi_world_size_variable
    if any(launcher) and not all(launcher):
        raise RocemuError("Give --mpi-world-rank-variable and --mpi-world-size-variable together.")
    namer = Namer(os.path.join(directory, folder, name), launcher if any(launcher) else None)
    added = re.findall(r"[^\s,;:]+", os.getenv("ROCPROF_OUTPUT_FORMAT", "").lower())
    if unknown := set(added).difference(FORMATS):
        raise RocemuError(f"ROCPROF_OUTPUT_FORMAT has {min(unknown)}. Use {', '.join(FORMATS)}.")
    destination = options.summary_output_file or "stderr"
    if "/" in destination:
        raise RocemuError("--summary-output-file ends a file's name. Choose its folder with -d.")
    shown = bool(options.summary), bool(options.summary_per_domain), options.summary_groups or ()
    summary = Summary(*shown, options.summary_units or "nsec", destination)
    ranks = _ranges("ranks", options.profile_mpi_ranks or os.getenv("ROCPROF_MPI_RANKS", ""))
    formats = [*(options.output_format or ["rocpd"]), *added]
    return Job(_request(options, target), namer, formats, summary, ranks)


def _request(options: argparse.Namespace, target: Target) -> Request:
    chosen = [domains for flags, (_, domains) in _TRACES.items() if getattr(options, flags)]
    words = (word for group in options.pmc or () for word in group)
    counters = [*dict.fromkeys(name for word in words for name in word.replace(",", " ").split())]
    if not any(chosen) and not counters:
        raise RocemuError("Nothing is to be traced. Add an option such as --sys-trace, or --pmc.")
    known = available(target)
    if unknown := [name for name in counters if name.removesuffix("_sum") not in known]:
        raise RocemuError(f"There is no counter {', '.join(unknown)}. --list-avail lists them.")
    naming = "mangled" if options.mangled_kernels else "demangled"
    return Request(
        frozenset(domain for each in chosen for domain in each),
        counters,
        options.kernel_include_regex,
        options.kernel_exclude_regex,
        _ranges("launches", " ".join(options.kernel_iteration_range or ())),
        "truncated" if options.truncate_kernels else naming,
        bool(options.stats),
    )


def _ranges(what: str, text: str) -> list[range]:
    ranges = []
    for word in re.findall(r"[^\[\], ]+", text):
        match = re.fullmatch(r"(\d{1,18})(?:-(\d{1,18}))?", word)
        if not match or not (span := range(int(match[1]), int(match[2] or match[1]) + 1)):
            raise RocemuError(f"{word!r} names no {what}. Write a number, or a range such as 2-4.")
        ranges.append(span)
    return ranges


def _truth(text: str) -> bool:
    if text.lower() not in _TRUTHS:
        raise argparse.ArgumentTypeError(f"{text!r} is not on or off. Put -- before the program")
    return _TRUTHS[text.lower()]


def _regex(text: str) -> re.Pattern[str]:
    try:
        return re.compile(text)
    except (re.error, OverflowError, RecursionError) as error:
        raise argparse.ArgumentTypeError(f"{text!r} is no regular expression: {error}") from None

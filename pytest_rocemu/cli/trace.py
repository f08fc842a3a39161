"""`rocemu trace`, which is also the SDK folder's `rocprofv3`."""

import contextlib
import os
import sys
from pathlib import Path

from pytest_rocemu.cli.launching import Launch, exit_like
from pytest_rocemu.cli.machine_options import chosen_machine
from pytest_rocemu.cli.trace_options import jobs_of, trace_parser
from pytest_rocemu.errors import RocemuError
from pytest_rocemu.profiling.tracing.counters import available
from pytest_rocemu.profiling.tracing.outputs import Job
from pytest_rocemu.profiling.tracing.store import Store
from pytest_rocemu.runtime.journal import Writer, temporary_journal
from pytest_rocemu.runtime.process_facts import WANTED_VARIABLES, describe_process


def main(arguments: list[str], program: str = "rocemu trace") -> int:
    parser = trace_parser(program)
    options = parser.parse_args(arguments)
    if options.list_avail:
        print("\n".join(available(chosen_machine(options).machine.target)))
        return 0
    launch = Launch.from_options(parser, options)
    target, gpus = launch.machine.target, launch.machine.gpus
    jobs = jobs_of(options, target)
    names = dict.fromkeys(name for job in jobs for name in job.namer.variables)
    launch.variables[WANTED_VARIABLES] = " ".join(names)
    for job in jobs:
        _check_writable(job, launch)
    is_counted = launch.session_options["counters"] = any(job.request.counters for job in jobs)
    with temporary_journal("trace", *["counters"] * is_counted) as journal:
        launch.variables |= journal.variables
        launch.tracer = Writer(journal.path, target, gpus).append
        status = launch.run()
        store = Store(journal.events(), target, gpus)
    with contextlib.closing(store):
        for report in store.cut_off:
            _say(report)
            status = status or 1
        if store.left_out:
            _say(
                f"the trace is of {store.target.product}, and leaves out the work on "
                f"{', '.join(sorted(store.left_out))}. Choose another with --target."
            )
        for path in (path for job in jobs for path in job.write(store, launch.command)):
            _say(f"wrote {path}")
    if not store.pids:
        _say(f"{launch.command[0]} used no GPU, so there is no trace")
    return exit_like(status)


def rocprofv3(arguments: list[str]) -> int:
    return main(["--version"] if arguments == ["-v"] else arguments, "rocprofv3")


def _say(message: str) -> None:
    print(f"rocemu: {message}", file=sys.stderr)


def _check_writable(job: Job, launch: Launch) -> None:
    """Before the program runs, so that its trace is not lost afterwards."""
    process = describe_process(os.getpid(), lambda *names: map(launch.variables.get, names))
    prefix = job.namer.prefix_of(process._replace(command=launch.command))
    folder = Path(f"{prefix}_").absolute().parent
    existing = next(place for place in (folder, *folder.parents) if os.path.exists(place))
    if not existing.is_dir() or not os.access(existing, os.W_OK):
        raise RocemuError(f"Cannot write the trace in {existing}. Choose another with -d or -o.")
    if any(len(os.fsencode(part)) > 220 for part in prefix.split("/")):
        raise RocemuError(f"The name {prefix:.80}... is too long for a file. Shorten -d or -o.")

"""`rocemu attach`."""

import argparse
import contextlib
import sys

from pytest_rocemu.cli import print_text
from pytest_rocemu.cli.launching import log_line
from pytest_rocemu.cli.session import find_run
from pytest_rocemu.device.events import Finding, decode
from pytest_rocemu.device.records import Dispatch
from pytest_rocemu.errors import RocemuError
from pytest_rocemu.runtime.protocol import VERSION, Disconnected, result_of


def main(arguments: list[str]) -> int:
    summary = "Print a run's kernels and findings from now until it ends."
    parser = argparse.ArgumentParser("rocemu attach", description=summary)
    parser.add_argument("session", nargs="?", help="needed if there are several")
    parser.add_argument("exec", nargs="?", type=int, help="only the kernels of this process")
    options = parser.parse_args(arguments)
    run = find_run(options.session)
    if options.exec not in (None, *dict(run.programs)):
        raise RocemuError(f"{run.name} has no process {options.exec}. See `rocemu exec list`.")
    with contextlib.suppress(Disconnected), contextlib.closing(run.emulator.connect()) as channel:
        channel.send((VERSION, "attach", run.name))
        result_of(channel.receive())
        print(f"rocemu: attached to {run.name}", file=sys.stderr, flush=True)
        while batch := channel.receive():
            for event in map(decode, batch):
                if isinstance(event, Finding):
                    print_text(f"rocemu: {event.report}")
                elif isinstance(event, Dispatch) and options.exec in (None, event.pid):
                    print_text(log_line(event))
            sys.stdout.flush()
    return 0

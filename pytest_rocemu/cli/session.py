"""`rocemu session list`, and how other commands find the runs of this user."""

import argparse
import contextlib
from collections.abc import Iterator
from typing import NamedTuple

from pytest_rocemu.cli import print_text
from pytest_rocemu.errors import RocemuError
from pytest_rocemu.runtime.process import Emulator, running_emulators
from pytest_rocemu.runtime.protocol import VERSION, Disconnected, result_of

_PATIENCE_SECONDS = 10


class Run(NamedTuple):
    emulator: Emulator
    name: str
    product: str
    gpus: int
    runtime: str
    programs: tuple[tuple[int, str], ...]
    """The id and the command of each process that has opened the GPUs."""


def running() -> Iterator[Run]:
    for emulator in running_emulators():
        with contextlib.suppress(OSError, Disconnected, RocemuError):  # It has ended, or is older.
            with contextlib.closing(emulator.connect()) as channel:
                channel.socket.settimeout(_PATIENCE_SECONDS)
                channel.send((VERSION, "sessions"))
                listed = result_of(channel.receive())
            yield from (Run(emulator, *facts) for facts in listed)


def find_run(name: str | None) -> Run:
    runs = list(running())
    found = [run for run in runs if name in (None, run.name)]
    if len(found) == 1:
        return found[0]
    if not runs:
        raise RocemuError("No session is running. Start one with `rocemu run`.")
    problem = f"There is no session {name!r}" if name else "Several sessions are running"
    raise RocemuError(f"{problem}. Name one of: {', '.join(run.name for run in runs)}.")


def print_table(*rows: tuple[object, ...]) -> None:
    widths = [max(len(str(cell)) for cell in column) for column in zip(*rows, strict=True)]
    for row in rows:
        print_text("  ".join(map(str.ljust, map(str, row), widths)).rstrip())


def main(arguments: list[str]) -> int:
    parser = argparse.ArgumentParser("rocemu session", description="List this user's runs.")
    parser.add_argument("verb", choices=["list"])
    parser.parse_args(arguments)
    rows = ((run.name, run.product, run.gpus, run.runtime, len(run.programs)) for run in running())
    print_table(("SESSION", "GPU", "COUNT", "RUNTIME", "PROCESSES"), *rows)
    return 0

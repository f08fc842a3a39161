"""A trivial HIP program from start to end, as `rocemu_run` runs it on a warm worker."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.measuring import Figure, best_time
from pytest_rocemu.frontends.hipcc import build_program
from pytest_rocemu.library.programs import run_program
from pytest_rocemu.workloads.programs import source

LIMIT_SECONDS = 0.2


def measure(target: str) -> Iterator[Figure]:
    with tempfile.TemporaryDirectory() as folder:
        program = build_program(source("saxpy"), Path(folder, "saxpy"), target)
        seconds = best_time(lambda: run_program(program, target).check_returncode())
    yield Figure("trivial HIP program, warm worker", seconds, LIMIT_SECONDS)

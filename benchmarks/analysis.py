"""How long `rocemu analyze` takes on a folder, from the start of its process."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks.measuring import Figure, best_time
from pytest_rocemu.workloads.profiling import command

VARIABLE = "ROCEMU_BENCHMARK_WORKLOADS"
"""A folder with recorded workloads anywhere beneath it. Without it, some are generated."""

_LIMIT_SECONDS = 2
_GENERATED = {
    "3 dispatches": (3, ()),
    "1000 dispatches": (1000, ()),
    "1000 dispatches, multiplexed": (1000, ("--iteration-multiplexing",)),
}


def measure(target: str) -> Iterator[Figure]:
    if root := os.environ.get(VARIABLE):
        for folder in sorted(path.parent for path in Path(root).rglob("sysinfo.csv")):
            if "has no counters" not in _rocemu("analyze", "--path", folder, check=False):
                yield _figure(str(folder.relative_to(root)), folder)
        return
    for name, (dispatches, options) in _GENERATED.items():
        with tempfile.TemporaryDirectory() as scratch:
            vcopy = command("vcopy", "-n", 1024, "-i", dispatches)
            _rocemu("profile", "--target", target, "--path", scratch, *options, "--", *vcopy)
            yield _figure(name, Path(scratch))


def _figure(name: str, folder: Path) -> Figure:
    seconds = best_time(partial(_rocemu, "analyze", "--path", folder), repeats=2)
    return Figure(f"rocemu analyze: {name}", seconds, _LIMIT_SECONDS)


def _rocemu(*arguments: str | Path, check: bool = True) -> str:
    words = [sys.executable, "-m", "pytest_rocemu.cli", *arguments]
    return subprocess.run(words, check=check, capture_output=True, text=True).stderr

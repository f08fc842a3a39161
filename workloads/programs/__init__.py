"""Whole HIP programs that check their own results, print "passed" and exit with 0."""

from pathlib import Path
from typing import NamedTuple

__all__ = ["PROGRAMS", "Program", "source"]


def source(name: str) -> Path:
    return Path(__file__).with_name(f"{name}.hip")


class Program(NamedTuple):
    source: Path
    dispatches: int
    """How many kernels it launches on one GPU."""
    flags: tuple[str, ...] = ()
    module: Path | None = None
    """Built with `--genco`, this is the program's argument."""


_DISPATCHES = {
    "saxpy": 2,
    "devices": 1,
    "streams": 13,
    "events": 2,
    "host_functions": 6,
    "graphs": 6,
    "capture": 6,
    "memory": 7,
    "copies": 1,
    "symbols": 2,
    "cooperative": 1,
    "occupancy": 1,
    "threads": 180,
    "errors": 1,
    "halves": 1,
}

PROGRAMS = {
    **{name: Program(source(name), count) for name, count in _DISPATCHES.items()},
    "modules": Program(source("modules"), 2, module=source("module_kernels")),
    "printf_hostcall": Program(source("printing"), 1, ("-mprintf-kind=hostcall",)),
    "printf_buffered": Program(source("printing"), 1, ("-mprintf-kind=buffered",)),
}

"""The options of an emulated machine. The library, the plugin and `rocemu` all take them from here.

The plugin imports this file in every pytest run, so it must stay light.
"""

import dataclasses
import functools
import math
import os
from collections.abc import Callable, Iterator
from numbers import Integral, Real
from pathlib import Path
from typing import Any, NamedTuple

from pytest_rocemu.checks import CHECKS, Checks
from pytest_rocemu.checks.suppressions import Suppression, read_suppressions
from pytest_rocemu.errors import RocemuError
from pytest_rocemu.sizes import parse_size

RUNTIMES = OURS, AMDS = "rocemu", "amd"
MAX_THREADS = 1024
MAX_MEMORY_LIMIT = 1 << 42


def checked_count(name: str, most: int, value: object) -> int:
    if not isinstance(value, Integral) or not 1 <= int(value) <= most:
        raise RocemuError(f"{name} must be a whole number from 1 to {most}: {value!r}")
    return int(value)


def _threads(value: object) -> int:
    if value is not None:
        return checked_count("threads", MAX_THREADS, value)
    workers = os.environ.get("PYTEST_XDIST_WORKER_COUNT", "")
    sharers = max(1, int(workers)) if workers.isdecimal() else 1
    return max(1, len(os.sched_getaffinity(0)) // sharers)


def _timeout(value: Any) -> float | None:
    if value is not None and not (isinstance(value, Real) and float(value) > 0):
        raise RocemuError(f"timeout must be a positive number of seconds or None: {value!r}")
    return None if value in (None, math.inf) else float(value)


def _memory_limit(value: object) -> int | None:
    size = (parse_size(value) or value) if isinstance(value, str) else value
    return None if size is None else checked_count("memory_limit", MAX_MEMORY_LIMIT, size)


def _seed(value: object) -> int | None:
    if value is not None and not isinstance(value, Integral):
        raise RocemuError(f"schedule_seed must be a whole number or None: {value!r}")
    return None if value is None else int(value) % 2**63


def _runtime(value: object) -> object:
    if value not in (None, *RUNTIMES):
        raise RocemuError(f"runtime must be {' or '.join(map(repr, RUNTIMES))}: {value!r}")
    return value


def _option(default: Any, check: Callable[[Any], Any], **flag: Any) -> Any:
    """`check` turns a user's value into the field's, and `flag` is what argparse needs."""
    return dataclasses.field(default=default, metadata={"check": check, "flag": flag})


_switch = functools.partial(_option, False, bool, action="store_true")


@dataclasses.dataclass(frozen=True, kw_only=True)
class Options:
    """It takes the values that `docs/library.md` describes, and holds them checked."""

    threads: int = _option(
        None,
        _threads,
        type=int,
        metavar="N",
        help="host threads for one launch (default: the cores, divided by the xdist workers)",
    )
    timeout: float | None = _option(
        120.0,
        _timeout,
        type=float,
        metavar="SECONDS",
        help="fail a launch that executes for longer than this (default: 120)",
    )
    memory_limit: int | None = _option(
        None, _memory_limit, metavar="SIZE", help="the most device memory, such as 8G"
    )
    runtime: str | None = _option(
        None,
        _runtime,
        choices=RUNTIMES,
        metavar="rocemu|amd",
        help="give programs our HIP library (the default), or leave them AMD's ROCm on our driver",
    )
    sanitize: tuple[str, ...] = _option(
        (),
        lambda names: Checks.chosen(names).names,
        action="append",
        metavar="CHECKS",
        help=f"check whole launches for any of {', '.join(CHECKS)}; all; or none. "
        "By default, race and wait check the start of each launch, and hazard and order are on",
    )
    suppress: tuple[Suppression, ...] = _option(
        (),
        read_suppressions,
        action="append",
        type=Path,
        metavar="FILE",
        help="silence the findings that this file lists",
    )
    schedule_seed: int | None = _option(
        None,
        _seed,
        type=int,
        metavar="N",
        help="vary the order of waves and workgroups, the same way for the same seed",
    )
    counters: bool = _switch(help="fill in each dispatch's counters")
    coverage: bool = _switch(help="report which lines of device code have run")
    trace: bool = _switch(help="keep a trace of each device's and program's work")

    def __post_init__(self) -> None:
        for field in dataclasses.fields(self):
            object.__setattr__(self, field.name, field.metadata["check"](getattr(self, field.name)))

    @property
    def checks(self) -> Checks:
        return Checks.chosen(self.sanitize)


class Flag(NamedTuple):
    """An option on a command line. Its value there is None unless it is given."""

    name: str
    arguments: dict[str, Any]  # for argparse

    @property
    def spelling(self) -> str:
        return self.name.replace("_", "-")

    @property
    def is_switch(self) -> bool:
        return "metavar" not in self.arguments


def flags() -> Iterator[Flag]:
    for field in dataclasses.fields(Options):
        yield Flag(field.name, {**field.metadata["flag"], "default": None})

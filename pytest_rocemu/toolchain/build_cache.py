"""Keeps a build's output for as long as all that the build read stays the same."""

import contextlib
import glob
import json
import os
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

from pytest_rocemu.cache import Cache, digest
from pytest_rocemu.toolchain.file_states import state_of

ENTRY_VERSION = 2


@dataclass
class Inputs:
    paths: set[str] = field(default_factory=set)
    """Files that were read, and places where a new file would be read in their stead."""
    globs: set[str] = field(default_factory=set)
    """Patterns that must go on matching the same names."""
    is_indirect: bool = False
    """Whether options came from elsewhere, so that the compiler's driver must be asked for them."""


@dataclass(frozen=True)
class Output:
    data: bytes
    notes: Any = None
    """Kept with the data, as JSON."""


def build_through_cache(
    cache: Cache,
    key: str,
    build: Callable[[], tuple[Output, Inputs | None]],
    ask_for_options: Callable[[], str] = str,
) -> Output:
    """`build` gives None for inputs that cannot be known, and its output is then not kept."""
    __tracebackhide__ = True
    line, _, data = (cache.get(key) or b"{}").partition(b"\n")
    entry = json.loads(line)
    if (
        entry.get("version") == ENTRY_VERSION
        and (entry["options"] is None or entry["options"] == digest(ask_for_options()))
        and all(state_of(path) == state for path, state in entry["paths"].items())
        and all(_matches(pattern) == names for pattern, names in entry["globs"].items())
    ):
        return Output(data, entry["notes"])

    start = time.time_ns()
    output, inputs = build()
    if inputs:
        entry = {
            "version": ENTRY_VERSION,
            "options": digest(ask_for_options()) if inputs.is_indirect else None,
            "paths": {path: state_of(path) for path in inputs.paths},
            "globs": {pattern: _matches(pattern) for pattern in inputs.globs},
            "notes": output.notes,
        }
        if not _changed_since(filter(os.path.isfile, inputs.paths), start):
            cache.put(key, json.dumps(entry).encode() + b"\n" + output.data)
    return output


def _matches(pattern: str) -> str:
    return digest(*sorted(glob.glob(pattern)))


def _changed_since(paths: Iterable[str], start_ns: int) -> bool:
    """Whether a file was written while the compiler ran, which may then have read either form."""
    for path in paths:
        with contextlib.suppress(OSError):
            changed = max(os.stat(path).st_ctime_ns, os.lstat(path).st_ctime_ns)
            if start_ns < changed <= time.time_ns():
                return True
    return False

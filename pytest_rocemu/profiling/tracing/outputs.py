"""Decides which records go to which files, and writes them."""

import importlib
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from pytest_rocemu import owned_files
from pytest_rocemu.errors import RocemuError
from pytest_rocemu.profiling.tracing.recording import Recording, Request
from pytest_rocemu.runtime.trace import Trace

FORMATS = {
    "csv": "csv_files",
    "json": "json_file",
    "pftrace": "perfetto_file",
    "rocpd": "rocpd_file",
}
DEFAULT_NAME = "%hostname%/%pid%"


def expand(pattern: str, pid: int) -> str:
    values = {"pid": str(pid), "hostname": os.uname().nodename, "cwd": os.getcwd()}

    def value(key: re.Match[str]) -> str:
        return os.environ.get(key[3], "") if key[3] else values[key[1] or key[2]]

    return re.sub(
        r"%(pid|hostname|cwd)%|\{(pid|hostname|cwd)\}|%(?:env|q)\{(\w+)\}%?", value, pattern
    )


def write_outputs(
    trace: Trace,
    request: Request,
    pattern: str,
    formats: Sequence[str],
    with_statistics: bool,
    **facts: Any,
) -> Iterator[Path]:
    """Processes for which `pattern` gives one prefix share its files, and so lose no record."""
    by_prefix: dict[str, list[int]] = {}
    for pid in trace.pids:
        by_prefix.setdefault(expand(pattern, pid), []).append(pid)
    for prefix, pids in by_prefix.items():
        recording = Recording.of(trace, pids, request, **facts)
        try:
            folder, start = os.path.split(prefix)
            # An earlier trace of this name goes only once the new one is whole.
            with owned_files.staging_folder(Path(folder)) as staged:
                written: list[Path] = []
                for name in dict.fromkeys(formats):
                    module = importlib.import_module(f"{__package__}.{FORMATS[name]}")
                    written += module.write(recording, f"{staged}/{start}", with_statistics)
                placed = [path.replace(Path(folder, path.name)) for path in written]
        except OSError as error:
            raise RocemuError(f"Cannot write the trace to {prefix}: {error.strerror}.") from None
        yield from placed

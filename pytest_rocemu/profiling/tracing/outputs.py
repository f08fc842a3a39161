"""Decides which records go to which files, and writes them."""

import importlib
import os
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from pytest_rocemu import owned_files
from pytest_rocemu.device.events import Started
from pytest_rocemu.errors import RocemuError
from pytest_rocemu.profiling.tracing.naming import Namer
from pytest_rocemu.profiling.tracing.recording import Recording, Request
from pytest_rocemu.profiling.tracing.store import Store
from pytest_rocemu.profiling.tracing.summary import Summary

FORMATS = {
    "csv": "csv_files",
    "json": "json_file",
    "pftrace": "perfetto_file",
    "rocpd": "rocpd_file",
}


class Job(NamedTuple):
    """One of rocprofv3's passes. All are made from one run of the program."""

    request: Request
    namer: Namer
    formats: Sequence[str]
    summary: Summary
    ranks: Sequence[range] = ()
    """Those whose files are wanted, if not all."""

    def wants(self, process: Started) -> bool:
        rank = self.namer.rank_and_size(process.variables)[0] or ""
        return not (self.ranks and rank.isdecimal()) or any(int(rank) in r for r in self.ranks)

    def write(self, store: Store, command: Sequence[str]) -> Iterator[Path]:
        """Processes that have one prefix share its files, and so lose no record."""
        by_prefix: dict[str, list[int]] = {}
        for pid in store.pids:
            if self.wants(process := store.started.get(pid) or Started(pid, command, {}, {})):
                by_prefix.setdefault(self.namer.prefix_of(process), []).append(pid)
        for prefix, pids in by_prefix.items():
            try:
                yield from self._write(Recording(store, command, self.request, pids), prefix)
            except OSError as error:
                message = f"Cannot write the trace to {prefix}: {error.strerror}."
                raise RocemuError(message) from None

    def _write(self, recording: Recording, prefix: str) -> list[Path]:
        folder, start = os.path.split(prefix)
        # An earlier trace of this name goes only once the new one is whole.
        with owned_files.staging_folder(Path(folder)) as staged:
            written = list(self._summarise(recording, f"{staged}/{start}"))
            for name in dict.fromkeys(self.formats):
                module = importlib.import_module(f"{__package__}.{FORMATS[name]}")
                written += module.write(recording, f"{staged}/{start}")
            return [path.replace(Path(folder, path.name)) for path in written]

    def _summarise(self, recording: Recording, prefix: str) -> Iterator[Path]:
        if not self.summary.is_wanted:
            return
        lines, name = self.summary.lines(recording), self.summary.destination
        if name.lower() in ("stdout", "stderr"):
            getattr(sys, name.lower()).writelines(f"    {line}".rstrip() + "\n" for line in lines)
            return
        with (path := Path(f"{prefix}_{name}.txt")).open("w", encoding="utf-8") as file:
            file.writelines(f"{line}\n" for line in lines)
        yield path

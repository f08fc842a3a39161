"""Reads which PyTorch or Triton operator launched each kernel of a workload."""

import re
from collections.abc import Iterator
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

from pytest_rocemu.errors import RocemuError
from pytest_rocemu.profiling.compute.csv_files import CsvFile
from pytest_rocemu.profiling.compute.layouts import durations_in
from pytest_rocemu.profiling.compute.workload import files_in

BACKENDS = {"torch": "PyTorch", "triton": "Triton"}
MAX_DEPTH = 200

_MARKERS, _COUNTERS = "marker_api_trace", "counter_collection"


class Call(NamedTuple):
    name: str
    location: str
    identity: object
    """Equal for the launches of one call only."""


class OperatorLaunch(NamedTuple):
    backend: str
    calls: tuple[Call, ...]
    """Outermost first."""
    dispatch: int
    kernel: str
    duration: float

    def matches(self, pattern: str) -> bool:
        """Whether the glob covers the whole path of the operator, or of one around it."""
        glob = "*" if pattern == "all" else pattern.strip("/")
        names = [call.name for call in self.calls]
        return any(fnmatchcase("/".join(names[: depth + 1]), glob) for depth in range(len(names)))


class _Marker(NamedTuple):
    backend: str
    calls: tuple[Call, ...]


def read_operator_launches(folder: Path) -> list[OperatorLaunch]:
    paths = files_in(folder, rf".*{_MARKERS}\.csv(\.gz)?")
    if not paths:
        raise RocemuError(
            f"{folder} has no operator trace. Profile with --torch-trace or --triton-trace."
        )
    # Each pass repeats the program, so a dispatch counts in the first one that has it.
    launches: dict[tuple[int, str], OperatorLaunch] = {}
    for path in paths:
        markers = _read_markers(path)
        name = re.escape(path.name[: path.name.lower().rindex(_MARKERS)]) + _COUNTERS
        if not (partners := files_in(folder, rf"{name}\.csv(\.gz)?")):
            raise RocemuError(f"{path} has no {_COUNTERS} file beside it. Profile again.")
        file = CsvFile(partners[0], "Correlation_Id", "Dispatch_ID", "Kernel_Name")
        for row in file:
            key = file.whole_number(row, "DISPATCH_ID"), file.text(row, "KERNEL_NAME")
            if key not in launches and (marker := markers.get(_join_key(file, row))):
                launches[key] = OperatorLaunch(*marker, *key, sum(durations_in(file, row)))
    return [launches[key] for key in sorted(launches)]


def _join_key(file: CsvFile, row: list[str]) -> tuple[int, str]:
    return file.whole_number(row, "CORRELATION_ID"), file.text(row, "GUID")


def _read_markers(path: Path) -> dict[tuple[int, str], _Marker]:
    """A stacked marker names all the calls around it. Flat ones nest by their timestamps."""
    file = CsvFile(path, "Function", "Correlation_Id")
    markers, flat = {}, []
    for row in file:
        function, key = file.text(row, "FUNCTION"), _join_key(file, row)
        backend = file.text(row, "BACKEND").lower() or function.rpartition("|")[2]
        backend = backend if backend in BACKENDS or "BACKEND" in file.columns else "torch"
        if stacked := re.fullmatch(r"([^|]*?):(#\d+@[^|]*)(\|.*)?", function):
            markers[key] = _Marker(backend, tuple(_stacked_calls(file, stacked[1], stacked[2])))
        else:
            thread = key[1], file.text(row, "PROCESS_ID"), file.text(row, "THREAD_ID")
            start, end = (file.number(row, f"{edge}_TIMESTAMP") for edge in ("START", "END"))
            flat.append((thread, start, -end, key, backend, function.partition("|")[0], file.line))
    around: list[tuple[object, float, tuple[Call, ...]]] = []
    for number, (thread, start, minus_end, key, backend, label, line) in enumerate(sorted(flat)):
        while around and (around[-1][0] != thread or not start < around[-1][1] >= -minus_end):
            around.pop()
        if len(around) == MAX_DEPTH:
            file.line = line
            raise file.damaged(f"calls nest more than {MAX_DEPTH} deep")
        located = re.fullmatch(r"(.*[^:]):([^:]+:\d+|n/a)", label)
        name, location = located.groups() if located else (label, "")
        calls = (*(around[-1][2] if around else ()), Call(unquote(name), location, number))
        around.append((thread, -minus_end, calls))
        markers[key] = _Marker(backend, calls)
    return markers


def _stacked_calls(file: CsvFile, path: str, context: str) -> Iterator[Call]:
    names, contexts = path.split("/"), re.split(r"/(?=#\d+@)", context)
    if len(names) > MAX_DEPTH:
        raise file.damaged(f"calls nest more than {MAX_DEPTH} deep")
    for depth, name in enumerate(names, 1):
        location = unquote(contexts[:depth][-1].partition("@")[2])
        yield Call(unquote(name), location, tuple(contexts[:depth]))

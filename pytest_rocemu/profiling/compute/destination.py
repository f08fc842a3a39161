"""Puts a new workload in a folder, and decides what of the folder's contents it may replace."""

import contextlib
import dataclasses
import os
from collections.abc import Iterator
from pathlib import Path

from pytest_rocemu import owned_files
from pytest_rocemu.errors import RocemuError
from pytest_rocemu.profiling.compute.collection import Collection, Request
from pytest_rocemu.profiling.compute.workload import (
    CONFIG_FILE,
    MARKER,
    SYSTEM_FILE,
    files_in,
)
from pytest_rocemu.profiling.compute.writing import file_names, write_files
from pytest_rocemu.profiling.compute.yaml_files import read_options

FORMAT_VERSION = 3
STATES = "empty", "incomplete", "complete"

_WRITING_SECONDS = 60
_LEVEL = r"(?-i:SQC?_[A-Z_]*LEVEL[A-Z_]*)"
_PASS = rf"(pmc_perf_\d+|{_LEVEL})"
# These would be read as part of a new workload.
_MIXING_FILES = (
    rf"(pmc_perf|\w+_trace_{_PASS}_marker_api_trace)\.csv(\.gz)?|(sysinfo|{_LEVEL})\.csv"
)
# The rest of what AMD's profiler leaves.
_RECORDED_FILES = (
    rf"((results_)?{_PASS}|\w+_trace_{_PASS}_counter_collection|roofline"
    r"|pmc_kernel_top|pmc_dispatch_info)\.csv(\.gz)?"
)
_RECORDED_PASSES = rf"({_PASS}|timestamps)\.(txt|yaml)"


class WorkloadKept(RocemuError):
    """The folder has a better workload than the new one."""


def check_destination(folder: Path, request: Request, overwrite: bool) -> None:
    """Before the program runs, so that its profile is not lost afterwards."""
    nearest = next(path for path in (folder, *folder.absolute().parents) if os.path.lexists(path))
    if not nearest.is_dir() or not os.access(nearest, os.W_OK | os.X_OK):
        raise RocemuError(f"Cannot write {folder}: {nearest} is not a folder that may be written.")
    if nearest == folder:
        with _explained(folder):
            _replaceable(folder, request, overwrite)


def write_workload(folder: Path, collection: Collection, failed: bool, overwrite: bool) -> None:
    """An earlier workload goes only once the new one is written. Other files stay."""
    has_counters = collection.rows and any(collection.counter_sets)
    state = "empty" if not has_counters else "incomplete" if failed else "complete"
    with _explained(folder), owned_files.staging_folder(folder) as staged:
        earlier, earlier_state = _replaceable(folder, collection.request, overwrite)
        if STATES.index(state) < STATES.index(earlier_state) and not (overwrite and has_counters):
            remedy = "name another --path" + (" or pass --overwrite" if has_counters else "")
            raise WorkloadKept(
                f"The new profile is {state}, so {folder} keeps its earlier workload. "
                f"To have the new one, {remedy}."
            )
        (staged / MARKER).touch()  # The picture says whether its workload is emulated.
        write_files(staged, collection)
        facts = {"version": FORMAT_VERSION, "product": collection.target.product, "state": state}
        owned_files.write_record(staged, MARKER, **facts)
        owned_files.put_in_place(staged, folder, MARKER, earlier)


@contextlib.contextmanager
def _explained(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise RocemuError(f"Cannot write the workload folder {folder}: {error}.") from None


def _replaceable(folder: Path, request: Request, overwrite: bool) -> tuple[set[str], str]:
    """The files that a new workload replaces, and the state of the workload that they are."""
    record = owned_files.read_record(folder, MARKER, FORMAT_VERSION)
    recorded = record.get("files", {})
    ours = _of_version_1(folder) if record.get("version") == 1 else set()
    ours |= owned_files.unchanged(folder, recorded) | ({MARKER} if record else set())

    written = file_names(dataclasses.asdict(request))
    edited = [name for name in recorded if owned_files.is_plain(folder, name)]
    mixing = [path.name for path in files_in(folder, _MIXING_FILES)]
    others = owned_files.in_the_way(folder, [MARKER, *written, *edited, *mixing], ours)
    for name in others:
        if (folder / name).is_dir() and not (folder / name).is_symlink():
            raise RocemuError(f"Cannot write {folder / name}. Move it, or name another --path.")
    if others and not overwrite:
        raise RocemuError(
            f"{folder} has {', '.join(others)}, which `rocemu profile` did not write, or which "
            "changed since. Name another --path, or pass --overwrite to lose what is there."
        )
    if others:
        is_recording = SYSTEM_FILE in map(str.lower, others)
        return {*ours, *others, *(_of_a_real_gpu(folder) if is_recording else ())}, "complete"
    state = record.get("state") if record else "empty"
    return ours, state if state in STATES else "complete"


def _of_a_real_gpu(folder: Path) -> list[str]:
    paths = files_in(folder, _RECORDED_FILES)
    if (folder / "perfmon").is_dir():
        paths += files_in(folder / "perfmon", _RECORDED_PASSES)
    names = (str(path.relative_to(folder)) for path in paths)
    return [name for name in names if owned_files.is_plain(folder, name)]


def _of_version_1(folder: Path) -> set[str]:
    """That version kept no list, but its options say which files it wrote, and its marker when."""
    try:
        names = file_names(read_options(folder / CONFIG_FILE))
    except (RocemuError, KeyError):
        return set()
    latest = (folder / MARKER).stat().st_mtime + _WRITING_SECONDS
    plain = (name for name in names if owned_files.is_plain(folder, name))
    return {name for name in plain if (folder / name).stat().st_mtime <= latest}

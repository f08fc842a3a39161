"""A workload folder, loaded: ours or a real GPU's."""

import itertools
import math
import re
import reprlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from pytest_rocemu.errors import RocemuError
from pytest_rocemu.profiling.compute.csv_files import CsvFile
from pytest_rocemu.profiling.compute.layouts import CounterReader, Sample, fill_gaps
from pytest_rocemu.profiling.compute.metrics import (
    RENAMED_SPECS,
    SPECS,
    Catalogue,
    all_counters,
    catalogue,
)
from pytest_rocemu.profiling.compute.yaml_files import read_options

MARKER = "emulated.json"
SYSTEM_FILE = "sysinfo.csv"
CONFIG_FILE = "profiling_config.yaml"
COUNTER_FILE = "pmc_perf.csv"

_MULTIPLEXING_POLICIES = "kernel", "kernel_launch_params"
# In order of preference: joined, then the passes in either layout.
_COUNTER_FILES = (
    r"pmc_perf\.csv(\.gz)?",
    r"results_(.*\.csv\.gz|(pmc_perf|SQ).*\.csv)",
    r"pmc_perf_\d+\.csv",
)


class KernelTimes(NamedTuple):
    name: str
    dispatches: int
    durations: list[float]


@dataclass
class Workload:
    path: Path
    system: dict[str, str]
    """The cells of sysinfo.csv."""
    specs: dict[str, float]
    """Those that metrics use, as numbers. One that is unknown is NaN."""
    samples: list[Sample]
    warnings: list[str] = field(default_factory=list)

    @property
    def arch(self) -> str:
        return self.system["gpu_arch"].lower()

    @property
    def is_emulated(self) -> bool:
        return (self.path / MARKER).exists()

    @property
    def has_todays_columns(self) -> bool:
        """Whether sysinfo.csv is that of rocprof-compute 3.8 or later."""
        return "num_memory_channels" in self.system

    @property
    def catalogue(self) -> Catalogue:
        return catalogue(self.arch, self.has_todays_columns or not self.is_emulated)

    def top_kernels(self) -> list[KernelTimes]:
        """Slowest in total first. A kernel's place here is its id."""
        durations: dict[str, list[float]] = {}
        for sample in self.samples:
            durations.setdefault(sample.kernel, []).append(sample.duration)
        kernels = [
            KernelTimes(name, len(times), [time for time in times if not math.isnan(time)])
            for name, times in durations.items()
        ]
        return sorted(kernels, key=lambda kernel: (-sum(kernel.durations), kernel.name))


def files_in(folder: Path, pattern: str) -> list[Path]:
    """Those whose whole name matches, in any letter case, with pass 2 before pass 10."""
    try:
        found = [path for path in folder.iterdir() if re.fullmatch(pattern, path.name, re.I)]
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", error)
        raise RocemuError(f"Cannot open the workload folder {folder}: {reason}.") from None
    return sorted(found, key=lambda path: (len(path.name), path.name))


def load_workload(path: Path, corrections: Mapping[str, float] | None = None) -> Workload:
    """`corrections` replace figures of sysinfo.csv."""
    system, specs = _read_system(path)
    reader = _read_counters(path)
    workload = Workload(path, system, specs | dict(corrections or {}), reader.samples())
    workload.warnings += reader.warnings
    _renumber(workload, reader.is_long)
    recorded = (sample.counters.keys() for sample in workload.samples)
    has_gaps = any(one != next_one for one, next_one in itertools.pairwise(recorded))
    if has_gaps and (policy := _multiplexing_policy(path)):
        fill_gaps(workload.samples, by_launch_parameters=policy != "kernel")
    if untimed := sum(not sample.durations for sample in workload.samples):
        workload.warnings.append(
            f"{untimed} of the {len(workload.samples)} dispatches in {path} have no duration, and "
            "are left out of times and rates. Their timestamps are absent, or were rounded as "
            "spreadsheets do."
        )
    if unknown := [name for name in ("max_sclk", "cu_per_gpu") if math.isnan(workload.specs[name])]:
        workload.warnings.append(
            f"{path / SYSTEM_FILE} has no {unknown[0]}, so some peaks are unknown. "
            f"Give it with --specs-correction {unknown[0]}:VALUE."
        )
    return workload


def _renumber(workload: Workload, is_long: bool) -> None:
    """As the version that wrote the folder does when it reads it."""
    samples = workload.samples
    counts_from_1 = workload.has_todays_columns and samples[0].id > 0  # Since 3.10.
    if not (is_long or counts_from_1):
        return
    # 3.11 dropped that option, and began to count the GPUs that ran nothing.
    keeps_gpus = counts_from_1 and "kokkos_trace" not in _options(workload.path)
    gpus = sorted({sample.gpu for sample in samples})
    for number, sample in enumerate(samples, start=counts_from_1):
        sample.id, sample.gpu = int(number), sample.gpu if keeps_gpus else gpus.index(sample.gpu)


def _options(folder: Path) -> dict[str, Any]:
    return next(map(read_options, files_in(folder, re.escape(CONFIG_FILE))), {})


def _read_system(folder: Path) -> tuple[dict[str, str], dict[str, float]]:
    if not (found := files_in(folder, re.escape(SYSTEM_FILE))):
        inner = min(folder.glob(f"*/{SYSTEM_FILE}"), default=None)
        remedy = f"Try {inner.parent}." if inner else "`rocemu profile` writes one."
        raise RocemuError(f"{folder} is not a workload folder: it has no {SYSTEM_FILE}. {remedy}")
    file = CsvFile(found[0], "gpu_arch")
    rows = iter(file)
    if (row := next(rows, None)) is None or not file.text(row, "GPU_ARCH"):
        raise file.damaged("no GPU is described")
    system = {column.lower(): file.text(row, column) for column in file.columns if column}
    # A clock of 0 is how the profiler says that it could not read one.
    columns = {name: name for name in SPECS}
    columns |= {new: old for old, new in RENAMED_SPECS.items() if new not in system}
    return system, {name: file.number(row, columns[name].upper()) or math.nan for name in SPECS}


def _read_counters(folder: Path) -> CounterReader:
    reader = CounterReader(all_counters())
    files = next(filter(None, (files_in(folder, pattern) for pattern in _COUNTER_FILES)), [])
    for file in files:
        reader.read(file)
    if not reader.has_counters:
        if not files:
            reason = f"it has neither {COUNTER_FILE} nor results_*.csv.gz"
        elif reader.samples():
            reason = f"{files[0].name} lists dispatches, but no counter for them"
        else:
            reason = (
                "no dispatch was recorded. The program launched no kernel, or a filter such as "
                "--dispatch left none"
            )
        raise RocemuError(f"No profiling data found. {folder} has no counters: {reason}.")
    for file in [] if reader.is_long else files_in(folder, r"SQ_\w*LEVEL\w*\.csv"):
        reader.read_level(file)
    return reader


def _multiplexing_policy(folder: Path) -> str | None:
    if not (policy := _options(folder).get("iteration_multiplexing")):
        return None
    name = policy.lower().strip(" .") if isinstance(policy, str) else None
    if name not in _MULTIPLEXING_POLICIES:
        raise RocemuError(
            f"{folder / CONFIG_FILE}: iteration_multiplexing must be "
            f"{', '.join(_MULTIPLEXING_POLICIES)} or null, not {reprlib.repr(policy)}."
        )
    return name

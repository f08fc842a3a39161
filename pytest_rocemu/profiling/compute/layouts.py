"""The two layouts of counter files: wide has a row a dispatch, and long a row a counter."""

import functools
import math
import re
import statistics
from collections.abc import Container, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from pytest_rocemu.profiling.compute.cells import unwrapped
from pytest_rocemu.profiling.compute.csv_files import CsvFile

LAUNCH_COLUMNS = (
    *("Grid_Size", "Workgroup_Size", "LDS_Per_Workgroup", "Scratch_Per_Workitem"),
    *("Arch_VGPR", "Accum_VGPR", "SGPR", "Wave_Size"),
)

_COUNTER = re.compile(r"(SQC?|T[AD]|TC[ACP]|SPI|CP[CF]|GRBM|GL[12][AC]|GCEA|TX)_")
_LEVEL_COUNTER = "SQ_ACCUM_PREV_HIRES"
_COARSEST_TIMESTAMP_NS = 100


@dataclass
class Sample:
    """What was recorded about one dispatch."""

    id: int
    kernel: str
    gpu: int
    launch: dict[str, float]
    """By `LAUNCH_COLUMNS`."""
    counters: dict[str, float] = field(default_factory=dict)
    """By `plain_name`."""
    durations: list[float] = field(default_factory=list)
    """Nanoseconds, for each row that has usable timestamps."""

    def __post_init__(self) -> None:
        self.key = self.id, self.kernel
        """What the folder's other files know it by, even after `id` has changed."""

    @property
    def duration(self) -> float:
        return statistics.median(self.durations) if self.durations else math.nan

    @property
    def shape(self) -> tuple[object, ...]:
        """The kernel and its launch parameters."""
        return self.kernel, *(str(self.launch[column]) for column in LAUNCH_COLUMNS[:3])


@functools.cache
def plain_name(counter: str) -> str:
    """One name for a counter, whichever GPU and profiler version wrote it."""
    return unwrapped(counter).upper().removesuffix("_SUM").replace("TCC_EA0_", "TCC_EA_")


class CounterReader:
    """Joins the files of several passes. Every cell is checked, and the `wanted` ones are kept."""

    def __init__(self, wanted: Container[str]) -> None:
        self.has_counters = False
        self.is_long = False
        self.warnings: list[str] = []
        self._wanted = wanted
        self._samples: dict[tuple[object, ...], Sample] = {}

    def samples(self) -> list[Sample]:
        return sorted(self._samples.values(), key=lambda sample: sample.id)

    def read(self, path: Path) -> None:
        file = CsvFile(path, "Dispatch_ID", "Kernel_Name")
        if "COUNTER_NAME" in file.columns or "COUNTER_VALUE" in file.columns:
            if not {"COUNTER_NAME", "COUNTER_VALUE"} <= file.columns.keys():
                raise file.damaged("there is no header with Counter_Name and Counter_Value")
            self._read_long(file)
        else:
            self._read_wide(file)

    def read_level(self, path: Path) -> None:
        """A pass that sums one queue's level. All have one counter, named here after the file."""
        file = CsvFile(path, "Dispatch_ID", "Kernel_Name")
        by_id = {sample.id: sample for sample in self._samples.values()}
        for row in file:
            value = file.number(row, _LEVEL_COUNTER)
            sample = by_id.get(file.whole_number(row, "DISPATCH_ID"))
            if sample and not math.isnan(value):
                sample.counters[f"{path.stem.upper()}_ACCUM"] = value

    def _read_wide(self, file: CsvFile) -> None:
        names = {place: plain_name(key) for key, place in file.columns.items()}
        places = [place for place, name in names.items() if _COUNTER.match(name)]
        kept = [
            (at, names[place]) for at, place in enumerate(places) if names[place] in self._wanted
        ]
        rows_with_blanks = []
        lines: dict[int, int] = {}
        for row in file:
            sample, values = self._sample(file, row), file.numbers(row, places)
            if lines.setdefault(id(sample), file.line) != file.line:
                raise file.damaged(f"it repeats the dispatch of line {lines[id(sample)]}")
            sample.counters |= {name: values[at] for at, name in kept if not math.isnan(values[at])}
            self.has_counters = self.has_counters or not all(map(math.isnan, values))
            if math.isnan(sum(values)):
                rows_with_blanks.append(file.line)
        if rows_with_blanks:
            self.warnings.append(
                f"{file.path}, line {rows_with_blanks[0]}: blank counters are left out "
                f"({len(rows_with_blanks)} such lines)."
            )

    def _read_long(self, file: CsvFile) -> None:
        self.is_long = True
        name_place, value_place = file.columns["COUNTER_NAME"], file.columns["COUNTER_VALUE"]
        seen: dict[tuple[str, ...], tuple[Sample, list[float]]] = {}
        for row in file:
            name, (value,) = plain_name(row[name_place]), file.numbers(row, (value_place,))
            if not name:
                raise file.damaged("it names no counter")
            # All the rows of a dispatch repeat its other cells, which are parsed once.
            row[name_place] = row[value_place] = ""
            if known := seen.get(key := tuple(row)):
                sample, duration = known
                sample.durations += duration
            else:
                seen[key] = (sample := self._sample(file, row)), durations_in(file, row)
            if not math.isnan(value):
                self.has_counters = True
                if name in self._wanted:
                    sample.counters[name] = value

    def _sample(self, file: CsvFile, row: Sequence[str]) -> Sample:
        if not (kernel := file.text(row, "KERNEL_NAME")):
            raise file.damaged("it names no kernel")
        sample = Sample(
            file.whole_number(row, "DISPATCH_ID"),
            kernel,
            file.whole_number(row, "GPU_ID") if "GPU_ID" in file.columns else 0,
            {column: float(file.number(row, column.upper())) for column in LAUNCH_COLUMNS},
        )
        sample = self._samples.setdefault((sample.id, sample.gpu, *sample.shape), sample)
        sample.durations += durations_in(file, row)
        return sample


def durations_in(file: CsvFile, row: Sequence[str]) -> list[float]:
    """The row's duration, or nothing if its timestamps are absent or were rounded."""
    columns = "START_TIMESTAMP", "END_TIMESTAMP"
    start, end = (file.number(row, column) for column in columns)
    if max(_rounding(file.text(row, column)) for column in columns) > _COARSEST_TIMESTAMP_NS:
        return []
    if end < start:
        raise file.damaged("the dispatch ends before it starts")
    return [end - start] if end > start else []


def _rounding(number: str) -> float:
    """The value of the last digit of 8.1097E+14, which is how spreadsheets save a timestamp."""
    match = re.fullmatch(r"\d(?:[.,](\d*))?e\+?(\d\d?)", number, re.I)
    return 10.0 ** (int(match[2]) - len(match[1] or "")) if match else 1


def fill_gaps(samples: Iterable[Sample], by_launch_parameters: bool) -> None:
    """Under iteration multiplexing, take what a dispatch lacks from its nearest like dispatch."""
    groups: dict[object, list[Sample]] = {}
    for sample in samples:
        groups.setdefault(sample.shape if by_launch_parameters else sample.kernel, []).append(
            sample
        )
    for group in groups.values():
        for ordered in group, group[::-1]:
            known: dict[str, float] = {}
            for sample in ordered:
                known = sample.counters = known | sample.counters

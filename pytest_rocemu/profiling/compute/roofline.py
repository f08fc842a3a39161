"""A roofline's data: the ceilings of a GPU, and where a workload's kernels lie under them."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pytest_rocemu.profiling.compute.csv_files import CsvFile
from pytest_rocemu.profiling.compute.metrics import Evaluator
from pytest_rocemu.profiling.compute.workload import Workload, files_in

CEILINGS_FILE = "roofline.csv"


class Level(NamedTuple):
    column: str
    """In `CEILINGS_FILE`. The others are terms of metrics.txt."""
    peak: str
    traffic: str


MEMORY_LEVELS = {
    "HBM": Level("HBMBw", "memory_peak", "memory_bytes"),
    "L2": Level("L2Bw", "l2_peak", "l1_l2_bytes"),
    "vL1D": Level("L1Bw", "l1_peak", "l1_bytes"),
    "LDS": Level("LDSBw", "lds_peak", "lds_bytes"),
}
_COMPUTE_PEAKS = {
    "FP32Flops": "vector_peak",
    "MFMAF32Flops": "f32_peak",
    "MFMAF16Flops": "f16_peak",
}
_COMPUTE_NAMES = "VALU FP32", "Matrix FP32", "Matrix FP16"


class Point(NamedTuple):
    name: str
    gflops: float
    intensities: dict[str, float]
    """FLOPs for each byte, by memory level; NaN where no byte moved."""


class Ceilings(NamedTuple):
    bandwidths: dict[str, float]
    """GB/s by memory level."""
    rates: dict[str, float]
    """GFLOP/s by unit."""


def formulas_for(levels: Sequence[str]) -> list[str]:
    return ["flops", *(MEMORY_LEVELS[level].traffic for level in levels)]


def points_of(workload: Workload, sort: str) -> list[Point]:
    """One for each kernel, or with `sort` "dispatches" for each dispatch. Slowest first."""
    evaluator = Evaluator(workload.catalogue, workload.specs, workload.samples)
    formulas = ["ns", *formulas_for(list(MEMORY_LEVELS))]
    totals: dict[str, np.ndarray] = {}
    rows = np.transpose([evaluator.values_of(formula) for formula in formulas])
    for sample, row in zip(workload.samples, rows, strict=True):
        if not math.isnan(row[1]):
            name = sample.kernel if sort == "kernels" else f"{sample.kernel} #{sample.id}"
            totals[name] = totals.get(name, 0) + row
    points = []
    for name in sorted(totals, key=lambda name: -np.nan_to_num(totals[name][0])):
        nanoseconds, flops, *traffic = totals[name].tolist()
        intensities = (flops / (moved or math.nan) for moved in traffic)
        by_level = dict(zip(MEMORY_LEVELS, intensities, strict=True))
        points.append(Point(name, flops / nanoseconds, by_level))
    return points


def ceilings_of(workload: Workload) -> Ceilings:
    """From the folder's own file, or else the peaks that follow from its system's figures."""
    peaks = {level.column: level.peak for level in MEMORY_LEVELS.values()} | _COMPUTE_PEAKS
    if paths := files_in(workload.path, r"roofline\.csv"):
        file = CsvFile(paths[0], "HBMBw")
        if (row := next(iter(file), None)) is None:
            raise file.damaged("no device is listed")
        figures = {column: file.number(row, column.upper()) for column in peaks}
        for columns in [level.column for level in MEMORY_LEVELS.values()], list(_COMPUTE_PEAKS):
            if not any(figures[column] > 0 for column in columns):
                raise file.damaged(f"it has a figure for none of {', '.join(columns)}")
    else:
        evaluator = Evaluator(workload.catalogue, workload.specs, workload.samples[:1])
        figures = {column: evaluator.summary(peak).mean for column, peak in peaks.items()}
    bandwidths = {name: figures[level.column] for name, level in MEMORY_LEVELS.items()}
    rates = dict(zip(_COMPUTE_NAMES, map(figures.__getitem__, _COMPUTE_PEAKS), strict=True))
    return Ceilings(
        *({name: peak for name, peak in kind.items() if peak > 0} for kind in (bandwidths, rates))
    )

"""The metrics of `metrics.txt`, and their evaluation over a workload's dispatches."""

import functools
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from pytest_rocemu.profiling.compute.layouts import LAUNCH_COLUMNS, Sample

SPECS = (
    *("cu_per_gpu", "simd_per_cu", "wave_size", "max_waves_per_cu", "max_sclk", "max_mclk"),
    *("total_l2_chan", "lds_banks_per_cu", "sqc_per_gpu", "num_xcd", "num_hbm_channels", "hbm_bw"),
)
NORMAL_UNITS = {
    "per_kernel": "1",
    "per_wave": "SQ_WAVES",
    "per_cycle": "cycles",
    "per_second": "ns / 1e9",
}

_SOURCE = Path(__file__).with_suffix(".txt")
_FAMILIES = {"gfx90[68]": "1", "gfx90a": "2", "gfx94.": "3", "gfx95.": "4"}


class Metric(NamedTuple):
    id: str
    name: str
    unit: str
    formula: str
    peak: str | None = None


@dataclass
class Catalogue:
    """The definitions for one architecture."""

    terms: dict[str, str] = field(default_factory=dict)
    titles: dict[str, str] = field(default_factory=dict)
    """Of panels such as "7" and tables such as "7.1"."""
    tables: dict[str, list[Metric]] = field(default_factory=dict)

    def chosen(self, blocks: Sequence[str]) -> list[Metric]:
        return [
            metric
            for table in self.tables.values()
            for metric in table
            if is_chosen(metric.id, blocks)
        ]

    def counters_in(self, formulas: Iterable[str]) -> set[str]:
        names = set(re.findall(r"[A-Za-z]\w+", " ".join(formulas)))
        terms = [self.terms[name] for name in names if name in self.terms]
        return set(filter(str.isupper, names)) | (self.counters_in(terms) if terms else set())


def is_chosen(number: str, blocks: Sequence[str]) -> bool:
    """Whether a panel, table or metric is among `blocks`, or within one. No blocks means all."""
    return not blocks or any(f"{number}.".startswith(f"{block}.") for block in blocks)


@functools.cache
def catalogue(arch: str) -> Catalogue:
    family = next((code for names, code in _FAMILIES.items() if re.match(names, arch)), "r")
    found, table = Catalogue(), ""
    for line in _SOURCE.read_text(encoding="utf-8").splitlines():
        if heading := re.fullmatch(r"\[([\d.]+)\] (.+)", line):
            table = heading[1]
            found.titles[table] = heading[2]
        elif (entry := re.fullmatch(r"(?:(\w+):)? +(.+)", line)) and family in (entry[1] or family):
            if table:
                metrics = found.tables.setdefault(table, [])
                cells = map(str.strip, entry[2].split("|"))
                metrics.append(Metric(f"{table}.{len(metrics)}", *cells))
            else:
                name, formula = entry[2].split(" = ")
                found.terms[name] = formula
    return found


@functools.cache
def all_counters() -> frozenset[str]:
    return frozenset(re.findall(r"\b[A-Z]+_[A-Z\d_]+\b", _SOURCE.read_text(encoding="utf-8")))


class Summary(NamedTuple):
    """Over the dispatches that have a value; NaN if none has."""

    mean: float = math.nan
    min: float = math.nan
    max: float = math.nan


class Evaluator(dict[str, Any]):
    """The namespace of formulas. What was not recorded is NaN, as is all that depends on it."""

    def __init__(self, arch: str, specs: Mapping[str, float], samples: Sequence[Sample]) -> None:
        super().__init__({name: np.float64(value) for name, value in specs.items()})
        self.update(floor=np.floor, round=np.round, minimum=np.minimum, maximum=np.maximum)
        self["known"] = lambda value, default: np.where(np.isnan(value), default, value)
        self["mean"] = lambda values: np.float64(_summary(values).mean)
        self["ns"] = np.array([sample.duration for sample in samples], float)
        self._terms = catalogue(arch).terms
        self._samples = samples

    def __missing__(self, name: str) -> np.ndarray:
        if name in self._terms:
            self[name] = self.values_of(self._terms[name])
        elif name in LAUNCH_COLUMNS:
            self[name] = np.array([sample.launch[name] for sample in self._samples])
        else:
            self[name] = np.array([one.counters.get(name, np.nan) for one in self._samples], float)
        return self[name]

    def values_of(self, formula: str) -> np.ndarray:
        """One for each dispatch. Formulas come from this package, never from a user's file."""
        with np.errstate(all="ignore"):
            values = eval(formula, {"__builtins__": {}}, self)
        return np.broadcast_to(np.asarray(values, float), len(self._samples))

    def summary(self, formula: str) -> Summary:
        return _summary(self.values_of(formula))


def _summary(values: np.ndarray) -> Summary:
    values = values[np.isfinite(values)]
    if not values.size:
        return Summary()
    return Summary(float(values.mean()), float(values.min()), float(values.max()))

"""The metrics of `metrics.txt`, and their evaluation over a workload's dispatches."""

import ast
import functools
import math
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from types import CodeType
from typing import Any, NamedTuple

import numpy as np

from pytest_rocemu.profiling.compute.layouts import LAUNCH_COLUMNS, Sample
from pytest_rocemu.profiling.rdna_counters import is_rdna35

SPECS = (
    *("cu_per_gpu", "simd_per_cu", "wave_size", "max_waves_per_cu", "max_sclk", "max_mclk"),
    *("total_l2_chan", "lds_banks_per_cu", "sqc_per_gpu", "num_xcd", "num_memory_channels"),
    *("hbm_bw", "num_gl1c"),
)
RENAMED_SPECS = {"num_hbm_channels": "num_memory_channels"}  # In version 3.8.
NORMAL_UNITS = {
    "per_kernel": "1",
    "per_wave": "SQ_WAVES",
    "per_cycle": "cycles",
    "per_second": "ns / 1e9",
}

_SOURCE = Path(__file__).with_suffix(".txt")
_RDNA35_SOURCE = _SOURCE.with_stem("metrics_rdna35")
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
def catalogue(arch: str, has_native_counters: bool = True) -> Catalogue:
    """Without its native counters, RDNA 3.5 takes CDNA's formulas, as the rest of RDNA does."""
    family = next((code for names, code in _FAMILIES.items() if re.match(names, arch)), "r")
    common = _parse(_SOURCE, family)
    if not (is_rdna35(arch) and has_native_counters):
        return common
    own = _parse(_RDNA35_SOURCE, family)
    kept = [number for number in common.titles if number.partition(".")[0] not in own.titles]
    return Catalogue(
        common.terms | own.terms,
        own.titles | {number: common.titles[number] for number in kept},
        own.tables | {number: common.tables[number] for number in kept if number in common.tables},
    )


def _parse(source: Path, family: str) -> Catalogue:
    found, table = Catalogue(), ""
    for line in source.read_text(encoding="utf-8").splitlines():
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
    texts = (source.read_text(encoding="utf-8") for source in (_SOURCE, _RDNA35_SOURCE))
    return frozenset(re.findall(r"\b[A-Z][A-Z\d]+_[A-Z\d_]+\b", "".join(texts)))


class Summary(NamedTuple):
    """Over the dispatches that have a value; NaN if none has."""

    mean: float = math.nan
    min: float = math.nan
    max: float = math.nan


class Evaluator:
    def __init__(
        self, definitions: Catalogue, specs: Mapping[str, float], samples: Sequence[Sample]
    ) -> None:
        self._each = _Namespace(definitions, specs, samples, np.divide)
        self._together = _Namespace(definitions, specs, samples, _quotient_of_sums)
        self._count = len(samples)

    def values_of(self, formula: str) -> np.ndarray:
        """One for each dispatch."""
        return np.broadcast_to(self._each.evaluate(formula), self._count)

    def summary(self, formula: str) -> Summary:
        each = _summary(self.values_of(formula))
        return each._replace(mean=_summary(self._together.evaluate(formula)).mean)


class _Namespace(dict[str, Any]):
    """That of formulas. What was not recorded is NaN, as is all that depends on it."""

    def __init__(
        self,
        definitions: Catalogue,
        specs: Mapping[str, float],
        samples: Sequence[Sample],
        divide: Callable[[Any, Any], Any],
    ) -> None:
        super().__init__({name: np.float64(value) for name, value in specs.items()})
        self.update(floor=np.floor, round=np.round, minimum=np.minimum, maximum=np.maximum)
        self["divide"] = divide
        self["known"] = lambda value, default: np.where(np.isnan(value), default, value)
        self["mean"] = lambda values: np.float64(_summary(values).mean)
        self["ns"] = np.array([sample.duration for sample in samples], float)
        self._terms = definitions.terms
        self._samples = samples

    def __missing__(self, name: str) -> np.ndarray:
        if name in self._terms:
            self[name] = self.evaluate(self._terms[name])
        elif name in LAUNCH_COLUMNS:
            self[name] = np.array([sample.launch[name] for sample in self._samples])
        else:
            self[name] = np.array([one.counters.get(name, np.nan) for one in self._samples], float)
        return self[name]

    def evaluate(self, formula: str) -> np.ndarray:
        """Formulas come from this package, never from a user's file."""
        with np.errstate(all="ignore"):
            return np.asarray(eval(_compiled(formula), {"__builtins__": {}}, self), float)


class _CallsDivide(ast.NodeTransformer):
    def visit_BinOp(self, node: ast.BinOp) -> ast.expr:
        self.generic_visit(node)
        call = ast.Call(ast.Name("divide", ast.Load()), [node.left, node.right], [])
        return call if isinstance(node.op, ast.Div) else node


@functools.cache
def _compiled(formula: str) -> CodeType:
    tree = _CallsDivide().visit(ast.parse(formula, mode="eval"))
    return compile(ast.fix_missing_locations(tree), "<formula>", "eval")


def _quotient_of_sums(above: Any, below: Any) -> Any:
    """Over the dispatches that have both. Dividing by a constant leaves each its own value."""
    if not np.ndim(below):
        return np.divide(above, below)
    above, below = np.broadcast_arrays(above, below)
    known = np.isfinite(above) & np.isfinite(below)
    return above[known].sum() / below[known].sum()


def _summary(values: np.ndarray) -> Summary:
    values = np.asarray(values)[np.isfinite(values)]
    if not values.size:
        return Summary()
    return Summary(float(values.mean()), float(values.min()), float(values.max()))

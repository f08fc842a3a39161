"""The text of an analysis: of one workload, or of several against the first."""

import math
import re
import statistics
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from pytest_rocemu.profiling.compute.grids import grid
from pytest_rocemu.profiling.compute.metrics import (
    NORMAL_UNITS,
    Evaluator,
    Metric,
    catalogue,
    is_chosen,
)
from pytest_rocemu.profiling.compute.roofline import MEMORY_LEVELS, points_of
from pytest_rocemu.profiling.compute.selection import Selection
from pytest_rocemu.targets import find_target

TIME_UNITS = {"ns": 1, "us": 1e3, "ms": 1e6, "s": 1e9}
OWN_TITLES = {
    **{"0": "Top Stats", "0.1": "Top Kernels", "0.2": "Dispatch List", "1": "System Info"},
    **{"4": "Roofline", "4.1": "Arithmetic Intensity"},
}


@dataclass(frozen=True)
class Style:
    normal_unit: str = "per_kernel"
    time_unit: str = "ns"
    decimals: int = 2
    most_rows: int | None = 10
    """Of the lists of kernels and dispatches."""
    sort: str = "kernels"
    """What a row of the roofline stands for."""

    def number(self, value: float) -> str:
        return f"{value:z.{self.decimals}f}" if math.isfinite(value) else "N/A"

    def figures(self, evaluator: Evaluator, metric: Metric) -> dict[str, float]:
        """By the headings of their columns."""
        formula = metric.formula
        if metric.unit.endswith("/per"):
            formula = f"({formula}) / ({NORMAL_UNITS[self.normal_unit]})"
        elif metric.unit == "ns":
            formula = f"({formula}) / {TIME_UNITS[self.time_unit]}"
        mean, least, most = evaluator.summary(formula)
        peak = evaluator.summary(metric.peak or "unknown").mean or math.nan
        share = 100 * mean / peak
        return {"Avg": mean, "Min": least, "Max": most, "Peak": peak, "Percent of Peak": share}

    def unit(self, metric: Metric) -> str:
        if metric.unit == "ns":
            return self.time_unit
        return metric.unit.replace("/per", " " + self.normal_unit.replace("_", " "))


class Report:
    def __init__(self, selections: Sequence[Selection], style: Style) -> None:
        self._selections = selections
        self._style = style
        self._catalogue = selections[0].workload.catalogue
        self._evaluators = [selection.evaluator() for selection in selections]

    def text(self, blocks: Sequence[str] = ()) -> str:
        """`blocks` are ids of panels, tables or metrics. The top stats are always there."""
        parts = list(self._introduction())
        tables = {"0.1": self._for_each(self._top_kernels), "0.2": self._for_each(self._dispatches)}
        if is_chosen("1", blocks):
            tables["1"] = self._system()
        if is_chosen("4.1", blocks):
            tables["4.1"] = self._for_each(self._roofline)
        for number, metrics in self._catalogue.tables.items():
            if chosen := [metric for metric in metrics if is_chosen(metric.id, blocks)]:
                tables[number] = self._metrics(number, chosen)
        titles, panel = OWN_TITLES | self._catalogue.titles, None
        for number in sorted(tables, key=_in_order):
            if not tables[number]:
                continue
            if panel != (panel := number.split(".")[0]):
                parts.append(f"\n{'-' * 80}\n{panel}. {titles[panel]}")
            parts += [f"{number} {titles[number]}"] * (number != panel) + [tables[number]]
        if empty := [number for number, text in tables.items() if not text]:
            parts.append(f"\nThe counters recorded give nothing for: {', '.join(empty)}.")
        return "\n".join(parts)

    def _introduction(self) -> Iterator[str]:
        for label, selection in zip(self._labels(), self._selections, strict=True):
            workload = selection.workload
            yield f"Workload{label}: {workload.path}"
            if workload.is_emulated:
                yield "  Emulated by rocemu: times, cycles and cache figures come from a model."

    def _labels(self) -> list[str]:
        count = len(self._selections)
        return [f" [{number + 1}]" if count > 1 else "" for number in range(count)]

    def _for_each(self, table: Callable[[Selection], str]) -> str:
        return "\n".join(
            f"Workload{label}\n{text}" if label else text
            for label, text in zip(self._labels(), map(table, self._selections), strict=True)
            if text
        )

    def _top_kernels(self, selection: Selection) -> str:
        style, unit = self._style, self._style.time_unit
        total = sum(sum(kernel.durations) for kernel in selection.top_kernels) or math.nan
        rows = []
        for number, (name, count, durations) in enumerate(selection.top_kernels):
            is_selected = name in selection.kernels
            if is_selected or style.most_rows is None or number < style.most_rows:
                known = durations or [math.nan]
                times = sum(known), statistics.fmean(known), statistics.median(known)
                figures = [time / TIME_UNITS[unit] for time in times] + [100 * times[0] / total]
                marks = ["*" * is_selected] * bool(selection.kernels)
                rows.append([number, name, count, *map(style.number, figures), *marks])
        header = [
            "",
            "Kernel_Name",
            "Count",
            *(f"{of}({unit})" for of in ("Sum", "Mean", "Median")),
        ]
        header += ["Percent", *["S"] * bool(selection.kernels)]
        return grid(header, rows) + _more(len(selection.top_kernels) - len(rows))

    def _dispatches(self, selection: Selection) -> str:
        samples = selection.chosen().samples
        rows = [
            (number, sample.id, sample.kernel, sample.gpu)
            for number, sample in enumerate(samples[: self._style.most_rows])
        ]
        header = "", "Dispatch_ID", "Kernel_Name", "GPU_ID"
        return grid(header, rows) + _more(len(samples) - len(rows))

    def _system(self) -> str:
        systems = [selection.workload.system for selection in self._selections]
        names = dict.fromkeys(name for system in systems for name in system if system[name])
        rows = [[name, *(system.get(name, "") for system in systems)] for name in names]
        return grid(["", *(f"Info{label}" for label in self._labels())], rows)

    def _roofline(self, selection: Selection) -> str:
        points = points_of(selection.chosen(), self._style.sort)
        rows = [
            [point.name, *map(self._style.number, (point.gflops, *point.intensities.values()))]
            for point in points[: self._style.most_rows]
        ]
        header = ["Kernel_Name", "GFLOP/s", *(f"FLOP/byte ({level})" for level in MEMORY_LEVELS)]
        return grid(header, rows) + _more(len(points) - len(rows)) if rows else ""

    def _metrics(self, table: str, metrics: Sequence[Metric]) -> str:
        style, rows = self._style, []
        if len(self._selections) > 1:
            header = [*(f"Avg{label}" for label in self._labels()), "Unit"]
        elif any(metric.peak for metric in self._catalogue.tables[table]):
            header = ["Avg", "Unit", "Peak", "Percent of Peak"]
        else:
            header = ["Avg", "Min", "Max", "Unit"]
        for metric in metrics:
            first, *others = (
                style.figures(evaluator, _counterpart(selection, table, metric))
                for evaluator, selection in zip(self._evaluators, self._selections, strict=True)
            )
            if all(math.isnan(each["Avg"]) for each in (first, *others)):
                continue
            shown = {name: style.number(value) for name, value in first.items()}
            shown["Unit"] = style.unit(metric)
            changes = [self._change(first["Avg"], other["Avg"]) for other in others]
            cells = [shown["Avg"], *changes, shown["Unit"]] if others else map(shown.get, header)
            rows.append([metric.id, metric.name, *cells])
        return grid(["Metric_ID", "Metric", *header], rows) if rows else ""

    def _change(self, base: float, value: float) -> str:
        text = self._style.number(value)
        if math.isnan(base + value) or (value and not base):
            return text
        return f"{text} ({100 * (value - base) / abs(base or 1):+z.{self._style.decimals}f}%)"


def _counterpart(selection: Selection, table: str, metric: Metric) -> Metric:
    """The same metric, as it is defined for this workload's architecture."""
    for other in selection.workload.catalogue.tables.get(table, ()):
        if (other.name, other.unit) == (metric.name, metric.unit):
            return other
    return metric._replace(formula="unknown")


def _more(count: int) -> str:
    return f"\n... and {count} more; --max-stat-num shows them." if count else ""


def metric_list(arch: str) -> str:
    """For one of our targets, or any architecture that a real GPU's workload may be of."""
    is_architecture = re.fullmatch(r"gfx[\da-f]{3,4}", arch.lower())
    arch = arch.lower() if is_architecture else find_target(arch).arch
    definitions = catalogue(arch)
    names = OWN_TITLES | definitions.titles | {one.id: one.name for one in definitions.chosen(())}
    numbers = sorted(names, key=_in_order)
    return "\n".join(
        "\t" * number.count(".") + f"{number} -> {names[number]}" for number in numbers
    )


def _in_order(number: str) -> list[int]:
    return list(map(int, number.split(".")))

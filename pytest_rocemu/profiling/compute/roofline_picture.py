"""Draws a roofline as SVG."""

import math
from collections.abc import Iterable, Sequence
from xml.etree import ElementTree

from pytest_rocemu.errors import RocemuError
from pytest_rocemu.profiling.compute.grids import printable
from pytest_rocemu.profiling.compute.roofline import MEMORY_LEVELS, ceilings_of, points_of
from pytest_rocemu.profiling.compute.workload import Workload

MOST_POINTS = 20

_WIDTH, _LEFT, _RIGHT, _TOP, _BOTTOM = 960, 80, 700, 50, 480
_LINE_HEIGHT = 18
_COLOURS = dict(zip(MEMORY_LEVELS, ("#0072b2", "#009e73", "#d55e00", "#cc79a7"), strict=True))


class _Axis:
    """Logarithmic, over the whole decades that hold `values`."""

    def __init__(self, values: Iterable[float], start: int, end: int) -> None:
        powers = [math.log10(value) for value in values]
        self.decades = range(math.floor(min(powers)), math.floor(max(powers)) + 2)
        self.lowest, self.highest = 10.0 ** self.decades[0], 10.0 ** self.decades[-1]
        self._start, self._step = start, (end - start) / (len(self.decades) - 1)

    def __call__(self, value: float) -> float:
        return round(self._start + (math.log10(value) - self.decades[0]) * self._step, 1)


class _Canvas:
    def __init__(self) -> None:
        self.root = ElementTree.Element("svg", xmlns="http://www.w3.org/2000/svg")
        self.root.attrib |= {"font-family": "sans-serif", "font-size": "13"}
        self.add("rect", width="100%", height="100%", fill="white")

    def add(self, tag: str, text: str | None = None, **attributes: object) -> ElementTree.Element:
        named = {name.replace("_", "-"): str(value) for name, value in attributes.items()}
        element = ElementTree.SubElement(self.root, tag, named)
        element.text = text and printable(text)
        return element

    def line(self, start: Sequence[float], end: Sequence[float], colour: str, width: int) -> None:
        (x1, y1), (x2, y2) = start, end
        self.add("line", x1=x1, y1=y1, x2=x2, y2=y2, stroke=colour, stroke_width=width)

    def axes(self, x: _Axis, y: _Axis) -> None:
        for value in (10.0**power for power in x.decades):
            self.line((x(value), _TOP), (x(value), _BOTTOM), "#ddd", 1)
            self.add("text", f"{value:g}", x=x(value), y=_BOTTOM + 18, text_anchor="middle")
        for value in (10.0**power for power in y.decades):
            self.line((_LEFT, y(value)), (_RIGHT, y(value)), "#ddd", 1)
            self.add("text", f"{value:g}", x=_LEFT - 6, y=y(value) + 4, text_anchor="end")
        title = "Arithmetic intensity (FLOP/byte)"
        self.add("text", title, x=(_LEFT + _RIGHT) // 2, y=_BOTTOM + 40, text_anchor="middle")
        self.add("text", "GFLOP/s", transform=f"translate(18 {(_TOP + _BOTTOM) // 2}) rotate(-90)")


def roofline_svg(workload: Workload, levels: Sequence[str], sort: str, kernel_names: bool) -> str:
    """Points are numbered, slowest first. `kernel_names` lists their names below the plot."""
    all_bandwidths, rates = ceilings_of(workload)
    bandwidths = {level: all_bandwidths[level] for level in levels if level in all_bandwidths}
    if not bandwidths or not rates:
        raise RocemuError(
            f"{workload.path} gives no ceilings to draw for {', '.join(levels)}. If it has no "
            "roofline.csv, give its clocks with --specs-correction max_sclk:MHZ,max_mclk:MHZ."
        )
    points = [point for point in points_of(workload, sort) if point.gflops > 0][:MOST_POINTS]
    dots = [
        (number, level, point.intensities[level], point.gflops)
        for number, point in enumerate(points)
        for level in levels
        if point.intensities[level] > 0
    ]
    top, widest = max(rates.values()), max(bandwidths.values())
    ridges = [top / bandwidth for bandwidth in bandwidths.values()]
    x = _Axis(
        [0.01, min(rates.values()) / widest, *ridges, *(dot[2] for dot in dots)], _LEFT, _RIGHT
    )
    lowest = x.lowest * min(bandwidths.values())
    y = _Axis([lowest, top, *(dot[3] for dot in dots)], _BOTTOM, _TOP)

    canvas = _Canvas()
    gpu = f"{workload.system.get('gpu_model', workload.arch)}{', emulated' * workload.is_emulated}"
    canvas.add("text", f"Roofline ({gpu})", x=_LEFT, y=30, font_size=18)
    canvas.axes(x, y)
    legend = []
    for name, rate in sorted(rates.items(), key=lambda item: -item[1]):
        canvas.line((x(rate / widest), y(rate)), (_RIGHT, y(rate)), "#333", 2)
        legend.append((f"{name}: {rate:,.0f} GFLOP/s", "#333"))
    for level, bandwidth in bandwidths.items():
        start = _LEFT, y(x.lowest * bandwidth)
        canvas.line(start, (x(top / bandwidth), y(top)), _COLOURS[level], 2)
        legend.append((f"{level}: {bandwidth:,.0f} GB/s", _COLOURS[level]))
    for row, (label, colour) in enumerate(legend, 1):
        canvas.add("text", label, x=_RIGHT + 16, y=_TOP + row * _LINE_HEIGHT, fill=colour)
    for number, level, intensity, gflops in dots:
        dot = canvas.add("circle", cx=x(intensity), cy=y(gflops), r=5, fill=_COLOURS[level])
        ElementTree.SubElement(dot, "title").text = printable(f"{points[number].name} ({level})")
        canvas.add("text", str(number), x=x(intensity) + 7, y=y(gflops) - 5)

    notes = [f"{number}: {point.name}" for number, point in enumerate(points) if kernel_names]
    if not dots:
        notes = ["No kernel has a point: that takes floating-point work, its counters and a time."]
    for row, note in enumerate(notes):
        canvas.add("text", note[:130], x=_LEFT, y=_BOTTOM + 70 + row * _LINE_HEIGHT)
    height = _BOTTOM + 70 + len(notes) * _LINE_HEIGHT
    canvas.root.attrib |= {"width": str(_WIDTH), "height": str(height)}
    return ElementTree.tostring(canvas.root, encoding="unicode") + "\n"

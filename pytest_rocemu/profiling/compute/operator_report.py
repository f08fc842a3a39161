"""The call tree and the summary of a workload's operators, under rocprof-compute's headings."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from pytest_rocemu.profiling.compute.grids import grid, printable
from pytest_rocemu.profiling.compute.operator_traces import OperatorLaunch

_RULE = "=" * 80
_SUMMARY_HEADER = (
    *("Operator", "Calls", "Dispatches", "Total", "% Total"),
    *("Mean/Call", "Mean", "Min", "Max"),
)


@dataclass
class _Node:
    calls: set[object] = field(default_factory=set)
    durations: list[float] = field(default_factory=list)
    """Of all the dispatches beneath it."""
    operators: dict[str, "_Node"] = field(default_factory=dict)
    kernels: dict[str, "_Node"] = field(default_factory=dict)

    def statistics(self) -> str:
        times = self.durations
        calls = f"calls: {len(self.calls)}, " if self.calls else ""
        return (
            f"({calls}dispatches: {len(times)}, total: {_time(sum(times))}, "
            f"dispatch_mean: {_time(sum(times) / len(times))}, "
            f"dispatch_min: {_time(min(times))}, dispatch_max: {_time(max(times))})"
        )


def operator_report(title: str, launches: Sequence[OperatorLaunch], kernels: Sequence[str]) -> str:
    """A kernel's id is its place in `kernels`."""
    locations: dict[str, _Node] = {}
    paths: dict[str, _Node] = {}
    for launch in launches:
        location = _location(launch)
        node, path = _counted(locations, location, launch), []
        for call in launch.calls:
            path.append(call.name)
            node = _counted(node.operators, call.name, launch)
            node.calls.add(call.identity)
            _counted(paths, "/".join(path), launch).calls.add(call.identity)
        _counted(node.kernels, launch.kernel, launch)
    ids = {kernel: number for number, kernel in enumerate(kernels)}
    lines = ["", _RULE, title, "Grouped by source location, slowest on the GPU first.", _RULE]
    for location, node in _slowest_first(locations):
        lines += ["", f"{location} {node.statistics()}", *_branches(node, "", ids)]
    total = sum(launch.duration for launch in launches) or 1
    rows = [_summary_row(path, node, total) for path, node in _slowest_first(paths)]
    lines += ["", "Operator summary (Mean, Min and Max are of the dispatches beneath it):"]
    return "\n".join([*map(printable, lines), grid(_SUMMARY_HEADER, rows), "", _RULE])


def _location(launch: OperatorLaunch) -> str:
    """The outermost call that was made from Python."""
    places = (call.location for call in launch.calls)
    from_python = (place for place in places if not re.fullmatch(r"|n/a|aten(\.nested)?:0", place))
    return next(from_python, "unknown:0")


def _counted(nodes: dict[str, _Node], name: str, launch: OperatorLaunch) -> _Node:
    node = nodes.setdefault(name, _Node())
    node.durations.append(launch.duration)
    return node


def _slowest_first(nodes: Mapping[str, _Node]) -> list[tuple[str, _Node]]:
    return sorted(nodes.items(), key=lambda item: -sum(item[1].durations))


def _branches(parent: _Node, indent: str, ids: Mapping[str, int]) -> Iterator[str]:
    children = [*_slowest_first(parent.operators), *_slowest_first(parent.kernels)]
    for place, (name, node) in enumerate(children, 1):
        if not node.calls:
            total = f"(dispatches: {len(node.durations)}, total: {_time(sum(node.durations))})"
            figures = f"(id {ids[name]}) {total}" if name in ids else total
        elif len(node.operators) + len(node.kernels) > 1:
            figures = node.statistics()
        else:
            figures = f"(calls: {len(node.calls)})"
        is_last = place == len(children)
        yield f"{indent}{'└─' if is_last else '├─'} {name} {figures}"
        yield from _branches(node, indent + ("   " if is_last else "|  "), ids)


def _summary_row(path: str, node: _Node, everything: float) -> list[object]:
    times, total = node.durations, sum(node.durations)
    figures = total / len(node.calls), total / len(times), min(times), max(times)
    share = f"{100 * total / everything:.2f}"
    return [path, len(node.calls), len(times), _time(total), share, *map(_time, figures)]


def _time(nanoseconds: float) -> str:
    return f"{nanoseconds / 1e3:.2f} us" if nanoseconds < 1e4 else f"{nanoseconds / 1e6:.2f} ms"

"""One trace from a program's own, and from those of the devices that its processes opened."""

import dataclasses
import itertools
from collections.abc import Iterable
from typing import NamedTuple

from pytest_rocemu.device.events import Call, Copy, Event, Finding, MemoryEvent
from pytest_rocemu.device.records import Dispatch
from pytest_rocemu.runtime.journal import Source
from pytest_rocemu.runtime.trace import Trace
from pytest_rocemu.targets import Target


class Merged(NamedTuple):
    trace: Trace
    target: Target
    gpus: int
    left_out: set[str]
    """The other products. A trace describes GPUs of one kind."""
    cut_off: list[str]
    """The reports of devices whose traces reached their limit."""


def merge(own: Trace, target: Target, gpus: int, others: Iterable[tuple[Source, Event]]) -> Merged:
    """If nothing ran on `target`, the trace is of the first device that was used."""
    others = list(others)
    if others and not own.pids and all(source.target.arch != target.arch for source, _ in others):
        target = others[0][0].target
    events, left_out, cut_off = list(own.events), set(), []
    numbers = itertools.count(1 + max((getattr(e, "correlation", 0) for e in events), default=0))
    correlations: dict[tuple[Source, int], int] = {}
    for source, event in others:
        if source.target.arch != target.arch:
            left_out.add(source.target.product)
        elif isinstance(event, Finding) and event.check == "trace":
            cut_off.append(event.report)
        elif isinstance(event, Call | Copy | MemoryEvent | Dispatch) and event.correlation:
            gpus = max(gpus, source.gpus)
            if (source, event.correlation) not in correlations:
                correlations[source, event.correlation] = next(numbers)
            number = correlations[source, event.correlation]
            if isinstance(event, Dispatch):
                events.append(dataclasses.replace(event, correlation=number))
            else:
                events.append(event._replace(correlation=number))
    return Merged(Trace(events), target, gpus, left_out, cut_off)

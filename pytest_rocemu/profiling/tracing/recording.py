"""The part of a trace that was asked for, in the terms that all of rocprofv3's formats share."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from pytest_rocemu.device.records import Dispatch
from pytest_rocemu.runtime.trace import Call, Copy, MemoryEvent, Trace
from pytest_rocemu.targets import Target

DOMAIN_NAMES = {
    "hip": "HIP_RUNTIME_API_EXT",
    "hip_compiler": "HIP_COMPILER_API_EXT",
    "rccl": "RCCL_API",
    "marker": "MARKER_CORE_API",
    "kernel": "KERNEL_DISPATCH",
    "memory_copy": "MEMORY_COPY",
    "memory_allocation": "MEMORY_ALLOCATION",
}
# The two kinds of HIP call share a file.
API_TABLES = {"hip_api": ("hip", "hip_compiler"), "rccl_api": ("rccl",), "marker_api": ("marker",)}


class Request(NamedTuple):
    domains: frozenset[str]
    counters: Sequence[str] = ()  # as the user spelled them
    include: re.Pattern[str] | None = None
    exclude: re.Pattern[str] | None = None
    naming: str = "demangled"  # or "mangled", or "truncated"

    def wants(self, kernel: Dispatch) -> bool:
        is_included = self.include is None or self.include.search(kernel.kernel)
        return bool(is_included) and not (self.exclude and self.exclude.search(kernel.kernel))


def agent_of(gpu: int) -> int:
    """The host is agent 0."""
    return gpu + 1


def operation_name(record: Copy | MemoryEvent) -> str:
    if isinstance(record, Copy):
        return f"MEMORY_COPY_{record.direction}"
    return f"MEMORY_ALLOCATION_{record.operation}"


@dataclass
class Recording:
    """What goes to one set of files: the records of some of the processes."""

    target: Target
    gpus: int
    command: Sequence[str]
    request: Request
    pids: list[int]
    calls: list[Call]
    dispatches: list[Dispatch]  # that pass the filters, whether or not kernels are traced
    copies: list[Copy]
    memory_events: list[MemoryEvent]
    kernel_ids: dict[str, int] = field(default_factory=dict)

    @classmethod
    def of(cls, trace: Trace, pids: list[int], request: Request, **facts: Any) -> "Recording":
        def asked_for(records: list[Any], domain: str) -> list[Any]:
            return [each for each in records if each.pid in pids and domain in request.domains]

        calls = [
            call for call in trace.calls if call.pid in pids and call.domain in request.domains
        ]
        dispatches = [each for each in trace.kernels if each.pid in pids and request.wants(each)]
        symbols = dict.fromkeys(each.symbol for each in dispatches)
        return cls(
            **facts,
            request=request,
            pids=pids,
            calls=calls,
            dispatches=dispatches,
            copies=asked_for(trace.copies, "memory_copy"),
            memory_events=asked_for(trace.memory_events, "memory_allocation"),
            kernel_ids={symbol: number for number, symbol in enumerate(symbols, start=1)},
        )

    @property
    def kernels(self) -> list[Dispatch]:
        return self.dispatches if "kernel" in self.request.domains else []

    def calls_of(self, table: str) -> list[Call]:
        return [call for call in self.calls if call.domain in API_TABLES[table]]

    def name_of(self, kernel: Dispatch) -> str:
        if self.request.naming == "truncated":
            return truncated(kernel.kernel)
        return kernel.symbol if self.request.naming == "mangled" else kernel.kernel

    def counter_values(self, kernel: Dispatch) -> Iterator[tuple[str, int]]:
        for name in self.request.counters if kernel.counters else ():
            yield name, kernel.counters[name.removesuffix("_sum")]

    def named_spans(self) -> dict[str, list[tuple[str, int]]]:
        """By table, each record's name and its nanoseconds."""
        spans = {t: [(c.name, c.end - c.start) for c in self.calls_of(t)] for t in API_TABLES}
        spans["kernel"] = [(self.name_of(k), k.end - k.start) for k in self.kernels]
        for table, records in (
            ("memory_copy", self.copies),
            ("memory_allocation", self.memory_events),
        ):
            spans[table] = [(operation_name(each), each.end - each.start) for each in records]
        return spans


def truncated(name: str) -> str:
    """Without its return type, scopes, template arguments and parameters."""
    replaced = 1
    while replaced:
        name, replaced = re.subn(r"<[^<>]*>|\([^()]*\)", "", name)
    return re.split(r"::|\s", name.strip())[-1]

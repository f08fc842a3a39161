"""The part of a trace that was asked for, in the terms that all of rocprofv3's formats share."""

import collections
import functools
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from pytest_rocemu.device.events import Call, Copy, MemoryEvent
from pytest_rocemu.device.records import Dispatch
from pytest_rocemu.hip.signatures import parameters_of
from pytest_rocemu.profiling.tracing.counters import value_of
from pytest_rocemu.profiling.tracing.store import Store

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
TABLES = API_TABLES | {name: (name,) for name in ("kernel", "memory_copy", "memory_allocation")}


class Request(NamedTuple):
    domains: frozenset[str]
    counters: Sequence[str] = ()  # as the user spelled them
    include: re.Pattern[str] | None = None
    exclude: re.Pattern[str] | None = None
    iterations: Sequence[range] = ()  # of each kernel, from 1
    naming: str = "demangled"  # or "mangled", or "truncated"
    statistics: bool = False

    def counts(self, name: str, iteration: int) -> bool:
        """The filters choose whose counters are collected. All kernels are traced."""
        return (
            (self.include is None or bool(self.include.search(name)))
            and not (self.exclude and self.exclude.search(name))
            and (not self.iterations or any(iteration in each for each in self.iterations))
        )


def agent_of(gpu: int) -> int:
    """The host is agent 0."""
    return gpu + 1


def described_arguments(call: Call) -> Iterator[dict[str, str]]:
    for parameter in parameters_of(call.name) if call.arguments else ():
        if parameter.name in call.arguments:
            value = parameter.text_of(call.arguments[parameter.name])
            yield {"type": parameter.type, "name": parameter.name, "value": value}


@dataclass
class Recording:
    """What goes to one set of files: the records of some of the processes."""

    store: Store
    command: Sequence[str]
    request: Request
    pids: list[int]

    def __post_init__(self) -> None:
        self.target, self.gpus = self.store.target, self.store.gpus

    def selection(self, *domains: str) -> str:
        return self.store.selection(self.pids, self.request.domains.intersection(domains))

    def _records(self, *domains: str) -> Iterator[Any]:
        return self.store.records(self.pids, self.request.domains.intersection(domains))

    def calls(self, *tables: str) -> Iterator[Call]:
        return self._records(*(domain for table in tables for domain in API_TABLES[table]))

    def kernels(self) -> Iterator[Dispatch]:
        return self._records("kernel")

    def copies(self) -> Iterator[Copy]:
        return self._records("memory_copy")

    def memory_events(self) -> Iterator[MemoryEvent]:
        return self._records("memory_allocation")

    def counted(self) -> Iterator[tuple[Dispatch, list[tuple[str, float]]]]:
        """Every dispatch, traced or not, with the counters that were collected for it."""
        launches: collections.Counter[tuple[int, str]] = collections.Counter()
        for kernel in self.store.records(self.pids, ["kernel"]):
            launches[kernel.pid, kernel.symbol] += 1
            iteration = launches[kernel.pid, kernel.symbol]
            is_counted = kernel.counters and self.request.counts(kernel.kernel, iteration)
            names = self.request.counters if is_counted else ()
            yield kernel, [(name, value_of(name, kernel.counters, self.target)) for name in names]

    @functools.cached_property
    def kernel_ids(self) -> dict[str, int]:
        """By symbol."""
        kernels = self.store.selection(self.pids, ["kernel"])
        query = f"SELECT symbol FROM {kernels} GROUP BY symbol ORDER BY min(start)"
        return {symbol: n for n, (symbol,) in enumerate(self.store.database.execute(query), 1)}

    def name_of(self, kernel: Dispatch) -> str:
        return self.shown_name(kernel.kernel, kernel.symbol)

    def shown_name(self, name: str, symbol: str | None) -> str:
        """Only kernels have a symbol."""
        if symbol is None or self.request.naming == "demangled":
            return name
        return symbol if self.request.naming == "mangled" else truncated(name)


@functools.lru_cache(1024)
def truncated(name: str) -> str:
    """Without its return type, scopes, template arguments and parameters."""
    replaced = 1
    while replaced:
        name, replaced = re.subn(r"<[^<>]*>|\([^()]*\)", "", name)
    return re.split(r"::|\s", name.strip())[-1]

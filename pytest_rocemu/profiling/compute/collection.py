"""What a profile keeps of a run: which dispatches, which counters, and in which passes."""

import itertools
import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from pytest_rocemu.counters.derived import modelled_nanoseconds
from pytest_rocemu.errors import RocemuError
from pytest_rocemu.profiling.compute.filters import (
    METRIC_ID,
    dispatch_ranges,
    iteration_ranges,
    names_kernel,
)
from pytest_rocemu.profiling.compute.layouts import LAUNCH_COLUMNS, plain_name
from pytest_rocemu.profiling.compute.metric_sets import metrics_in
from pytest_rocemu.profiling.compute.metrics import catalogue
from pytest_rocemu.profiling.compute.roofline import MEMORY_LEVELS, formulas_for
from pytest_rocemu.profiling.launches import arch_vgprs, lds_bytes, work_items
from pytest_rocemu.profiling.rdna_counters import with_native_names
from pytest_rocemu.runtime.journal import Entry
from pytest_rocemu.targets import Target

HARDWARE_BLOCKS = ("SQ", "LDS", "SQC", "TA", "TD", "TCP", "TCC", "SPI", "CPC", "CPF")

# Under iteration multiplexing, a kernel's dispatches take these in turn.
_COUNTER_SETS = ("SQ", "SQC", "SPI"), ("TA", "TD", "TCP"), ("TCC", "GL2C")
MAX_PASSES = len(_COUNTER_SETS)
_LAUNCH_GAP_NS = 1000


@dataclass(frozen=True)
class Request:
    """`rocemu profile`'s options, under their names in profiling_config.yaml."""

    name: str
    remaining: Sequence[str]
    """The command."""
    device: int = -1
    dispatch: Sequence[str] = ()
    kernel_iteration_range: Sequence[str] = ()
    kernel: Sequence[str] = ()
    blocks: Sequence[str] = ()
    set_selected: str | None = None
    join_type: str = "grid"
    no_roof: bool = False
    roof_only: bool = False
    mem_level: Sequence[str] = tuple(MEMORY_LEVELS)
    sort: str = "kernels"
    kernel_names: bool = False
    iteration_multiplexing: str | None = None
    format_rocprof_output: str = "rocpd"
    operators: Sequence[str] = ()
    """The backends that are traced."""

    @property
    def is_for_older_versions(self) -> bool:
        """rocprof-compute dropped the wide layout soon after it changed sysinfo.csv."""
        return self.format_rocprof_output == "csv"

    def __post_init__(self) -> None:
        iteration_ranges(self.kernel_iteration_range)
        for block in self.blocks:
            if block not in HARDWARE_BLOCKS and not METRIC_ID.fullmatch(block):
                raise RocemuError(
                    f"There is no block {block!r}. Use {', '.join(HARDWARE_BLOCKS)}, "
                    "or ids from `rocemu analyze --list-metrics ARCH`."
                )


@dataclass
class Row:
    id: int
    """Its place among the program's launches, from 0."""
    entry: Entry
    counters: Mapping[str, int]
    start: int
    end: int
    counter_set: int = 0

    @property
    def launch(self) -> dict[str, int]:
        dispatch, used = self.entry.dispatch, self.entry.dispatch.resources
        figures = (
            *(math.prod(work_items(dispatch)), math.prod(dispatch.block)),
            *(lds_bytes(dispatch), used.scratch_bytes),
            *(arch_vgprs(dispatch, self.entry.target), used.agprs, used.sgprs, used.wave_size),
        )
        return dict(zip(LAUNCH_COLUMNS, figures, strict=True))


@dataclass
class Collection:
    request: Request
    target: Target
    rows: list[Row] = field(default_factory=list)
    counter_sets: list[list[str]] = field(default_factory=list)
    """One, unless iterations are multiplexed."""
    warnings: list[str] = field(default_factory=list)


def collect(entries: Sequence[Entry], target: Target, request: Request) -> Collection:
    """A folder describes one product: `target`, unless the program used only others."""
    if not any(_is_alike(entry.target, target) for entry in entries) and entries:
        target = entries[0].target
    if request.set_selected:
        definitions = catalogue(target.arch, not request.is_for_older_versions)
        if not (blocks := metrics_in(request.set_selected, definitions)):
            raise RocemuError(f"{target.arch} has no set {request.set_selected}. Use --block.")
        request = replace(request, blocks=blocks)
    collection = Collection(request, target)
    own = [entry for entry in entries if _is_alike(entry.target, target)]
    if len(own) < len(entries):
        collection.warnings.append(
            f"{len(entries) - len(own)} dispatches on other GPUs than {target.product} are left "
            "out. Choose their product with --target."
        )
    clock = 0
    for number, entry in enumerate(own):
        if entry.dispatch.fault or not entry.dispatch.counters:
            collection.warnings.append(f"Dispatch {number} did not finish, and is left out.")
            continue
        start = clock + _LAUNCH_GAP_NS
        clock = start + modelled_nanoseconds(entry.dispatch.counters, target)
        counters = entry.dispatch.counters
        if not request.is_for_older_versions:
            counters = with_native_names(counters, target)
        collection.rows.append(Row(number, entry, counters, start, clock))
    names = dict.fromkeys(name for row in collection.rows for name in row.counters)
    collection.counter_sets = [_chosen_counters(collection, list(names))]
    _filter_rows(collection)
    if request.iteration_multiplexing:
        _multiplex(collection)
    return collection


def _is_alike(one: Target, other: Target) -> bool:
    return (one.product, one.arch) == (other.product, other.arch)


def _filter_rows(collection: Collection) -> None:
    request, rows, warn = collection.request, collection.rows, collection.warnings.append
    if iterations := iteration_ranges(request.kernel_iteration_range):
        launches: dict[str, Iterator[int]] = defaultdict(lambda: itertools.count(1))
        numbered = ((next(launches[row.entry.dispatch.kernel]), row) for row in rows)
        rows = [row for number, row in numbered if any(number in each for each in iterations)]
    if request.kernel and rows:
        kernels = {row.entry.dispatch.kernel for row in rows}
        named = {one for one in kernels for word in request.kernel if names_kernel(word, one)}
        if not named:
            warn(f"No kernel matches {', '.join(request.kernel)}, so all are collected.")
        rows = [row for row in rows if row.entry.dispatch.kernel in (named or kernels)]
    try:
        if ranges := dispatch_ranges(request.dispatch):
            rows = [row for row in rows if any(row.id in ids for ids in ranges)]
    except RocemuError as error:
        warn(f"{error} All dispatches are collected.")
    if request.device >= 0:
        rows = [row for row in rows if row.entry.dispatch.gpu == request.device]
    if not collection.rows:
        warn("The program ran no kernel, so there are no counters.")
    elif not rows:
        warn(f"The filters leave none of the {len(collection.rows)} dispatches, and no counters.")
    collection.rows = rows


def _chosen_counters(collection: Collection, available: list[str]) -> list[str]:
    request = collection.request
    definitions = catalogue(collection.target.arch, not request.is_for_older_versions)
    blocks = ["4"] if request.roof_only else request.blocks
    if not blocks or not available:
        return available
    chosen = {name for name in available if _block_of(name) == "GRBM"}
    for block in blocks:
        if block in HARDWARE_BLOCKS:
            pattern = r"SQ_.*LDS" if block == "LDS" else f"{block}_"
            found = {name for name in available if re.match(pattern, name)}
        else:
            formulas = [metric.formula for metric in definitions.chosen([block])]
            if block.split(".")[0] == "4":
                formulas = formulas_for(request.mem_level)
            needed = definitions.counters_in(formulas) | ({"SQ_WAVES"} if formulas else set())
            found = {name for name in available if plain_name(name) in needed}
        if not found:
            collection.warnings.append(f"The emulator derives no counter for the block {block}.")
        chosen |= found
    return [name for name in available if name in chosen]


def _block_of(counter: str) -> str:
    return counter.partition("_")[0]


def _multiplex(collection: Collection) -> None:
    (names,) = collection.counter_sets
    sets = [[name for name in names if _block_of(name) in blocks] for blocks in _COUNTER_SETS]
    in_every_set = [name for name in names if name not in set(itertools.chain(*sets))]
    collection.counter_sets = [[*in_every_set, *own] for own in filter(None, sets)] or [names]
    turns: Counter[tuple[object, ...]] = Counter()
    for row in collection.rows:
        kind: tuple[object, ...] = (row.entry.dispatch.kernel,)
        if collection.request.iteration_multiplexing != "kernel":
            kind += tuple(row.launch.values())
        row.counter_set = turns[kind] % len(collection.counter_sets)
        turns[kind] += 1
    if rare := [kind[0] for kind, count in turns.items() if count < len(collection.counter_sets)]:
        collection.warnings.append(
            f"{len(rare)} kernels, such as {rare[0]}, ran too seldom to get every set of counters. "
            "Without --iteration-multiplexing, one run gives them all."
        )

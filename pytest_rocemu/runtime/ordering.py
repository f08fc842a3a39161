"""Connects the `order` check to a client's memory, kernels and events."""

import functools
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from pytest_rocemu.checks.order.clocks import Timeline
from pytest_rocemu.checks.order.history import History
from pytest_rocemu.checks.order.operations import Conflict, Name
from pytest_rocemu.checks.suppressions import Suppression, names_of
from pytest_rocemu.device.events import Emit, Finding
from pytest_rocemu.runtime.launcher import Prepare
from pytest_rocemu.runtime.memory import SHARED_KINDS, Kind, Memory
from pytest_rocemu.runtime.modules import LoadedKernel
from pytest_rocemu.runtime.plan import Plan

if TYPE_CHECKING:
    from pytest_rocemu.checks.order.observer import FootprintWatch

_MOST_FINDINGS = 20


class Ordering:
    def __init__(
        self, memory: Memory, emit: Emit, suppressions: Sequence[Suppression], is_on: bool
    ) -> None:
        self.history = History(self, self._report, is_on)
        self.say: Callable[[str], None] = lambda report: None
        """Tells the program."""
        self.has_faulted: Callable[[], object] = lambda: False
        self._memory, self._emit, self._suppressions = memory, emit, suppressions
        self._reported: set[frozenset[Name]] = set()

    def close(self) -> None:
        del self.history  # A cycle would keep the client's code objects until the next collection.

    def is_the_runtimes(self, address: int, size: int) -> bool:
        found = self._memory.find(address, size)
        return found is not None and found.kind in (Kind.RUNTIME, Kind.HEAP)

    def is_shared_with_host(self, address: int, size: int) -> bool:
        found = self._memory.find(address, size)
        return found is not None and found.kind in SHARED_KINDS

    def is_cached(self, address: int, size: int) -> bool:
        """Flags ask for fine-grained or uncached memory."""
        found = self._memory.find(address, size)
        return found is not None and found.kind is Kind.DEVICE and not found.flags

    def watch(
        self, timeline: Timeline, plan: Plan, launch: Callable[[Prepare | None], object]
    ) -> None:
        """Run and judge a launch, which is to be prepared with what it is given."""
        # Grids that cooperate order themselves, with a barrier that we do not follow.
        if plan.grids or not self.history.must_follow(timeline):
            launch(None)
            return
        module = plan.loaded.module
        watch = _watch_class()(module.target.arch, self.is_the_runtimes)
        operation = self.history.begin(timeline, _name_of(plan.loaded), watch.footprint)
        operation.gpu = module.gpu
        try:
            launch(watch.on_launch)
        finally:
            self.history.end(operation)
            watch.close()

    def _report(self, conflict: Conflict) -> None:
        names = frozenset(conflict.names)
        aliases = [alias for name in names for alias in name.aliases]
        if names in self._reported or len(self._reported) == _MOST_FINDINGS:
            return
        # A kernel that faults may not have touched what it meant to. Only a free explains that.
        if self.has_faulted() and not any(name.frees for name in names):
            return
        if any(each.check == "order" and each.matches(aliases) for each in self._suppressions):
            return
        self._reported.add(names)
        report = conflict.report(self._describe(conflict.address))
        self._emit(Finding("order", report))
        self.say(report)

    def _describe(self, address: int) -> str:
        if not (found := self._memory.find(address)):
            return f"the memory at {address:#x}"
        offset = address - found.address
        return f"byte {offset} of {found.kind.value} ({found.size} bytes at {found.address:#x})"


@functools.cache
def _watch_class() -> "type[FootprintWatch]":
    from pytest_rocemu.checks.order.observer import FootprintWatch

    return FootprintWatch


@functools.lru_cache(maxsize=32)
def _name_of(loaded: LoadedKernel) -> Name:
    return Name(f"kernel {loaded.name}", names_of(loaded.kernel))

"""Runs launches on host threads, a time slice at a time.

Python sees a launch only between slices, and when native code needs something: a block
translated, a fault reported, or room for more workgroups. Slices are counted in instructions and
survive such calls, so one thread runs waves in the same order every time.

Bounded watches see a launch on one thread, until it has spent a budget. Then its waves go on in
code that was translated without them.
"""

import ctypes
import functools
import math
import threading
import time
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from pytest_rocemu.cache import digest
from pytest_rocemu.engine import verdicts
from pytest_rocemu.engine.blocks import Blocks
from pytest_rocemu.engine.cores import Cores
from pytest_rocemu.engine.execution import RING_TURN, run_slice
from pytest_rocemu.engine.grids import describe_grid
from pytest_rocemu.engine.launch import BOUNDS, HAZARD, Fault, Finding, Launch, Outcome
from pytest_rocemu.engine.observers import Watch
from pytest_rocemu.engine.recipes import engine_fingerprint
from pytest_rocemu.engine.rings import Ring
from pytest_rocemu.engine.state import Block, Cause, Event, Wave

if TYPE_CHECKING:
    from concurrent.futures import Future, ThreadPoolExecutor

BUDGET = 800_000  # of instructions, and of the observers' effort
_NO_BUDGET = (1 << 64) - 1
_FIRST_SLICE = 1 << 13  # a launch that outlasts it is worth waking other threads for
_SLICE = 2 * RING_TURN
# A wave may also wait in a way that looks like work. Take it for that after so many slices a slot.
_PATIENCE = 32
_MOST_HELPER_THREADS = 1024
_MOST_RESIDENT_BYTES = 16 << 30  # of registers, LDS and scratch, few of which are ever touched


@functools.cache
def _helpers() -> "ThreadPoolExecutor":
    from concurrent.futures import ThreadPoolExecutor

    return ThreadPoolExecutor(_MOST_HELPER_THREADS, "rocemu-engine")


class Scheduler:
    def __init__(self, threads: int) -> None:
        self._threads = threads
        self._cores = Cores(threads)

    @staticmethod
    def warm_up() -> None:
        """Load, or compile, what every launch needs."""
        run_slice.for_python()
        engine_fingerprint()

    def run(self, launch: Launch) -> Outcome:
        """Run a launch to its end on this thread, with the help of others if it lasts."""
        execution = _Execution(launch, self._cores)
        helpers: list[Future[None]] = []

        def call_for_help() -> None:
            if launch.schedule_seed is not None or any(w.is_serial for w in execution.watches):
                return
            for _ in range(min(min(launch.threads, self._threads) - 1, execution.unclaimed)):
                helpers.append(_helpers().submit(execution.work))

        try:
            execution.work(call_for_help)
        finally:
            for helper in helpers:
                helper.result()
        for translation in execution.translations:
            translation.remember()
        for watch in launch.watches:
            watch.finish()
        return Outcome(execution.fault, execution.seconds, execution.instructions)


class _Execution:
    """One launch, as shared by the threads that work on it."""

    def __init__(self, launch: Launch, cores: Cores) -> None:
        self._launch, self._cores = launch, cores
        self.translations: list[Blocks] = []
        self._watch_with(launch.watches)
        self.grid, self._cluster_bytes = describe_grid(launch, self.code)
        self._lock = threading.Lock()
        self._extra_slots = 0
        self.fault: Fault | None = None
        self.seconds, self.instructions = 0.0, 0

    def _watch_with(self, watches: Sequence[Watch]) -> None:
        self.watches, self._is_bounded = watches, bool(watches) and watches[-1].is_bounded
        observers = tuple([watch.observer for watch in watches])
        self.code = self._launch.program.code_of(self._launch.kernel, observers)
        self.code.translation.recall()
        self.translations.append(self.code.translation)

    def work(self, after_first_slice: Callable[[], None] | None = None) -> None:
        ring = Ring(self.grid, self._cluster_bytes)
        ring.runner.budget = BUDGET if self._is_bounded else _NO_BUDGET
        verdicts.this_thread.judge, verdicts.this_thread.failure = self._judge, None
        for slot, watch in enumerate(self.watches):
            ring.runner.notes[slot] = watch.thread_notes()
        if self._launch.schedule_seed is not None:
            self._shuffle(ring, self._launch.schedule_seed)
        try:
            fault = self._run_slices(ring, after_first_slice)
            if verdicts.this_thread.failure:
                raise verdicts.this_thread.failure
        except BaseException:
            self._launch.cancel()  # or the other threads might wait for our workgroups forever
            raise
        finally:
            del verdicts.this_thread.judge
        with self._lock:
            self.fault = self.fault or fault
            self.instructions += ring.runner.instructions
        ring.release()

    def _run_slices(self, ring: Ring, after_first_slice: Callable[[], None] | None) -> Fault | None:
        launch, runner, run = self._launch, ring.runner, run_slice.for_python()
        address = ctypes.addressof(runner)
        table, seconds, idle_slices, has_polled = None, 0.0, 0, False
        runner.slice_left = _FIRST_SLICE
        while self.fault is None:
            if launch.cancelled:
                return Fault("cancelled", f"kernel {launch.kernel.display_name} was cancelled")
            with self._cores:
                if table is not (newest := launch.memory.enter(address, has_polled)):
                    (table := newest).install(runner)
                started = time.thread_time()
                event = run(address)
                seconds += time.thread_time() - started
                del launch.memory.in_use[address]
            has_polled = has_polled or runner.polls > 0
            self.seconds = max(self.seconds, seconds)
            if event == Event.DONE:
                break
            is_late = launch.timeout is not None and seconds > launch.timeout
            if is_late or event in (Event.FAULT, Event.DEADLOCK):
                from pytest_rocemu.engine.faults import describe

                return describe(Event(event), launch, self.code, runner)
            if event == Event.BUDGET_SPENT:
                self._drop_bounded_watches(ring)
                runner.slice_left = 0
                continue
            if event != Event.SLICE_OVER:
                self._serve(event, runner)
                continue
            idle_slices = 0 if runner.clusters_finished else idle_slices + 1
            if after_first_slice and not self._is_bounded:
                after_first_slice()
                after_first_slice = None
            elif idle_slices and (runner.polls or idle_slices > _PATIENCE * runner.slots):
                idle_slices = 0
                self._admit_more(ring)
            runner.slice_left, runner.polls, runner.clusters_finished = _SLICE, 0, 0
        return None

    def _drop_bounded_watches(self, ring: Ring) -> None:
        """The others keep their slots, and the waves their memory."""
        ring.runner.budget = _NO_BUDGET
        if not (ring.runner.running or ring.runner.next_cluster < self.grid.cluster_total):
            return
        for watch in self.watches:
            watch.gave_up |= watch.is_bounded
        self._watch_with([watch for watch in self.watches if not watch.is_bounded])
        self.grid.entry, self.grid.buckets = self.code.entry, self.code.buckets
        for wave in ring.live_waves():
            if wave.block:
                block = Block.at(wave.block)
                wave.block = self.code.translation.block_address(block.pc, block.mode)

    def _judge(self, cause: int, pc: int, other: int, detail: int) -> verdicts.Verdict:
        check = HAZARD if cause == Cause.HAZARD else BOUNDS
        if cause >= Cause.OBSERVED:
            watch = self._launch.watches[cause - Cause.OBSERVED]
            if verdict := watch.excuse(self.code, pc, other, detail):
                return verdict
            check = watch.check
        is_silenced = self._launch.silences(Finding(check, (pc, other)))
        return verdicts.Verdict.EXCUSED if is_silenced else verdicts.Verdict.FINDING

    def _shuffle(self, ring: Ring, seed: int) -> None:
        state = int(digest(str(seed)), 16)
        ring.runner.random, self.grid.shuffle_offset = state & (1 << 64) - 1 | 1, state >> 96
        self.grid.shuffle_window = self._residency
        for _ in range(2):  # so that four workgroups take turns
            self._admit_more(ring)

    def _serve(self, event: int, runner: Any) -> None:
        translation, wave = self.code.translation, Wave.at(runner.wave)
        if event == Event.UNTRANSLATED:
            wave.block = wave.block or translation.block_address(wave.pc, wave.mode)
            translation.translate(wave.block)
        elif event == Event.HOT:
            share_done = min(1, runner.next_cluster / self.grid.cluster_total)
            translation.consider_fusing(wave.block, 1 if self._is_bounded else share_done)
        elif self._launch.on_interrupt:
            self._launch.on_interrupt()

    def _admit_more(self, ring: Ring) -> None:
        """The resident workgroups may be waiting for others. Double them, as far as a GPU would."""
        runner = ring.runner
        self.grid.batch = 1  # so that none is held back
        claimed = max(0, runner.end_cluster - runner.next_cluster)
        with self._lock:
            room = min(self.unclaimed + claimed, self._residency - 1 - self._extra_slots)
            if self._launch.threads > 1:  # the others may have taken the room, and wait for these
                room = max(room, claimed)
            slots = min(runner.slots, room)
            if slots <= 0:
                return
            self._extra_slots += slots
        ring.grow(slots)

    @property
    def unclaimed(self) -> int:
        return int(max(0, self.grid.cluster_total - self.grid.clusters_claimed))

    @functools.cached_property
    def _residency(self) -> int:
        groups = self._launch.workgroups_per_cu * self._launch.program.target.compute_units
        clusters = math.ceil(groups / int(self.grid.groups_per_cluster))
        return min(clusters, math.ceil(_MOST_RESIDENT_BYTES / self._cluster_bytes))

"""Runs launches on host threads, a time slice at a time.

Python sees a launch only between slices, and when native code needs something: a block
translated, a fault reported, or room for more workgroups.
"""

import ctypes
import functools
import math
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

from pytest_rocemu.engine import faults
from pytest_rocemu.engine.cores import Cores
from pytest_rocemu.engine.execution import RING_TURN, run_slice
from pytest_rocemu.engine.grids import describe_grid
from pytest_rocemu.engine.launch import Fault, Launch, Outcome
from pytest_rocemu.engine.rings import Ring
from pytest_rocemu.engine.state import Event, Wave

_FIRST_SLICE = 1 << 13  # a launch that outlasts it is worth waking other threads for
_SLICE = 2 * RING_TURN
# A wave may also wait in a way that looks like work. Take it for that after so long per workgroup.
_PATIENCE_SECONDS = 0.1
_MOST_HELPER_THREADS = 1024


@functools.cache
def _native_slice() -> Callable[..., Any]:
    return run_slice.for_python()


class Scheduler:
    def __init__(self, threads: int) -> None:
        self._threads = threads
        self._cores = Cores(threads)
        self._helpers = ThreadPoolExecutor(_MOST_HELPER_THREADS, "rocemu-engine")

    @staticmethod
    def warm_up() -> None:
        """Load, or compile, what every launch needs."""
        _native_slice()

    def run(self, launch: Launch) -> Outcome:
        """Run a launch to its end on this thread, with the help of others if it lasts."""
        execution = _Execution(launch, self._cores)
        helpers: list[Future[None]] = []

        def call_for_help() -> None:
            if any(watch.is_serial for watch in launch.watches):
                return
            unstarted = execution.grid.cluster_total - execution.grid.clusters_started
            for _ in range(min(min(launch.threads, self._threads) - 1, unstarted)):
                helpers.append(self._helpers.submit(execution.work))

        try:
            execution.work(call_for_help)
        finally:
            for helper in helpers:
                helper.result()
        kind, report = execution.fault or (None, None)
        return Outcome(report, kind, execution.seconds, execution.instructions)


class _Execution:
    """One launch, as shared by the threads that work on it."""

    def __init__(self, launch: Launch, cores: Cores) -> None:
        self._launch, self._cores = launch, cores
        self._code = launch.program.code_of(
            launch.kernel, tuple(w.observer for w in launch.watches)
        )
        self.grid, self._cluster_bytes = describe_grid(launch, self._code)
        self._lock = threading.Lock()
        self._extra_slots = 0
        self.fault: Fault | None = None
        self.seconds, self.instructions = 0.0, 0

    def work(self, after_first_slice: Callable[[], None] | None = None) -> None:
        ring = Ring(self.grid, self._cluster_bytes)
        for slot, watch in enumerate(self._launch.watches):
            ring.runner.notes[slot] = watch.thread_notes()
        try:
            fault = self._run_slices(ring, after_first_slice)
        except BaseException:
            self._launch.cancel()  # or the other threads might wait for our workgroups forever
            raise
        with self._lock:
            self.fault = self.fault or fault
            self.instructions += ring.runner.instructions
        ring.release()

    def _run_slices(self, ring: Ring, after_first_slice: Callable[[], None] | None) -> Fault | None:
        launch, runner, run = self._launch, ring.runner, _native_slice()
        address = ctypes.addressof(runner)
        table, seconds, last_progress = None, 0.0, 0.0
        while self.fault is None:
            if launch.cancelled:
                return Fault("cancelled", f"kernel {launch.kernel.display_name} was cancelled")
            if table is not launch.memory.table:
                table = launch.memory.table
                table.install(runner)
            runner.polls = runner.clusters_finished = 0
            with self._cores:
                started = time.thread_time()
                event = run(address, _FIRST_SLICE if after_first_slice else _SLICE)
                seconds += time.thread_time() - started
            self.seconds = max(self.seconds, seconds)
            if event == Event.DONE:
                break
            if event in (Event.FAULT, Event.DEADLOCK):
                return faults.describe(Event(event), launch, self._code, runner)
            if launch.timeout is not None and seconds > launch.timeout:
                return faults.describe_timeout(launch, self._code, runner)
            if event != Event.SLICE_OVER:
                self._serve(event, Wave.at(runner.wave))
            elif after_first_slice:
                after_first_slice()
                after_first_slice = None
            elif runner.clusters_finished:
                last_progress = seconds
            elif runner.polls or seconds - last_progress > _PATIENCE_SECONDS * runner.slots:
                last_progress = seconds
                self._admit_more(ring)
        return None

    def _serve(self, event: int, wave: Any) -> None:
        translation = self._code.translation
        if event == Event.UNTRANSLATED:
            wave.block = wave.block or translation.block_address(wave.pc, wave.mode)
            translation.translate(wave.block)
        elif event == Event.HOT:
            share_done = min(1, self.grid.clusters_started / self.grid.cluster_total)
            translation.consider_fusing(wave.block, share_done)
        elif self._launch.on_interrupt:
            self._launch.on_interrupt()

    def _admit_more(self, ring: Ring) -> None:
        """The resident workgroups may be waiting for others. Double them, as far as a GPU would."""
        with self._lock:
            unstarted = self.grid.cluster_total - self.grid.clusters_started
            slots = min(ring.runner.slots, unstarted, self._residency - 1 - self._extra_slots)
            if slots <= 0:
                return
            self._extra_slots += slots
        ring.grow(slots)

    @functools.cached_property
    def _residency(self) -> int:
        launch, target = self._launch, self._launch.program.target
        per_unit = target.resident_workgroups_per_cu(
            threads=math.prod(launch.block),
            wave_size=self.grid.wave_size,
            vgprs=launch.kernel.descriptor.vgprs,
            lds_bytes=launch.lds_bytes,
        )
        return math.ceil(max(per_unit, 1) * target.compute_units / self.grid.groups_per_cluster)

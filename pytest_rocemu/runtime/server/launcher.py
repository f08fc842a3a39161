"""Running planned launches on the engine."""

import functools
import itertools
import os
import threading
from typing import NamedTuple

from pytest_rocemu.checks.suppressions import Suppression
from pytest_rocemu.engine import Launch, Scheduler
from pytest_rocemu.engine.launch import Fault, Finding
from pytest_rocemu.errors import RocemuError
from pytest_rocemu.runtime.records import Dispatch
from pytest_rocemu.runtime.server.memory import Kind, Memory
from pytest_rocemu.runtime.server.plan import Plan
from pytest_rocemu.runtime.server.printf import Printed
from pytest_rocemu.runtime.server.workspace import Workspace
from pytest_rocemu.runtime.settings import Settings

MAX_OUTPUT_BYTES = 16 << 20
_HEAP_STATE_BYTES = 128 << 10

scheduler = Scheduler(len(os.sched_getaffinity(0)))


class Finished(NamedTuple):
    record: Dispatch
    fault_kind: str | None
    printed: list[Printed]


class Launcher:
    """One client's launches, from any number of threads."""

    def __init__(self, settings: Settings, memory: Memory, closed: threading.Event) -> None:
        self.stack_bytes = 0
        """For each thread of a recursive kernel, where that is more than the engine's default."""
        self._settings = settings
        self._memory = memory
        self._closed = closed
        self._ids = itertools.count(1)
        self._spare_workspaces: list[list[Workspace]] = [[] for _ in range(settings.gpus)]
        self._heaps: dict[int, int] = {}
        self._lock = threading.Lock()
        self._running: dict[int, tuple[Launch, threading.Event]] = {}

    def run(self, plan: Plan, stream: int, abandoned: threading.Event) -> Finished:
        """Run to the end on this thread, or until `abandoned` is set and `cancel` is called."""
        loaded, settings = plan.loaded, self._settings
        gpu, number = loaded.module.gpu, next(self._ids)
        try:
            workspace = self._spare_workspaces[gpu].pop()
        except IndexError:
            workspace = Workspace(self._memory, settings.target, gpu)
        workspace.prepare(plan, functools.partial(self._heap, gpu))
        output = _Output()
        refusals: list[str] = []

        def on_interrupt() -> None:
            try:
                workspace.hostcalls.serve(output.add)
            except RocemuError as error:
                refusals.append(f"{loaded.name}: {error}")
                launch.cancel()

        subject = loaded.module.code, loaded.kernel
        silenced: dict[str, None] = {}

        def silences(finding: Finding) -> bool:
            entry = next((s for s in settings.suppressions if s.silences(finding, *subject)), None)
            if entry:
                silenced[str(entry)] = None
            return entry is not None

        launch = Launch(
            program=loaded.module.program,
            kernel=loaded.kernel,
            memory=self._memory.spaces[gpu],
            grid=plan.work_items,
            block=plan.block,
            lds_bytes=plan.lds_bytes,
            kernarg_address=workspace.kernarg,
            packet_address=workspace.packet,
            queue_address=workspace.queue,
            dispatch_id=number,
            timeout=settings.timeout,
            threads=settings.threads,
            cluster=plan.cluster,
            schedule_seed=settings.schedule_seed,
            silences=silences,
            on_interrupt=on_interrupt if "hostcall_buffer" in loaded.hidden else None,
        )
        counting = coverage = None
        # Observers import the lowerings, which a warm start does without.
        if settings.counters:
            from pytest_rocemu.counters.counting import Counting

            counting = Counting(settings.target)
        if settings.coverage:
            from pytest_rocemu.checks.coverage import Coverage

            coverage = Coverage(launch.program.code_object)
        checks = settings.checks.watches()
        watches = [*checks, *filter(None, (counting, coverage))]
        launch.watches = sorted(watches, key=lambda watch: watch.is_bounded)
        launch.stack_bytes = max(launch.stack_bytes, self.stack_bytes)
        self._running[number] = launch, abandoned
        try:
            if abandoned.is_set() or self._closed.is_set():
                launch.cancel()
            outcome = scheduler.run(launch)
        finally:
            del self._running[number]
            launch.on_interrupt = None  # It refers to the launch.
        stop = Fault("trap", refusals[0]) if refusals else outcome.fault
        kind, fault, finding = stop or (None, None, None)
        if finding:
            entry = Suppression.of(finding, *subject)
            fault = f"{fault}\n  To live with it, put this line in a suppression file:\n    {entry}"
        workspace.finish(plan, fault is not None, output.add)
        self._spare_workspaces[gpu].append(workspace)
        if fault and (complaints := output.text(only_stderr=True)):
            fault += f"\nThe kernel reported:\n{complaints[:2000].rstrip()}"
        record = Dispatch(
            kernel=loaded.name,
            symbol=loaded.kernel.name,
            resources=loaded.resources,
            grid=plan.grid,
            block=plan.block,
            shared=plan.shared,
            id=number,
            gpu=gpu,
            stream=stream,
            duration=outcome.seconds,
            instructions=outcome.instructions,
            fault=fault,
            output=output.text(),
            lines=coverage.lines() if coverage else {},
            occupancy=launch.workgroups_per_cu * launch.waves_per_workgroup,
            counters=counting.counters(launch.workgroups_per_cu) if counting else {},
            checks=sorted(watch.check for watch in checks),
            checked_in_part=sorted(watch.check for watch in checks if watch.gave_up),
            silenced=list(silenced),
        )
        return Finished(record, kind, output.printed)

    @property
    def busy(self) -> bool:
        return bool(self._running)

    def cancel(self) -> None:
        """Stop the launches that have been abandoned, or all of them once the client has gone."""
        for launch, abandoned in self._running.copy().values():
            if abandoned.is_set() or self._closed.is_set():
                launch.cancel()

    def _heap(self, gpu: int) -> int:
        """The state of device-side `malloc`, which starts as zeros."""
        with self._lock:
            if gpu not in self._heaps:
                state = self._memory.allocate(_HEAP_STATE_BYTES, Kind.RUNTIME, gpu)
                self._heaps[gpu] = state.address
            return self._heaps[gpu]


class _Output:
    def __init__(self) -> None:
        self.printed: list[Printed] = []
        self._room = MAX_OUTPUT_BYTES

    def add(self, printed: Printed) -> None:
        if self._room < 0 or not printed.text:
            return
        self._room -= len(printed.text)
        if self._room < 0:
            notice = (
                f"rocemu: the kernel printed over {MAX_OUTPUT_BYTES >> 20} MiB; the rest is lost.\n"
            )
            printed = Printed(notice.encode(), to_stderr=True)
        self.printed.append(printed)

    def text(self, only_stderr: bool = False) -> str:
        parts = [text for text, to_stderr in self.printed if to_stderr or not only_stderr]
        return b"".join(parts).decode(errors="replace")

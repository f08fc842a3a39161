"""Carries out kernel dispatch packets on the engine, and reports each as an event."""

import functools
import itertools
import math
import os
import time
from collections.abc import Sequence
from typing import Any

from pytest_rocemu.device.code import Found
from pytest_rocemu.device.events import Emit, Finding
from pytest_rocemu.device.geometry import MAX_SCRATCH_BYTES, MAX_STACK_BYTES, checked_grid
from pytest_rocemu.device.gpu import Gpu
from pytest_rocemu.device.packets import BadPacket, KernelDispatch
from pytest_rocemu.device.records import Dim3, Dispatch
from pytest_rocemu.device.signals import Signal
from pytest_rocemu.engine import Launch, Outcome, Scheduler
from pytest_rocemu.engine.launch import Fault
from pytest_rocemu.engine.monitors import Monitor
from pytest_rocemu.errors import RocemuError

scheduler = Scheduler(len(os.sched_getaffinity(0)))


class Host:
    """Whoever has submitted the packets."""

    def has_given_up(self) -> bool:
        return False

    def before_dispatch(self, packet: KernelDispatch) -> None:
        """Before its kernel is looked up."""

    def is_its_own(self, found: Found) -> bool:
        """Whether the kernel is the runtime's, which nobody is to check, count or see."""
        return False

    def on_launch(self, launch: Launch) -> None:
        """Before it starts."""

    def on_interrupt(self) -> None:
        """A wave has sent a message. A `RocemuError` stops its kernel."""

    def on_finish(self, dispatch: Dispatch, fault: Fault | None) -> bool:
        """Add what only the host knows to the record, and say whether users are to see it."""
        return True

    def after_dispatch(self) -> None:
        """Once it has been reported. An exception leaves its packet unfinished."""

    def complete(self, signal: Signal, start: int, end: int) -> None:
        signal.start, signal.end = start, end
        signal.value -= 1


class Dispatcher:
    """For all the GPUs of one client, and any number of threads."""

    def __init__(
        self,
        emit: Emit,
        monitors: Sequence[Monitor] = (),
        *,
        threads: int = 1,
        timeout: float | None = None,
        schedule_seed: int | None = None,
    ) -> None:
        self._emit, self._monitors = emit, monitors
        self._threads, self._timeout, self._seed = threads, timeout, schedule_seed
        self._ids, self._hidden_ids = itertools.count(1), itertools.count(1 << 48)
        self._running: dict[int, tuple[Launch, Host]] = {}

    @property
    def busy(self) -> bool:
        return bool(self._running)

    def cancel_abandoned(self) -> None:
        """Stop the kernels whose hosts have given up."""
        for launch, host in self._running.copy().values():
            if host.has_given_up():
                launch.cancel()

    def dispatch(
        self, gpu: Gpu, packet: KernelDispatch, packet_address: int, queue_address: int, host: Host
    ) -> None:
        """Run the kernel to its end, on this thread and the scheduler's."""
        host.before_dispatch(packet)
        start, found = time.monotonic_ns(), gpu.kernel_at(packet.descriptor_address)
        is_hidden = host.is_its_own(found)
        grid, per_cu, occupancy = _shape_of(found, *packet[:4], packet.cluster)
        launch = Launch(
            program=found.program,
            kernel=found.kernel,
            memory=gpu.memory,
            grid=packet.work_items,
            block=packet.block,
            cluster=packet.cluster,
            lds_bytes=packet.lds_bytes,
            scratch_bytes=packet.scratch_bytes,
            workgroups_per_cu=per_cu,
            kernarg_address=packet.kernarg_address,
            packet_address=packet_address,
            queue_address=queue_address,
            dispatch_id=next(self._hidden_ids if is_hidden else self._ids),
            timeout=self._timeout,
            threads=self._threads,
            schedule_seed=self._seed,
        )
        awaited = [monitor.on_launch(launch) for monitor in self._monitors if not is_hidden]
        host.on_launch(launch)
        outcome = self._run(launch, host)
        fields: dict[str, Any] = {"fault": outcome.fault and outcome.fault.report}
        for results in filter(None, awaited):
            fields |= results(outcome)
        record = Dispatch(
            kernel=found.name,
            symbol=found.kernel.name,
            resources=found.resources,
            grid=grid,
            block=packet.block,
            shared=packet.lds_bytes - found.resources.lds_bytes,
            id=launch.dispatch_id,
            gpu=gpu.index,
            duration=outcome.seconds,
            instructions=outcome.instructions,
            start=start,
            end=time.monotonic_ns(),
            occupancy=occupancy,
            **fields,
        )
        if host.on_finish(record, outcome.fault) and (outcome.fault or not is_hidden):
            self._report(record, outcome.fault)
        host.after_dispatch()

    def _run(self, launch: Launch, host: Host) -> Outcome:
        refusals: list[Fault] = []
        launch.watches.sort(key=lambda watch: watch.is_bounded)
        launch.on_interrupt = functools.partial(_interrupt, launch, host, refusals)
        self._running[launch.dispatch_id] = launch, host
        try:
            if host.has_given_up():
                launch.cancel()
            outcome = scheduler.run(launch)
        finally:
            del self._running[launch.dispatch_id]
            launch.on_interrupt = None  # It refers to the launch.
        return outcome._replace(fault=refusals[0]) if refusals else outcome

    def _report(self, record: Dispatch, fault: Fault | None) -> None:
        if fault and fault.kind == "cancelled":
            return
        self._emit(record)
        if fault:
            check = fault.finding.check if fault.finding and fault.kind == "check" else fault.kind
            self._emit(Finding(check, str(record.fault), record.kernel))


def _interrupt(launch: Launch, host: Host, refusals: list[Fault]) -> None:
    try:
        host.on_interrupt()
    except RocemuError as error:
        refusals.append(Fault("trap", f"{launch.kernel.display_name}: {error}"))
        launch.cancel()


@functools.lru_cache(maxsize=32)
def _shape_of(
    found: Found, block: Dim3, work_items: Dim3, scratch: int, lds: int, cluster: Dim3
) -> tuple[Dim3, int, int]:
    """The grid in workgroups; and how many workgroups, and how many waves, fit on a CU."""
    target, descriptor, threads = found.program.target, found.kernel.descriptor, math.prod(block)
    grid = checked_grid(found.name, target, work_items, block, cluster)
    if not descriptor.lds_bytes <= lds <= target.lds_bytes:
        raise BadPacket(
            f"{found.name} takes {descriptor.lds_bytes} to {target.lds_bytes} bytes of LDS, and "
            f"its packet gives it {lds}."
        )
    if scratch > MAX_SCRATCH_BYTES + MAX_STACK_BYTES:
        raise BadPacket(f"{found.name} cannot have {scratch} bytes of scratch for each lane.")
    resident = target.resident_workgroups_per_cu(
        threads=threads, wave_size=descriptor.wave_size, vgprs=descriptor.vgprs, lds_bytes=lds
    )
    return grid, max(resident, 1), max(resident, 1) * -(-threads // descriptor.wave_size)

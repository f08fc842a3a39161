"""The device memory that the runtime gives a running kernel: its packet, queue and arguments."""

import math
import struct
from collections.abc import Callable
from functools import cached_property

from pytest_rocemu.codeobject.limits import MAX_KERNARG_BYTES
from pytest_rocemu.engine import PRIVATE_APERTURE, SHARED_APERTURE
from pytest_rocemu.runtime.server.hostcall import Hostcalls
from pytest_rocemu.runtime.server.memory import Kind, Memory
from pytest_rocemu.runtime.server.plan import Plan
from pytest_rocemu.runtime.server.printf import Printed, format_buffer
from pytest_rocemu.targets import Target

PRINTF_BUFFER_BYTES = 4 << 20

_PACKET, _QUEUE, _GRID_SYNC, _KERNARG = 0, 256, 512, 4096
_QUEUE_APERTURES = struct.Struct("<64xII")
# ROCm's record for grid barriers: one grid of so many threads, a barrier, and so many workgroups.
_GRID_SYNC_RECORD = struct.Struct("<8xIIQQ8xI")
_PRINTF_HEADER = struct.Struct("<II")  # bytes used, capacity


class Workspace:
    """Used by one launch at a time."""

    def __init__(self, memory: Memory, target: Target, gpu: int) -> None:
        self._memory, self._target, self._gpu = memory, target, gpu
        self._arena = memory.arena
        self._base = self._allocate(2 * _KERNARG + MAX_KERNARG_BYTES, "kernel arguments")
        self.packet = self._base + _PACKET
        self.queue = self._base + _QUEUE
        self.kernarg = self._base + _KERNARG
        apertures = _QUEUE_APERTURES.pack(SHARED_APERTURE >> 32, PRIVATE_APERTURE >> 32)
        self._arena.write(self.queue, apertures)

    def prepare(self, plan: Plan, heap: Callable[[], int]) -> None:
        kernarg, hidden = plan.kernarg, plan.loaded.hidden
        if hidden:
            kernarg = kernarg.copy()  # A graph runs its plans again, maybe at the same time.
            pointers = {"queue_ptr": self.queue}
            if "hostcall_buffer" in hidden:
                pointers["hostcall_buffer"] = self.hostcalls.address
            if "printf_buffer" in hidden:
                pointers["printf_buffer"] = self._empty_printf_buffer()
            if "heap_v1" in hidden:
                pointers["heap_v1"] = heap()
            if "multigrid_sync_arg" in hidden:
                pointers["multigrid_sync_arg"] = self._new_grid_sync(plan)
            plan.fill(kernarg, pointers)
        self._arena.write(self.packet, plan.packet(self.kernarg))
        self._arena.write(self.kernarg, kernarg)

    @cached_property
    def hostcalls(self) -> Hostcalls:
        waves = self._target.compute_units * self._target.max_waves_per_cu
        return Hostcalls(self._memory, self._gpu, waves)

    def finish(self, plan: Plan, faulted: bool, emit: Callable[[Printed], None]) -> None:
        if faulted and "hostcall_buffer" in plan.loaded.hidden:
            self.hostcalls.reset()
        if "printf_buffer" in plan.loaded.hidden:
            start = self._printf_buffer + _PRINTF_HEADER.size
            used, _ = _PRINTF_HEADER.unpack(
                self._arena.read(self._printf_buffer, _PRINTF_HEADER.size)
            )
            data = self._arena.read(start, min(used, PRINTF_BUFFER_BYTES))
            self._arena.write(start, bytes(len(data)))
            for printed in format_buffer(data, plan.loaded.module.code.printf_formats):
                emit(printed)

    @cached_property
    def _printf_buffer(self) -> int:
        return self._allocate(_PRINTF_HEADER.size + PRINTF_BUFFER_BYTES, "printf buffer")

    def _empty_printf_buffer(self) -> int:
        self._arena.write(self._printf_buffer, _PRINTF_HEADER.pack(0, PRINTF_BUFFER_BYTES))
        return self._printf_buffer

    def _new_grid_sync(self, plan: Plan) -> int:
        threads, workgroups = math.prod(plan.work_items), math.prod(plan.grid)
        record = _GRID_SYNC_RECORD.pack(0, 1, 0, threads % (1 << 64), workgroups % (1 << 32))
        self._arena.write(self._base + _GRID_SYNC, record)
        return self._base + _GRID_SYNC

    def _allocate(self, size: int, label: str) -> int:
        return self._memory.allocate(size, Kind.RUNTIME, self._gpu, label=label).address

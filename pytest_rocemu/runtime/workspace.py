"""The device memory that the runtime gives a running kernel: its queue, signal and arguments."""

import math
import struct
from collections.abc import Callable
from functools import cached_property

from pytest_rocemu.codeobject.limits import MAX_KERNARG_BYTES
from pytest_rocemu.device.dispatcher import Dispatcher, Host
from pytest_rocemu.device.gpu import Gpu
from pytest_rocemu.device.packets import PACKET_BYTES
from pytest_rocemu.device.queues import Queue, QueueHeader
from pytest_rocemu.device.signals import USER_SIGNAL, Signal
from pytest_rocemu.engine import PRIVATE_APERTURE, SHARED_APERTURE
from pytest_rocemu.runtime.hostcall import Hostcalls
from pytest_rocemu.runtime.memory import Kind, Memory
from pytest_rocemu.runtime.plan import Grids, Plan, fields_of
from pytest_rocemu.runtime.printf import Printed, format_buffer

PRINTF_BUFFER_BYTES = 4 << 20

_SIGNAL, _RING, _GRID_SYNC, _KERNARG = 256, 512, 4096, 8192  # after the queue's header
_SLOTS = 16
# ROCm's record for grid barriers: the launch's `Grids`, its own barrier, and its workgroups.
_GRID_SYNC_RECORD = struct.Struct("<QIIQQ8xI")
_PRINTF_HEADER = struct.Struct("<II")  # bytes used, capacity


class Workspace:
    """Used by one launch at a time."""

    def __init__(self, memory: Memory, dispatcher: Dispatcher, gpu: Gpu) -> None:
        self._memory, self._target, self._gpu = memory, gpu.target, gpu.index
        own = memory.reserve(2 * _KERNARG + MAX_KERNARG_BYTES, Kind.RUNTIME, gpu.index)
        memory.expose(own, 0, _GRID_SYNC, writable=False, label="dispatch queue")
        rest = own.size - _GRID_SYNC
        memory.expose(own, _GRID_SYNC, rest, writable=True, label="kernel arguments")
        self._base = own.address
        self._header = header = gpu.view(QueueHeader, self._base)
        header.ring, header.slots = self._base + _RING, _SLOTS
        header.shared_aperture = SHARED_APERTURE >> 32
        header.private_aperture = PRIVATE_APERTURE >> 32
        self._queue = Queue(dispatcher, gpu, self._base)
        self._signal = gpu.view(Signal, self._base + _SIGNAL)
        self._signal.kind = USER_SIGNAL

    def run(self, plan: Plan, stack_bytes: int, host: Host) -> None:
        """Submit its packet and ring the doorbell. This thread then acts as the GPU."""
        base, index = self._base, self._header.write_index
        packet = plan.packet(base + _KERNARG, base + _SIGNAL, stack_bytes)
        self._memory.write(base + _RING + index % _SLOTS * PACKET_BYTES, packet)
        self._signal.value, self._header.write_index = 1, index + 1
        self._queue.process(host)
        assert not self._signal.value

    def write_arguments(self, plan: Plan, heap: Callable[[int], int]) -> None:
        kernarg, hidden = plan.kernarg, plan.loaded.hidden
        if hidden:
            kernarg = kernarg.copy()  # A graph runs its plans again, maybe at the same time.
            pointers = {"queue_ptr": self._base}
            if "hostcall_buffer" in hidden:
                pointers["hostcall_buffer"] = self.hostcalls.address
            if "printf_buffer" in hidden:
                pointers["printf_buffer"] = self._empty_printf_buffer()
            if "heap_v1" in hidden:
                pointers["heap_v1"] = heap(self._gpu)
            if "multigrid_sync_arg" in hidden:
                pointers["multigrid_sync_arg"] = self._new_grid_sync(plan)
            for field, value in fields_of(plan.loaded, pointers):
                kernarg[field] = value
        self._memory.write(self._base + _KERNARG, kernarg)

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
                self._memory.read(self._printf_buffer, _PRINTF_HEADER.size)
            )
            data = self._memory.read(start, min(used, PRINTF_BUFFER_BYTES))
            self._memory.write(start, bytes(len(data)))
            for printed in format_buffer(data, plan.loaded.module.code.printf_formats):
                emit(printed)

    @cached_property
    def _printf_buffer(self) -> int:
        size = _PRINTF_HEADER.size + PRINTF_BUFFER_BYTES
        return self._memory.allocate(size, Kind.RUNTIME, self._gpu, label="printf buffer").address

    def _empty_printf_buffer(self) -> int:
        self._memory.write(self._printf_buffer, _PRINTF_HEADER.pack(0, PRINTF_BUFFER_BYTES))
        return self._printf_buffer

    def _new_grid_sync(self, plan: Plan) -> int:
        threads, workgroups = math.prod(plan.work_items), math.prod(plan.grid)
        grids = plan.grids or Grids(0, 0, 1, 0, threads % (1 << 64))
        record = _GRID_SYNC_RECORD.pack(*grids, workgroups % (1 << 32))
        self._memory.write(self._base + _GRID_SYNC, record)
        return self._base + _GRID_SYNC

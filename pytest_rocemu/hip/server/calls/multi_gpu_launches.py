"""One call that launches a kernel on each of several GPUs."""

import math
from collections.abc import Mapping
from typing import Any

from pytest_rocemu.hip.server import structs
from pytest_rocemu.hip.server.api import Int, Pointer, Unsigned, api
from pytest_rocemu.hip.server.kernel import Kernel, check_cooperative, geometry_of, read_launch
from pytest_rocemu.hip.server.status import Status, require
from pytest_rocemu.hip.server.stream import Stream
from pytest_rocemu.hip.server.thread import Thread
from pytest_rocemu.runtime.memory import Kind
from pytest_rocemu.runtime.plan import Grids

_NO_WAIT_BEFORE, _NO_WAIT_AFTER = 1, 2
_BARRIER_BYTES = 8


@api()
def hipExtLaunchMultiKernelMultiDevice(
    thread: Thread, launches: Pointer, count: Int, flags: Unsigned
) -> None:
    _launch(thread, _read(thread, structs.DeviceLaunch, launches, count, flags), flags)


@api()
def hipLaunchCooperativeKernelMultiDevice(
    thread: Thread, launches: Pointer, count: Int, flags: Unsigned
) -> None:
    works = _read(thread, structs.DeviceLaunch, launches, count, flags)
    _launch(thread, _joined(thread, works), flags)


@api()
def hipModuleLaunchCooperativeKernelMultiDevice(
    thread: Thread, launches: Pointer, count: Unsigned, flags: Unsigned
) -> None:
    works = _read(thread, structs.ModuleLaunch, launches, count, flags)
    _launch(thread, _joined(thread, works), flags)


def _read(
    thread: Thread, layout: Any, launches: int, count: int, flags: int
) -> dict[Stream, Kernel]:
    require(0 < count <= len(thread.program.gpus) and flags <= _NO_WAIT_BEFORE | _NO_WAIT_AFTER)
    works: dict[Stream, Kernel] = {}
    for given in thread.remote.read_structs(layout, launches, count):
        require(given.stream, Status.INVALID_HANDLE)
        stream, function = thread.stream(given.stream), thread.function(given.function)
        require(all(stream.gpu is not other.gpu for other in works), Status.INVALID_DEVICE)
        geometry = geometry_of(given.grid, given.block, given.shared)
        works[stream] = read_launch(thread, function, stream.gpu, geometry, given.arguments)
    return works


def _joined(thread: Thread, works: Mapping[Stream, Kernel]) -> Mapping[Stream, Kernel]:
    program, gpus = thread.program, tuple(stream.gpu.index for stream in works)
    if gpus not in program.grid_barriers:
        barrier = program.memory.allocate(_BARRIER_BYTES, Kind.RUNTIME, gpus[0])
        program.memory.set_guests(barrier, gpus)
        program.grid_barriers[gpus] = barrier.address
    plans = [check_cooperative(thread, work).plan for work in works.values()]
    threads = [math.prod(plan.work_items) for plan in plans]
    for rank, plan in enumerate(plans):
        before = sum(threads[:rank])
        plan.grids = Grids(program.grid_barriers[gpus], rank, len(plans), before, sum(threads))
    return works


def _launch(thread: Thread, works: Mapping[Stream, Kernel], flags: int) -> None:
    for stream in () if flags & _NO_WAIT_BEFORE else works:
        stream.synchronize()
    for stream, work in works.items():
        stream.enqueue(thread.remote, work)
        stream.queue.tail().release()
    for stream in () if flags & _NO_WAIT_AFTER else works:
        stream.synchronize()

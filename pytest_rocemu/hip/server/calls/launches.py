"""Launching kernels."""

import ctypes
import operator
from typing import Annotated, Any, NamedTuple

from pytest_rocemu.device.records import Dim3
from pytest_rocemu.hip.facts import MAX_GRID
from pytest_rocemu.hip.server import structs
from pytest_rocemu.hip.server.api import (
    Dimensions,
    ModuleFunction,
    Triple,
    Unsigned,
    api,
    pointer_to,
)
from pytest_rocemu.hip.server.calls.events import hipEventRecord
from pytest_rocemu.hip.server.code import Function
from pytest_rocemu.hip.server.event import Event
from pytest_rocemu.hip.server.kernel import (
    Kernel,
    check_cooperative,
    geometry_of,
    read_launch,
)
from pytest_rocemu.hip.server.status import HipError, Status, require
from pytest_rocemu.hip.server.stream import Stream
from pytest_rocemu.hip.server.thread import Thread
from pytest_rocemu.runtime.plan import Geometry

LaunchConfig = Annotated[Any, pointer_to(structs.LaunchConfig)]
DriverLaunchConfig = Annotated[Any, pointer_to(structs.DriverLaunchConfig)]

_COOPERATIVE, _CLUSTER = 2, 4
_MAX_SETUP_BYTES = 1 << 16


class _Configuration(NamedTuple):
    grid: Dim3
    block: Dim3
    shared: int
    stream: int
    arguments: bytearray


def _launch(thread: Thread, stream: Stream, work: Kernel, start: int = 0, stop: int = 0) -> None:
    if stream.gpu is not thread.gpu and not stream.capture:
        raise HipError(Status.INVALID_HANDLE, "the stream is another GPU's; call hipSetDevice")
    first, last = (thread.find(Event, event) if event else None for event in (start, stop))
    if first:
        hipEventRecord(thread, first, stream)
    stream.enqueue(thread.remote, work)
    if last:
        hipEventRecord(thread, last, stream)


@api("hipConfigureCall", needs_gpu=False)
def __hipPushCallConfiguration(
    thread: Thread, grid: Dimensions, block: Dimensions, shared: int, stream: int
) -> None:
    thread.configurations.append(_Configuration(grid, block, shared, stream, bytearray()))


@api(needs_gpu=False)
def __hipPopCallConfiguration(
    thread: Thread, grid: int, block: int, shared: int, stream: int
) -> None:
    require(thread.configurations, Status.MISSING_CONFIGURATION)
    pushed = thread.configurations.pop()
    if not thread.remote.is_listening:
        return
    for out, extents in ((grid, pushed.grid), (block, pushed.block)):
        thread.remote.write(out, bytes((ctypes.c_uint32 * 3)(*extents)))
    thread.remote.write_word(shared, pushed.shared)
    thread.remote.write_word(stream, pushed.stream)


@api()
def hipSetupArgument(thread: Thread, value: int, size: int, offset: int) -> None:
    require(thread.configurations, Status.MISSING_CONFIGURATION)
    require(offset + size <= _MAX_SETUP_BYTES)
    arguments = thread.configurations[-1].arguments
    arguments += bytes(max(0, offset - len(arguments)))
    arguments[offset : offset + size] = thread.remote.read(value, size)


@api()
def hipLaunchByPtr(thread: Thread, function: Function) -> None:
    require(thread.configurations, Status.MISSING_CONFIGURATION)
    grid, block, shared, handle, arguments = thread.configurations.pop()
    stream, geometry = thread.stream(handle), geometry_of(grid, block, shared)
    loaded = function.on(thread.remote, stream.gpu)
    _launch(thread, stream, Kernel(function, loaded, geometry, bytes(arguments)))


@api()
def hipLaunchKernel(
    thread: Thread,
    function: Function,
    grid: Dimensions,
    block: Dimensions,
    pointers: int,
    shared: int,
    stream: Stream,
) -> None:
    work = read_launch(thread, function, stream.gpu, geometry_of(grid, block, shared), pointers)
    if function.stub and pointers and thread.remote.kernel_arguments is None:
        thread.remote.teach_sizes(function.stub, work.plan.loaded.argument_sizes)
    _launch(thread, stream, work)
    registry = thread.program.registry
    if not (stream.capture or registry.dormant or registry.merged):
        thread.remote.permit_repeats()


@api()
def hipExtLaunchKernel(
    thread: Thread,
    function: Function,
    grid: Dimensions,
    block: Dimensions,
    pointers: int,
    shared: int,
    stream: Stream,
    start: int,
    stop: int,
) -> None:
    work = read_launch(thread, function, stream.gpu, geometry_of(grid, block, shared), pointers)
    _launch(thread, stream, work, start, stop)


@api()
def hipLaunchCooperativeKernel(
    thread: Thread,
    function: Function,
    grid: Dimensions,
    block: Dimensions,
    pointers: int,
    shared: Unsigned,
    stream: Stream,
) -> None:
    work = read_launch(thread, function, stream.gpu, geometry_of(grid, block, shared), pointers)
    _launch(thread, stream, check_cooperative(thread, work))


@api()
def hipModuleLaunchCooperativeKernel(
    thread: Thread,
    function: ModuleFunction,
    grid: Triple,
    block: Triple,
    shared: Unsigned,
    stream: Stream,
    pointers: int,
) -> None:
    work = _read_module_launch(thread, function, stream, geometry_of(grid, block, shared), pointers)
    _launch(thread, stream, check_cooperative(thread, work))


@api()
def hipModuleLaunchKernel(
    thread: Thread,
    function: ModuleFunction,
    grid: Triple,
    block: Triple,
    shared: Unsigned,
    stream: Stream,
    pointers: int,
    extra: int,
) -> None:
    geometry = geometry_of(grid, block, shared)
    _launch(
        thread, stream, _read_module_launch(thread, function, stream, geometry, pointers, extra)
    )


def _read_module_launch(
    thread: Thread, function: Function, stream: Stream, geometry: Geometry, *arguments: int
) -> Kernel:
    """For these calls, ROCm keeps to the grid that it advertises, and has another error."""
    try:
        work = read_launch(thread, function, stream.gpu, geometry, *arguments)
    except HipError as error:
        if error.status is Status.INVALID_CONFIGURATION:
            error.status = Status.INVALID_VALUE
        raise
    if any(map(operator.gt, work.plan.grid, MAX_GRID)):
        raise HipError(Status.INVALID_VALUE, f"grid {work.plan.grid} is larger than {MAX_GRID}")
    return work


@api(
    "hipHccModuleLaunchKernel",
    "_Z24hipExtModuleLaunchKernelP18ihipModuleSymbol_tjjjjjjmP12ihipStream_tPPvS4_P11ihipEvent_tS6_j",
    "_Z24hipHccModuleLaunchKernelP18ihipModuleSymbol_tjjjjjjmP12ihipStream_tPPvS4_P11ihipEvent_tS6_",
)
def hipExtModuleLaunchKernel(
    thread: Thread,
    function: ModuleFunction,
    work_items: Triple,
    block: Triple,
    shared: int,
    stream: Stream,
    pointers: int,
    extra: int,
    start: int,
    stop: int,
) -> None:
    work = read_launch(
        thread, function, stream.gpu, Geometry(work_items, block, shared), pointers, extra
    )
    _launch(thread, stream, work, start, stop)


@api()
def hipLaunchKernelExC(
    thread: Thread, config: LaunchConfig, function: Function, pointers: int
) -> None:
    hipDrvLaunchKernelEx(thread, config, function, pointers, 0)


@api()
def hipDrvLaunchKernelEx(
    thread: Thread, config: DriverLaunchConfig, function: Function, pointers: int, extra: int
) -> None:
    stream = thread.stream(config.stream)
    geometry, cooperative = geometry_of(config.grid, config.block, config.shared), False
    given = thread.remote.read_structs(structs.LaunchAttribute, config.attributes, config.count)
    for attribute in given:
        if attribute.id == _COOPERATIVE:
            cooperative = bool(attribute.value[0])
        elif attribute.id == _CLUSTER:
            geometry = geometry._replace(cluster=tuple(attribute.value[:3]))
    work = read_launch(thread, function, stream.gpu, geometry, pointers, extra)
    _launch(thread, stream, check_cooperative(thread, work) if cooperative else work)

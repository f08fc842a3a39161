"""What kernels need, and how many of their workgroups fit."""

from typing import Any

from pytest_rocemu.hip.server import structs
from pytest_rocemu.hip.server.api import (
    Int,
    Pointer,
    Unsigned,
    api,
)
from pytest_rocemu.hip.server.code import Function
from pytest_rocemu.hip.server.kernel import (
    resident_workgroups,
)
from pytest_rocemu.hip.server.status import HipError, Status, require
from pytest_rocemu.hip.server.thread import Thread

_MAX_DYNAMIC_SHARED, _CARVEOUT = 8, 9


def _attributes(thread: Thread, function: Function) -> Any:
    target, loaded = thread.program.target, function.on(thread.remote, thread.gpu)
    major, minor, _ = target.isa_version
    return structs.FunctionAttributes(
        binary_version=major * 10 + minor,
        ptx_version=major * 10 + minor,
        local_bytes=loaded.resources.scratch_bytes,
        shared_bytes=loaded.resources.lds_bytes,
        max_dynamic_shared=target.lds_bytes - loaded.resources.lds_bytes,
        max_threads=loaded.kernel.max_workgroup_size,
        registers=loaded.resources.vgprs,
    )


@api()
def hipFuncGetAttributes(thread: Thread, out: Pointer, function: Function) -> None:
    thread.remote.write(out, _attributes(thread, function))


@api()
def hipFuncGetAttribute(thread: Thread, out: Pointer, number: Unsigned, function: Function) -> None:
    names = (
        *("max_threads", "shared_bytes", "constant_bytes", "local_bytes", "registers"),
        *("ptx_version", "binary_version", "cache_mode", "max_dynamic_shared", "carveout"),
    )
    require(number < len(names))
    thread.remote.write_int(out, getattr(_attributes(thread, function), names[number]))


@api()
def hipFuncSetAttribute(thread: Thread, function: Function, attribute: Int, value: Int) -> None:
    """All of the LDS is always on offer, so there is only the value to check."""
    if attribute == _MAX_DYNAMIC_SHARED:
        require(0 <= value <= _attributes(thread, function).max_dynamic_shared)
    else:
        require(attribute == _CARVEOUT and -1 <= value <= 100)


@api("hipFuncSetSharedMemConfig")
def hipFuncSetCacheConfig(thread: Thread, function: Function, preference: Unsigned) -> None:
    require(preference < 4)  # A hint that AMD's GPUs ignore too.


@api("hipModuleOccupancyMaxActiveBlocksPerMultiprocessorWithFlags")
def hipOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(
    thread: Thread, out: Pointer, function: Function, threads: Int, shared: int, flags: Unsigned
) -> None:
    require(flags <= 1)
    hipOccupancyMaxActiveBlocksPerMultiprocessor(thread, out, function, threads, shared)


@api("hipModuleOccupancyMaxActiveBlocksPerMultiprocessor")
def hipOccupancyMaxActiveBlocksPerMultiprocessor(
    thread: Thread, out: Pointer, function: Function, threads: Int, shared: int
) -> None:
    require(threads > 0)
    loaded = function.on(thread.remote, thread.gpu)
    thread.remote.write_int(out, resident_workgroups(thread, loaded, threads, shared))


@api("hipModuleOccupancyMaxPotentialBlockSize", "hipModuleOccupancyMaxPotentialBlockSizeWithFlags")
def hipOccupancyMaxPotentialBlockSize(
    thread: Thread, grid: Pointer, block: Pointer, function: Function, shared: int, limit: Int
) -> None:
    loaded = function.on(thread.remote, thread.gpu)
    largest, wave = loaded.kernel.max_workgroup_size, loaded.resources.wave_size
    largest = min(largest, limit) if limit > 0 else largest
    sizes = (largest, *range(wave, largest, wave))
    resident = {size: resident_workgroups(thread, loaded, size, shared) for size in sizes}
    best = max(resident, key=lambda size: (size * resident[size], size))
    if not resident[best]:
        raise HipError(Status.INVALID_VALUE)
    thread.remote.write_int(grid, resident[best] * thread.program.target.multiprocessors)
    thread.remote.write_int(block, best)

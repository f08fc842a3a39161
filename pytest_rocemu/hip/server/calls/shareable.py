"""Sharing pools and the memory of `hipMemCreate` with other processes, through file descriptors."""

import os
import weakref

from pytest_rocemu.device.memory_files import memory_file
from pytest_rocemu.hip.server import structs
from pytest_rocemu.hip.server.api import Int, Pointer, Unsigned, api
from pytest_rocemu.hip.server.calls import ipc
from pytest_rocemu.hip.server.pool import Pool
from pytest_rocemu.hip.server.status import HipError, Status, require
from pytest_rocemu.hip.server.thread import Thread
from pytest_rocemu.hip.server.virtual import FILE_DESCRIPTOR, Physical

# Each file is empty, and its inode stands for what was exported.
_exported: weakref.WeakValueDictionary[tuple[int, int], Physical | Pool] = (
    weakref.WeakValueDictionary()
)


def _export(thread: Thread, out: int, shared: Physical | Pool) -> None:
    file = memory_file("rocemu-shared")
    try:
        status = os.fstat(file)
        _exported[status.st_dev, status.st_ino] = shared
        thread.remote.write_int(out, thread.remote.give_file(file))
    finally:
        os.close(file)


def _behind(thread: Thread, descriptor: int) -> Physical | Pool | None:
    try:
        status = thread.program.path_of(f"/dev/fd/{descriptor}").stat()
    except OSError:
        return None
    return _exported.get((status.st_dev, status.st_ino))


@api()
def hipMemExportToShareableHandle(
    thread: Thread, out: Pointer, physical: Physical, kind: Int, flags: int
) -> None:
    wanted = structs.AllocationProperties.from_buffer_copy(physical.properties)
    require(not flags and kind == wanted.handle_types == FILE_DESCRIPTOR)
    _export(thread, out, physical)


@api()
def hipMemImportFromShareableHandle(
    thread: Thread, out: Pointer, descriptor: Pointer, kind: Int
) -> None:
    """HIP 7.1 takes the descriptor itself, as CUDA does. Earlier ones take its address."""
    if descriptor >> 20:
        (descriptor,) = thread.remote.read_ints(descriptor, 1)
    original, memory = _behind(thread, descriptor), thread.program.memory
    if not isinstance(original, Physical) or not (
        borrowed := memory.borrow(original.owner, original.original, thread.gpu.index)
    ):
        raise HipError(Status.INVALID_VALUE, ipc.UNKNOWN_HANDLE)
    memory.conceal(borrowed)
    imported = Physical(thread.program, borrowed, original.properties, original)
    thread.remote.write_word(out, imported.handle)


@api()
def hipMemPoolExportToShareableHandle(
    thread: Thread, out: Pointer, pool: Pool, kind: Int, flags: Unsigned
) -> None:
    require(not flags and kind == pool.handle_types == FILE_DESCRIPTOR)
    _export(thread, out, pool)


@api()
def hipMemPoolImportFromShareableHandle(
    thread: Thread, out: Pointer, descriptor: Pointer, kind: Int, flags: Unsigned
) -> None:
    require(kind and not flags)
    original = _behind(thread, descriptor & 0xFFFFFFFF)
    if not isinstance(original, Pool):
        raise HipError(Status.OUT_OF_MEMORY, ipc.UNKNOWN_HANDLE)
    thread.gpu.pools.append(pool := Pool(thread.program, thread.gpu.index))
    pool.guests = original.guests.copy()
    thread.remote.write_word(out, pool.handle)


@api()
def hipMemPoolExportPointer(thread: Thread, out: Pointer, address: Pointer) -> None:
    require(thread.program.memory.find(address), Status.OUT_OF_MEMORY)
    ipc.hipIpcGetMemHandle(thread, out, address)


@api()
def hipMemPoolImportPointer(thread: Thread, out: Pointer, pool: Pool, handle: Pointer) -> None:
    given = thread.remote.read_struct(ipc.Key, handle)
    thread.program.pool_imports.add(ipc.open_memory(thread, out, given, may_be_own=True))

"""Making, splitting, describing and ending communicators."""

import ctypes
import os
import struct
from collections.abc import Hashable
from typing import Annotated, Any

from pytest_rocemu.hip.server.api import Int, Pointer, by_value, pointer_to
from pytest_rocemu.hip.server.gpu import Gpu
from pytest_rocemu.hip.server.thread import Thread
from pytest_rocemu.rccl.calls.entry import Comm, current_gpu, rccl_api
from pytest_rocemu.rccl.calls.groups import grouped
from pytest_rocemu.rccl.communicator import PATIENCE_VARIABLE, Part, Task
from pytest_rocemu.rccl.enrolment import enrol, patience_of
from pytest_rocemu.rccl.errors import RcclError, Result
from pytest_rocemu.rccl.operation import Operation, Pattern
from pytest_rocemu.runtime.streams import wait_on_host

_ID_BYTES = 128
_THIS_EMULATOR = b"rocemu1\0" + os.urandom(8)
_NO_COLOUR = -1
_SHRINK_ABORT = 1
_CONFIG = struct.Struct("<8xI4xi")  # Its magic number, and whether calls block.
_CONFIG_MAGIC = 0xCAFEBEEF


class _Id(ctypes.Structure):
    """The start of an `ncclUniqueId`; the rest is zeros."""

    _fields_ = (("emulator", ctypes.c_ubyte * 16), ("number", ctypes.c_uint64))


UniqueId = Annotated[Any, by_value(_Id, words=3)]
FirstUniqueId = Annotated[Any, pointer_to(_Id)]


@rccl_api()
def ncclGetUniqueId(thread: Thread, out: Pointer) -> None:
    thread.remote.write(out, (_THIS_EMULATOR + os.urandom(8)).ljust(_ID_BYTES, b"\0"))


@rccl_api()
def ncclCommInitRank(thread: Thread, out: Pointer, size: Int, name: UniqueId, rank: Int) -> int:
    return ncclCommInitRankConfig(thread, out, size, name, rank, 0)


@rccl_api()
def ncclCommInitRankScalable(
    thread: Thread, out: Pointer, size: Int, rank: Int, ids: Int, name: FirstUniqueId, config: int
) -> int:
    return ncclCommInitRankConfig(thread, out, size, name, rank, config)


@rccl_api()
def ncclCommInitRankConfig(
    thread: Thread, out: Pointer, size: Int, name: UniqueId, rank: Int, config: int
) -> int:
    with grouped(thread) as group:
        thread.remote.write_word(out, 0)
        if bytes(name.emulator) != _THIS_EMULATOR:
            raise RcclError(
                f"rank {rank} has an ncclUniqueId that this emulator did not make. Start all the "
                "ranks under one `rocemu run`, and give them the result of one ncclGetUniqueId."
            )
        is_blocking = _is_blocking(thread, config)
        comm = _join(thread, current_gpu(thread), name.number, rank, size)
        comm.rank.is_blocking = is_blocking
        thread.remote.write_word(out, comm.handle)
        if is_blocking:
            group.tasks.append(_gather(comm))
    return Result.SUCCESS if is_blocking or comm.gathering.is_over() else Result.IN_PROGRESS


@rccl_api()
def ncclCommInitAll(thread: Thread, out: Pointer, size: Int, devices: int) -> None:
    available = len(thread.program.gpus)
    if not 1 <= size <= available:
        raise RcclError(
            f"{size} GPUs were asked for, of {available}. Set their number with --gpus."
        )
    listed = thread.remote.read(devices, 4 * size) if devices else None
    gpus = [
        thread.gpu_numbered(n) for n in (memoryview(listed).cast("I") if listed else range(size))
    ]
    name = object()
    comms = [_join(thread, gpu, name, rank, size) for rank, gpu in enumerate(gpus)]
    thread.remote.write_word(out, *(comm.handle for comm in comms))


@rccl_api()
def ncclCommSplit(thread: Thread, comm: Comm, colour: Int, key: Int, out: Pointer) -> None:
    with grouped(thread) as group:
        thread.remote.write_word(out, 0)
        part = comm.rank.issue(Operation(Pattern.SPLIT, colour_and_key=(colour, key)))
        group.tasks.append(_split(thread, comm.gpu, part, out))


def _split(thread: Thread, gpu: Gpu, part: Part, out: int) -> Task:
    yield part.barrier()
    colour, _ = part.operation.colour_and_key
    if colour != _NO_COLOUR:
        alike = [p for p in part.meeting.in_order() if p.operation.colour_and_key[0] == colour]
        alike.sort(key=lambda other: other.operation.colour_and_key)
        comm = _join(thread, gpu, (part.meeting, colour), alike.index(part), len(alike))
        yield comm.gathering
        thread.remote.write_word(out, comm.handle)


@rccl_api()
def ncclCommShrink(
    thread: Thread, comm: Comm, listed: Pointer, count: Int, out: Pointer, config: int, flags: Int
) -> None:
    """Only the ranks that stay call it."""
    parent, size = comm.rank.communicator, comm.rank.communicator.size
    if count not in range(1, size):
        raise RcclError(f"Of {size} ranks, {count} cannot be left out.")
    leaving = frozenset(memoryview(thread.remote.read(listed, 4 * count)).cast("i"))
    staying = [number for number in range(size) if number not in leaving]
    if len(staying) + count != size or comm.rank.number in leaving:
        raise RcclError("The ranks to leave out must exist, differ, and not include the caller.")
    with grouped(thread) as group:
        if flags & _SHRINK_ABORT:
            comm.abort()
        comm.shrinks += 1
        name = parent, leaving, comm.shrinks
        smaller = _join(thread, comm.gpu, name, staying.index(comm.rank.number), len(staying))
        thread.remote.write_word(out, smaller.handle)
        group.tasks.append(_gather(smaller))


def _gather(comm: Comm) -> Task:
    yield comm.gathering


def _join(thread: Thread, gpu: Gpu, name: Hashable, number: int, size: int) -> Comm:
    (text,) = thread.remote.read_variables(PATIENCE_VARIABLE)
    node = thread.program.node
    return Comm(gpu, enrol(name, number, size, node, gpu.index, patience_of(node, text)))


def _is_blocking(thread: Thread, config: int) -> bool:
    if not config:
        return True
    magic, blocking = _CONFIG.unpack(thread.remote.read(config, _CONFIG.size))
    if magic != _CONFIG_MAGIC:
        raise RcclError("Start an ncclConfig_t from NCCL_CONFIG_INITIALIZER.")
    return bool(blocking)


@rccl_api()
def ncclCommFinalize(thread: Thread, comm: Comm) -> None:
    if comm.latest:
        wait_on_host(thread.program.node, [comm.latest])
    comm.rank.depart("has finalized or destroyed its communicator")


@rccl_api()
def ncclCommDestroy(thread: Thread, handle: int) -> None:
    if handle:
        comm = Comm.from_word(thread, handle)
        ncclCommFinalize(thread, comm)
        comm.destroy()


@rccl_api()
def ncclCommAbort(thread: Thread, handle: int) -> None:
    if handle:
        comm = Comm.from_word(thread, handle)
        comm.abort()
        comm.destroy()


@rccl_api()
def ncclCommGetAsyncError(thread: Thread, comm: Comm, out: Pointer) -> None:
    try:
        comm.rank.communicator.check()
        result = Result.SUCCESS if comm.gathering.is_over() else Result.IN_PROGRESS
    except RcclError as error:
        thread.program.tell_collective_error(str(error))
        result = error.result
    thread.remote.write_int(out, result)


@rccl_api()
def ncclCommCount(thread: Thread, comm: Comm, out: Pointer) -> None:
    thread.remote.write_int(out, comm.rank.communicator.size)


@rccl_api()
def ncclCommUserRank(thread: Thread, comm: Comm, out: Pointer) -> None:
    thread.remote.write_int(out, comm.rank.number)


@rccl_api()
def ncclCommCuDevice(thread: Thread, comm: Comm, out: Pointer) -> None:
    thread.remote.write_int(out, comm.gpu.ordinal)

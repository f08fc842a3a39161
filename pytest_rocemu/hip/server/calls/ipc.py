"""Sharing memory and events between the processes of one emulator."""

import ctypes
import os
import weakref
from typing import Annotated, Any

from pytest_rocemu.hip.server.api import Pointer, Unsigned, api, by_value
from pytest_rocemu.hip.server.calls.events import INTERPROCESS
from pytest_rocemu.hip.server.calls.memory import allocation_at, free_now
from pytest_rocemu.hip.server.event import Event
from pytest_rocemu.hip.server.status import HipError, Status, require
from pytest_rocemu.hip.server.thread import Thread
from pytest_rocemu.runtime.memory import Allocation, Kind
from pytest_rocemu.runtime.node import Node

_HANDLE_BYTES = 64
_LAZY_PEER_ACCESS = 1
UNKNOWN_HANDLE = "its owner has freed it or exited, or was not started under the same `rocemu run`"


class Key(ctypes.Structure):
    """The start of an IPC handle; the rest is zeros."""

    _fields_ = (("key", ctypes.c_uint64), ("offset", ctypes.c_uint64))


IpcHandle = Annotated[Any, by_value(Key, words=2)]

# Keys are random, so that another emulator's handle is an error.
_exported: weakref.WeakValueDictionary[int, Allocation | Event] = weakref.WeakValueDictionary()
_keys: weakref.WeakKeyDictionary[Allocation | Event, int] = weakref.WeakKeyDictionary()
_owners: weakref.WeakValueDictionary[int, Node] = weakref.WeakValueDictionary()


def _export(thread: Thread, out: int, shared: Allocation | Event, offset: int = 0) -> None:
    key = _keys.setdefault(shared, int.from_bytes(os.urandom(8)))
    _exported[key], _owners[key] = shared, thread.program.node
    thread.remote.write(out, bytes(Key(key, offset)).ljust(_HANDLE_BYTES, b"\0"))


def _import(thread: Thread, handle: Any, kind: type, may_be_own: bool = False) -> tuple[Any, Node]:
    shared, owner = _exported.get(handle.key), _owners.get(handle.key)
    if not owner or not isinstance(shared, kind):
        is_stale = handle.key and kind is Allocation
        status = Status.INVALID_DEVICE_POINTER if is_stale else Status.INVALID_VALUE
        raise HipError(status, UNKNOWN_HANDLE)
    if owner is thread.program.node and not may_be_own:
        raise HipError(Status.INVALID_CONTEXT, "a process cannot open its own IPC handle")
    return shared, owner


@api()
def hipIpcGetMemHandle(thread: Thread, out: Pointer, address: Pointer) -> None:
    allocation = thread.program.memory.find(address)
    if not allocation or allocation.kind is not Kind.DEVICE:
        raise HipError(Status.INVALID_VALUE, "only memory from hipMalloc can be shared")
    _export(thread, out, allocation, address - allocation.address)


@api()
def hipIpcOpenMemHandle(thread: Thread, out: Pointer, handle: IpcHandle, flags: Unsigned) -> None:
    require(flags == _LAZY_PEER_ACCESS)
    open_memory(thread, out, handle)


def open_memory(thread: Thread, out: int, handle: Key, may_be_own: bool = False) -> int:
    original, owner = _import(thread, handle, Allocation, may_be_own)
    require(handle.offset < original.size)
    memory = thread.program.memory
    if not (imported := memory.borrow(owner.memory, original, thread.gpu.index)):
        raise HipError(Status.INVALID_DEVICE_POINTER, UNKNOWN_HANDLE)
    file, offset = owner.memory.store.descriptor, original.block.offset
    if not thread.remote.map(file, original.size, offset, imported.address):
        memory.free(imported)
        raise HipError(Status.OUT_OF_MEMORY)
    thread.remote.write_word(out, imported.address + handle.offset)
    return imported.address


@api()
def hipIpcCloseMemHandle(thread: Thread, address: Pointer) -> None:
    found = thread.program.memory.find(address)
    start = found.address if found else address
    free_now(thread, allocation_at(thread.program, start, Kind.IMPORTED))


@api()
def hipIpcGetEventHandle(thread: Thread, out: Pointer, event: Event) -> None:
    require(event.flags & INTERPROCESS, Status.INVALID_CONFIGURATION)
    _export(thread, out, event)


@api()
def hipIpcOpenEventHandle(thread: Thread, out: Pointer, handle: IpcHandle) -> None:
    original, _ = _import(thread, handle, Event)
    thread.remote.write_word(out, Event(thread.gpu, original.flags, original).handle)

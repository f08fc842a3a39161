"""Asking about pointers, and hints on where memory should be."""

import struct
from typing import Any

from pytest_rocemu.hip.server import structs
from pytest_rocemu.hip.server.api import Int, Pointer, Unsigned, api
from pytest_rocemu.hip.server.status import HipError, Status, require
from pytest_rocemu.hip.server.stream import Stream
from pytest_rocemu.hip.server.thread import Thread
from pytest_rocemu.runtime.memory import Allocation, Kind

_CPU, _NO_DEVICE = -1, -2
_HOST_KINDS = (Kind.PINNED, Kind.REGISTERED)
_HOST_TYPE, _DEVICE_TYPE, _MANAGED_TYPE = 1, 2, 3
_ON_DEVICE, _ON_HOST = 1, (2, 3, 4)
_ADVICE, _ADVICE_ON_A_DEVICE = (*range(1, 7), 100, 101), (3, 5, 6)


def _device_at(location: int) -> int:
    """The ordinal that a `hipMemLocation` stands for."""
    ordinal, kind = divmod(location, 1 << 32)
    require(kind == _ON_DEVICE or kind in _ON_HOST)
    return ordinal if kind == _ON_DEVICE else _CPU


def _holder(thread: Thread, address: int, size: int = 1) -> Allocation:
    allocation = thread.program.memory.find(address)
    if not allocation or address + size > allocation.address + allocation.size:
        raise HipError(Status.INVALID_VALUE)
    return allocation


@api()
def hipHostGetDevicePointer(thread: Thread, out: Pointer, address: int, flags: Unsigned) -> None:
    require(not flags and _holder(thread, address).kind in (*_HOST_KINDS, Kind.MANAGED))
    thread.remote.write_word(out, address)


@api()
def hipHostGetFlags(thread: Thread, flags: Pointer, address: int) -> None:
    allocation = _holder(thread, address)
    require(allocation.kind in _HOST_KINDS)
    thread.remote.write_int(flags, allocation.flags)


@api()
def hipMemGetAddressRange(thread: Thread, base: int, size: int, address: int) -> None:
    require(thread.program.memory.find(address), Status.NOT_FOUND)
    allocation = _holder(thread, address)
    thread.remote.write_word(base, allocation.address)
    thread.remote.write_word(size, allocation.size)


@api()
def hipMemPtrGetInfo(thread: Thread, address: int, size: Pointer) -> None:
    thread.remote.write_word(size, _holder(thread, address).size if address else 0)


def _describe(thread: Thread, address: int) -> Any:
    program, allocation = thread.program, _holder(thread, address)
    managed, on_host = allocation.kind is Kind.MANAGED, allocation.kind in _HOST_KINDS
    memory_type = _HOST_TYPE if on_host else _MANAGED_TYPE if managed else _DEVICE_TYPE
    return structs.PointerAttributes(
        type=int(memory_type == _DEVICE_TYPE) if program.rocm_5 else memory_type,
        device=program.gpu_at(allocation.gpu).ordinal,
        device_pointer=address,
        host_pointer=address if on_host or managed else 0,
        managed=managed,
        flags=allocation.flags,
    )


@api()
def hipPointerGetAttributes(thread: Thread, out: Pointer, address: int) -> None:
    if thread.program.rocm_5 or thread.program.memory.find(address):
        thread.remote.write(out, _describe(thread, address))
    else:
        thread.remote.write(out, structs.PointerAttributes(device=_NO_DEVICE))


@api()
def hipPointerGetAttribute(thread: Thread, out: Pointer, attribute: Int, address: int) -> None:
    facts, allocation = _describe(thread, address), _holder(thread, address)
    # The widths are ROCm's. CUDA's would overrun a variable that is meant for them.
    answers = {
        1: ("Q", thread.program.gpus[facts.device].context.handle),
        2: ("I", facts.type),
        3: ("Q", address),
        4: ("Q", facts.host_pointer),
        8: ("?", facts.managed),
        9: ("I", facts.device),
        11: ("Q", allocation.address),
        12: ("I", allocation.size & 0xFFFFFFFF),
        13: ("?", True),
    }
    if attribute not in answers:
        raise HipError(Status.NOT_SUPPORTED, f"attribute {attribute} is not supported")
    layout, value = answers[attribute]
    require(value or layout != "Q")
    thread.remote.write(out, struct.pack(layout, value))


# Managed memory is equally near to the host and every GPU, so hints are only checked.


def _check_hint(thread: Thread, address: int, size: int, device: int) -> None:
    require(size)
    _holder(thread, address, size)
    if device != _CPU:
        thread.gpu_numbered(device)


@api()
def hipMemPrefetchAsync(
    thread: Thread, address: Pointer, size: int, device: Int, stream: Stream
) -> None:
    _check_hint(thread, address, size, device)


@api()
def hipMemAdvise(thread: Thread, address: Pointer, size: int, advice: Int, device: Int) -> None:
    require(advice in _ADVICE)
    _check_hint(thread, address, size, device if advice in _ADVICE_ON_A_DEVICE else _CPU)


@api()
def hipMemPrefetchAsync_v2(
    thread: Thread, address: Pointer, size: int, location: int, flags: Unsigned, stream: Stream
) -> None:
    require(not flags)
    _check_hint(thread, address, size, _device_at(location))


@api()
def hipMemAdvise_v2(
    thread: Thread, address: Pointer, size: int, advice: Int, location: int
) -> None:
    device = _device_at(location) if advice in _ADVICE_ON_A_DEVICE else _CPU
    hipMemAdvise(thread, address, size, advice, device)


@api()
def hipStreamAttachMemAsync(thread: Thread, stream: Stream, address: Pointer, size: int) -> None:
    _check_hint(thread, address, size or 1, _CPU)

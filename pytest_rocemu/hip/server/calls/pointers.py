"""Asking about pointers."""

import contextlib
import struct
from typing import Any

from pytest_rocemu.hip.server import structs
from pytest_rocemu.hip.server.api import Int, Pointer, Unsigned, api
from pytest_rocemu.hip.server.status import HipError, Status, require
from pytest_rocemu.hip.server.thread import Thread
from pytest_rocemu.runtime.memory import Allocation, Kind

CPU, NO_DEVICE = -1, -2
_HOST_KINDS = (Kind.PINNED, Kind.REGISTERED)
_HOST_TYPE, _DEVICE_TYPE, _MANAGED_TYPE = 1, 2, 3
_SYNCS_TRANSFERS = 6


def holder(thread: Thread, address: int, size: int = 1) -> Allocation:
    allocation = thread.program.memory.find(address)
    if not allocation or address + size > allocation.address + allocation.size:
        raise HipError(Status.INVALID_VALUE)
    return allocation


@api()
def hipHostGetDevicePointer(thread: Thread, out: Pointer, address: int, flags: Unsigned) -> None:
    require(not flags and holder(thread, address))
    thread.remote.write_word(out, address)


@api()
def hipHostGetFlags(thread: Thread, flags: Pointer, address: int) -> None:
    allocation = holder(thread, address)
    require(allocation.kind in _HOST_KINDS)
    thread.remote.write_int(flags, allocation.flags)


@api()
def hipMemGetAddressRange(thread: Thread, base: int, size: int, address: int) -> None:
    require(thread.program.memory.find(address), Status.NOT_FOUND)
    allocation = holder(thread, address)
    start, end = allocation.address, allocation.address + allocation.size
    if reservation := thread.program.reservations.get(allocation):
        (mapping,) = reservation.covering(address, 1)
        start, end = mapping.start, mapping.end
    thread.remote.write_word(base, start)
    thread.remote.write_word(size, end - start)


@api()
def hipMemPtrGetInfo(thread: Thread, address: int, size: Pointer) -> None:
    thread.remote.write_word(size, holder(thread, address).size if address else 0)


def _describe(thread: Thread, address: int) -> Any:
    program, allocation = thread.program, holder(thread, address)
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
def hipPointerGetAttributes(thread: Thread, out: Pointer, address: Pointer) -> None:
    if thread.program.rocm_5 or thread.program.memory.find(address):
        thread.remote.write(out, _describe(thread, address))
    else:
        thread.remote.write(out, structs.PointerAttributes(device=NO_DEVICE))


@api()
def hipPointerGetAttribute(thread: Thread, out: Pointer, attribute: Int, address: int) -> None:
    facts, allocation = _describe(thread, address), holder(thread, address)
    # The widths are ROCm's. CUDA's would overrun a variable that is meant for them.
    answers = {
        2: ("I", facts.type),
        3: ("Q", address),
        4: ("Q", facts.host_pointer),
        _SYNCS_TRANSFERS: ("?", allocation.syncs_transfers),
        7: ("I", allocation.serial),
        8: ("?", facts.managed),
        9: ("I", facts.device),
        10: ("?", allocation.kind is Kind.DEVICE and allocation not in thread.program.pooled),
        11: ("Q", allocation.address),
        12: ("I", allocation.size & 0xFFFFFFFF),
        13: ("?", True),
        16: ("I", allocation.flags),
    }
    if attribute not in answers:
        raise HipError(Status.NOT_SUPPORTED if 0 < attribute <= 17 else Status.INVALID_VALUE)
    layout, value = answers[attribute]
    thread.remote.write(out, struct.pack(layout, value))
    require(value or layout != "Q")


@api()
def hipDrvPointerGetAttributes(
    thread: Thread, count: Unsigned, attributes: Pointer, outs: Pointer, address: Pointer
) -> None:
    require(count)
    wanted = thread.remote.read_words(outs, count), thread.remote.read_ints(attributes, count)
    for out, attribute in zip(*wanted, strict=True):
        with contextlib.suppress(HipError):  # as in ROCm
            hipPointerGetAttribute(thread, out, attribute, address)


@api()
def hipPointerSetAttribute(
    thread: Thread, value: Pointer, attribute: Int, address: Pointer
) -> None:
    require(attribute == _SYNCS_TRANSFERS)
    require(thread.program.memory.find(address), Status.INVALID_DEVICE_POINTER)
    holder(thread, address).syncs_transfers = thread.remote.read(value, 1) != b"\0"

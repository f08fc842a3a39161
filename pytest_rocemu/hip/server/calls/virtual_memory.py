"""Reserving addresses, and mapping memory into them."""

import mmap
from typing import Annotated, Any

from pytest_rocemu.hip.server import structs
from pytest_rocemu.hip.server.api import Pointer, Unsigned, api, pointer_to
from pytest_rocemu.hip.server.calls.memory import gpu_located, note_free_on_host
from pytest_rocemu.hip.server.gpu import Gpu
from pytest_rocemu.hip.server.status import HipError, Status, require
from pytest_rocemu.hip.server.thread import Thread
from pytest_rocemu.hip.server.virtual import FILE_DESCRIPTOR, READ_WRITE, Physical, Reservation
from pytest_rocemu.runtime.memory import Kind

Properties = Annotated[Any, pointer_to(structs.AllocationProperties)]

_GRANULARITY = mmap.PAGESIZE
_PINNED_TYPE, _UNCACHED_TYPE = 1, 0x4000_0000
_MOST_RESERVED = 1 << 44


def _gpu_of(thread: Thread, wanted: Any) -> Gpu:
    require(wanted.type in (_PINNED_TYPE, _UNCACHED_TYPE))
    return gpu_located(thread, wanted)


def _reservation_at(thread: Thread, address: int) -> Reservation:
    found = thread.program.memory.find(address)
    if not found or found not in thread.program.reservations:
        raise HipError(Status.INVALID_VALUE, "the address is not from hipMemAddressReserve")
    return thread.program.reservations[found]


@api()
def hipMemGetAllocationGranularity(
    thread: Thread, out: Pointer, wanted: Properties, option: Unsigned
) -> None:
    require(_gpu_of(thread, wanted) and option < 2)
    thread.remote.write_word(out, _GRANULARITY)


@api()
def hipMemAddressReserve(
    thread: Thread, out: Pointer, size: int, alignment: int, hint: int, flags: int
) -> None:
    require(not flags)
    require(size and not size % _GRANULARITY and alignment.bit_count() <= 1, Status.OUT_OF_MEMORY)
    require(size + alignment <= _MOST_RESERVED, Status.OUT_OF_MEMORY)
    alignment = max(alignment, _GRANULARITY)
    reservation = Reservation(thread.program, thread.remote, size, alignment, thread.gpu.index)
    thread.program.reservations[reservation.allocation] = reservation
    thread.remote.write_word(out, reservation.allocation.address)


@api()
def hipMemAddressFree(thread: Thread, address: Pointer, size: int) -> None:
    reservation = _reservation_at(thread, address)
    require(size and address == reservation.allocation.address)
    reservation.free(thread.remote)
    del thread.program.reservations[reservation.allocation]


@api()
def hipMemCreate(thread: Thread, out: Pointer, size: int, wanted: Properties, flags: int) -> None:
    gpu = _gpu_of(thread, wanted)
    require(not flags and size and not size % _GRANULARITY)
    require(wanted.handle_types <= FILE_DESCRIPTOR, Status.NOT_SUPPORTED)
    memory = thread.program.memory
    memory.hand_over(allocation := memory.reserve(size, Kind.PHYSICAL, gpu.index))
    thread.remote.write_word(out, Physical(thread.program, allocation, bytes(wanted)).handle)


@api()
def hipMemRelease(thread: Thread, physical: Physical) -> None:
    reservations = thread.program.reservations.values()
    mapped = sum(each.physical is physical for held in reservations for each in held.mappings)
    if physical.references == mapped:
        raise HipError(Status.INVALID_VALUE, "the handle is already released")
    physical.release()


@api()
def hipMemRetainAllocationHandle(thread: Thread, out: Pointer, address: Pointer) -> None:
    (mapping,) = _reservation_at(thread, address).covering(address, 1)
    mapping.physical.references += 1
    thread.remote.write_word(out, mapping.physical.handle)


@api()
def hipMemGetAllocationPropertiesFromHandle(
    thread: Thread, out: Pointer, physical: Physical
) -> None:
    thread.remote.write(out, physical.properties)


@api()
def hipMemMap(
    thread: Thread, address: Pointer, size: int, offset: int, physical: Physical, flags: int
) -> None:
    require(size and not (offset or flags or (address | size) % _GRANULARITY))
    _reservation_at(thread, address).map(thread.remote, address, size, physical)


@api()
def hipMemUnmap(thread: Thread, address: Pointer, size: int) -> None:
    require(size)
    program, reservation = thread.program, _reservation_at(thread, address)
    mappings = reservation.exactly(address, size)
    for index in {each.physical.allocation.gpu for each in mappings}:
        program.streams[program.gpu_at(index)].null.wait_for_turn()
    note_free_on_host(program, address, size)
    reservation.unmap(thread.remote, mappings)


@api()
def hipMemSetAccess(
    thread: Thread, address: Pointer, size: int, descriptions: Pointer, count: int
) -> None:
    require(size and count)
    reservation, access = _reservation_at(thread, address), {}
    for wanted in thread.remote.read_structs(structs.AccessDescription, descriptions, count):
        require(wanted.flags in (0, 1, READ_WRITE))
        access[gpu_located(thread, wanted).index] = wanted.flags
    for mapping in reservation.exactly(address, size):
        mapping.access |= access
    reservation.update_access()


@api()
def hipMemGetAccess(thread: Thread, flags: Pointer, location: Pointer, address: Pointer) -> None:
    gpu = gpu_located(thread, thread.remote.read_struct(structs.Location, location))
    (mapping,) = _reservation_at(thread, address).covering(address, 1)
    thread.remote.write_word(flags, mapping.access.get(gpu.index, 0))

"""The ioctls of /dev/kfd. Each function changes its argument, which is then written back."""

import ctypes
import errno
import os
import time
import weakref
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

from pytest_rocemu.driver import buffers
from pytest_rocemu.driver.driver import Driver
from pytest_rocemu.driver.errors import DriverError, Unsupported, require
from pytest_rocemu.driver.events import MOST_SIGNAL_EVENTS
from pytest_rocemu.engine import PRIVATE_APERTURE, SHARED_APERTURE
from pytest_rocemu.hip.server.remote import Remote
from pytest_rocemu.hip.server.structs import struct
from pytest_rocemu.hip.topology import gpu_id
from pytest_rocemu.runtime.memory import Allocation, Memory

VERSION = 1, 17

_PM4_QUEUE, _SDMA_QUEUE, _AQL_QUEUE, _XGMI_SDMA_QUEUE, _CHOSEN_SDMA_QUEUE = range(5)
_FOREVER = 0xFFFFFFFF
_LOWEST_ADDRESS = 1 << 14
_APERTURE_BYTES = 1 << 32
_SLAB_BYTES = 2 << 20  # what device `malloc` asks for when it runs out of small blocks
_Apertures = struct("Apertures", "word lds[2] scratch[2] memory[2]; unsigned gpu")
_EventRecord = struct("EventRecord", "word age unused[4]; unsigned event")

# ROCr asks, and does without.
_DECLINED = {0x20: "SVM", 0x82: "GET_DMABUF_INFO", 0x85: "PC_SAMPLE"}
_LACKING = {
    **{0x06: "GET_PROCESS_APERTURES", 0x1B: "GET_QUEUE_WAVE_STATE", 0x1C: "GET_DMABUF_INFO"},
    **{0x1D: "IMPORT_DMABUF", 0x1F: "SMI_EVENTS", 0x22: "CRIU_OP", 0x26: "DBG_TRAP"},
    **{0x83: "CROSS_MEMORY_COPY", 0x84: "RLC_SPM"},
}


class Call(NamedTuple):
    driver: Driver
    remote: Remote
    exact_size: int

    def read(self, layout: Any, address: int, count: int) -> list[Any]:
        size = count * ctypes.sizeof(layout)
        require(size <= 1 << 20)
        require(not size or self.remote.is_mapped(address, size), errno.EFAULT)
        return self.remote.read_structs(layout, address, count)


_Handler = Callable[[Call, Any], None]
_Function = TypeVar("_Function", bound=_Handler)
_IOCTLS: dict[int, tuple[Any, _Handler]] = {}


def ioctl(number: int, members: str) -> Callable[[_Function], _Function]:
    """`members` need only be the start of the struct, whose size changes between versions."""

    def register(function: _Function) -> _Function:
        _IOCTLS[number] = struct(function.__name__, members), function
        return function

    return register


def answer(call: Call, request: int, address: int) -> None:
    kind, number, size = request >> 8 & 0xFF, request & 0xFF, request >> 16 & 0x3FFF
    if kind != ord("K"):
        raise Unsupported(f"DRM's ioctl {number:#x}")
    require(number not in _DECLINED)
    if number not in _IOCTLS:
        raise Unsupported(f"The ioctl AMDKFD_IOC_{_LACKING.get(number, hex(number))}")
    layout, function = _IOCTLS[number]
    size = min(size, ctypes.sizeof(layout))
    given = call.remote.read_if_mapped(address, size)
    require(len(given) == size, errno.EFAULT)
    argument = layout.from_buffer_copy(given.ljust(ctypes.sizeof(layout), b"\0"))
    function(call, argument)
    if (result := bytes(argument)[:size]) != given:
        call.remote.write(address, result)


@ioctl(0x01, "unsigned major minor")
def get_version(call: Call, it: Any) -> None:
    it.major, it.minor = VERSION


@ioctl(
    0x02, "word ring write_pointer read_pointer doorbell; unsigned size gpu type unused[2] queue"
)
def create_queue(call: Call, it: Any) -> None:
    if it.type == _PM4_QUEUE:
        raise Unsupported("A queue of PM4 packets")
    require(it.type <= _CHOSEN_SDMA_QUEUE and it.size.bit_count() == 1)
    driver, copies = call.driver, it.type != _AQL_QUEUE
    it.queue = driver.add_queue(driver.gpu(it.gpu), it.ring, it.size, it.read_pointer, copies)
    it.doorbell = driver.buffers.doorbells.offset + 8 * it.queue


@ioctl(0x03, "unsigned queue")
def destroy_queue(call: Call, it: Any) -> None:
    call.driver.remove_queue(it.queue)


@ioctl(0x07, "word ring; unsigned queue")
@ioctl(0x1A, "unsigned queue")
@ioctl(0x1E, "unsigned queue")
def tune_queue(call: Call, it: Any) -> None:
    """Priorities, CU masks and the barrier of cooperative launches need nothing."""
    call.driver.engine(it.queue)


@ioctl(0x04, "word unused[2]; unsigned gpu")
@ioctl(0x11, "word unused; unsigned gpu")
@ioctl(0x13, "word unused[2]; unsigned gpu")
@ioctl(0x15, "unsigned unused gpu")
def prepare_gpu(call: Call, it: Any) -> None:
    """The engine needs no cache policy, scratch memory, trap handler or page table."""
    call.driver.gpu(it.gpu)


@ioctl(0x05, "word on_gpu on_cpu of_system frequency")
def get_clock_counters(call: Call, it: Any) -> None:
    it.on_gpu = it.on_cpu = it.of_system = time.monotonic_ns()
    it.frequency = 10**9


@ioctl(0x08, "word page; unsigned trigger type resets_itself node event slot")
def create_event(call: Call, it: Any) -> None:
    driver, events = call.driver, call.driver.events
    if it.page:
        events.use_page(page := driver.buffers.find(it.page))
        driver.pin(events, page.address)
        driver.program.memory.give_to_the_runtime(page)  # All waves write the same mailbox.
    it.event = it.trigger = events.create(it.type, bool(it.resets_itself))
    it.page, it.slot = (events.page_offset, it.event) if it.event < MOST_SIGNAL_EVENTS else (0, 0)


@ioctl(0x09, "unsigned event")
def destroy_event(call: Call, it: Any) -> None:
    call.driver.events.destroy(it.event)


@ioctl(0x0A, "unsigned event")
def set_event(call: Call, it: Any) -> None:
    call.driver.events.find(it.event)
    call.driver.events.fire(it.event)


@ioctl(0x0B, "unsigned event")
def reset_event(call: Call, it: Any) -> None:
    call.driver.events.find(it.event).is_set = False


@ioctl(0x0C, "word records; unsigned count needs_all milliseconds has_timed_out")
def wait_for_events(call: Call, it: Any) -> None:
    records = call.read(_EventRecord, it.records, it.count)
    seconds = None if it.milliseconds == _FOREVER else it.milliseconds / 1000
    it.has_timed_out = not call.driver.events.wait(records, bool(it.needs_all), seconds)
    call.remote.write(it.records, b"".join(map(bytes, records)))


@ioctl(0x12, "word unused[2]; unsigned modes macro_modes gpu address_layout banks ranks")
def get_tile_config(call: Call, it: Any) -> None:
    """ROCr asks as it starts. Only images would use the answer."""
    call.driver.gpu(it.gpu)
    it.modes = it.macro_modes = it.address_layout = it.banks = it.ranks = 0


@ioctl(0x14, "word apertures; unsigned count")
def get_apertures(call: Call, it: Any) -> None:
    gpus = call.driver.node.gpus
    records = call.read(_Apertures, it.apertures, min(it.count, len(gpus)))
    for gpu, record in zip(gpus, records, strict=False):
        record.lds = SHARED_APERTURE, SHARED_APERTURE + _APERTURE_BYTES - 1
        record.scratch = PRIVATE_APERTURE, PRIVATE_APERTURE + _APERTURE_BYTES - 1
        record.memory, record.gpu = (_LOWEST_ADDRESS, buffers.ADDRESS_LIMIT - 1), gpu_id(gpu.index)
    call.remote.write(it.apertures if records else 0, b"".join(map(bytes, records)))
    it.count = len(records) or len(gpus)


@ioctl(0x16, "word address size handle offset; unsigned gpu flags")
def allocate_memory(call: Call, it: Any) -> None:
    own, gpu = call.driver.buffers, call.driver.gpu(it.gpu).index
    if it.flags & buffers.USER_POINTER:
        allocation = own.register(call.remote, it.address, it.size, gpu, it.offset)
    else:
        allocation = own.allocate(it.address, it.size, gpu, it.flags, call.exact_size)
        it.offset = (own.doorbells if it.flags & buffers.DOORBELL else allocation.block).offset
    it.handle = own.name(allocation)


@ioctl(0x17, "word handle")
def free_memory(call: Call, it: Any) -> None:
    call.driver.free(it.handle)


def _set_access(call: Call, it: Any, is_given: bool) -> None:
    identities = call.read(ctypes.c_uint32, it.gpus, it.count)
    gpus = [call.driver.gpu(identity.value).index for identity in identities]
    call.driver.buffers.set_access(call.remote, it.handle, gpus, is_given)
    allocation, engines = call.driver.buffers.find(it.handle), call.driver.engines.copy().values()
    if allocation.size == _SLAB_BYTES and any(engine.uses_heap for engine in engines):
        call.driver.program.memory.give_to_the_runtime(allocation)
    for index in gpus:  # Device `malloc` hands the memory to a kernel that is running.
        call.driver.node.gpus[index].memory.wait_until_seen()
    it.done = it.count


@ioctl(0x18, "word handle gpus; unsigned count done")
def map_memory(call: Call, it: Any) -> None:
    _set_access(call, it, is_given=True)


@ioctl(0x19, "word handle gpus; unsigned count done")
def unmap_memory(call: Call, it: Any) -> None:
    _set_access(call, it, is_given=False)


@ioctl(0x21, "int is_on")
def set_xnack_mode(call: Call, it: Any) -> None:
    mode = bool(call.driver.target.xnack)
    require(it.is_on < 0 or bool(it.is_on) == mode, errno.EPERM)
    it.is_on = mode


@ioctl(0x23, "word available; unsigned gpu")
def get_available_memory(call: Call, it: Any) -> None:
    it.available = call.driver.program.memory.available(call.driver.gpu(it.gpu).index)


@ioctl(0x24, "word handle; unsigned flags; int file")
def export_as_file(call: Call, it: Any) -> None:
    it.file = call.driver.mappings.export(call.remote, call.driver.buffers.find(it.handle))


@ioctl(0x25, "word code_objects; unsigned mode capabilities")
def enable_runtime(call: Call, it: Any) -> None:
    call.driver.code.list_address, it.capabilities = it.code_objects, 0


# Keys are random, so that another emulator's handle is an error.
_exported: weakref.WeakValueDictionary[bytes, Allocation] = weakref.WeakValueDictionary()
_owners: weakref.WeakValueDictionary[bytes, Memory] = weakref.WeakValueDictionary()


@ioctl(0x81, "word handle; unsigned key[4]")
def export_memory(call: Call, it: Any) -> None:
    key, allocation = os.urandom(16), call.driver.buffers.find(it.handle)
    _exported[key], _owners[key] = allocation, call.driver.program.memory
    ctypes.memmove(it.key, key, len(key))


@ioctl(0x80, "word handle address offset; unsigned key[4] gpu flags")
def import_memory(call: Call, it: Any) -> None:
    original, owner = _exported.get(bytes(it.key)), _owners.get(bytes(it.key))
    if not original or not owner:
        raise DriverError
    gpu = call.driver.gpu(it.gpu).index
    imported = call.driver.buffers.borrow(call.remote, it.address, gpu, owner, original)
    it.handle, it.flags = call.driver.buffers.name(imported), original.flags
    # Without an offset to map, ROCr leaves the memory's GPU unset. This one shows no bytes.
    it.offset = call.driver.program.memory.store.size

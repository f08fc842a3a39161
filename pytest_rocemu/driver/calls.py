"""The calls that librocemu-kfd.so forwards. Each gives a number, or minus an errno."""

import errno
import struct
import threading
from collections.abc import Callable, Sequence
from typing import TypeVar

from pytest_rocemu.device.events import Finding
from pytest_rocemu.driver import ioctls
from pytest_rocemu.driver.driver import Driver
from pytest_rocemu.driver.errors import DriverError, Unsupported, require
from pytest_rocemu.errors import OutOfMemory, RocemuError
from pytest_rocemu.hip.server.program import Program
from pytest_rocemu.hip.server.remote import Remote
from pytest_rocemu.hip.topology import FIRST_RENDER_NODE, gpu_id
from pytest_rocemu.runtime.protocol import Disconnected

_Function = TypeVar("_Function", bound=Callable[..., int | None])
_CALLS: dict[str, Callable[..., int | None]] = {}
# The start of libdrm's amdgpu_gpu_info, up to the frequency of the clock. Rates are in kHz.
_GPU_INFO = struct.Struct("<I8xI8xQQII24xI")
_GPU_INFO_BYTES = 416
_MAP, _UNMAP = 1, 2
_AS_FILE, _OFFSET_FOR_MMAP = 2, 1

_opening = threading.Lock()


def _call(function: _Function) -> _Function:
    _CALLS[function.__name__] = function
    return function


def call(program: Program, remote: Remote, name: str, words: Sequence[int]) -> None:
    try:
        if name == "kfd_open":
            result = _open(program, remote, words[0])
        elif name not in _CALLS or not isinstance(program.driver, Driver):
            raise DriverError(errno.EBADF)  # Its parent opened the device.
        else:
            function = _CALLS[name]
            result = (
                function(program.driver, remote, *words[: function.__code__.co_argcount - 2]) or 0
            )
    except DriverError as error:
        result = -error.number
        if isinstance(error, Unsupported):
            program.failed_calls.note_unsupported(error.what, "not supported by the emulator")
            program.console.say_once(f"{error.what}: not supported by the emulator")
    except RocemuError as error:
        result = -errno.ENOMEM if isinstance(error, OutOfMemory) else -errno.EINVAL
        if not isinstance(error, OutOfMemory):
            program.console.say_once(str(error))
    except Disconnected:
        raise
    except Exception as error:
        result = -errno.EIO
        program.failed(error)
    program.console.deliver(remote)
    remote.finish(result)


def _open(program: Program, remote: Remote, abort: int) -> int:
    with _opening:
        program.driver = program.driver or Driver(program, remote, abort)
    return remote.give_file(program.memory.store.descriptor)


@_call
def kfd_ioctl(driver: Driver, remote: Remote, request: int, address: int, exact_size: int) -> None:
    ioctls.answer(ioctls.Call(driver, remote, exact_size), request, address)


@_call
def kfd_started(driver: Driver, remote: Remote, has_gpus: int, code_objects: int) -> None:
    driver.code.list_address = code_objects or driver.code.list_address
    if not has_gpus:
        report = (
            f"This ROCm does not know {driver.target.arch}, and so finds no GPU. Use a newer "
            "ROCm, another target, or --runtime=rocemu."
        )
        driver.node.emit(Finding("unsupported", report))
        driver.program.console.say_once(report)


@_call
def kfd_marketing_name(driver: Driver, remote: Remote, out: int, capacity: int) -> None:
    remote.write_string(out, capacity, driver.target.marketing_name)


@_call
def kfd_gpu_info(driver: Driver, remote: Remote, out: int) -> None:
    target = driver.target
    facts = _GPU_INFO.pack(
        *(target.pci_device_id, target.driver_family_id),
        *(target.clock_mhz * 1000, target.memory_clock_mhz * 1000),
        *(target.shader_engines, target.arrays_per_engine, target.wall_clock_mhz * 1000),
    )
    remote.write(out, facts.ljust(_GPU_INFO_BYTES, b"\0"))


@_call
def kfd_import_buffer(driver: Driver, remote: Remote, minor: int, inode: int, out: int) -> None:
    gpu = driver.gpu(gpu_id(max(minor - FIRST_RENDER_NODE, 0)))
    handle = driver.mappings.import_on(gpu, inode)
    remote.write_word(out, handle, driver.mappings.find(handle).allocation.size)


@_call
def kfd_free_buffer(driver: Driver, remote: Remote, handle: int) -> None:
    driver.mappings.free(handle)


@_call
def kfd_map_buffer(
    driver: Driver,
    remote: Remote,
    handle: int,
    offset: int,
    size: int,
    address: int,
    flags: int,
    operation: int,
) -> None:
    require(operation in (_MAP, _UNMAP))
    if operation == _MAP:
        driver.mappings.map(handle, offset, size, address, flags)
    else:
        driver.mappings.unmap(handle, address)


@_call
def kfd_name_buffer(driver: Driver, remote: Remote, handle: int, kind: int, out: int) -> None:
    allocation = driver.mappings.find(handle).allocation
    remote.write_int(
        out, driver.mappings.export(remote, allocation) if kind == _AS_FILE else handle
    )


@_call
def kfd_buffer_on_cpu(driver: Driver, remote: Remote, handle: int, out: int) -> None:
    block = driver.mappings.find(handle).allocation.block
    remote.write_word(out, driver.program.memory.base + block.offset)


@_call
def kfd_drm_command(driver: Driver, remote: Remote, command: int, argument: int) -> None:
    if command != _OFFSET_FOR_MMAP:
        raise Unsupported(f"DRM's command {command:#x}")
    (handle,) = remote.read_ints(argument, 1)
    remote.write_word(argument, driver.mappings.find(handle).allocation.block.offset)


@_call
def kfd_unknown_drm_call(driver: Driver, remote: Remote, number: int) -> None:
    raise Unsupported(f"The call {number} of hsakmt_drm_cmd")

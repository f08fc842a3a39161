"""Devices: their number, properties, settings and peers."""

import re

from pytest_rocemu.device.geometry import MAX_SCRATCH_BYTES, MAX_STACK_BYTES
from pytest_rocemu.hip.server import properties
from pytest_rocemu.hip.server.api import Int, Pointer, String, Unsigned, api
from pytest_rocemu.hip.server.calls.memory import release
from pytest_rocemu.hip.server.code import FatBinary, Module
from pytest_rocemu.hip.server.event import Event
from pytest_rocemu.hip.server.gpu import Gpu
from pytest_rocemu.hip.server.status import HipError, Status, require
from pytest_rocemu.hip.server.thread import Thread
from pytest_rocemu.runtime.memory import Kind

_VERSION, _ROCM_5_VERSION = 7_01_00000, 5_07_00000
_STACK_LIMIT = 0
_HEAP_LIMIT = 2
_DEFAULT_LIMITS = {_STACK_LIMIT: 1024, _HEAP_LIMIT: 8 << 20}
_LEAST_SCRATCH, _MOST_SCRATCH, _SCRATCH_LIMIT = range(0x1000, 0x1003)
_DEVICE_FLAGS, _SCHEDULE_FLAGS = 0x1F, 0x7
_FOUR_BYTE_BANKS = 1
_PCIE_LINK, _XGMI_LINK = 2, 4


@api()
def hipInit(thread: Thread, flags: Unsigned) -> None:
    require(not flags)


@api("hipRuntimeGetVersion", needs_gpu=False)
def hipDriverGetVersion(thread: Thread, version: Pointer) -> None:
    thread.remote.write_int(version, _ROCM_5_VERSION if thread.program.rocm_5 else _VERSION)


@api()
def hipGetDeviceCount(thread: Thread, count: Pointer) -> None:
    thread.remote.write_int(count, len(thread.program.gpus))


@api()
def hipSetDevice(thread: Thread, gpu: Gpu) -> None:
    thread.ordinal = gpu.ordinal


@api("hipCtxGetDevice")
def hipGetDevice(thread: Thread, ordinal: Pointer) -> None:
    thread.remote.write_int(ordinal, thread.ordinal)


@api()
def hipDeviceGet(thread: Thread, device: Pointer, gpu: Gpu) -> None:
    thread.remote.write_int(device, gpu.ordinal)


@api("hipChooseDeviceR0000", "hipChooseDeviceR0600")
def hipChooseDevice(thread: Thread, device: Pointer, wanted: Pointer) -> None:
    thread.remote.write_int(device, 0)  # They are all alike.


@api("hipGetDevicePropertiesR0000")
def hipGetDeviceProperties(thread: Thread, out: Pointer, gpu: Gpu) -> None:
    thread.remote.write(out, properties.properties_struct(gpu, properties.PropertiesRocm5))


@api()
def hipGetDevicePropertiesR0600(thread: Thread, out: Pointer, gpu: Gpu) -> None:
    thread.remote.write(out, properties.properties_struct(gpu, properties.PropertiesRocm6))


@api()
def hipDeviceGetAttribute(thread: Thread, out: Pointer, attribute: Int, gpu: Gpu) -> None:
    value = properties.attribute(gpu, attribute)
    require(value is not None)
    thread.remote.write_int(out, value or 0)


@api()
def hipDeviceGetName(thread: Thread, name: Pointer, capacity: Int, gpu: Gpu) -> None:
    thread.remote.write_string(name, capacity, thread.program.target.marketing_name)


@api()
def hipDeviceGetUuid(thread: Thread, uuid: Pointer, gpu: Gpu) -> None:
    thread.remote.write(uuid, gpu.uuid.encode())


@api()
def hipDeviceComputeCapability(thread: Thread, major: Pointer, minor: Pointer, gpu: Gpu) -> None:
    for out, value in zip((major, minor), thread.program.target.isa_version, strict=False):
        thread.remote.write_int(out, value)


@api()
def hipDeviceTotalMem(thread: Thread, size: Pointer, gpu: Gpu) -> None:
    thread.remote.write_word(size, thread.program.target.memory_bytes)


@api()
def hipDeviceGetPCIBusId(thread: Thread, text: Pointer, capacity: Int, gpu: Gpu) -> None:
    bus_id = f"0000:{gpu.pci_bus:02x}:00.0"
    thread.remote.write_string(text, capacity, bus_id)
    require(capacity > len(bus_id))


@api()
def hipDeviceGetByPCIBusId(thread: Thread, device: Pointer, text: String) -> None:
    match = re.fullmatch(r"(?:0+:)?([0-9a-f]+):0+(?:\.0)?", text.lower())
    found = [gpu for gpu in thread.program.gpus if match and gpu.pci_bus == int(match[1], 16)]
    require(found)
    thread.remote.write_int(device, found[0].ordinal)


@api("hipCtxSynchronize")
def hipDeviceSynchronize(thread: Thread) -> None:
    thread.refuse_during_any_capture(Status.STREAM_CAPTURE_UNSUPPORTED)
    thread.gpu.wait()
    thread.gpu.shrink_pools()
    thread.gpu.check_after_waiting()


@api()
def hipDeviceReset(thread: Thread) -> None:
    hipDevicePrimaryCtxReset(thread, thread.gpu)


@api()
def hipDevicePrimaryCtxReset(thread: Thread, gpu: Gpu) -> None:
    program = thread.program
    gpu.wait()
    for stream in program.streams[gpu].all.copy():
        if not stream.is_null and stream.handle in program.handles:
            stream.destroy()
    for held in list(program.handles.values()):
        if isinstance(held, Module):
            held.unload(gpu)
        elif isinstance(held, Event) and held.gpu is gpu:
            held.destroy()
    modules = [held for held in program.handles.values() if isinstance(held, FatBinary)]
    kept = {address for module in modules for address in module.managed.values()}
    for allocation in program.memory.allocations():
        theirs = allocation.kind in (Kind.DEVICE, Kind.PINNED, Kind.MANAGED, Kind.REGISTERED)
        is_kept = allocation.address in kept or allocation.is_being_freed
        if theirs and allocation.gpu == gpu.index and not is_kept:
            release(program, allocation)
    gpu.empty_pools()
    for other in program.gpus:
        program.memory.set_peer_access(gpu.index, other.index, False)
    gpu.flags, gpu.limits = 0, {}
    program.fault, program.fault_is_known = None, False
    thread.last_error = Status.SUCCESS


@api()
def hipSetDeviceFlags(thread: Thread, flags: Unsigned) -> None:
    require(not flags & ~_DEVICE_FLAGS and (flags & _SCHEDULE_FLAGS).bit_count() <= 1)
    thread.gpu.flags = flags & _SCHEDULE_FLAGS


@api("hipCtxGetFlags")
def hipGetDeviceFlags(thread: Thread, flags: Pointer) -> None:
    thread.remote.write_int(flags, thread.gpu.flags)


@api()
def hipDeviceGetLimit(thread: Thread, value: Pointer, limit: Int) -> None:
    target = thread.program.target
    lanes = target.compute_units * target.max_waves_per_cu * target.wave_size
    most = lanes * MAX_SCRATCH_BYTES
    limits = _DEFAULT_LIMITS | {_LEAST_SCRATCH: 0, _MOST_SCRATCH: most, _SCRATCH_LIMIT: most}
    require(limit in limits, Status.UNSUPPORTED_LIMIT)
    thread.remote.write_word(value, thread.gpu.limits.get(limit, limits[limit]))


@api()
def hipDeviceSetLimit(thread: Thread, limit: Int, value: int) -> None:
    require(limit in (*_DEFAULT_LIMITS, _SCRATCH_LIMIT), Status.UNSUPPORTED_LIMIT)
    if limit == _STACK_LIMIT:
        require(value <= MAX_STACK_BYTES)
        thread.program.node.launcher.stack_bytes = value
    thread.gpu.limits[limit] = value


@api("hipCtxSetCacheConfig")
def hipDeviceSetCacheConfig(thread: Thread, preference: Unsigned) -> None:
    thread.refuse_during_any_capture(Status.STREAM_CAPTURE_UNSUPPORTED)
    require(preference < 4)  # A hint that AMD's GPUs ignore too.
    thread.gpu.cache_config = preference


@api("hipCtxGetCacheConfig")
def hipDeviceGetCacheConfig(thread: Thread, preference: Pointer) -> None:
    thread.remote.write_int(preference, thread.gpu.cache_config)


@api()
def hipDeviceSetSharedMemConfig(thread: Thread, bank_size: Unsigned) -> None:
    require(bank_size < 3)  # Likewise.


@api("hipCtxGetSharedMemConfig")
def hipDeviceGetSharedMemConfig(thread: Thread, bank_size: Pointer) -> None:
    thread.remote.write_int(bank_size, _FOUR_BYTE_BANKS)


@api()
def hipDeviceCanAccessPeer(thread: Thread, can: Pointer, gpu: Gpu, peer: Gpu) -> None:
    thread.remote.write_int(can, gpu is not peer)


@api()
def hipDeviceEnablePeerAccess(thread: Thread, peer: Gpu, flags: Unsigned) -> None:
    require(not flags)
    _set_peer_access(thread, peer, True, Status.PEER_ACCESS_ALREADY_ENABLED)


@api()
def hipDeviceDisablePeerAccess(thread: Thread, peer: Gpu) -> None:
    _set_peer_access(thread, peer, False, Status.PEER_ACCESS_NOT_ENABLED)


def _set_peer_access(thread: Thread, peer: Gpu, enabled: bool, if_unchanged: Status) -> None:
    require(peer is not thread.gpu, Status.INVALID_DEVICE)
    memory, pair = thread.program.memory, (thread.gpu.index, peer.index)
    if (pair in memory.peers) == enabled:
        raise HipError(if_unchanged)
    memory.set_peer_access(*pair, enabled)


@api()
def hipDeviceGetP2PAttribute(
    thread: Thread, value: Pointer, attribute: Unsigned, gpu: Gpu, peer: Gpu
) -> None:
    require(gpu is not peer, Status.INVALID_DEVICE)
    answers = (0, 1, 1, 0)  # Rank, access, atomics, texture arrays.
    require(attribute < len(answers))
    thread.remote.write_int(value, answers[attribute])


@api()
def hipExtGetLinkTypeAndHopCount(
    thread: Thread, first: Int, second: Int, link: Pointer, hops: Pointer
) -> None:
    require(first != second and min(first, second) >= 0)
    thread.gpu_numbered(max(first, second))
    has_xgmi = thread.program.target.xgmi_sdma_engines
    thread.remote.write_int(link, _XGMI_LINK if has_xgmi else _PCIE_LINK)
    thread.remote.write_int(hops, 1)

"""A GPU's properties under HIP's names, from its target's facts."""

from typing import Any

from pytest_rocemu.hip.visibility import uuid
from pytest_rocemu.targets import Target

INT_MAX = (1 << 31) - 1
HIP_VERSION = (7, 1)  # Of the API.
RCCL_VERSION = (2, 27, 7)  # Of the API, as in `include/rccl/rccl.h`.

MAX_GRID = (INT_MAX, 1 << 16, 1 << 16)
_ALWAYS_TRUE = """canMapHostMemory canUseHostPointerForRegisteredMem canUseStreamWaitValue
    concurrentKernels concurrentManagedAccess cooperativeLaunch cooperativeMultiDeviceLaunch
    deviceOverlap directManagedMemAccessFromHost fineGrainSupport globalL1CacheSupported
    hostNativeAtomicSupported
    hostRegisterSupported isLargeBar localL1CacheSupported managedMemory memoryPoolsSupported
    streamPrioritiesSupported unifiedAddressing ipcEventSupported
    virtualMemoryManagementSupported"""
# hipDeviceArch_t: atomics, doubles, votes, shuffles, system fences and 3D grids.
_ARCH_FLAGS = 0b0_1001_0111_1111_1111


def pci_bus(index: int) -> int:
    return 0x10 * (index + 1)


def device_facts(target: Target, index: int) -> dict[str, Any]:
    major, minor, stepping = target.isa_version
    waves = target.max_waves_per_cu * target.cus_per_wgp
    registers = target.vgprs_per_simd * target.wave_size * target.simds_per_cu * target.cus_per_wgp
    return dict.fromkeys(_ALWAYS_TRUE.split(), 1) | {
        "name": target.marketing_name.encode()[:255],
        "uuid": uuid(target, index).encode(),
        "gcnArchName": target.target_id.encode(),
        "gcnArch": major * 100 + minor * 10 + stepping,
        "major": major,
        "minor": minor,
        "arch": _ARCH_FLAGS,
        "pciBusID": pci_bus(index),
        "pciChipId": target.pci_device_id,
        "integrated": int(target.integrated),
        "ECCEnabled": int(bool(target.sramecc)),
        "clusterLaunch": int("clusters" in target.features),
        "clockRate": target.clock_mhz * 1000,
        "clockInstructionRate": 1_000_000,
        "wallClockRate": target.wall_clock_mhz * 1000,
        "asyncEngineCount": target.sdma_engines,
        "multiProcessorCount": target.multiprocessors,
        "physicalMultiProcessorCount": target.multiprocessors,
        "numberOfXccs": target.xcds,
        "warpSize": target.wave_size,
        "maxThreadsPerBlock": target.max_workgroup_size,
        "maxThreadsDim": (target.max_workgroup_size,) * 3,
        "maxGridSize": MAX_GRID,
        "maxGridX": MAX_GRID[0],
        "maxGridYZ": MAX_GRID[1],
        "maxThreadsPerMultiProcessor": waves * target.wave_size,
        "maxBlocksPerMultiProcessor": waves,
        "regsPerBlock": registers,
        "regsPerMultiprocessor": registers,
        "maxAvailableVgprsPerThread": target.max_vgprs,
        "sharedMemPerBlock": target.lds_bytes,
        "sharedMemPerBlockOptin": target.lds_bytes,
        "sharedMemPerMultiprocessor": target.lds_bytes * target.cus_per_wgp,
        "maxSharedMemoryPerMultiProcessor": target.lds_bytes * target.cus_per_wgp,
        "l2CacheSize": target.l2_bytes,
        "totalGlobalMem": target.memory_bytes,
        "totalConstMem": INT_MAX,
        "memPitch": INT_MAX,
        "memoryClockRate": target.memory_clock_mhz * 1000,
        "memoryBusWidth": target.memory_bus_bits,
        **dict.fromkeys(("textureAlignment", "texturePitchAlignment", "surfaceAlignment"), 256),
    }

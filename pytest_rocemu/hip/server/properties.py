"""A GPU's properties and attributes, under HIP's names, from its target's facts."""

import ctypes
from typing import Any

from pytest_rocemu.hip.server.gpu import Gpu
from pytest_rocemu.hip.server.structs import struct

INT_MAX = (1 << 31) - 1

# Runs of members that are always zero here, such as the texture limits, are one array each.
PropertiesRocm6 = struct(
    "PropertiesRocm6",
    """char name[256] uuid[16] luid[12]; word totalGlobalMem sharedMemPerBlock;
    int regsPerBlock warpSize; word memPitch;
    int maxThreadsPerBlock maxThreadsDim[3] maxGridSize[3] clockRate; word totalConstMem;
    int major minor; word textureAlignment texturePitchAlignment;
    int deviceOverlap multiProcessorCount kernelExecTimeoutEnabled integrated canMapHostMemory
    computeMode textureAndSurfaceLimits[40]; word surfaceAlignment;
    int concurrentKernels ECCEnabled pciBusID pciDeviceID pciDomainID tccDriver asyncEngineCount
    unifiedAddressing memoryClockRate memoryBusWidth l2CacheSize persistingL2CacheMaxSize
    maxThreadsPerMultiProcessor streamPrioritiesSupported globalL1CacheSupported
    localL1CacheSupported; word sharedMemPerMultiprocessor;
    int regsPerMultiprocessor managedMemory multiGpuBoard[2] hostNativeAtomicSupported
    singleToDoublePrecisionPerfRatio pageableMemoryAccess concurrentManagedAccess
    computePreemptionSupported canUseHostPointerForRegisteredMem cooperativeLaunch
    cooperativeMultiDeviceLaunch; word sharedMemPerBlockOptin;
    int pageableMemoryAccessUsesHostPageTables directManagedMemAccessFromHost
    maxBlocksPerMultiProcessor accessPolicyMaxWindowSize; word reservedSharedMemPerBlock;
    int hostRegisterSupported interop[3] memoryPoolsSupported sharing[6] clusterLaunch reserved[96];
    char gcnArchName[256]; word maxSharedMemoryPerMultiProcessor;
    int clockInstructionRate arch; word hdpFlush[2];
    int unmatchedLaunch[4] isLargeBar asicRevision""",
)
PropertiesRocm5 = struct(
    "PropertiesRocm5",
    """char name[256]; word totalGlobalMem sharedMemPerBlock;
    int regsPerBlock warpSize maxThreadsPerBlock maxThreadsDim[3] maxGridSize[3] clockRate
    memoryClockRate memoryBusWidth; word totalConstMem;
    int major minor multiProcessorCount l2CacheSize maxThreadsPerMultiProcessor computeMode
    clockInstructionRate arch concurrentKernels pciDomainID pciBusID pciDeviceID;
    word maxSharedMemoryPerMultiProcessor; int isMultiGpuBoard canMapHostMemory gcnArch;
    char gcnArchName[256];
    int integrated cooperativeLaunch cooperativeMultiDeviceLaunch textureLimits[7];
    word hdpFlush[2] memPitch textureAlignment texturePitchAlignment;
    int kernelExecTimeoutEnabled ECCEnabled tccDriver unmatchedLaunch[4] isLargeBar asicRevision
    managedMemory directManagedMemAccessFromHost concurrentManagedAccess pageableMemory[2]""",
)

# hipDeviceAttribute_t. Any other attribute in `_KNOWN_ATTRIBUTES` is zero.
_ATTRIBUTES = {
    0: "ECCEnabled",
    2: "asyncEngineCount",
    3: "canMapHostMemory",
    4: "canUseHostPointerForRegisteredMem",
    5: "clockRate",
    8: "concurrentKernels",
    9: "concurrentManagedAccess",
    10: "cooperativeLaunch",
    12: "deviceOverlap",
    13: "directManagedMemAccessFromHost",
    14: "globalL1CacheSupported",
    15: "hostNativeAtomicSupported",
    16: "integrated",
    19: "l2CacheSize",
    20: "localL1CacheSupported",
    23: "major",
    24: "managedMemory",
    25: "maxBlocksPerMultiProcessor",
    **dict.fromkeys((26, 27, 28, 55, 56), "maxThreadsPerBlock"),
    29: "maxGridX",
    **dict.fromkeys((30, 31), "maxGridYZ"),
    57: "maxThreadsPerMultiProcessor",
    58: "memPitch",
    59: "memoryBusWidth",
    60: "memoryClockRate",
    61: "minor",
    63: "multiProcessorCount",
    67: "pciBusID",
    71: "regsPerBlock",
    72: "regsPerMultiprocessor",
    74: "sharedMemPerBlock",
    75: "sharedMemPerBlockOptin",
    76: "sharedMemPerMultiprocessor",
    78: "streamPrioritiesSupported",
    79: "surfaceAlignment",
    81: "textureAlignment",
    82: "texturePitchAlignment",
    83: "totalConstMem",
    84: "totalGlobalMem",
    85: "unifiedAddressing",
    87: "warpSize",
    88: "memoryPoolsSupported",
    90: "hostRegisterSupported",
    10000: "clockInstructionRate",
    10002: "maxSharedMemoryPerMultiProcessor",
    10011: "isLargeBar",
    10013: "canUseStreamWaitValue",
    10015: "physicalMultiProcessorCount",
    10016: "fineGrainSupport",
    10017: "wallClockRate",
    10018: "numberOfXccs",
    10019: "maxAvailableVgprsPerThread",
    10020: "pciChipId",
}
_KNOWN_ATTRIBUTES = (*range(92), *range(10000, 10021))

_ALWAYS_TRUE = """canMapHostMemory canUseHostPointerForRegisteredMem canUseStreamWaitValue
    concurrentKernels concurrentManagedAccess cooperativeLaunch deviceOverlap
    directManagedMemAccessFromHost fineGrainSupport globalL1CacheSupported hostNativeAtomicSupported
    hostRegisterSupported isLargeBar localL1CacheSupported managedMemory memoryPoolsSupported
    streamPrioritiesSupported unifiedAddressing"""
# hipDeviceArch_t: atomics, doubles, votes, shuffles, system fences and 3D grids.
_ARCH_FLAGS = 0b0_1001_0111_1111_1111


def properties(gpu: Gpu) -> dict[str, Any]:
    target = gpu.process.target
    major, minor, stepping = target.isa_version
    waves = target.max_waves_per_cu * target.cus_per_wgp
    registers = target.vgprs_per_simd * target.wave_size * target.simds_per_cu * target.cus_per_wgp
    max_grid = (INT_MAX, 1 << 16, 1 << 16)
    return dict.fromkeys(_ALWAYS_TRUE.split(), 1) | {
        "name": target.marketing_name.encode()[:255],
        "uuid": gpu.uuid.encode(),
        "gcnArchName": target.target_id.encode(),
        "gcnArch": major * 100 + minor * 10 + stepping,
        "major": major,
        "minor": minor,
        "arch": _ARCH_FLAGS,
        "pciBusID": gpu.pci_bus,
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
        "maxGridSize": max_grid,
        "maxGridX": max_grid[0],
        "maxGridYZ": max_grid[1],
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


def properties_struct(gpu: Gpu, layout: Any) -> ctypes.Structure:
    return layout(**{name: v for name, v in properties(gpu).items() if hasattr(layout, name)})


def attribute(gpu: Gpu, number: int) -> int | None:
    if number in _ATTRIBUTES:
        return min(properties(gpu)[_ATTRIBUTES[number]], INT_MAX)
    return 0 if number in _KNOWN_ATTRIBUTES else None

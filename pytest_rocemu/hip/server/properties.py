"""A GPU's properties and attributes, as HIP lays them out and numbers them."""

import ctypes
from typing import Any

from pytest_rocemu.hip.facts import INT_MAX, device_facts
from pytest_rocemu.hip.server.gpu import Gpu
from pytest_rocemu.hip.server.structs import struct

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
    int hostRegisterSupported interop[3] memoryPoolsSupported sharing[5] ipcEventSupported
    clusterLaunch reserved[96];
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
    11: "cooperativeMultiDeviceLaunch",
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
    89: "virtualMemoryManagementSupported",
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


def properties(gpu: Gpu) -> dict[str, Any]:
    return device_facts(gpu.process.target, gpu.index)


def properties_struct(gpu: Gpu, layout: Any) -> ctypes.Structure:
    return layout(**{name: v for name, v in properties(gpu).items() if hasattr(layout, name)})


def attribute(gpu: Gpu, number: int) -> int | None:
    if number in _ATTRIBUTES:
        return min(properties(gpu)[_ATTRIBUTES[number]], INT_MAX)
    return 0 if number in _KNOWN_ATTRIBUTES else None

#include "cases.h"
#include <hip/amd_detail/amd_hip_runtime_pt_api.h>
#include <hip/hip_deprecated.h>

static int attribute(hipDeviceAttribute_t which) {
    int value;
    OK(hipDeviceGetAttribute(&value, which, 0));
    return value;
}

/* The figures are the MI355X's. */
#define CHECK_PROPERTIES(p)                                                                  \
    TRUE(!strcmp(p.name, "AMD Instinct MI355X") && !strncmp(p.gcnArchName, "gfx950:", 7));   \
    TRUE(p.warpSize == 64 && p.multiProcessorCount == 256 && p.major == 9 && p.minor == 5);  \
    TRUE(p.sharedMemPerBlock == 160 << 10 && p.maxSharedMemoryPerMultiProcessor == 160 << 10); \
    TRUE(p.totalGlobalMem == 288ul << 30 && p.memoryBusWidth == 8192 && p.pciBusID);         \
    TRUE(p.maxThreadsDim[2] == 1024 && p.maxThreadsPerMultiProcessor == 2048);               \
    TRUE(p.cooperativeLaunch && p.cooperativeMultiDeviceLaunch && p.managedMemory);          \
    TRUE(p.isLargeBar && !p.asicRevision && p.concurrentManagedAccess && !p.pageableMemoryAccess); \
    TRUE(p.arch.hasDoubles && p.arch.has3dGrid && !p.arch.hasDynamicParallelism)

CASE(properties_in_both_layouts) {
    struct { hipDeviceProp_t p; char after; } new = {.after = 1};
    struct { hipDeviceProp_tR0000 p; char after; } old = {.after = 1};
    OK(hipGetDeviceProperties(&new.p, 0));
    OK(hipGetDevicePropertiesR0000(&old.p, 0));
    CHECK_PROPERTIES(new.p);
    CHECK_PROPERTIES(old.p);
    TRUE(new.after && old.after && new.p.memoryPoolsSupported && !new.p.clusterLaunch);
    TRUE(attribute(hipDeviceAttributeWarpSize) == 64);
    TRUE(attribute(hipDeviceAttributeMultiprocessorCount) == 256);
    TRUE(attribute(hipDeviceAttributeMaxSharedMemoryPerBlock) == 160 << 10);
    TRUE(attribute(hipDeviceAttributeMaxRegistersPerBlock) == new.p.regsPerBlock);
    TRUE(attribute(hipDeviceAttributeMaxGridDimY) == new.p.maxGridSize[1]);
    TRUE(attribute(hipDeviceAttributeClockRate) == new.p.clockRate);
    TRUE(attribute(hipDeviceAttributeL2CacheSize) == new.p.l2CacheSize);
    TRUE(attribute(hipDeviceAttributeNumberOfXccs) == 8);
    TRUE(attribute(hipDeviceAttributeWallClockRate) == 100000);
    TRUE(attribute(hipDeviceAttributeMemoryPoolsSupported));
    FAILS(hipErrorInvalidValue, hipDeviceGetAttribute(&(int){0}, 5000, 0));
    FAILS(hipErrorInvalidDevice, hipGetDeviceProperties(&new.p, 2));
}

CASE(last_error_is_kept_until_read) {
    FAILS(hipErrorInvalidDevice, hipSetDevice(-1));
    OK(hipSetDevice(0));
    FAILS(hipErrorInvalidDevice, hipPeekAtLastError());
    FAILS(hipErrorInvalidDevice, hipGetLastError());
    OK(hipGetLastError());
    TRUE(!strcmp(hipGetErrorName(hipErrorIllegalAddress), "hipErrorIllegalAddress"));
}

CASE(contexts_select_devices) {
    hipCtx_t first, second, popped;
    int device;
    OK(hipDevicePrimaryCtxRetain(&first, 0));
    OK(hipDevicePrimaryCtxRetain(&second, 1));
    OK(hipCtxSetCurrent(first));
    OK(hipCtxPushCurrent(second));
    TRUE(!hipGetDevice(&device) && device == 1);
    TRUE(!hipCtxPopCurrent(&popped) && popped == second);
    TRUE(!hipGetDevice(&device) && device == 0);
}

CASE(functions_are_found_by_name) {
    void *found;
    hipDriverProcAddressQueryResult status;
    OK(hipGetProcAddress("hipGetDeviceProperties", &found, 600, 0, &status));
    TRUE(found == hipGetDevicePropertiesR0600 && status == HIP_GET_PROC_ADDRESS_SUCCESS);
    OK(hipGetDriverEntryPoint_spt("hipMemcpy", &found, 0, NULL));
    TRUE(found == hipMemcpy_spt);
    FAILS(hipErrorInvalidValue, hipGetProcAddress("hipNothing", &found, 600, 0, &status));
    TRUE(status == HIP_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND);
}

CASE(peer_access_opens_another_gpus_memory) {
    int *theirs = device_ints(1), result;
    OK(hipSetDevice(1));
    FAILS(hipErrorPeerAccessNotEnabled, hipDeviceDisablePeerAccess(0));
    OK(hipDeviceEnablePeerAccess(0, 0));
    FAILS(hipErrorPeerAccessAlreadyEnabled, hipDeviceEnablePeerAccess(0, 0));
    int *ours = device_ints(1);
    OK(hipMemset(theirs, 0, 4));
    append(0, theirs, 7);
    OK(hipMemcpyPeer(ours, 1, theirs, 0, 4));
    TRUE(!hipMemcpyDtoH(&result, ours, 4) && result == 7);
}

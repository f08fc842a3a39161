/* Cases whose output, records or faults the Python tests look at. */
#include <dlfcn.h>

#include "cases.h"

CASE(fault_and_recover) {
    int *memory = device_ints(1);
    append(0, memory + 1, 1);
    usleep(100000);
    OK(hipGetLastError());
    FAILS(hipErrorIllegalAddress, hipDeviceSynchronize());
    FAILS(hipErrorIllegalAddress, hipMemset(memory, 0, 4));
    OK(hipDeviceReset());
    FAILS(hipErrorInvalidValue, hipFree(memory));
    int *result = pinned_ints(1);
    append(0, result, 2);
    TRUE(!hipDeviceSynchronize() && *result == 2);
}

CASE(touch_a_peer_and_never_wait) {
    int *theirs = device_ints(1);
    OK(hipSetDevice(1));
    append(0, theirs, 1);
}

CASE(print) {
    printf("before\n");
    OK(hipModuleLaunchKernel(kernel("say"), 1, 1, 1, 1, 1, 1, 0, 0, (void *[]){&(int){7}}, NULL));
    OK(hipDeviceSynchronize());
    printf("after\n");
}

CASE(unsupported) {
    for (int i = 0; i < 2; i++) FAILS(hipErrorNotSupported, hipFreeArray(NULL));
}

CASE(list_devices) {
    int count = -1, bus;
    printf("%s", hipGetErrorName(hipGetDeviceCount(&count)));
    for (int i = 0; i < count; i++) {
        OK(hipDeviceGetAttribute(&bus, hipDeviceAttributePciBusId, i));
        printf(" %x", bus);
    }
    TRUE(count >= 0);
}

CASE(every_soname) {
    const char *sonames[] = {"libamdhip64.so", "libamdhip64.so.5", "libamdhip64.so.6", "libamdhip64.so.7"};
    for (int i = 0; i < 4; i++) {
        hipError_t (*release)(void *) = dlvsym(dlopen(sonames[i], RTLD_NOW), "hipFree", "hip_4.2");
        OK(release(device_ints(1)));
    }
}

CASE(touch_a_pool_then_its_gpu) {
    int *pooled, *plain = device_ints(1);
    hipMemPool_t pool;
    hipMemAccessDesc access = {{hipMemLocationTypeDevice, 1}, hipMemAccessFlagsProtReadWrite};
    OK(hipMallocAsync((void **)&pooled, sizeof(int), 0));
    OK(hipDeviceGetDefaultMemPool(&pool, 0));
    OK(hipMemPoolSetAccess(pool, &access, 1));
    access.flags = hipMemAccessFlagsProtNone;
    OK(hipMemPoolGetAccess(&access.flags, pool, &access.location));
    TRUE(access.flags == hipMemAccessFlagsProtReadWrite);
    OK(hipSetDevice(1));
    append(0, pooled, 1);
    OK(hipDeviceSynchronize());
    append(0, plain, 1);
    FAILS(hipErrorIllegalAddress, hipDeviceSynchronize());
}

#include "cases.h"

CASE(modules_and_their_errors) {
    hipModule_t other;
    hipFunction_t function;
    int *counter, value;
    size_t size;
    FAILS(hipErrorFileNotFound, hipModuleLoad(&other, "missing.hsaco"));
    FAILS(hipErrorNoBinaryForGpu, hipModuleLoad(&other, "gfx1100.hsaco"));
    FAILS(hipErrorInvalidImage, hipModuleLoadData(&other, "not code"));
    FAILS(hipErrorNotFound, hipModuleGetFunction(&function, module(), "missing"));
    OK(hipModuleGetGlobal((void **)&counter, &size, module(), "counter"));
    append(0, counter, 1);
    TRUE(size == 4 && !hipMemcpyDtoH(&value, counter, 4) && value == 421);

    char path[40];
    sprintf(path, "/proc/self/fd/%d", fileno(fopen("kernels.hsaco", "rb")));
    OK(hipModuleLoad(&other, path));

    static char image[1 << 16];
    TRUE(fread(image + 1, 1, sizeof image - 1, fopen("kernels.hsaco", "rb")));
    OK(hipModuleLoadData(&other, image + 1));
    OK(hipModuleGetGlobal((void **)&counter, NULL, other, "counter"));
    TRUE(!hipMemcpyDtoH(&value, counter, 4) && value == 42);
    OK(hipModuleUnload(other));
    FAILS(hipErrorNotFound, hipModuleUnload(other));
}

CASE(launches_are_checked) {
    struct { int *place, digit; } packed = {pinned_ints(1), 8};
    void *arguments[] = {&packed.place, &packed.digit};
    void *extra[] = {HIP_LAUNCH_PARAM_BUFFER_POINTER, &packed, HIP_LAUNCH_PARAM_BUFFER_SIZE,
                     &(size_t){sizeof packed}, HIP_LAUNCH_PARAM_END};
    hipFunction_t f = kernel("append");
    FAILS(hipErrorInvalidValue, hipModuleLaunchKernel(f, 0, 1, 1, 1, 1, 1, 0, 0, arguments, 0));
    FAILS(hipErrorInvalidValue, hipModuleLaunchKernel(f, 1, 1, 1, 64, 64, 1, 0, 0, arguments, 0));
    FAILS(hipErrorLaunchFailure, hipModuleLaunchKernel(f, 1, 1, 1, 512, 1, 1, 0, 0, arguments, 0));
    FAILS(hipErrorInvalidValue, hipModuleLaunchKernel(f, 1, 1, 1, 1, 1, 1, 1 << 20, 0, arguments, 0));
    FAILS(hipErrorInvalidValue, hipModuleLaunchKernel(f, 1, 1, 1, 1, 1, 1, 0, 0, 0, 0));
    FAILS(hipErrorCooperativeLaunchTooLarge,
          hipModuleLaunchCooperativeKernel(f, 1 << 20, 1, 1, 1, 1, 1, 0, 0, arguments));
    OK(hipModuleLaunchKernel(f, 1, 1, 1, 1, 1, 1, 0, 0, NULL, extra));
    OK(hipDrvLaunchKernelEx(&(HIP_LAUNCH_CONFIG){1, 1, 1, 1, 1, 1}, f, arguments, NULL));
    TRUE(!hipDeviceSynchronize() && *packed.place == 88);
}

CASE(occupancy_follows_waves_and_lds) {
    int blocks, grid, size;
    hipFunction_t f = kernel("append");
    TRUE(!hipModuleOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, f, 256, 0) && blocks == 8);
    TRUE(!hipModuleOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, f, 256, 64 << 10) && blocks == 2);
    TRUE(!hipModuleOccupancyMaxPotentialBlockSize(&grid, &size, f, 0, 0));
    TRUE(size == 256 && grid == 8 * 256);
    TRUE(!hipFuncGetAttribute(&size, HIP_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, f) && size == 256);
}

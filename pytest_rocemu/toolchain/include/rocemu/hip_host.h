// Enough of the host's side for the launchers that share a file with kernels. Host code is parsed,
// which instantiates the templates that it launches, but never built: so nothing here is defined.
#pragma once

#include "hip_launch.h"

typedef struct ihipStream_t* hipStream_t;
typedef struct ihipEvent_t* hipEvent_t;
enum hipError_t { hipSuccess, hipErrorInvalidValue, hipErrorOutOfMemory };
enum hipMemcpyKind {
  hipMemcpyHostToHost,
  hipMemcpyHostToDevice,
  hipMemcpyDeviceToHost,
  hipMemcpyDeviceToDevice,
  hipMemcpyDefault
};

// Which of these <<<>>> calls depends on whether clang finds a ROCm.
extern "C" hipError_t hipConfigureCall(dim3, dim3, size_t = 0, hipStream_t = 0);
extern "C" hipError_t __hipPushCallConfiguration(dim3, dim3, size_t = 0, hipStream_t = 0);
#define HIP_KERNEL_NAME(...) __VA_ARGS__
#define HIP_SYMBOL(name) name
#define hipLaunchKernelGGL(kernel, grid, block, shared, stream, ...) \
  (kernel)<<<grid, block, shared, stream>>>(__VA_ARGS__)

const char* hipGetErrorName(hipError_t);
const char* hipGetErrorString(hipError_t);
hipError_t hipGetLastError(), hipPeekAtLastError(), hipDeviceSynchronize(), hipDeviceReset();
hipError_t hipSetDevice(...), hipGetDevice(...), hipGetDeviceCount(...);
hipError_t hipMalloc(...), hipMallocAsync(...), hipMallocManaged(...), hipHostMalloc(...);
hipError_t hipFree(...), hipFreeAsync(...), hipHostFree(...);
hipError_t hipMemcpy(...), hipMemcpyAsync(...), hipMemset(...), hipMemsetAsync(...);
hipError_t hipMemcpyToSymbol(...), hipMemcpyFromSymbol(...);
hipError_t hipStreamCreate(...), hipStreamSynchronize(...), hipStreamDestroy(...);
hipError_t hipEventCreate(...), hipEventRecord(...), hipEventSynchronize(...);
hipError_t hipEventElapsedTime(...), hipEventDestroy(...);

// What their error checks and their buffers need of the C library.
#define EXIT_SUCCESS 0
#define EXIT_FAILURE 1
extern "C" {
typedef struct _IO_FILE FILE;
extern FILE *stdout, *stderr;
int fprintf(FILE*, const char*, ...);
[[noreturn]] void exit(int);
void* malloc(size_t);
void* calloc(size_t, size_t);
void free(void*);
}

// AMD's own launches, which can record events and count their grids in threads.
#pragma once

#include <hip/hip_runtime.h>

#ifndef __ROCEMU_KERNELS_ALONE

#ifdef __cplusplus
#define __ROCEMU_OPTIONAL = 0
extern "C" {
#else
#define __ROCEMU_OPTIONAL
#endif

#define __ROCEMU_LAUNCH_IN_THREADS                                                             \
  hipFunction_t function, uint32_t threadsX, uint32_t threadsY, uint32_t threadsZ,             \
      uint32_t blockX, uint32_t blockY, uint32_t blockZ, size_t sharedBytes, hipStream_t stream, \
      void **arguments, void **extra, hipEvent_t start __ROCEMU_OPTIONAL,                      \
      hipEvent_t stop __ROCEMU_OPTIONAL
hipError_t hipExtModuleLaunchKernel(__ROCEMU_LAUNCH_IN_THREADS, uint32_t flags __ROCEMU_OPTIONAL);
hipError_t hipHccModuleLaunchKernel(__ROCEMU_LAUNCH_IN_THREADS);

#ifdef __cplusplus
}

template <class... Parameters>
inline auto __rocemu_launcher(void (*kernel)(Parameters...)) {
  return [kernel](dim3 grid, dim3 block, Parameters... values, auto... rest) {
    void* pointers[] = {(void*)&values..., nullptr};
    (void)hipExtLaunchKernel((const void*)kernel, grid, block, pointers, rest...);
  };
}

// If the kernel is a template, the arguments choose its instance.
template <class... Arguments, class Kernel = void (*)(Arguments...)>
inline void hipExtLaunchKernelGGL(Kernel kernel, const dim3& grid, const dim3& block,
                                  uint32_t sharedBytes, hipStream_t stream, hipEvent_t start,
                                  hipEvent_t stop, uint32_t flags, Arguments... arguments) {
  __rocemu_launcher(kernel)(grid, block, arguments..., sharedBytes, stream, start, stop, flags);
}
#endif

#endif

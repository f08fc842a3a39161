// Qualifiers, the thread's place in the grid, barriers and fences.
#pragma once

#include <limits.h>
#include <stddef.h>
#include <stdint.h>

#include "../string.h"
#include "base.h"
#include "printf.h"

#define __host__ __attribute__((host))
#define __device__ __attribute__((device))
#define __global__ __attribute__((global))
#define __shared__ __attribute__((shared))
#define __constant__ __attribute__((constant))
#define __managed__ __device__
#define __forceinline__ inline __attribute__((always_inline))
#define __align__(bytes) __attribute__((aligned(bytes)))
#define __launch_bounds__(threads, ...)                  \
  __attribute__((amdgpu_flat_work_group_size(1, threads) \
                     __ROCEMU_WAVES_PER_EU(__VA_ARGS__)))
#define __ROCEMU_WAVES_PER_EU(...) __VA_OPT__(, amdgpu_waves_per_eu(__VA_ARGS__))
#define HIP_DYNAMIC_SHARED(type, name) extern __shared__ type name[];
#define __HIP_PLATFORM_AMD__ 1

typedef unsigned char uchar;
typedef unsigned short ushort;
typedef unsigned int uint;
typedef unsigned long ulong;

struct dim3 {
  uint32_t x, y, z;
  __ROCEMU_METHOD constexpr dim3(uint32_t x = 1, uint32_t y = 1, uint32_t z = 1)
      : x(x), y(y), z(z) {}
};

// The properties make `threadIdx.x` a call that needs no object in memory.
#define __ROCEMU_COORDINATES(name, read)                                       \
  struct __rocemu_##name {                                                     \
    __declspec(property(get = __x)) unsigned x;                                \
    __declspec(property(get = __y)) unsigned y;                                \
    __declspec(property(get = __z)) unsigned z;                                \
    __ROCEMU_INLINE unsigned __x() { return read(0); }                         \
    __ROCEMU_INLINE unsigned __y() { return read(1); }                         \
    __ROCEMU_INLINE unsigned __z() { return read(2); }                         \
    template <class T, class = decltype(T{0u, 0u, 0u}.z)>                      \
    __ROCEMU_METHOD operator T() const { return T{__x(), __y(), __z()}; }      \
  };                                                                           \
  static constexpr __rocemu_##name name {}

__ROCEMU_COORDINATES(threadIdx, __rocemu_local_id);
__ROCEMU_COORDINATES(blockIdx, __rocemu_group_id);
__ROCEMU_COORDINATES(blockDim, __rocemu_group_size);
__ROCEMU_COORDINATES(gridDim, __rocemu_group_count);

#define hipThreadIdx_x threadIdx.x
#define hipThreadIdx_y threadIdx.y
#define hipThreadIdx_z threadIdx.z
#define hipBlockIdx_x blockIdx.x
#define hipBlockIdx_y blockIdx.y
#define hipBlockIdx_z blockIdx.z
#define hipBlockDim_x blockDim.x
#define hipBlockDim_y blockDim.y
#define hipBlockDim_z blockDim.z
#define hipGridDim_x gridDim.x
#define hipGridDim_y gridDim.y
#define hipGridDim_z gridDim.z

static constexpr int warpSize = __ROCEMU_WAVE_SIZE;
#ifndef __AMDGCN_WAVEFRONT_SIZE  // Older compilers define these.
#define __AMDGCN_WAVEFRONT_SIZE __ROCEMU_WAVE_SIZE
#define __AMDGCN_WAVEFRONT_SIZE__ __ROCEMU_WAVE_SIZE
#endif

__ROCEMU_INLINE void __syncthreads() { __rocemu_barrier(); }
__ROCEMU_INLINE void __threadfence_block() {
  __builtin_amdgcn_fence(__ATOMIC_SEQ_CST, "workgroup");
}
__ROCEMU_INLINE void __threadfence() { __builtin_amdgcn_fence(__ATOMIC_SEQ_CST, "agent"); }
__ROCEMU_INLINE void __threadfence_system() { __builtin_amdgcn_fence(__ATOMIC_SEQ_CST, ""); }
__ROCEMU_INLINE void __trap() { __builtin_trap(); }
__ROCEMU_INLINE void __assert_fail(const char* what, const char* file, unsigned line, const char*) {
  printf("%s:%u: %s\n", file, line, what);
  __builtin_trap();
}
__ROCEMU_INLINE long long clock64() { return __builtin_readcyclecounter(); }
__ROCEMU_INLINE long long clock() { return clock64(); }
__ROCEMU_INLINE long long wall_clock64() { return __builtin_readsteadycounter(); }

template <class T>
__ROCEMU_INLINE T __ldg(const T* address) { return *address; }

// A virtual table refers to these.
extern "C" inline __device__ __attribute__((weak)) void __cxa_pure_virtual() { __builtin_trap(); }
__device__ inline void operator delete(void*, size_t) noexcept { __builtin_trap(); }

__device__ inline void* operator new(size_t, void* place) noexcept { return place; }

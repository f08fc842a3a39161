// Triton's copy of HIP's headers has no 16-bit floats, so programs get those that kernels get.
#pragma once

#include <hip/hip_runtime.h>

#define __ROCEMU_AMD_HEADERS
#define __ROCEMU_METHOD __host__ __device__ __attribute__((always_inline, nodebug))
#define __ROCEMU_INLINE static inline __ROCEMU_METHOD
#define __ROCEMU_FLOAT_BUILT_IN_1(X) X(exp) X(exp2) X(exp10) X(log) X(log2) X(log10)
#include "../../../include/rocemu/hip_half.h"

using namespace __rocemu_short_names;

__ROCEMU_FOR_PAIR H atomicCAS(H* address, H expected, H value) {
  unsigned old = atomicCAS(reinterpret_cast<unsigned*>(address),
                           __builtin_bit_cast(unsigned, expected), __builtin_bit_cast(unsigned, value));
  return __builtin_bit_cast(H, old);
}

#define __ROCEMU_HALF_SHUFFLE(name)                                                     \
  template <class H, class = typename H::__either>                                      \
  __device__ inline H name(H value, int lane, int width = warpSize) {                   \
    int bits = 0;                                                                       \
    __builtin_memcpy(&bits, &value, sizeof value);                                      \
    bits = name(bits, lane, width);                                                     \
    __builtin_memcpy(&value, &bits, sizeof value);                                      \
    return value;                                                                       \
  }
__ROCEMU_HALF_SHUFFLE(__shfl)
__ROCEMU_HALF_SHUFFLE(__shfl_up)
__ROCEMU_HALF_SHUFFLE(__shfl_down)
__ROCEMU_HALF_SHUFFLE(__shfl_xor)

#ifndef __HIP_DEVICE_COMPILE__
// The host compiler calls these to round to bfloat16, and libgcc has them only from version 13.
extern "C" __attribute__((weak)) __bf16 __truncsfbf2(float x) {
  unsigned bits = __builtin_bit_cast(unsigned, x);
  bits = x != x ? bits | 0x400000 : bits + 0x7fff + (bits >> 16 & 1);
  return __builtin_bit_cast(__bf16, static_cast<unsigned short>(bits >> 16));
}

extern "C" __attribute__((weak)) __bf16 __truncdfbf2(double x) {
  // An inexact float is made odd, so that the two roundings give what one would.
  float near = x;
  unsigned bits = __builtin_bit_cast(unsigned, near) - (__builtin_fabs(near) > __builtin_fabs(x));
  return __truncsfbf2(__builtin_bit_cast(float, bits | (near != x)));
}
#endif

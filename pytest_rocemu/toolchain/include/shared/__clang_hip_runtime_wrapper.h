// clang starts every HIP program with a header of this name. Ours adds what the compiler of
// ROCm 7.1 has, and LLVM's own lacks.
#pragma once
#pragma clang system_header

#ifndef __AMDGCN_WAVEFRONT_SIZE
#if defined(__HIP_DEVICE_COMPILE__) && __has_builtin(__builtin_amdgcn_ballot_w32)
#define __AMDGCN_WAVEFRONT_SIZE 32
#else
#define __AMDGCN_WAVEFRONT_SIZE 64
#endif
#define __AMDGCN_WAVEFRONT_SIZE__ __AMDGCN_WAVEFRONT_SIZE
#endif

#include_next <__clang_hip_runtime_wrapper.h>
#include <string.h>  // Programs count on HIP 6's having included it.

#ifndef __HIP_DEVICE_COMPILE__
#include "hip/rocemu/bfloat16_bits.h"

// The host's code calls these, and libgcc has them only from version 13.
extern "C" __attribute__((weak)) __bf16 __truncsfbf2(float x) {
  return __builtin_bit_cast(__bf16, __rocemu_bfloat16_bits(x));
}
extern "C" __attribute__((weak)) __bf16 __truncdfbf2(double x) {
  return __builtin_bit_cast(__bf16, __rocemu_bfloat16_bits(x));
}
#endif

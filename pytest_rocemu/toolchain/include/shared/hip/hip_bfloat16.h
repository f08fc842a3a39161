// hip_bfloat16, which AMD's libraries use. It is not the __hip_bfloat16 of <hip/hip_bf16.h>.
#pragma once

#if !defined(__HIP__)
typedef struct { unsigned short data; } hip_bfloat16;
#elif !defined(__ROCEMU_OWN_HIP_BFLOAT16)

#include "rocemu/bfloat16_bits.h"
#include "rocemu/half_functions.h"

struct hip_bfloat16 {
  enum truncate_t { truncate };
  unsigned short data;

  hip_bfloat16() = default;
  __ROCEMU_METHOD explicit hip_bfloat16(float x) : data(__rocemu_bfloat16_bits(x)) {}
  __ROCEMU_METHOD explicit hip_bfloat16(float x, truncate_t)
      : data(__builtin_bit_cast(unsigned, x) >> 16) {
    if (x != x && !(data & 0x7f)) data |= 1;  // It stays a NaN.
  }
  __ROCEMU_METHOD hip_bfloat16& operator=(const float& x) { return *this = hip_bfloat16(x); }
  __ROCEMU_METHOD constexpr operator float() const { return __value(); }
  __ROCEMU_INLINE hip_bfloat16 round_to_bfloat16(float x) { return hip_bfloat16(x); }
  __ROCEMU_INLINE hip_bfloat16 round_to_bfloat16(float x, truncate_t how) {
    return hip_bfloat16(x, how);
  }

  __ROCEMU_INLINE hip_bfloat16 __nearest(float x) { return hip_bfloat16(x); }
  __ROCEMU_METHOD constexpr float __value() const {
    return __builtin_bit_cast(float, unsigned(data) << 16);
  }
};

__ROCEMU_ARITHMETIC_OPERATORS(hip_bfloat16)

namespace std {
constexpr __ROCEMU_METHOD bool isinf(hip_bfloat16 a) { return (a.data & 0x7fff) == 0x7f80; }
constexpr __ROCEMU_METHOD bool isnan(hip_bfloat16 a) { return (a.data & 0x7fff) > 0x7f80; }
constexpr __ROCEMU_METHOD bool iszero(hip_bfloat16 a) { return !(a.data & 0x7fff); }
}  // namespace std

#endif

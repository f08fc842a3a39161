// __hip_bfloat16 and __hip_bfloat162. <hip/hip_bfloat16.h> has another, older type.
#pragma once

#include "rocemu/bfloat16_bits.h"
#include "rocemu/half_functions.h"

struct __hip_bfloat16_raw { unsigned short x; };
struct alignas(4) __hip_bfloat162_raw { unsigned short x, y; };

struct __hip_bfloat16 {
  typedef __hip_bfloat16 __scalar, __either;
  unsigned short data;  // its bits

  __hip_bfloat16() = default;
  template <class T, __ROCEMU_ONLY_IF(__ROCEMU_IS_NUMBER(T))>
  __ROCEMU_METHOD constexpr __hip_bfloat16(T x) : data(__rocemu_bfloat16_bits(x)) {}
  __ROCEMU_METHOD constexpr __hip_bfloat16(const __hip_bfloat16_raw& raw) : data(raw.x) {}
  __ROCEMU_METHOD constexpr operator float() const { return __value(); }
  __ROCEMU_METHOD operator __hip_bfloat16_raw() const { return {data}; }
  __ROCEMU_METHOD operator __hip_bfloat16_raw() const volatile { return {data}; }
  __ROCEMU_YIELDING __ROCEMU_METHOD void operator=(const __hip_bfloat16_raw& raw) volatile {
    data = raw.x;
  }

  template <class T>
  __ROCEMU_METHOD static constexpr __hip_bfloat16 __nearest(T x) { return x; }
  __ROCEMU_METHOD constexpr float __value() const {
    return __builtin_bit_cast(float, unsigned(data) << 16);
  }
};

struct alignas(4) __hip_bfloat162 {
  typedef __hip_bfloat162 __pair, __either;
  __hip_bfloat16 x, y;

  __hip_bfloat162() = default;
  __ROCEMU_METHOD constexpr __hip_bfloat162(const __hip_bfloat16& x, const __hip_bfloat16& y)
      : x(x), y(y) {}
  __ROCEMU_METHOD __hip_bfloat162(const __hip_bfloat162_raw& raw)
      : x(__hip_bfloat16_raw{raw.x}), y(__hip_bfloat16_raw{raw.y}) {}
  __ROCEMU_METHOD operator __hip_bfloat162_raw() const { return {x.data, y.data}; }
  __ROCEMU_METHOD operator float2() const { return make_float2(x, y); }
#ifdef __clang__
  typedef float __floats __attribute__((ext_vector_type(2)));

  __ROCEMU_METHOD static __hip_bfloat162 __nearest(__floats both) { return {both.x, both.y}; }
  __ROCEMU_METHOD __floats __value() const { return {x, y}; }
#endif
};

// These yield, so that a call with plain numbers means the function for __half.
__ROCEMU_16_BIT_CONVERSIONS(__ROCEMU_YIELDING, bfloat16, __hip_bfloat16, __hip_bfloat162)

#define HIPRT_ZERO_BF16 __ushort_as_bfloat16(0)
#define HIPRT_NEG_ZERO_BF16 __ushort_as_bfloat16(0x8000)
#define HIPRT_MIN_DENORM_BF16 __ushort_as_bfloat16(1)
#define HIPRT_ONE_BF16 __ushort_as_bfloat16(0x3f80)
#define HIPRT_MAX_NORMAL_BF16 __ushort_as_bfloat16(0x7f7f)
#define HIPRT_INF_BF16 __ushort_as_bfloat16(0x7f80)
#define HIPRT_NAN_BF16 __ushort_as_bfloat16(0x7fff)

#ifdef __HIP__

#define __ROCEMU_BFLOAT16_INTEGERS(name, T)                   \
  __ROCEMU_TO_INTEGER(__bfloat162##name, float, T)            \
  __ROCEMU_TO_NEAREST(__##name##2bfloat16, T, __hip_bfloat16)
__ROCEMU_BFLOAT16_INTEGERS(short, short)
__ROCEMU_BFLOAT16_INTEGERS(ushort, unsigned short)
__ROCEMU_BFLOAT16_INTEGERS(int, int)
__ROCEMU_BFLOAT16_INTEGERS(uint, unsigned)
__ROCEMU_BFLOAT16_INTEGERS(ll, long long)

__ROCEMU_16_BIT_OPERATORS(__hip_bfloat16, __hip_bfloat162, a.x <= b.x && a.y <= b.y)
__ROCEMU_16_BIT_FUNCTIONS(__ROCEMU_YIELDING, __hip_bfloat16, __hip_bfloat162)

#endif

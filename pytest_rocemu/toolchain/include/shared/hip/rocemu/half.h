// __half and __half2.
#pragma once

#include "half_functions.h"

struct __half_raw {
  union { _Float16 data; unsigned short x; };
};

struct __half {
  typedef __half __scalar, __either;
  _Float16 data;

  __half() = default;
  __ROCEMU_METHOD constexpr __half(const __half_raw& raw) : data(raw.data) {}
  __ROCEMU_METHOD operator __half_raw() const { return {{data}}; }
  __ROCEMU_METHOD operator __half_raw() const volatile { return {{data}}; }
  __ROCEMU_YIELDING __ROCEMU_METHOD void operator=(const __half_raw& raw) volatile { data = raw.data; }
#define __ROCEMU_ASSIGN(Raw) \
  __ROCEMU_YIELDING __ROCEMU_METHOD __half& operator=(Raw raw) { return data = raw.data, *this; }
  __ROCEMU_ASSIGN(const __half_raw&)
  __ROCEMU_ASSIGN(const volatile __half_raw&)
  __ROCEMU_ASSIGN(const volatile __half_raw&&)
#undef __ROCEMU_ASSIGN
#ifndef __HIP_NO_HALF_CONVERSIONS__
  template <class T, __ROCEMU_ONLY_IF(__ROCEMU_IS_NUMBER(T))>
  __ROCEMU_METHOD constexpr __half(T x) : data(x) {}
  __ROCEMU_METHOD constexpr operator float() const { return data; }
#endif

  template <class T>
  __ROCEMU_METHOD static constexpr __half __nearest(T x) { return __half_raw{{_Float16(x)}}; }
  __ROCEMU_METHOD constexpr _Float16 __value() const { return data; }
};

#ifdef __clang__
typedef _Float16 _Float16_2 __attribute__((ext_vector_type(2)));

struct __half2_raw {
  union { struct { __half_raw x, y; }; _Float16_2 data; };
};
#else
struct alignas(4) __half2_raw { __half_raw x, y; };
#endif

struct alignas(4) __half2 {
  typedef __half2 __pair, __either;

  __half2() = default;
  __ROCEMU_METHOD constexpr __half2(const __half& x, const __half& y) : x(x), y(y) {}
  __ROCEMU_METHOD __half2(const __half2_raw& raw) : x(raw.x), y(raw.y) {}
  __ROCEMU_METHOD operator __half2_raw() const { return __builtin_bit_cast(__half2_raw, *this); }
#ifdef __clang__
  union { struct { __half x, y; }; _Float16_2 data; };

  __ROCEMU_METHOD __half2(_Float16_2 both) : data(both) {}
  __ROCEMU_METHOD operator _Float16_2() const { return data; }
  __ROCEMU_METHOD static __half2 __nearest(_Float16_2 both) { return both; }
  __ROCEMU_METHOD _Float16_2 __value() const { return data; }
#else
  __half x, y;
#endif
};

__ROCEMU_16_BIT_CONVERSIONS(, half, __half, __half2)

#define HIPRT_ZERO_FP16 __ushort_as_half(0)
#define HIPRT_NEG_ZERO_FP16 __ushort_as_half(0x8000)
#define HIPRT_MIN_DENORM_FP16 __ushort_as_half(1)
#define HIPRT_ONE_FP16 __ushort_as_half(0x3c00)
#define HIPRT_MAX_NORMAL_FP16 __ushort_as_half(0x7bff)
#define HIPRT_INF_FP16 __ushort_as_half(0x7c00)
#define HIPRT_NAN_FP16 __ushort_as_half(0x7fff)

#ifdef __HIP__

// ROCm ignores the rounding that these name: it truncates to integers, and rounds them to nearest.
#define __ROCEMU_HALF_INTEGER(name, T, rounding)                                              \
  __ROCEMU_INLINE T __half2##name##rounding(__half a) { return a.data; }                      \
  __ROCEMU_INLINE __half __##name##2half##rounding(T x) { return __half::__nearest(x); }
#define __ROCEMU_HALF_INTEGERS(name, T)                                     \
  __ROCEMU_HALF_INTEGER(name, T, _rn) __ROCEMU_HALF_INTEGER(name, T, _rz)   \
  __ROCEMU_HALF_INTEGER(name, T, _rd) __ROCEMU_HALF_INTEGER(name, T, _ru)
__ROCEMU_HALF_INTEGERS(short, short)
__ROCEMU_HALF_INTEGERS(ushort, unsigned short)
__ROCEMU_HALF_INTEGERS(int, int)
__ROCEMU_HALF_INTEGERS(uint, unsigned)
__ROCEMU_HALF_INTEGERS(ll, long long)
__ROCEMU_HALF_INTEGERS(ull, unsigned long long)

#ifndef __HIP_NO_HALF_OPERATORS__
// In ROCm, one such pair is at most another unless both of its halves are greater.
__ROCEMU_16_BIT_OPERATORS(__half, __half2, !(b < a))
#endif
__ROCEMU_16_BIT_FUNCTIONS(, __half, __half2)

__ROCEMU_ON_GPU __half __clamp_01(__half a) { return __rocemu_clamped(a); }

__ROCEMU_ON_GPU float amd_mixed_dot(__half2 a, __half2 b, float sum, bool saturate) {
#ifdef __ROCEMU_KERNELS_ALONE
  sum += float(a.data.x) * b.data.x + float(a.data.y) * b.data.y;
  return saturate ? __saturatef(sum) : sum;
#else
  return __ockl_fdot2(a.data, b.data, sum, saturate);
#endif
}

#endif

// <hip/hip_fp16.h> opens this namespace, which lets a source still call a kernel `half`.
namespace __rocemu_short_names {
typedef __half half;
typedef __half2 half2;
}  // namespace __rocemu_short_names

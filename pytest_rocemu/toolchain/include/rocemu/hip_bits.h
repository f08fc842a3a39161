// Integer intrinsics, reinterpreting casts, and conversions with a named rounding.
#pragma once

#include "base.h"
#include <hip/rocemu/rounding.h>

#define __ROCEMU_U64 unsigned long long

__ROCEMU_INLINE unsigned __popc(unsigned x) { return __builtin_popcount(x); }
__ROCEMU_INLINE unsigned __popcll(__ROCEMU_U64 x) { return __builtin_popcountll(x); }
__ROCEMU_INLINE int __clz(int x) { return x ? __builtin_clz(x) : 32; }
__ROCEMU_INLINE int __clzll(long long x) { return x ? __builtin_clzll(x) : 64; }
__ROCEMU_INLINE unsigned __ffs(int x) { return __builtin_ffs(x); }
__ROCEMU_INLINE unsigned __ffsll(long long x) { return __builtin_ffsll(x); }
__ROCEMU_INLINE unsigned __brev(unsigned x) { return __builtin_bitreverse32(x); }
__ROCEMU_INLINE __ROCEMU_U64 __brevll(__ROCEMU_U64 x) { return __builtin_bitreverse64(x); }

__ROCEMU_INLINE int __mulhi(int a, int b) { return (long long)a * b >> 32; }
__ROCEMU_INLINE unsigned __umulhi(unsigned a, unsigned b) { return (__ROCEMU_U64)a * b >> 32; }
__ROCEMU_INLINE long long __mul64hi(long long a, long long b) { return (__int128)a * b >> 64; }
__ROCEMU_INLINE __ROCEMU_U64 __umul64hi(__ROCEMU_U64 a, __ROCEMU_U64 b) {
  return (unsigned __int128)a * b >> 64;
}
__ROCEMU_INLINE int __mul24(int a, int b) {
  return unsigned(int(unsigned(a) << 8) >> 8) * unsigned(int(unsigned(b) << 8) >> 8);
}
__ROCEMU_INLINE unsigned __umul24(unsigned a, unsigned b) {
  return (a & 0xffffff) * (b & 0xffffff);
}
__ROCEMU_INLINE int __hadd(int a, int b) { return ((long long)a + b) >> 1; }
__ROCEMU_INLINE int __rhadd(int a, int b) { return ((long long)a + b + 1) >> 1; }
__ROCEMU_INLINE unsigned __uhadd(unsigned a, unsigned b) { return ((__ROCEMU_U64)a + b) >> 1; }
__ROCEMU_INLINE unsigned __urhadd(unsigned a, unsigned b) { return ((__ROCEMU_U64)a + b + 1) >> 1; }
__ROCEMU_INLINE unsigned __sad(int a, int b, unsigned sum) {
  return (a > b ? unsigned(a) - b : unsigned(b) - a) + sum;
}
__ROCEMU_INLINE unsigned __usad(unsigned a, unsigned b, unsigned sum) {
  return (a > b ? a - b : b - a) + sum;
}

__ROCEMU_INLINE __ROCEMU_U64 __rocemu_join(unsigned low, unsigned high) {
  return (__ROCEMU_U64)high << 32 | low;
}
__ROCEMU_INLINE unsigned __funnelshift_l(unsigned low, unsigned high, unsigned shift) {
  return __rocemu_join(low, high) << (shift & 31) >> 32;
}
__ROCEMU_INLINE unsigned __funnelshift_lc(unsigned low, unsigned high, unsigned shift) {
  return shift < 32 ? __funnelshift_l(low, high, shift) : low;
}
__ROCEMU_INLINE unsigned __funnelshift_r(unsigned low, unsigned high, unsigned shift) {
  return __rocemu_join(low, high) >> (shift & 31);
}
__ROCEMU_INLINE unsigned __funnelshift_rc(unsigned low, unsigned high, unsigned shift) {
  return shift < 32 ? __funnelshift_r(low, high, shift) : high;
}
__ROCEMU_INLINE unsigned __byte_perm(unsigned low, unsigned high, unsigned nibbles) {
  unsigned bytes = (nibbles & 7) | (nibbles & 0x70) << 4 | (nibbles & 0x700) << 8;
  return __builtin_amdgcn_perm(high, low, bytes | (nibbles & 0x7000) << 12);
}

#define __ROCEMU_BIT_FIELDS(T, bits)                                                        \
  __ROCEMU_INLINE T __bitextract_u##bits(T x, unsigned offset, unsigned width) {            \
    return x >> offset % bits & ((T)1 << width % bits) - 1;                                 \
  }                                                                                         \
  __ROCEMU_INLINE T __bitinsert_u##bits(T x, T field, unsigned offset, unsigned width) {    \
    T mask = (((T)1 << width % bits) - 1) << offset % bits;                                 \
    return x & ~mask | field << offset % bits & mask;                                       \
  }
__ROCEMU_BIT_FIELDS(unsigned, 32)
__ROCEMU_BIT_FIELDS(__ROCEMU_U64, 64)

#define __ROCEMU_CAST(name, from, to) \
  __ROCEMU_INLINE to name(from x) { return __builtin_bit_cast(to, x); }
__ROCEMU_CAST(__float_as_int, float, int)
__ROCEMU_CAST(__float_as_uint, float, unsigned)
__ROCEMU_CAST(__int_as_float, int, float)
__ROCEMU_CAST(__uint_as_float, unsigned, float)
__ROCEMU_CAST(__double_as_longlong, double, long long)
__ROCEMU_CAST(__longlong_as_double, long long, double)
__ROCEMU_INLINE int __double2loint(double x) { return __double_as_longlong(x); }
__ROCEMU_INLINE int __double2hiint(double x) { return __double_as_longlong(x) >> 32; }
__ROCEMU_INLINE double __hiloint2double(int high, int low) {
  return __longlong_as_double(__rocemu_join(low, high));
}

__ROCEMU_TO_INTEGER(__float2int, float, int)
__ROCEMU_TO_INTEGER(__float2uint, float, unsigned)
__ROCEMU_TO_INTEGER(__float2ll, float, long long)
__ROCEMU_TO_INTEGER(__float2ull, float, __ROCEMU_U64)
__ROCEMU_TO_INTEGER(__double2int, double, int)
__ROCEMU_TO_INTEGER(__double2uint, double, unsigned)
__ROCEMU_TO_INTEGER(__double2ll, double, long long)
__ROCEMU_TO_INTEGER(__double2ull, double, __ROCEMU_U64)

__ROCEMU_TO_FLOAT(__int2float, int)
__ROCEMU_TO_FLOAT(__uint2float, unsigned)
__ROCEMU_TO_FLOAT(__double2float, double)
__ROCEMU_TO_NEAREST(__ll2float, long long, float)
__ROCEMU_TO_NEAREST(__ull2float, __ROCEMU_U64, float)
__ROCEMU_TO_NEAREST(__int2double, int, double)
__ROCEMU_TO_NEAREST(__uint2double, unsigned, double)
__ROCEMU_TO_NEAREST(__ll2double, long long, double)
__ROCEMU_TO_NEAREST(__ull2double, __ROCEMU_U64, double)

// Mixed types meet in their common type. As fminf does, the float forms ignore one NaN.
#define __ROCEMU_EXTREME(name)                                                             \
  template <class A, class B, class T = decltype(A() + B()),                               \
            char (*)[__is_arithmetic(T)] = nullptr>                                        \
  __ROCEMU_INLINE constexpr T name(A a, B b) {                                             \
    if constexpr (__is_same(T, float)) return __builtin_f##name##f(a, b);                  \
    else if constexpr (__is_floating_point(T)) return __builtin_f##name(a, b);             \
    else return __rocemu_##name(T(a), T(b));                                               \
  }                                                                                        \
  __ROCEMU_INLINE unsigned u##name(unsigned a, unsigned b) { return name(a, b); }          \
  __ROCEMU_INLINE long long ll##name(long long a, long long b) { return name(a, b); }      \
  __ROCEMU_INLINE __ROCEMU_U64 ull##name(__ROCEMU_U64 a, __ROCEMU_U64 b) { return name(a, b); }

template <class T>
__ROCEMU_INLINE constexpr T __rocemu_min(T a, T b) { return b < a ? b : a; }
template <class T>
__ROCEMU_INLINE constexpr T __rocemu_max(T a, T b) { return a < b ? b : a; }
__ROCEMU_EXTREME(min)
__ROCEMU_EXTREME(max)

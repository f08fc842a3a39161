// C's maths library for kernels, with C++'s overloads in HIP.
#pragma once
#pragma clang system_header

#include <float.h>

#include "rocemu/math.h"
#include "stdlib.h"

#define __ROCEMU_C_NAMES_1(name)                   \
  __ROCEMU_ALIAS_1(double, name, __rocemu_##name) \
  __ROCEMU_ALIAS_1(float, name##f, __rocemu_##name##f)
#define __ROCEMU_C_NAMES_2(name)                   \
  __ROCEMU_ALIAS_2(double, name, __rocemu_##name) \
  __ROCEMU_ALIAS_2(float, name##f, __rocemu_##name##f)
__ROCEMU_UNARY(__ROCEMU_C_NAMES_1)
__ROCEMU_BINARY(__ROCEMU_C_NAMES_2)

// Those whose arguments or results are not all of one type. `f` is the suffix for that type.
#define __ROCEMU_MIXED(T, suffix, f, Bits, smallest)                                              \
  __ROCEMU_INLINE T fma##suffix(T a, T b, T c) { return __builtin_fma##f(a, b, c); }              \
  __ROCEMU_INLINE T ldexp##suffix(T x, int n) { return __builtin_ldexp##f(x, n); }                \
  __ROCEMU_INLINE T scalbn##suffix(T x, int n) { return __builtin_ldexp##f(x, n); }               \
  __ROCEMU_INLINE T frexp##suffix(T x, int* n) { return __builtin_frexp##f(x, n); }               \
  __ROCEMU_INLINE long lrint##suffix(T x) { return __builtin_rint##f(x); }                        \
  __ROCEMU_INLINE long lround##suffix(T x) { return __builtin_round##f(x); }                      \
  __ROCEMU_INLINE long long llrint##suffix(T x) { return __builtin_rint##f(x); }                  \
  __ROCEMU_INLINE long long llround##suffix(T x) { return __builtin_round##f(x); }                \
  __ROCEMU_INLINE int ilogb##suffix(T x) {                                                        \
    return __builtin_isinf(x) ? __INT_MAX__ : x == x && x ? __rocemu_exponent(x) : ~__INT_MAX__;  \
  }                                                                                               \
  __ROCEMU_INLINE T modf##suffix(T x, T* whole) {                                                 \
    *whole = __builtin_trunc##f(x);                                                               \
    return __builtin_copysign##f(__builtin_isinf(x) ? 0 : x - *whole, x);                         \
  }                                                                                               \
  __ROCEMU_INLINE void sincos##suffix(T x, T* sine, T* cosine) {                                  \
    *sine = __rocemu_sin(x), *cosine = __rocemu_cos(x);                                           \
  }                                                                                               \
  __ROCEMU_INLINE void sincospi##suffix(T x, T* sine, T* cosine) {                                \
    *sine = __rocemu_sinpi(x), *cosine = __rocemu_cospi(x);                                       \
  }                                                                                               \
  __ROCEMU_INLINE T nextafter##suffix(T x, T towards) {                                           \
    if (!(x < towards || x > towards)) return x == x ? towards : x;                               \
    if (x == 0) return __builtin_copysign##f(smallest, towards);                                  \
    Bits bits;                                                                                    \
    __builtin_memcpy(&bits, &x, sizeof x);                                                        \
    bits += (x < towards) == (x > 0) ? 1 : -1;                                                    \
    __builtin_memcpy(&x, &bits, sizeof x);                                                        \
    return x;                                                                                     \
  }
__ROCEMU_MIXED(double, , , long, __DBL_DENORM_MIN__)
__ROCEMU_MIXED(float, f, f, int, __FLT_DENORM_MIN__)

__ROCEMU_INLINE double nan(const char* payload) { return NAN; }
__ROCEMU_INLINE float nanf(const char* payload) { return NAN; }

#ifdef __cplusplus

__ROCEMU_MIXED(float, , f, int, __FLT_DENORM_MIN__)
__ROCEMU_ALIAS_1(float, abs, __builtin_fabsf)
__ROCEMU_ALIAS_1(double, abs, __builtin_fabs)

// Integers and mixed types count as double.
#define __ROCEMU_OVERLOADS_1(name)                             \
  __ROCEMU_ALIAS_1(float, name, __rocemu_##name##f)            \
  template <class T, char (*)[__is_integral(T)] = nullptr>     \
  __ROCEMU_INLINE double name(T x) { return __rocemu_##name(x); }
#define __ROCEMU_OVERLOADS_2(name)                                                           \
  __ROCEMU_ALIAS_2(float, name, __rocemu_##name##f)                                          \
  template <class A, class B, char (*)[__is_arithmetic(A) && __is_arithmetic(B)] = nullptr>  \
  __ROCEMU_INLINE double name(A x, B y) { return __rocemu_##name(x, y); }
__ROCEMU_UNARY(__ROCEMU_OVERLOADS_1)
__ROCEMU_BINARY(__ROCEMU_OVERLOADS_2)

template <class A, class B, class C,
          char (*)[__is_arithmetic(A) && __is_arithmetic(B) && __is_arithmetic(C)] = nullptr>
__ROCEMU_INLINE double fma(A a, B b, C c) { return __builtin_fma(a, b, c); }

#define __ROCEMU_CLASSIFY(name)                                        \
  __ROCEMU_INLINE bool name(float x) { return __builtin_##name(x); }   \
  __ROCEMU_INLINE bool name(double x) { return __builtin_##name(x); }  \
  template <class T, char (*)[__is_integral(T)] = nullptr>             \
  __ROCEMU_INLINE bool name(T x) { return name(double(x)); }
__ROCEMU_CLASSIFY(isnan)
__ROCEMU_CLASSIFY(isinf)
__ROCEMU_CLASSIFY(isfinite)
__ROCEMU_CLASSIFY(isnormal)
__ROCEMU_CLASSIFY(signbit)

#else

#define isnan(x) __builtin_isnan(x)
#define isinf(x) __builtin_isinf(x)
#define isfinite(x) __builtin_isfinite(x)
#define isnormal(x) __builtin_isnormal(x)
#define signbit(x) __builtin_signbit(x)

#endif

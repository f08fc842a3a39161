// OpenCL C's maths and integer functions. They are macros, which serve scalars and vectors of every
// type and cost nothing to parse until they are used.
#pragma once

#include "math.h"

// Only ever used in typeof: gives a value's element type and count, as a pointer to an array.
#define __ROCEMU_SHAPE(T, Vector, count) \
  __private T (*__attribute__((overloadable)) __rocemu_shape(Vector))[count];
#define __ROCEMU_SHAPES(T)                                                            \
  __ROCEMU_SHAPE(T, T, 1) __ROCEMU_SHAPE(T, T##2, 2) __ROCEMU_SHAPE(T, T##3, 3)       \
  __ROCEMU_SHAPE(T, T##4, 4) __ROCEMU_SHAPE(T, T##8, 8) __ROCEMU_SHAPE(T, T##16, 16)
__ROCEMU_ELEMENT_TYPES(__ROCEMU_SHAPES)

#define __ROCEMU_ELEMENTS(v) (*(__typeof(__rocemu_shape(v)))&(v))
#define __ROCEMU_FOR_ELEMENTS(v) \
  _Pragma("unroll")              \
  for (uint __i = 0; __i < sizeof __ROCEMU_ELEMENTS(v) / sizeof __ROCEMU_AT(v); ++__i)
#define __ROCEMU_AT(v) __ROCEMU_ELEMENTS(v)[__i]

// Evaluates an expression of __a for each element.
#define __ROCEMU_MAP_1(x, expression)                  \
  ({                                                   \
    __auto_type __x = (x);                             \
    __typeof(__x) __result;                              \
    __ROCEMU_FOR_ELEMENTS(__x) {                       \
      __auto_type __a = __ROCEMU_AT(__x);              \
      __ROCEMU_AT(__result) = (expression);            \
    }                                                  \
    __result;                                          \
  })

// The same for __a, __b and __c. Scalars spread to the size of a vector among the operands.
#define __ROCEMU_MAP_3(x, y, z, expression)                                           \
  ({                                                                                  \
    __auto_type __x = (x);                                                            \
    __auto_type __y = (y);                                                            \
    __auto_type __z = (z);                                                            \
    __typeof(__x + __y + __z) __xs = __x, __ys = __y, __zs = __z;                       \
    __ROCEMU_FOR_ELEMENTS(__xs) {                                                     \
      __typeof(__ROCEMU_AT(__xs)) __a = __ROCEMU_AT(__xs), __b = __ROCEMU_AT(__ys),     \
                                __c = __ROCEMU_AT(__zs);                              \
      __ROCEMU_AT(__xs) = (expression);                                               \
    }                                                                                 \
    __xs;                                                                             \
  })
#define __ROCEMU_MAP_2(x, y, expression) __ROCEMU_MAP_3(x, y, __y, expression)

#define __ROCEMU_BY_TYPE(name, ...) \
  __builtin_choose_expr(sizeof __a == 8, name(__VA_ARGS__), name##f(__VA_ARGS__))
#define __ROCEMU_MATHS_1(name, x) __ROCEMU_MAP_1(x, __ROCEMU_BY_TYPE(__rocemu_##name, __a))
#define __ROCEMU_MATHS_2(name, x, y) \
  __ROCEMU_MAP_2(x, y, __ROCEMU_BY_TYPE(__rocemu_##name, __a, __b))

#define sqrt(x) __ROCEMU_MATHS_1(sqrt, x)
#define rsqrt(x) __ROCEMU_MATHS_1(rsqrt, x)
#define fabs(x) __ROCEMU_MATHS_1(fabs, x)
#define floor(x) __ROCEMU_MATHS_1(floor, x)
#define ceil(x) __ROCEMU_MATHS_1(ceil, x)
#define trunc(x) __ROCEMU_MATHS_1(trunc, x)
#define round(x) __ROCEMU_MATHS_1(round, x)
#define rint(x) __ROCEMU_MATHS_1(rint, x)
#define exp(x) __ROCEMU_MATHS_1(exp, x)
#define exp2(x) __ROCEMU_MATHS_1(exp2, x)
#define exp10(x) __ROCEMU_MATHS_1(exp10, x)
#define expm1(x) __ROCEMU_MATHS_1(expm1, x)
#define log(x) __ROCEMU_MATHS_1(log, x)
#define log2(x) __ROCEMU_MATHS_1(log2, x)
#define log10(x) __ROCEMU_MATHS_1(log10, x)
#define log1p(x) __ROCEMU_MATHS_1(log1p, x)
#define logb(x) __ROCEMU_MATHS_1(logb, x)
#define cbrt(x) __ROCEMU_MATHS_1(cbrt, x)
#define erf(x) __ROCEMU_MATHS_1(erf, x)
#define erfc(x) __ROCEMU_MATHS_1(erfc, x)
#define sin(x) __ROCEMU_MATHS_1(sin, x)
#define cos(x) __ROCEMU_MATHS_1(cos, x)
#define tan(x) __ROCEMU_MATHS_1(tan, x)
#define sinpi(x) __ROCEMU_MATHS_1(sinpi, x)
#define cospi(x) __ROCEMU_MATHS_1(cospi, x)
#define asin(x) __ROCEMU_MATHS_1(asin, x)
#define acos(x) __ROCEMU_MATHS_1(acos, x)
#define atan(x) __ROCEMU_MATHS_1(atan, x)
#define sinh(x) __ROCEMU_MATHS_1(sinh, x)
#define cosh(x) __ROCEMU_MATHS_1(cosh, x)
#define tanh(x) __ROCEMU_MATHS_1(tanh, x)
#define asinh(x) __ROCEMU_MATHS_1(asinh, x)
#define acosh(x) __ROCEMU_MATHS_1(acosh, x)
#define atanh(x) __ROCEMU_MATHS_1(atanh, x)
#define fmin(x, y) __ROCEMU_MATHS_2(fmin, x, y)
#define fmax(x, y) __ROCEMU_MATHS_2(fmax, x, y)
#define copysign(x, y) __ROCEMU_MATHS_2(copysign, x, y)
#define pow(x, y) __ROCEMU_MATHS_2(pow, x, y)
#define atan2(x, y) __ROCEMU_MATHS_2(atan2, x, y)
#define hypot(x, y) __ROCEMU_MATHS_2(hypot, x, y)
#define fmod(x, y) __ROCEMU_MATHS_2(fmod, x, y)
#define remainder(x, y) __ROCEMU_MATHS_2(remainder, x, y)
#define fdim(x, y) __ROCEMU_MATHS_2(fdim, x, y)

// The language allows these to be less accurate; they are not.
#define native_sqrt(x) sqrt(x)
#define native_rsqrt(x) rsqrt(x)
#define native_exp(x) exp(x)
#define native_exp2(x) exp2(x)
#define native_exp10(x) exp10(x)
#define native_log(x) log(x)
#define native_log2(x) log2(x)
#define native_log10(x) log10(x)
#define native_sin(x) sin(x)
#define native_cos(x) cos(x)
#define native_tan(x) tan(x)
#define half_sqrt(x) sqrt(x)
#define half_rsqrt(x) rsqrt(x)
#define half_exp(x) exp(x)
#define half_exp2(x) exp2(x)
#define half_exp10(x) exp10(x)
#define half_log(x) log(x)
#define half_log2(x) log2(x)
#define half_log10(x) log10(x)
#define half_sin(x) sin(x)
#define half_cos(x) cos(x)
#define half_tan(x) tan(x)
#define native_recip(x) (1 / (x))
#define native_divide(x, y) ((x) / (y))
#define native_powr(x, y) pow(x, y)
#define powr(x, y) pow(x, y)

#define fma(x, y, z) __ROCEMU_MAP_3(x, y, z, __builtin_elementwise_fma(__a, __b, __c))
#define mad(x, y, z) ((x) * (y) + (z))
#define pown(x, n) __ROCEMU_MAP_1(x, __rocemu_pow(__a, n))
#define ldexp(x, n) __ROCEMU_MAP_1(x, __ROCEMU_BY_TYPE(__builtin_ldexp, __a, n))
#define sincos(x, cosine) ({ __auto_type __angle = (x); *(cosine) = cos(__angle); sin(__angle); })
#define isnan(x) ({ __auto_type __x = (x); __x != __x; })
#define isinf(x) (fabs(x) == INFINITY)
#define isfinite(x) (fabs(x) < INFINITY)

#define __ROCEMU_LESSER(a, b) (b < a || a != a ? b : a)
#define __ROCEMU_GREATER(a, b) (a < b || a != a ? b : a)
#define min(x, y) __ROCEMU_MAP_2(x, y, __ROCEMU_LESSER(__a, __b))
#define max(x, y) __ROCEMU_MAP_2(x, y, __ROCEMU_GREATER(__a, __b))
#define clamp(x, low, high) min(max(x, low), high)
#define mix(x, y, t) __ROCEMU_MAP_3(x, y, t, __a + (__b - __a) * __c)
#define step(edge, x) __ROCEMU_MAP_2(edge, x, __b >= __a)
#define sign(x) __ROCEMU_MAP_1(x, __a > 0 ? 1 : __a < 0 ? -1 : __a == 0 ? __a : 0)
#define degrees(x) __ROCEMU_MAP_1(x, __a * (__typeof(__a))(180 / M_PI))
#define radians(x) __ROCEMU_MAP_1(x, __a * (__typeof(__a))(M_PI / 180))
#define select(x, y, condition) ((condition) ? (y) : (x))
#define bitselect(x, y, mask) __ROCEMU_MAP_3(x, y, mask, (__a & ~__c) | (__b & __c))

#define __ROCEMU_TOTAL(x, term)                                                    \
  ({                                                                               \
    __auto_type __terms = (x);                                                     \
    __typeof(__ROCEMU_ELEMENTS(__terms)[0]) __a, __total = 0;                        \
    __ROCEMU_FOR_ELEMENTS(__terms) __a = __ROCEMU_AT(__terms), __total += (term);  \
    __total;                                                                       \
  })
#define dot(x, y) __ROCEMU_TOTAL((x) * (y), __a)
#define length(x) sqrt(__ROCEMU_TOTAL(x, __a * __a))
#define distance(x, y) length((x) - (y))
#define normalize(x) \
  ({ __auto_type __v = (x); __auto_type __size = length(__v); __size != 0 ? __v / __size : __v; })
#define fast_length length
#define fast_distance distance
#define fast_normalize normalize
#define cross(a, b)                                     \
  ({                                                    \
    __auto_type __u = (a);                              \
    __typeof(__u) __v = (b), __w = 0;                     \
    __w.xyz = __u.yzx * __v.zxy - __u.zxy * __v.yzx;    \
    __w;                                                \
  })
#define any(x) (__ROCEMU_TOTAL(x, __a < 0) != 0)
#define all(x) (__ROCEMU_TOTAL(x, __a >= 0) == 0)

// Integer functions depend on their operands' width, so they are overloads.
#define __ROCEMU_INTEGER_FUNCTIONS(T, Unsigned, Wide)                                            \
  __ROCEMU_OVERLOAD Unsigned abs(T x) { return x < 0 ? -(Unsigned)x : x; }                       \
  __ROCEMU_OVERLOAD Unsigned abs_diff(T x, T y) { return x < y ? (Wide)y - x : (Wide)x - y; }    \
  __ROCEMU_OVERLOAD T mul_hi(T x, T y) { return (Wide)x * y >> 8 * sizeof x; }                   \
  __ROCEMU_OVERLOAD T hadd(T x, T y) { return ((Wide)x + y) >> 1; }                              \
  __ROCEMU_OVERLOAD T rhadd(T x, T y) { return ((Wide)x + y + 1) >> 1; }                         \
  __ROCEMU_OVERLOAD T add_sat(T x, T y) { return __builtin_elementwise_add_sat(x, y); }          \
  __ROCEMU_OVERLOAD T sub_sat(T x, T y) { return __builtin_elementwise_sub_sat(x, y); }
__ROCEMU_INTEGER_FUNCTIONS(char, uchar, int)
__ROCEMU_INTEGER_FUNCTIONS(uchar, uchar, uint)
__ROCEMU_INTEGER_FUNCTIONS(short, ushort, int)
__ROCEMU_INTEGER_FUNCTIONS(ushort, ushort, uint)
__ROCEMU_INTEGER_FUNCTIONS(int, uint, long)
__ROCEMU_INTEGER_FUNCTIONS(uint, uint, ulong)
__ROCEMU_INTEGER_FUNCTIONS(long, ulong, __int128)
__ROCEMU_INTEGER_FUNCTIONS(ulong, ulong, unsigned __int128)

#define __ROCEMU_WIDTH(x) (8 * (int)sizeof(x))
#define __ROCEMU_ZERO_EXTENDED(x) ((ulong)(x) & ~0ul >> (64 - __ROCEMU_WIDTH(x)))
#define popcount(x) __builtin_elementwise_popcount(x)
#define clz(x) \
  __ROCEMU_MAP_1(x, __builtin_clzg(__ROCEMU_ZERO_EXTENDED(__a), 64) - 64 + __ROCEMU_WIDTH(__a))
#define ctz(x) __ROCEMU_MAP_1(x, __builtin_ctzg((ulong)__a, __ROCEMU_WIDTH(__a)))
#define rotate(x, n) \
  ({ __auto_type __x = (x); __builtin_elementwise_fshl(__x, __x, (__typeof(__x))(n)); })
#define mul24(x, y) ((x) * (y))
#define mad24(x, y, z) ((x) * (y) + (z))

#define M_E_F ((float)M_E)
#define M_LN2_F ((float)M_LN2)
#define M_LOG2E_F ((float)M_LOG2E)
#define M_PI_F ((float)M_PI)
#define M_PI_2_F ((float)M_PI_2)
#define M_1_PI_F ((float)M_1_PI)
#define M_SQRT2_F ((float)M_SQRT2)
#define M_SQRT1_2_F ((float)M_SQRT1_2)
#define MAXFLOAT FLT_MAX

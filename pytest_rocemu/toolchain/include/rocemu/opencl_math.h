// OpenCL C's maths and integer functions. They are macros, which serve scalars and vectors of every
// type and cost nothing to parse until they are used.
#pragma once

#include "math.h"
#include "opencl_elements.h"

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
#define half_recip(x) native_recip(x)
#define half_divide(x, y) native_divide(x, y)
#define half_powr(x, y) pow(x, y)
#define powr(x, y) pow(x, y)

#define fma(x, y, z) __ROCEMU_MAP_3(x, y, z, __builtin_elementwise_fma(__a, __b, __c))
#define mad(x, y, z) ((x) * (y) + (z))
#define pown(x, n) __ROCEMU_MAP_AS(__x, x, n, 0, __rocemu_pow(__a, __ROCEMU_AT(__y)))
#define ldexp(x, n) \
  __ROCEMU_MAP_AS(__x, x, n, 0, __ROCEMU_BY_TYPE(__builtin_ldexp, __a, __ROCEMU_AT(__y)))
#define nan(code) __ROCEMU_MAP_AS(__ROCEMU_RETYPED(__builtin_choose_expr( \
    sizeof __ROCEMU_FIRST(__x) == 8, 0., 0.f), __x), code, 0, 0, NAN)

// These store a second result.
#define __ROCEMU_BOTH(x, place, second, first) \
  ({ __auto_type __given = (x); __auto_type __part = second; *(place) = __part; first; })
#define sincos(x, cosine) __ROCEMU_BOTH(x, cosine, cos(__given), sin(__given))
#define modf(x, whole)                   \
  __ROCEMU_BOTH(x, whole, trunc(__given), \
                copysign(__ROCEMU_MAP_2(__given, __part, __a == __b ? 0 : __a - __b), __given))
#define fract(x, whole) \
  __ROCEMU_BOTH(x, whole, floor(__given), __ROCEMU_MAP_2(__given, __part, __ROCEMU_FRACTION(__a, __b)))
#define __ROCEMU_FRACTION(a, whole) \
  (a == whole ? 0 : a - whole == 1 ? 1 - __ROCEMU_EPSILON(a) / 2 : a - whole)
#define __ROCEMU_EPSILON(a) (sizeof a == 8 ? DBL_EPSILON : sizeof a == 4 ? FLT_EPSILON : 0x1p-10)
#define frexp(x, exponent)                                                                   \
  __ROCEMU_BOTH(x, exponent,                                                                 \
                __ROCEMU_MAP_AS(__ROCEMU_RETYPED(0, __x), __given, 0, 0,                     \
                                __builtin_amdgcn_frexp_exp(__ROCEMU_AT(__x))),               \
                ldexp(__given, -__part))

// A vector's answers are -1 and 0, as those of its operators are.
#define isnan(x) ({ __auto_type __x = (x); __x != __x; })
#define isinf(x) (fabs(x) == INFINITY)
#define isfinite(x) (fabs(x) < INFINITY)
#define signbit(x) (__ROCEMU_MAP_1(x, __builtin_copysign(1, __a)) < 0)
#define isequal(x, y) ((x) == (y))
#define isnotequal(x, y) ((x) != (y))
#define isless(x, y) ((x) < (y))
#define islessequal(x, y) ((x) <= (y))
#define isgreater(x, y) ((x) > (y))
#define isgreaterequal(x, y) ((x) >= (y))

#define __ROCEMU_LESSER(a, b) (b < a || a != a ? b : a)
#define __ROCEMU_GREATER(a, b) (a < b || a != a ? b : a)
#define min(x, y) __ROCEMU_MAP_2(x, y, __ROCEMU_LESSER(__a, __b))
#define max(x, y) __ROCEMU_MAP_2(x, y, __ROCEMU_GREATER(__a, __b))
#define __ROCEMU_CLAMPED(a, low, high) \
  ({ __auto_type __raised = __ROCEMU_GREATER(a, low); __ROCEMU_LESSER(__raised, high); })
#define clamp(x, low, high) __ROCEMU_MAP_3(x, low, high, __ROCEMU_CLAMPED(__a, __b, __c))
#define mix(x, y, t) __ROCEMU_MAP_3(x, y, t, __a + (__b - __a) * __c)
#define step(edge, x) __ROCEMU_MAP_2(edge, x, __b >= __a)
#define smoothstep(low, high, x)                                                      \
  __ROCEMU_MAP_3(low, high, x, (__c = (__c - __a) / (__b - __a), __c = __ROCEMU_CLAMPED(__c, 0, 1), \
                                __c * __c * (3 - 2 * __c)))
#define sign(x) __ROCEMU_MAP_1(x, __a > 0 ? 1 : __a < 0 ? -1 : __a == 0 ? __a : 0)
#define degrees(x) __ROCEMU_MAP_1(x, __a * (__typeof(__a))(180 / M_PI))
#define radians(x) __ROCEMU_MAP_1(x, __a * (__typeof(__a))(M_PI / 180))
#define select(x, y, condition) ((condition) ? (y) : (x))
#define bitselect(x, y, mask)                                                       \
  __ROCEMU_MAP_3(x, y, mask, ({                                                     \
    ulong __bits = __ROCEMU_BITS(__a) & ~__ROCEMU_BITS(__c) | __ROCEMU_BITS(__b) & __ROCEMU_BITS(__c); \
    __builtin_memcpy(&__a, &__bits, sizeof __a);                                    \
    __a;                                                                            \
  }))
#define __ROCEMU_BITS(a) ({ ulong __word = 0; __builtin_memcpy(&__word, &a, sizeof a); __word; })
#define shuffle(x, places)                                                      \
  __ROCEMU_MAP_AS(__ROCEMU_RETYPED(__ROCEMU_FIRST(__x), __y), x, places, 0,     \
                  __ROCEMU_ELEMENTS(__x)[__ROCEMU_AT(__y) % __ROCEMU_COUNT(__x)])

#define __ROCEMU_TOTAL(x, term)                                                    \
  ({                                                                               \
    __auto_type __terms = (x);                                                     \
    __typeof(__ROCEMU_ELEMENTS(__terms)[0]) __a, __total = 0;                      \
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
    __typeof(__u) __v = (b), __w = 0;                   \
    __w.xyz = __u.yzx * __v.zxy - __u.zxy * __v.yzx;    \
    __w;                                                \
  })
#define any(x) (__ROCEMU_TOTAL(x, __a < 0) != 0)
#define all(x) (__ROCEMU_TOTAL(x, __a >= 0) == 0)

// Integer functions are computed in a type of twice the width.
#define __ROCEMU_INTEGER_FUNCTIONS(T, Unsigned, Wide)              \
  __ROCEMU_OVERLOAD Unsigned __rocemu_unsigned(T x) { return x; } \
  __ROCEMU_OVERLOAD Wide __rocemu_widened(T x) { return x; }
__ROCEMU_INTEGER_FUNCTIONS(char, uchar, short)
__ROCEMU_INTEGER_FUNCTIONS(uchar, uchar, ushort)
__ROCEMU_INTEGER_FUNCTIONS(short, ushort, int)
__ROCEMU_INTEGER_FUNCTIONS(ushort, ushort, uint)
__ROCEMU_INTEGER_FUNCTIONS(int, uint, long)
__ROCEMU_INTEGER_FUNCTIONS(uint, uint, ulong)
__ROCEMU_INTEGER_FUNCTIONS(long, ulong, __int128)
__ROCEMU_INTEGER_FUNCTIONS(ulong, ulong, unsigned __int128)

#define __ROCEMU_WIDTH(x) (8 * (int)sizeof(x))
#define __ROCEMU_UNSIGNED_LIKE(v) __ROCEMU_RETYPED(__rocemu_unsigned(__ROCEMU_FIRST(v)), v)
#define abs(x) __ROCEMU_MAP_AS(__ROCEMU_UNSIGNED_LIKE(__x), x, 0, 0, __ROCEMU_AT(__x) < 0 ? -__a : __a)
#define abs_diff(x, y)                                 \
  __ROCEMU_MAP_AS(__ROCEMU_UNSIGNED_LIKE(__x), x, y, 0, \
                  __ROCEMU_AT(__x) < __ROCEMU_AT(__y) ? __b - __a : __a - __b)
#define mul_hi(x, y) __ROCEMU_MAP_2(x, y, __rocemu_widened(__a) * __b >> __ROCEMU_WIDTH(__a))
#define mad_hi(x, y, z) (mul_hi(x, y) + (z))
#define hadd(x, y) __ROCEMU_MAP_2(x, y, (__rocemu_widened(__a) + __b) >> 1)
#define rhadd(x, y) __ROCEMU_MAP_2(x, y, (__rocemu_widened(__a) + __b + 1) >> 1)
#define add_sat(x, y) __ROCEMU_MAP_2(x, y, __builtin_elementwise_add_sat(__a, __b))
#define sub_sat(x, y) __ROCEMU_MAP_2(x, y, __builtin_elementwise_sub_sat(__a, __b))
#define upsample(high, low)                                                                    \
  __ROCEMU_MAP_AS(__ROCEMU_RETYPED(__rocemu_widened(__ROCEMU_FIRST(__x)), __x), high, low, 0,  \
                  __a << __ROCEMU_WIDTH(__a) / 2 | __b)
#define popcount(x) __builtin_elementwise_popcount(x)
#define clz(x) __ROCEMU_MAP_1(x, __builtin_clzg(__rocemu_unsigned(__a), __ROCEMU_WIDTH(__a)))
#define ctz(x) __ROCEMU_MAP_1(x, __builtin_ctzg(__rocemu_unsigned(__a), __ROCEMU_WIDTH(__a)))
#define rotate(x, n) __ROCEMU_MAP_AS(__x, x, n, 0, __builtin_elementwise_fshl(__a, __a, __b))
#define mul24(x, y) ((x) * (y))
#define mad24(x, y, z) ((x) * (y) + (z))

#define M_E_F ((float)M_E)
#define M_LN2_F ((float)M_LN2)
#define M_LN10_F ((float)M_LN10)
#define M_LOG10E_F ((float)M_LOG10E)
#define M_LOG2E_F ((float)M_LOG2E)
#define M_PI_F ((float)M_PI)
#define M_PI_2_F ((float)M_PI_2)
#define M_PI_4_F ((float)M_PI_4)
#define M_2_PI_F ((float)M_2_PI)
#define M_2_SQRTPI_F ((float)M_2_SQRTPI)
#define M_1_PI_F ((float)M_1_PI)
#define M_SQRT2_F ((float)M_SQRT2)
#define M_SQRT1_2_F ((float)M_SQRT1_2)
#define MAXFLOAT FLT_MAX

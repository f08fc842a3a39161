// Gives every maths function as __rocemu_NAME for double and __rocemu_NAMEf for float.
#pragma once

#include "math_exp.h"
#include "math_gamma.h"
#include "math_trig.h"

// The functions by how they are made: the compiler has both forms, the float one, or neither.
#define __ROCEMU_BUILT_IN_1(X) \
  X(sqrt) X(fabs) X(floor) X(ceil) X(trunc) X(round) X(rint) X(nearbyint)
#define __ROCEMU_BUILT_IN_2(X) X(fmin) X(fmax) X(copysign)
#define __ROCEMU_FLOAT_BUILT_IN_1(X) X(exp) X(exp2) X(exp10) X(log) X(log2) X(log10)
#define __ROCEMU_OURS_1(X)                                                                  \
  X(expm1) X(log1p) X(logb) X(cbrt) X(erf) X(erfc) X(sin) X(cos) X(tan) X(sinpi) X(cospi)   \
  X(asin) X(acos) X(atan) X(sinh) X(cosh) X(tanh) X(asinh) X(acosh) X(atanh) X(lgamma)    \
  X(tgamma)
#define __ROCEMU_OURS_2(X) X(pow) X(atan2) X(hypot) X(fmod) X(remainder) X(fdim)

#define __ROCEMU_UNARY(X) \
  __ROCEMU_BUILT_IN_1(X) __ROCEMU_FLOAT_BUILT_IN_1(X) __ROCEMU_OURS_1(X) X(rsqrt)
#define __ROCEMU_BINARY(X) __ROCEMU_BUILT_IN_2(X) __ROCEMU_OURS_2(X)

#define __ROCEMU_ALIAS_1(type, name, other) __ROCEMU_INLINE type name(type x) { return other(x); }
#define __ROCEMU_ALIAS_2(type, name, other) \
  __ROCEMU_INLINE type name(type x, type y) { return other(x, y); }

#define __ROCEMU_DOUBLE_1(name) __ROCEMU_ALIAS_1(double, __rocemu_##name, __builtin_##name)
#define __ROCEMU_DOUBLE_2(name) __ROCEMU_ALIAS_2(double, __rocemu_##name, __builtin_##name)
#define __ROCEMU_FLOAT_1(name) __ROCEMU_ALIAS_1(float, __rocemu_##name##f, __builtin_##name##f)
#define __ROCEMU_FLOAT_2(name) __ROCEMU_ALIAS_2(float, __rocemu_##name##f, __builtin_##name##f)
#define __ROCEMU_ROUNDED_1(name) __ROCEMU_ALIAS_1(float, __rocemu_##name##f, __rocemu_##name)
#define __ROCEMU_ROUNDED_2(name) __ROCEMU_ALIAS_2(float, __rocemu_##name##f, __rocemu_##name)

__ROCEMU_BUILT_IN_1(__ROCEMU_DOUBLE_1)
__ROCEMU_BUILT_IN_2(__ROCEMU_DOUBLE_2)
__ROCEMU_BUILT_IN_1(__ROCEMU_FLOAT_1)
__ROCEMU_BUILT_IN_2(__ROCEMU_FLOAT_2)
__ROCEMU_FLOAT_BUILT_IN_1(__ROCEMU_FLOAT_1)
__ROCEMU_OURS_1(__ROCEMU_ROUNDED_1)
__ROCEMU_OURS_2(__ROCEMU_ROUNDED_2)

__ROCEMU_INLINE double __rocemu_rsqrt(double x) { return 1 / __builtin_sqrt(x); }
__ROCEMU_INLINE float __rocemu_rsqrtf(float x) { return 1 / __builtin_sqrtf(x); }

#define INFINITY __builtin_inff()
#define NAN __builtin_nanf("")
#define HUGE_VAL __builtin_huge_val()
#define HUGE_VALF __builtin_huge_valf()
#define M_E 2.718281828459045
#define M_LOG2E 1.4426950408889634
#define M_LOG10E 0.4342944819032518
#define M_LN2 0.6931471805599453
#define M_LN10 2.302585092994046
#define M_PI 3.141592653589793
#define M_PI_2 1.5707963267948966
#define M_PI_4 0.7853981633974483
#define M_1_PI 0.3183098861837907
#define M_2_PI 0.6366197723675814
#define M_2_SQRTPI 1.1283791670955126
#define M_SQRT2 1.4142135623730951
#define M_SQRT1_2 0.7071067811865476

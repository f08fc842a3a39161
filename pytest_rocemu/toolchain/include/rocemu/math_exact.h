// Arithmetic without rounding error, on which the other maths headers build.
#pragma once

#include "base.h"

#define __ROCEMU_NAN __builtin_nan("")

// Error terms vanish if the compiler fuses or regroups the operations that recover them.
#define __ROCEMU_AS_WRITTEN _Pragma("clang fp contract(off) reassociate(off)")

// Declares `name`: the polynomial in x with these coefficients, highest power first.
#define __ROCEMU_POLYNOMIAL(name, x, ...)                                                  \
  const double name##_at = (x), name##_terms[] = {__VA_ARGS__};                            \
  double name = name##_terms[0];                                                           \
  _Pragma("unroll") for (unsigned i = 1; i < sizeof name##_terms / sizeof(double); ++i)    \
    name = __builtin_fma(name, name##_at, name##_terms[i])

// A number with twice a double's precision: high + low.
typedef struct { double high, low; } __rocemu_wide;

__ROCEMU_INLINE __rocemu_wide __rocemu_pair(double high, double low) {
  __rocemu_wide pair = {high, low};
  return pair;
}

__ROCEMU_INLINE __rocemu_wide __rocemu_sum(double a, double b) {
  __ROCEMU_AS_WRITTEN
  double sum = a + b, part_of_b = sum - a;
  return __rocemu_pair(sum, (a - (sum - part_of_b)) + (b - part_of_b));
}

__ROCEMU_INLINE __rocemu_wide __rocemu_add(__rocemu_wide a, __rocemu_wide b) {
  __rocemu_wide sum = __rocemu_sum(a.high, b.high);
  return __rocemu_pair(sum.high, sum.low + (a.low + b.low));
}

__ROCEMU_INLINE __rocemu_wide __rocemu_product(__rocemu_wide a, __rocemu_wide b) {
  __ROCEMU_AS_WRITTEN
  double product = a.high * b.high, error = __builtin_fma(a.high, b.high, -product);
  return __rocemu_pair(product, __builtin_fma(a.high, b.low, __builtin_fma(a.low, b.high, error)));
}

__ROCEMU_INLINE __UINT64_TYPE__ __rocemu_bits(double x) {
  __UINT64_TYPE__ bits;
  __builtin_memcpy(&bits, &x, sizeof bits);
  return bits;
}

// floor(log2 |x|), for a finite x other than zero.
__ROCEMU_INLINE int __rocemu_exponent(double x) {
  int subnormal = __builtin_fabs(x) < 0x1p-1022;
  return (int)(__rocemu_bits(subnormal ? x * 0x1p64 : x) >> 52 & 0x7ff) - 1023 - 64 * subnormal;
}

// Long division in base 2, in which every subtraction is exact.
__ROCEMU_FN double __rocemu_fmod(double x, double y) {
  double left = __builtin_fabs(x), divisor = __builtin_fabs(y);
  if (!(left < __builtin_inf() && divisor > 0)) return __ROCEMU_NAN;
  while (left >= divisor) {
    double step = __builtin_ldexp(divisor, __rocemu_exponent(left) - __rocemu_exponent(divisor));
    left -= step > left ? step * .5 : step;
  }
  return __builtin_copysign(left, x);
}

__ROCEMU_FN double __rocemu_remainder(double x, double y) {
  double divisor = __builtin_fabs(y), left = __rocemu_fmod(__builtin_fabs(x), 2 * divisor);
  int odd = left >= divisor;
  if (odd) left -= divisor;
  if (2 * left > divisor || (2 * left == divisor && odd)) left -= divisor;
  return __builtin_signbit(x) ? -left : left;
}

__ROCEMU_FN double __rocemu_fdim(double x, double y) { return x <= y ? 0 : x - y; }

__ROCEMU_FN double __rocemu_logb(double x) {
  return x == 0 ? -__builtin_inf() : __builtin_isfinite(x) ? __rocemu_exponent(x) : x * x;
}

__ROCEMU_FN double __rocemu_hypot(double x, double y) {
  if (__builtin_isinf(x) || __builtin_isinf(y)) return __builtin_inf();
  int scale = __rocemu_exponent(__builtin_fmax(__builtin_fabs(x), __builtin_fabs(y)));
  double a = __builtin_ldexp(x, -scale), b = __builtin_ldexp(y, -scale);
  return __builtin_ldexp(__builtin_sqrt(__builtin_fma(a, a, b * b)), scale);
}

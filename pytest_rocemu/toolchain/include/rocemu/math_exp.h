// Exponentials, logarithms and their relatives in double precision.
#pragma once

#include "math_exact.h"

#define __ROCEMU_LN2 __rocemu_pair(0x1.62e42fefa39efp-1, 0x1.abc9e3b39803fp-56)
#define __ROCEMU_LN10 __rocemu_pair(0x1.26bb1bbb55516p+1, -0x1.f48ad494ea3e9p-53)
#define __ROCEMU_LOG2_E __rocemu_pair(0x1.71547652b82fep+0, 0x1.777d0ffda0d24p-56)
#define __ROCEMU_LOG10_E __rocemu_pair(0x1.bcb7b1526e50ep-2, 0x1.95355baaafad3p-57)
#define __ROCEMU_THIRD __rocemu_pair(0x1.5555555555555p-2, 0x1.5555555555555p-56)

// e^(x - k ln 2) - 1 by its Taylor series, where k is the integer nearest to x / ln 2.
__ROCEMU_FN __rocemu_wide __rocemu_reduced_expm1(__rocemu_wide x, double k) {
  __ROCEMU_AS_WRITTEN
  __rocemu_wide r = __rocemu_sum(__builtin_fma(-k, __ROCEMU_LN2.high, x.high),
                                 __builtin_fma(-k, __ROCEMU_LN2.low, x.low));
  __ROCEMU_POLYNOMIAL(tail, r.high, 1. / 6227020800, 1. / 479001600, 1. / 39916800, 1. / 3628800,
                      1. / 362880, 1. / 40320, 1. / 5040, 1. / 720, 1. / 120, 1. / 24, 1. / 6, .5);
  return __rocemu_pair(r.high, __builtin_fma(r.high, __builtin_fma(r.high, tail, r.low), r.low));
}

// e^x * 2^scale
__ROCEMU_FN double __rocemu_scaled_exp(__rocemu_wide x, int scale) {
  __ROCEMU_AS_WRITTEN
  if (!(__builtin_fabs(x.high) < 1500)) return x.high < 0 ? 0 : x.high * __builtin_inf();
  double k = __builtin_rint(x.high * __ROCEMU_LOG2_E.high);
  __rocemu_wide rest = __rocemu_reduced_expm1(x, k), sum = __rocemu_sum(1, rest.high);
  return __builtin_ldexp(sum.high + (sum.low + rest.low), (int)k + scale);
}

__ROCEMU_FN double __rocemu_exp(double x) { return __rocemu_scaled_exp(__rocemu_pair(x, 0), 0); }

__ROCEMU_FN double __rocemu_exp2(double x) {
  return __rocemu_scaled_exp(__rocemu_product(__rocemu_pair(x, 0), __ROCEMU_LN2), 0);
}

__ROCEMU_FN double __rocemu_exp10(double x) {
  return __rocemu_scaled_exp(__rocemu_product(__rocemu_pair(x, 0), __ROCEMU_LN10), 0);
}

__ROCEMU_FN double __rocemu_expm1(double x) {
  if (x == 0) return x;
  if (!(__builtin_fabs(x) < 40)) return __rocemu_exp(x) - 1;
  double k = __builtin_rint(x * __ROCEMU_LOG2_E.high), scale = __builtin_ldexp(1., (int)k);
  __rocemu_wide rest = __rocemu_reduced_expm1(__rocemu_pair(x, 0), k);
  return __builtin_fma(scale, rest.low, __builtin_fma(scale, rest.high, scale - 1));
}

// ln x to about 65 bits, as pow needs: with x = m 2^k and s = (m - 1) / (m + 1),
// it is k ln 2 + 2 (s + s^3 / 3 + s^5 / 5 + ...). x must be positive and finite.
__ROCEMU_FN __rocemu_wide __rocemu_wide_log(double x) {
  __ROCEMU_AS_WRITTEN
  int k = __rocemu_exponent(x);
  k += __builtin_ldexp(x, -k) > 0x1.6a09e667f3bcdp+0;
  double m = __builtin_ldexp(x, -k);
  __rocemu_wide divisor = __rocemu_sum(m, 1);
  double reciprocal = 1 / divisor.high, quotient = (m - 1) * reciprocal;
  double left = __builtin_fma(-quotient, divisor.high, m - 1) - quotient * divisor.low;
  __rocemu_wide s = __rocemu_sum(quotient, left * reciprocal), square = __rocemu_product(s, s);
  __ROCEMU_POLYNOMIAL(tail, square.high, 1. / 25, 1. / 23, 1. / 21, 1. / 19, 1. / 17, 1. / 15,
                      1. / 13, 1. / 11, 1. / 9, 1. / 7, 1. / 5);
  __rocemu_wide factor = __rocemu_add(__ROCEMU_THIRD, __rocemu_pair(square.high * tail, 0));
  __rocemu_wide series = __rocemu_add(s, __rocemu_product(__rocemu_product(s, square), factor));
  return __rocemu_add(__rocemu_product(__rocemu_pair(k, 0), __ROCEMU_LN2),
                      __rocemu_pair(2 * series.high, 2 * series.low));
}

__ROCEMU_FN double __rocemu_scaled_log(double x, __rocemu_wide scale) {
  if (!(x > 0 && x < __builtin_inf())) return x == 0 ? -__builtin_inf() : x < 0 ? __ROCEMU_NAN : x;
  __rocemu_wide result = __rocemu_product(__rocemu_wide_log(x), scale);
  return result.high + result.low;
}

__ROCEMU_FN double __rocemu_log(double x) { return __rocemu_scaled_log(x, __rocemu_pair(1, 0)); }
__ROCEMU_FN double __rocemu_log2(double x) { return __rocemu_scaled_log(x, __ROCEMU_LOG2_E); }
__ROCEMU_FN double __rocemu_log10(double x) { return __rocemu_scaled_log(x, __ROCEMU_LOG10_E); }

__ROCEMU_FN double __rocemu_log1p(double x) {
  if (x == 0) return x;
  __rocemu_wide sum = __rocemu_sum(1, x);
  return __rocemu_log(sum.high) + (x > -1 && x < 0x1p60 ? sum.low / sum.high : 0);
}

__ROCEMU_FN double __rocemu_pow(double x, double y) {
  double size = __builtin_fabs(x), result;
  int whole = __builtin_trunc(y) == y, odd = whole && __builtin_trunc(y * .5) != y * .5;
  if (y == 0 || x == 1) return 1;
  if (x != x || y != y) return x + y;
  if (size == 0 || __builtin_isinf(x) || __builtin_isinf(y))
    result = size == 1 ? 1 : (size > 1) == (y > 0) ? __builtin_inf() : 0;
  else if (x < 0 && !whole)
    return __ROCEMU_NAN;
  else
    result = __rocemu_scaled_exp(__rocemu_product(__rocemu_wide_log(size), __rocemu_pair(y, 0)), 0);
  return odd ? __builtin_copysign(result, x) : result;
}

__ROCEMU_FN double __rocemu_cbrt(double x) {
  if (x == 0 || !__builtin_isfinite(x)) return x;
  __rocemu_wide third = __rocemu_product(__rocemu_wide_log(__builtin_fabs(x)), __ROCEMU_THIRD);
  return __builtin_copysign(__rocemu_scaled_exp(third, 0), x);
}

__ROCEMU_FN double __rocemu_sinh(double x) {
  double size = __builtin_fabs(x);
  if (size > 22) return __builtin_copysign(__rocemu_scaled_exp(__rocemu_pair(size, 0), -1), x);
  double grown = __rocemu_expm1(size);
  return __builtin_copysign(.5 * (grown + grown / (grown + 1)), x);
}

__ROCEMU_FN double __rocemu_cosh(double x) {
  double half_grown = __rocemu_scaled_exp(__rocemu_pair(__builtin_fabs(x), 0), -1);
  return half_grown + .25 / half_grown;
}

__ROCEMU_FN double __rocemu_tanh(double x) {
  double size = __builtin_fabs(x), grown = __rocemu_expm1(size > 19.5 ? 39 : 2 * size);
  return __builtin_copysign(grown / (grown + 2), x);
}

__ROCEMU_FN double __rocemu_asinh(double x) {
  double size = __builtin_fabs(x);
  if (size > 0x1p28) return __builtin_copysign(__rocemu_log(size) + __ROCEMU_LN2.high, x);
  double excess = x * x / (1 + __builtin_sqrt(__builtin_fma(x, x, 1)));
  return __builtin_copysign(__rocemu_log1p(size + excess), x);
}

__ROCEMU_FN double __rocemu_acosh(double x) {
  if (x > 0x1p28) return __rocemu_log(x) + __ROCEMU_LN2.high;
  return x < 1 ? __ROCEMU_NAN : __rocemu_log1p((x - 1) + __builtin_sqrt(__builtin_fma(x, x, -1)));
}

__ROCEMU_FN double __rocemu_atanh(double x) {
  double size = __builtin_fabs(x);
  return __builtin_copysign(.5 * __rocemu_log1p(2 * size / (1 - size)), x);
}

// erf x for |x| <= 1. The coefficients are a Chebyshev fit to erf(x) / x in x^2.
__ROCEMU_FN double __rocemu_small_erf(double x) {
  __ROCEMU_POLYNOMIAL(ratio, x * x, 5.957176147748911e-11, -1.1372848856791674e-09,
                      1.4659775274047436e-08, -1.6350312701054695e-07, 1.6461000484121368e-06,
                      -1.4925595266831182e-05, 0.0001205533111164271, -0.000854832698083379,
                      0.0052239776248180145, -0.026866170645076792, 0.11283791670954879,
                      -0.3761263890318375, 1.1283791670955126);
  return x * ratio;
}

// erfc x for x >= 1/2, from a Chebyshev fit to (1 + 2x) e^(x^2) erfc x in (x - 4) / (x + 4).
__ROCEMU_FN double __rocemu_large_erfc(double x) {
  if (x > 28) return 0;
  __ROCEMU_POLYNOMIAL(fit, (x - 4) / (x + 4), -1.0509342459155282e-08, -1.2227233212449023e-08,
                      1.057784031542937e-07, 6.703280766625833e-08, -8.226860913411518e-07,
                      2.9954883752820405e-07, 5.708734063645434e-06, -1.122472680170266e-05,
                      -2.4399024148997975e-05, 0.00015062249316985678, -0.0001992567021962975,
                      -0.0007577734482489815, 0.005031969973647019, -0.01619773403832186,
                      0.03716751553839541, -0.06633036581360302, 0.0937328349982756,
                      -0.1010390660362539, 0.06809705425469512, 0.015379652102619028,
                      -0.13962111684056253, 1.2329951186255526);
  __rocemu_wide exponent = __rocemu_product(__rocemu_pair(x, 0), __rocemu_pair(-x, 0));
  return fit / (1 + 2 * x) * __rocemu_scaled_exp(exponent, 0);
}

__ROCEMU_FN double __rocemu_erf(double x) {
  double size = __builtin_fabs(x);
  return size < 1 ? __rocemu_small_erf(x) : __builtin_copysign(1 - __rocemu_large_erfc(size), x);
}

__ROCEMU_FN double __rocemu_erfc(double x) {
  if (__builtin_fabs(x) < .5) return 1 - __rocemu_small_erf(x);
  double tail = __rocemu_large_erfc(__builtin_fabs(x));
  return x < 0 ? 2 - tail : tail;
}

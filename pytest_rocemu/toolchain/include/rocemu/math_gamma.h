// The gamma function and its logarithm in double precision.
#pragma once

#include "math_exp.h"
#include "math_trig.h"

#define __ROCEMU_LN_PI __rocemu_pair(0x1.250d048e7a1bdp+0, 0x1.7abf2ad8d5088p-57)
#define __ROCEMU_LN_SQRT_2_PI __rocemu_pair(0x1.d67f1c864beb5p-1, -0x1.65b5a1b7ff5dfp-55)

__ROCEMU_INLINE __rocemu_wide __rocemu_less(__rocemu_wide a, __rocemu_wide b) {
  return __rocemu_add(a, __rocemu_pair(-b.high, -b.low));
}

__ROCEMU_INLINE __rocemu_wide __rocemu_log_of_wide(__rocemu_wide x) {
  return __rocemu_add(__rocemu_wide_log(x.high), __rocemu_pair(x.low / x.high, 0));
}

// ln gamma x for 0 < x < 2^1000, by Stirling's series once x has been stepped up to 12.
__ROCEMU_FN __rocemu_wide __rocemu_stirling(double x) {
  __ROCEMU_AS_WRITTEN
  __rocemu_wide z = __rocemu_sum(x, 1), steps = __rocemu_pair(1, 0);
  for (; z.high < 12; z = __rocemu_add(z, __rocemu_pair(1, 0))) steps = __rocemu_product(steps, z);
  __ROCEMU_POLYNOMIAL(tail, 1 / (z.high * z.high), -3617. / 122400, 1. / 156, -691. / 360360,
                      1. / 1188, -1. / 1680, 1. / 1260, -1. / 360, 1. / 12);
  __rocemu_wide sum = __rocemu_product(__rocemu_add(z, __rocemu_pair(-.5, 0)), __rocemu_log_of_wide(z));
  sum = __rocemu_add(__rocemu_less(sum, z), __ROCEMU_LN_SQRT_2_PI);
  sum = __rocemu_add(sum, __rocemu_pair(tail / z.high, 0));
  return __rocemu_less(sum, __rocemu_add(__rocemu_log_of_wide(steps), __rocemu_wide_log(x)));
}

// ln |gamma x|, for any x below 2^1000 that is not a pole.
__ROCEMU_FN __rocemu_wide __rocemu_wide_lgamma(double x) {
  double size = __builtin_fabs(x);
  __rocemu_wide result = __rocemu_stirling(size);
  if (x < -0x1p-60) {
    __rocemu_wide sine = __rocemu_wide_log(__builtin_fabs(__rocemu_sinpi(x)));
    result = __rocemu_less(__ROCEMU_LN_PI, __rocemu_add(__rocemu_add(result, sine), __rocemu_wide_log(size)));
  }
  return __rocemu_sum(result.high, result.low);
}

__ROCEMU_FN double __rocemu_lgamma(double x) {
  if (x != x) return x;
  if (x <= 0 && x == __builtin_trunc(x)) return __builtin_inf();
  if (x > 0x1p1000) return x * (__rocemu_log(x) - 1);
  return x == 1 || x == 2 ? 0 : __rocemu_wide_lgamma(x).high;
}

__ROCEMU_FN double __rocemu_tgamma(double x) {
  if (x == 0 || x != x) return 1 / x;
  if (x < 0 && x == __builtin_trunc(x)) return __ROCEMU_NAN;
  if (x > 200) return __builtin_inf();
  double size = __rocemu_scaled_exp(__rocemu_wide_lgamma(x), 0);
  if (x == __builtin_trunc(x) && x < 17) return __builtin_rint(size);
  return x < 0 ? __builtin_copysign(size, __rocemu_sinpi(x)) : size;
}

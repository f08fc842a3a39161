// Trigonometric functions and their inverses in double precision.
#pragma once

#include "math_exact.h"

#define __ROCEMU_RIGHT_ANGLE __rocemu_pair(0x1.921fb54442d18p+0, 0x1.1a62633145c07p-54)

// quarters * pi/2 + rest, with |rest| about pi/4 at most.
typedef struct { int quarters; double rest; } __rocemu_angle;

// The bits of 2/pi, from 64 places before the point.
__ROCEMU_TABLE __UINT64_TYPE__ __rocemu_two_over_pi[] = {
    0x0000000000000000, 0xa2f9836e4e441529, 0xfc2757d1f534ddc0, 0xdb6295993c439041,
    0xfe5163abdebbc561, 0xb7246e3a424dd2e0, 0x06492eea09d1921c, 0xfe1deb1cb129a73e,
    0xe88235f52ebb4484, 0xe99c7026b45f7e41, 0x3991d639835339f4, 0x9c845f8bbdf9283b,
    0x1ff897ffde05980f, 0xef2f118b5a0a6d1f, 0x6d367ecf27cb09b7, 0x4f463f669e5fea2d,
    0x7527bac7ebe5f17b, 0x3d0739f78a5292ea, 0x6bfb5fb11f8d5d08, 0x56033046fc7b6bab};

// Payne and Hanek's reduction: multiplies x by just those bits of 2/pi that matter modulo 4.
__ROCEMU_FN __rocemu_angle __rocemu_reduce_large(double x) {
  typedef __UINT64_TYPE__ Word;
  typedef unsigned __int128 Double;
  Word bits = __rocemu_bits(x), mantissa = (bits & 0xfffffffffffff) | 0x10000000000000;
  unsigned skipped = (unsigned)(bits >> 52) - 1075 + 62, index = skipped / 64, shift = skipped % 64;
  Word window[3];
  for (int i = 0; i < 3; ++i)
    window[i] = __rocemu_two_over_pi[index + i] << shift |
                __rocemu_two_over_pi[index + i + 1] >> 1 >> (63 - shift);
  // x / (pi/2), with 2 bits before the point and 126 after it.
  Double turns = ((Double)(mantissa * window[0]) << 64) + (Double)mantissa * window[1] +
                 ((Double)mantissa * window[2] >> 64);
  __INT64_TYPE__ high = (__INT64_TYPE__)(turns >> 62);
  Word low = (Word)turns << 2;
  __rocemu_wide fraction = __rocemu_sum((double)(high >> 21) * 0x1p-43,
                                        (double)((Word)high << 43 >> 11 | low >> 32) * 0x1p-96);
  fraction.low += (double)(unsigned)low * 0x1p-128;
  __rocemu_wide rest = __rocemu_product(fraction, __ROCEMU_RIGHT_ANGLE);
  __rocemu_angle angle = {(int)(turns >> 126) + (high < 0), rest.high + rest.low};
  return angle;
}

// x must not be negative.
__ROCEMU_FN __rocemu_angle __rocemu_reduce(double x) {
  __ROCEMU_AS_WRITTEN
  __rocemu_angle angle = {0, __ROCEMU_NAN};
  if (!(x < 0x1p30)) return x < __builtin_inf() ? __rocemu_reduce_large(x) : angle;
  double quarters = __builtin_rint(x * 0x1.45f306dc9c883p-1);
  double rest = __builtin_fma(-quarters, __ROCEMU_RIGHT_ANGLE.high, x);
  rest = __builtin_fma(-quarters, __ROCEMU_RIGHT_ANGLE.low, rest);
  angle.quarters = (int)quarters;
  angle.rest = __builtin_fma(quarters, 0x1.f1976b7ed8fbcp-110, rest);
  return angle;
}

// The angle x * pi, for x that is not negative.
__ROCEMU_FN __rocemu_angle __rocemu_reduce_half_turns(double x) {
  __rocemu_angle angle = {0, __ROCEMU_NAN};
  if (!(x < __builtin_inf())) return angle;
  double quarters = 2 * (x - 2 * __builtin_floor(x * .5)), whole = __builtin_rint(quarters);
  __rocemu_wide rest = __rocemu_product(__rocemu_pair(quarters - whole, 0), __ROCEMU_RIGHT_ANGLE);
  angle.quarters = (int)whole;
  angle.rest = rest.high + rest.low;
  return angle;
}

// The sine of an angle turned on by some more quarters, by Taylor series.
__ROCEMU_FN double __rocemu_sine(__rocemu_angle angle, int more_quarters) {
  double x = angle.rest, square = x * x;
  int quarters = angle.quarters + more_quarters;
  __ROCEMU_POLYNOMIAL(odd, square, 1. / 355687428096000, -1. / 1307674368000, 1. / 6227020800,
                      -1. / 39916800, 1. / 362880, -1. / 5040, 1. / 120, -1. / 6);
  __ROCEMU_POLYNOMIAL(even, square, 1. / 20922789888000, -1. / 87178291200, 1. / 479001600,
                      -1. / 3628800, 1. / 40320, -1. / 720, 1. / 24, -.5, 1);
  double value = quarters & 1 ? even : __builtin_fma(x * square, odd, x);
  return quarters & 2 ? 0 - value : value;
}

__ROCEMU_INLINE double __rocemu_times_sign(double value, double of) {
  return __builtin_signbit(of) ? -value : value;
}

__ROCEMU_FN double __rocemu_sin(double x) {
  return __rocemu_times_sign(__rocemu_sine(__rocemu_reduce(__builtin_fabs(x)), 0), x);
}

__ROCEMU_FN double __rocemu_cos(double x) {
  return __rocemu_sine(__rocemu_reduce(__builtin_fabs(x)), 1);
}

__ROCEMU_FN double __rocemu_tan(double x) {
  __rocemu_angle angle = __rocemu_reduce(__builtin_fabs(x));
  return __rocemu_times_sign(__rocemu_sine(angle, 0) / __rocemu_sine(angle, 1), x);
}

__ROCEMU_FN double __rocemu_sinpi(double x) {
  return __rocemu_times_sign(__rocemu_sine(__rocemu_reduce_half_turns(__builtin_fabs(x)), 0), x);
}

__ROCEMU_FN double __rocemu_cospi(double x) {
  return __rocemu_sine(__rocemu_reduce_half_turns(__builtin_fabs(x)), 1);
}

// atan x for x from 0 to 1: atan c + atan((x - c) / (1 + x c)), with c one of 0, 1/2 and 1.
__ROCEMU_FN double __rocemu_small_atan(double x) {
  double centre = .5 * __builtin_rint(2 * x), t = (x - centre) / __builtin_fma(x, centre, 1);
  __rocemu_wide start = centre == .5 ? __rocemu_pair(0x1.dac670561bb4fp-2, 0x1.a2b7f222f65e2p-56)
                                     : __rocemu_pair(.5 * centre * __ROCEMU_RIGHT_ANGLE.high,
                                                     .5 * centre * __ROCEMU_RIGHT_ANGLE.low);
  __ROCEMU_POLYNOMIAL(tail, t * t, -1. / 27, 1. / 25, -1. / 23, 1. / 21, -1. / 19, 1. / 17,
                      -1. / 15, 1. / 13, -1. / 11, 1. / 9, -1. / 7, 1. / 5, -1. / 3);
  return start.high + (t + __builtin_fma(t * t * t, tail, start.low));
}

__ROCEMU_FN double __rocemu_atan2(double y, double x) {
  if (x != x || y != y) return x + y;
  double rise = __builtin_fabs(y), run = __builtin_fabs(x);
  int steep = rise > run, backwards = __builtin_signbit(x) != 0;
  double ratio = (steep ? run : rise) / (steep ? rise : run);
  double angle = __rocemu_small_atan(rise == run ? rise != 0 : ratio);
  double quarters = steep ? 1 : 2 * backwards;
  if (steep != backwards) angle = -angle;
  angle = __builtin_fma(quarters, __ROCEMU_RIGHT_ANGLE.low, angle);
  return __builtin_copysign(__builtin_fma(quarters, __ROCEMU_RIGHT_ANGLE.high, angle), y);
}

__ROCEMU_FN double __rocemu_atan(double x) { return __rocemu_atan2(x, 1); }

__ROCEMU_FN double __rocemu_asin(double x) {
  return __rocemu_atan2(x, __builtin_sqrt(__builtin_fma(-x, x, 1)));
}

__ROCEMU_FN double __rocemu_acos(double x) {
  return __rocemu_atan2(__builtin_sqrt(__builtin_fma(-x, x, 1)), x);
}

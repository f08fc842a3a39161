// The maths functions that HIP has beyond C's: Bessel and inverse error functions, and norms.
#pragma once

#include "../math.h"
#include "hip_bits.h"

__ROCEMU_FN double __rocemu_erfcx(double x) {
  if (x > 26) {
    __ROCEMU_POLYNOMIAL(series, -.5 / (x * x), 2027025, 135135, 10395, 945, 105, 15, 3, 1, 1);
    return series * (M_2_SQRTPI / 2) / x;
  }
  __rocemu_wide square = __rocemu_product(__rocemu_pair(x, 0), __rocemu_pair(x, 0));
  return __rocemu_scaled_exp(square, 0) * __rocemu_erfc(x);
}

// Both by Newton's method. In the tail, that works on the logarithm, which is nearly a parabola.
__ROCEMU_FN double __rocemu_central_erfinv(double y) {
  double x = y / M_2_SQRTPI;
  for (int i = 0; i < 5; ++i) x += (y - __rocemu_small_erf(x)) * __rocemu_exp(x * x) / M_2_SQRTPI;
  return x;
}

__ROCEMU_FN double __rocemu_tail_erfcinv(double y) {
  if (!(y > 0)) return y == 0 ? __builtin_inf() : __ROCEMU_NAN;
  double goal = __rocemu_log(y), x = __builtin_sqrt(-goal);
  for (int i = 0; i < 6; ++i) {
    double scaled = __rocemu_erfcx(x);
    x += (__rocemu_log(scaled) - __builtin_fma(x, x, goal)) * scaled / M_2_SQRTPI;
  }
  return x;
}

__ROCEMU_FN double __rocemu_erfinv(double y) {
  if (y == 0) return y;
  double size = __builtin_fabs(y);
  return __builtin_copysign(size < .5 ? __rocemu_central_erfinv(size) : __rocemu_tail_erfcinv(1 - size), y);
}

__ROCEMU_FN double __rocemu_erfcinv(double y) {
  return y < .5 ? __rocemu_tail_erfcinv(y) : __rocemu_erfinv(1 - y);
}

__ROCEMU_INLINE double __rocemu_normcdfinv(double y) { return -M_SQRT2 * __rocemu_erfcinv(2 * y); }
__ROCEMU_INLINE double __rocemu_normcdf(double x) { return .5 * __rocemu_erfc(-x * M_SQRT1_2); }
__ROCEMU_INLINE double __rocemu_rcbrt(double x) { return 1 / __rocemu_cbrt(x); }

// The terms of the expansions for large x, for the order 0 or 1, summed by their place modulo 4.
struct __rocemu_hankel {
  double sums[4] = {1, 0, 0, 0};

  __ROCEMU_METHOD __rocemu_hankel(int order, double x) {
    double term = 1;
#pragma unroll
    for (int k = 1; k < 24; ++k)
      sums[k % 4] += term *= (4 * order - (2 * k - 1) * (2 * k - 1)) / (8. * k) / x;
  }
};

struct __rocemu_cylinder { double j, y; };

__ROCEMU_FN __rocemu_cylinder __rocemu_far_bessel(int order, double x) {
  __rocemu_hankel terms(order, x);
  double p = terms.sums[0] - terms.sums[2], q = terms.sums[1] - terms.sums[3];
  double sum = __rocemu_sin(x) + __rocemu_cos(x), difference = __rocemu_sin(x) - __rocemu_cos(x);
  double cosine = order ? difference : sum, sine = order ? -sum : difference;
  double scale = M_2_SQRTPI / 2 / __builtin_sqrt(x);
  return {scale * (p * cosine - q * sine), scale * (p * sine + q * cosine)};
}

// J and Y of an order n >= 0, at x > 0.
__ROCEMU_FN __rocemu_cylinder __rocemu_bessel(int n, double x) {
  __rocemu_cylinder zeroth = {1, 0}, first = {x / 2, 0};
  double nth = 1, euler_log = __rocemu_log(x) + (0.5772156649015329 - M_LN2), sums[2] = {};
  if (x > 25 && x > n) {
    zeroth = __rocemu_far_bessel(0, x), first = __rocemu_far_bessel(1, x);
  } else {
    if (x < 0x1p-30) {
      for (int k = 1; k <= n && nth; ++k) nth *= x / (2 * k);
    } else {  // Miller's recurrence runs downwards, and Neumann's series give Y.
      double above = 0, here = 1, norm = 0, top = __builtin_fmax(n, x);
      for (int k = top + 20 + __builtin_sqrt(40 * top); k; --k) {
        double below = 2 * k / x * here - above, weight = (k & 2 ? -2. : 2.) / k;
        if (k == n) nth = here;
        if (k % 2 == 0) norm += 2 * here, sums[0] += weight * here, sums[1] += weight * (below - above);
        double scale = __builtin_fabs(below) > 0x1p500 ? 0x1p-500 : 1;
        above = here * scale, here = below * scale;
        norm *= scale, nth *= scale, sums[0] *= scale, sums[1] *= scale;
      }
      norm += here;
      zeroth.j = here / norm, first.j = above / norm, nth /= norm, sums[0] /= norm, sums[1] /= norm;
    }
    zeroth.y = M_2_PI * (euler_log * zeroth.j - 2 * sums[0]);
    first.y = M_2_PI * (euler_log * first.j + sums[1]) - M_2_PI * zeroth.j / x;
  }
  for (int k = 1; k < n && __builtin_isfinite(first.y); ++k) {
    __rocemu_cylinder next = {2 * k / x * first.j - zeroth.j, 2 * k / x * first.y - zeroth.y};
    zeroth = first, first = next;
  }
  return n ? __rocemu_cylinder{x > 25 && x > n ? first.j : nth, first.y} : zeroth;
}

__ROCEMU_FN double __rocemu_jn(int n, double x) {
  if (x == 0 || !__builtin_isfinite(x)) return x != x ? x : x == 0 && n == 0;
  double size = __rocemu_bessel(abs(n), __builtin_fabs(x)).j;
  return n % 2 && (n < 0) != (x < 0) ? -size : size;
}

__ROCEMU_FN double __rocemu_yn(int n, double x) {
  if (!(x >= 0) || __builtin_isinf(x)) return x > 0 ? 0 : __ROCEMU_NAN;
  double size = x ? __rocemu_bessel(abs(n), x).y : -__builtin_inf();
  return n % 2 < 0 ? -size : size;
}

// I of the order 0 or 1, at x >= 0.
__ROCEMU_FN double __rocemu_modified_bessel(int order, double x) {
  if (x > 25) {
    if (x > 1000) return __builtin_inf();
    __rocemu_hankel terms(order, x);
    double series = terms.sums[0] + (terms.sums[2] - terms.sums[1] - terms.sums[3]);
    return __rocemu_scaled_exp(__rocemu_pair(x, 0), -8) * series / __builtin_sqrt(2 * M_PI * x) * 256;
  }
  double sum = 1;
  for (int k = 48; k; --k) sum = __builtin_fma(sum * x, x / (4 * k * (k + order)), 1);
  return order ? sum * (x / 2) : sum;
}

#define __ROCEMU_SPECIAL(name, parameters, formula)                     \
  __ROCEMU_YIELDING __ROCEMU_INLINE double name parameters(double) { return formula; } \
  __ROCEMU_YIELDING __ROCEMU_INLINE float name##f parameters(float) { return formula; }
#define __ROCEMU_X(T) (T x)
#define __ROCEMU_XY(T) (T x, T y)
#define __ROCEMU_XYZ(T) (T x, T y, T z)
#define __ROCEMU_XYZW(T) (T x, T y, T z, T w)
#define __ROCEMU_NX(T) (int n, T x)
#define __ROCEMU_XN(T) (T x, long n)
#define __ROCEMU_LIST(T) (int count, const T* values)
#define __ROCEMU_XY_QUOTIENT(T) (T x, T y, int* quotient)

template <class T>
__ROCEMU_FN double __rocemu_norm(int count, const T* values) {
  double length = 0;
  for (int i = 0; i < count; ++i) length = __rocemu_hypot(length, values[i]);
  return length;
}

// The quotient gets its sign and its last three bits.
__ROCEMU_FN double __rocemu_remquo(double x, double y, int* quotient) {
  double divisor = __builtin_fabs(y), left = __rocemu_fmod(__builtin_fabs(x), 8 * divisor);
  int count = __builtin_rint(left / divisor - __rocemu_remainder(left, y) / divisor);
  *quotient = (x < 0) != (y < 0) ? -(count & 7) : count & 7;
  return __rocemu_remainder(x, y);
}

#define __ROCEMU_SPECIAL_1(name) __ROCEMU_SPECIAL(name, __ROCEMU_X, __rocemu_##name(x))
__ROCEMU_SPECIAL_1(erfcx)
__ROCEMU_SPECIAL_1(erfinv)
__ROCEMU_SPECIAL_1(erfcinv)
__ROCEMU_SPECIAL_1(normcdf)
__ROCEMU_SPECIAL_1(normcdfinv)
__ROCEMU_SPECIAL_1(rcbrt)
__ROCEMU_SPECIAL(j0, __ROCEMU_X, __rocemu_jn(0, x))
__ROCEMU_SPECIAL(j1, __ROCEMU_X, __rocemu_jn(1, x))
__ROCEMU_SPECIAL(jn, __ROCEMU_NX, __rocemu_jn(n, x))
__ROCEMU_SPECIAL(y0, __ROCEMU_X, __rocemu_yn(0, x))
__ROCEMU_SPECIAL(y1, __ROCEMU_X, __rocemu_yn(1, x))
__ROCEMU_SPECIAL(yn, __ROCEMU_NX, __rocemu_yn(n, x))
__ROCEMU_SPECIAL(cyl_bessel_i0, __ROCEMU_X, __rocemu_modified_bessel(0, fabs(x)))
__ROCEMU_SPECIAL(cyl_bessel_i1, __ROCEMU_X, __builtin_copysign(__rocemu_modified_bessel(1, fabs(x)), x))
__ROCEMU_SPECIAL(rhypot, __ROCEMU_XY, 1 / __rocemu_hypot(x, y))
__ROCEMU_SPECIAL(norm3d, __ROCEMU_XYZ, __rocemu_hypot(__rocemu_hypot(x, y), z))
__ROCEMU_SPECIAL(rnorm3d, __ROCEMU_XYZ, 1 / norm3d(x, y, z))
__ROCEMU_SPECIAL(norm4d, __ROCEMU_XYZW, __rocemu_hypot(norm3d(x, y, z), w))
__ROCEMU_SPECIAL(rnorm4d, __ROCEMU_XYZW, 1 / norm4d(x, y, z, w))
__ROCEMU_SPECIAL(norm, __ROCEMU_LIST, __rocemu_norm(count, values))
__ROCEMU_SPECIAL(rnorm, __ROCEMU_LIST, 1 / __rocemu_norm(count, values))
__ROCEMU_SPECIAL(powi, __ROCEMU_XN, __rocemu_pow(x, n))
__ROCEMU_SPECIAL(scalbln, __ROCEMU_XN, ldexp(x, min(max(n, -9999), 9999)))
__ROCEMU_SPECIAL(remquo, __ROCEMU_XY_QUOTIENT, __rocemu_remquo(x, y, quotient))

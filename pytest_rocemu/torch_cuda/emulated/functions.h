// The functions of one element that torch has and C lacks.

template <class T> INLINE T greatest(T a, T b) { return a != a || a > b ? a : b; }
template <class T> INLINE T least(T a, T b) { return a != a || a < b ? a : b; }
template <class T> INLINE T logistic(T x) { return 1 / (1 + exp(-x)); }
template <class T> INLINE T soft_plus(T x) { return greatest<T>(x, 0) + log1p(exp(-fabs(x))); }
template <class T> INLINE T conjugate(T x) { return x; }
template <class T> INLINE Complex<T> conjugate(Complex<T> x) { return {x.re, -x.im}; }
template <class T> INLINE Complex<T> exp(Complex<T> x) { return Complex<T>(cos(x.im), sin(x.im)) * exp(x.re); }
template <class T> INLINE T phase(Complex<T> x) { return atan2(x.im, x.re); }
template <class T> INLINE T phase(T x) { return x != x ? x : x < 0 ? M_PI : 0; }

template <class T> INLINE auto magnitude(T x) {
  if constexpr (is_complex<T>) return hypot(x.re, x.im);
  else if constexpr (is_whole<T>) return T(x < 0 ? -x : x);
  else return fabs(x);
}

// The order of a sort, in which NaN is greatest.
template <class T> INLINE bool precedes(T a, T b) { return a < b || (a == a && b != b); }

template <class T> INLINE T truncated_remainder(T a, T b) {
  if constexpr (is_whole<T>) return a % b;
  else return fmod(a, b);
}

template <class T> INLINE T floored_remainder(T a, T b) {
  T rest = truncated_remainder(a, b);
  return rest && (rest < 0) != (b < 0) ? rest + b : rest;
}

template <class T> INLINE T floored_quotient(T a, T b) {
  if constexpr (is_whole<T>) {
    return a / b - (a % b && (a < 0) != (b < 0));
  } else {
    T rest = fmod(a, b), whole = rint((a - rest) / b) - (rest && (rest < 0) != (b < 0));
    return !b ? a / b : whole ? whole : copysign(T(0), a / b);
  }
}

template <class T> INLINE T power(T base, T exponent) {
  if constexpr (is_whole<T>) {
    if (exponent < 0) return base == 1 || base == -1 ? (exponent & 1 ? base : 1) : 0;
    unsigned long result = 1, factor = base;
    for (unsigned long left = exponent; left; left >>= 1, factor *= factor) result *= left & 1 ? factor : 1;
    return result;
  } else {
    return exponent == 2 ? base * base : exponent == 3 ? base * base * base : pow(base, exponent);
  }
}

template <class T> INLINE T common_divisor(T a, T b) {
  for (a = magnitude(a), b = magnitude(b); b;) {
    T rest = a % b;
    a = b, b = rest;
  }
  return a;
}

template <class T> INLINE T shifted_left(T x, T by) { return (unsigned long)by < 8 * sizeof(T) ? x << by : 0; }
template <class T> INLINE T shifted_right(T x, T by) {
  return (unsigned long)by < 8 * sizeof(T) ? x >> by : x < 0 ? -1 : 0;
}

template <class T> INLINE T log_of_sum(T a, T b) {
  return a == b && isinf(a) ? a : greatest(a, b) + log1p(exp(-fabs(a - b)));
}

// Both step up to where Stirling's series holds, and reflect what is negative.
INLINE double log_gamma(double x) {
  double z = x < 0 ? 1 - x : x, product = 1;
  for (; z < 12; z += 1) product *= z;
  double r = 1 / (z * z);
  double series = (1. / 12 - r * (1. / 360 - r * (1. / 1260 - r * (1. / 1680 - r / 1188)))) / z;
  double result = (z - .5) * log(z) - z + .5 * log(2 * M_PI) + series - log(product);
  if (x == 1 || x == 2) return 0;
  return isinf(x) ? INFINITY : x < 0 ? log(M_PI / fabs(sinpi(x))) - result : result;
}

INLINE double psi(double x) {
  double z = x < 0 ? 1 - x : x, steps = 0;
  for (; z < 12; z += 1) steps += 1 / z;
  double r = 1 / (z * z);
  double series = r * (1. / 12 - r * (1. / 120 - r * (1. / 252 - r * (1. / 240 - r / 132))));
  double result = log(z) - .5 / z - series - steps;
  return x >= 0 ? result : x == trunc(x) ? NAN : result - M_PI * cospi(x) / sinpi(x);
}

// Newton's method on log(erfc), which is nearly a parabola.
INLINE double inverse_erfc(double y) {
  if (!(y > 0 && y < 2)) return y == 0 ? INFINITY : y == 2 ? -INFINITY : NAN;
  double tail = y > 1 ? 2 - y : y, x = sqrt(-log(tail));
#pragma nounroll
  for (int step = 0; step < 6; step++) x += log(erfc(x) / tail) * erfc(x) * exp(x * x) / M_2_SQRTPI;
  return y > 1 ? -x : x;
}

INLINE double inverse_erf(double y) {
  if (fabs(y) < 1e-4) return y / M_2_SQRTPI * (1 + M_PI / 12 * y * y);
  return copysign(inverse_erfc(1 - fabs(y)), y);
}

// Philox 4x32-10: a stream of numbers for each element.
struct Random {
  unsigned long seed, offset;
  unsigned element, drawn = 0;

  INLINE unsigned long bits() {
    unsigned a = offset, b = offset >> 32, c = element, d = drawn++, key = seed, other = seed >> 32;
    for (int round = 0; round < 10; round++, key += 0x9E3779B9, other += 0xBB67AE85) {
      unsigned long first = 0xD2511F53ul * a, second = 0xCD9E8D57ul * c;
      a = second >> 32 ^ b ^ key, b = second, c = first >> 32 ^ d ^ other, d = first;
    }
    return (unsigned long)a << 32 | b;
  }
  // Above 0 and below 1.
  INLINE double uniform() { return ((bits() >> 12) + .5) * 0x1p-52; }
  INLINE double normal() { return sqrt(-2 * log(uniform())) * cospi(2 * uniform()); }
};

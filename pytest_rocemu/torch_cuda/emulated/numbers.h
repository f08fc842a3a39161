// torch's element types, and conversions between any two.
#include <assert.h>
#include <hip/hip_runtime.h>

#define INLINE __device__ inline __attribute__((always_inline))

template <class T> struct Complex {
  T re, im;
  INLINE Complex(T re = 0, T im = 0) : re(re), im(im) {}
  INLINE explicit operator bool() const { return re || im; }
  INLINE Complex operator-() const { return {-re, -im}; }
  INLINE friend bool operator==(Complex a, Complex b) { return a.re == b.re && a.im == b.im; }
  INLINE friend Complex operator+(Complex a, Complex b) { return {a.re + b.re, a.im + b.im}; }
  INLINE friend Complex operator-(Complex a, Complex b) { return a + -b; }
  INLINE friend Complex operator*(Complex a, Complex b) {
    return {a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
  }
  INLINE friend Complex operator/(Complex a, Complex b) {
    T scale = 1 / (fabs(b.re) + fabs(b.im));
    Complex small = b * scale;
    return a * scale * Complex(small.re, -small.im) * (1 / (small.re * small.re + small.im * small.im));
  }
};

// `nan` is the code of NaN. 0x80 means that there is no -0, and 0x7E that there are infinities.
template <int mantissa, int bias, int nan> struct Float8 {
  unsigned char bits;
  static constexpr int beyond = nan == 0x7E ? 0x7C : nan;
  static constexpr int overflow = nan == 0x7F ? 0x7E : beyond;  // That type saturates.

  INLINE explicit Float8(float x) {
    int exponent = max(int(__float_as_uint(x) >> 23 & 255) - 127, 1 - bias);
    int code = int(rintf(ldexpf(fabsf(x), mantissa - exponent))) + ((exponent + bias - 1) << mantissa);
    code = x != x ? nan | (nan != 0x80) : exponent > 16 ? overflow : min(code, overflow);
    bits = code | (__builtin_signbit(x) && (code || nan != 0x80) ? 0x80 : 0);
  }
  INLINE operator float() const {
    int code = bits & 0x7F, exponent = max(code >> mantissa, 1);
    float size = ldexpf(code - ((exponent - 1) << mantissa), exponent - bias - mantissa);
    if (nan == 0x80 ? bits == 0x80 : code >= beyond) size = nan == 0x7E && code == beyond ? INFINITY : NAN;
    return bits & 0x80 ? -size : size;
  }
};

template <class T> constexpr bool is_complex = false;
template <class T> constexpr bool is_complex<Complex<T>> = true;
template <class T> constexpr bool is_whole = __is_integral(T);
template <class T> constexpr bool is_narrow = !is_whole<T> && sizeof(T) < 4;

template <class To, class From> INLINE To convert(From x) {
  if constexpr (__is_same(To, From)) return x;
  else if constexpr (is_narrow<From>) return convert<To>(float(x));
  else if constexpr (__is_same(To, bool)) return bool(x);
  else if constexpr (is_complex<From> && is_complex<To>) return To(x.re, x.im);
  else if constexpr (is_complex<From>) return convert<To>(x.re);
  else if constexpr (is_narrow<To>) return To(float(x));
  else if constexpr (is_whole<To> && !is_whole<From> && sizeof(To) < 4) return To(int(x));
  else return To(x);
}

template <class To, class From> INLINE void put(To* place, From x) { *place = convert<To>(x); }

template <int size> struct Bits;
template <> struct Bits<1> { using Type = unsigned char; };
template <> struct Bits<2> { using Type = unsigned short; };
template <> struct Bits<4> { using Type = unsigned; };
template <> struct Bits<8> { using Type = unsigned long; };

// For a place that other threads may change too.
template <class T, class Change> INLINE void update(T* place, Change change) {
  using Raw = typename Bits<sizeof(T)>::Type;
  Raw seen = __atomic_load_n((Raw*)place, __ATOMIC_RELAXED), wanted;
  do wanted = __builtin_bit_cast(Raw, convert<T>(change(__builtin_bit_cast(T, seen))));
  while (!__atomic_compare_exchange_n((Raw*)place, &seen, wanted, false, __ATOMIC_RELAXED, __ATOMIC_RELAXED));
}

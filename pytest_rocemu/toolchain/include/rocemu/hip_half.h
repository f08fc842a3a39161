// __half, __hip_bfloat16 and their pairs. One template of each operation serves both formats.
#pragma once

#ifndef __ROCEMU_AMD_HEADERS  // Whole programs have AMD's own versions of these.
#include "hip_atomics.h"
#include "hip_math.h"
#include "hip_vectors.h"
#endif

#include "hip_rounding.h"

// As in ROCm, `data` is a half's value but a bfloat16's bits.
#define __ROCEMU_16_BIT_FLOAT(Scalar, Pair, Number, Data)                                    \
  struct Scalar##_raw { union { unsigned short x; Data data; }; };                           \
  struct Scalar {                                                                            \
    typedef Scalar __scalar;                                                                 \
    typedef Scalar __either;                                                                 \
    Data data;                                                                               \
    Scalar() = default;                                                                      \
    template <class T, char (*)[__is_arithmetic(T)] = nullptr>                               \
    __ROCEMU_METHOD constexpr Scalar(T x) : data(__builtin_bit_cast(Data, Number(x))) {}     \
    __ROCEMU_METHOD Scalar(Scalar##_raw raw) : data(raw.data) {}                             \
    __ROCEMU_METHOD constexpr operator float() const {                                       \
      return __builtin_bit_cast(Number, data);                                               \
    }                                                                                        \
    __ROCEMU_METHOD operator Scalar##_raw() const {                                          \
      return __builtin_bit_cast(Scalar##_raw, data);                                         \
    }                                                                                        \
  };                                                                                         \
  struct alignas(4) Pair {                                                                   \
    typedef Pair __pair;                                                                     \
    typedef Pair __either;                                                                   \
    typedef Number __vector __attribute__((ext_vector_type(2)));                             \
    Scalar x, y;                                                                             \
    Pair() = default;                                                                        \
    __ROCEMU_METHOD constexpr Pair(Scalar x, Scalar y) : x(x), y(y) {}                       \
    __ROCEMU_METHOD explicit Pair(__vector both) : x(both.x), y(both.y) {}                   \
  };                                                                                         \
  __ROCEMU_INLINE Number __rocemu_value(Scalar a) { return __builtin_bit_cast(Number, a); }  \
  __ROCEMU_INLINE Pair::__vector __rocemu_value(Pair a) {                                    \
    return {__rocemu_value(a.x), __rocemu_value(a.y)};                                       \
  }

__ROCEMU_16_BIT_FLOAT(__half, __half2, _Float16, _Float16)
__ROCEMU_16_BIT_FLOAT(__hip_bfloat16, __hip_bfloat162, __bf16, unsigned short)

// <hip/hip_fp16.h> opens this namespace, which lets a source still call a kernel `half`.
namespace __rocemu_short_names {
typedef __half half;
typedef __half2 half2;
typedef __hip_bfloat16 hip_bfloat16;
}  // namespace __rocemu_short_names

// Conversions.

#define __ROCEMU_CONVERSIONS(name, Scalar, Pair)                                                \
  __ROCEMU_INLINE Scalar __float2##name(float x) { return x; }                                  \
  __ROCEMU_INLINE Scalar __double2##name(double x) { return x; }                                \
  __ROCEMU_INLINE float __##name##2float(Scalar a) { return a; }                                \
  __ROCEMU_TO_FLOAT(__float2##name, float, Scalar, short)                                       \
  __ROCEMU_TO_FLOAT(__int2##name, int, Scalar, short)                                           \
  __ROCEMU_TO_NEAREST(__uint2##name, unsigned, Scalar)                                          \
  __ROCEMU_TO_NEAREST(__short2##name, short, Scalar)                                            \
  __ROCEMU_TO_NEAREST(__ushort2##name, unsigned short, Scalar)                                  \
  __ROCEMU_TO_NEAREST(__ll2##name, long long, Scalar)                                           \
  __ROCEMU_TO_INTEGER(__##name##2int, float, int)                                               \
  __ROCEMU_TO_INTEGER(__##name##2uint, float, unsigned)                                         \
  __ROCEMU_TO_INTEGER(__##name##2short, float, short)                                           \
  __ROCEMU_TO_INTEGER(__##name##2ushort, float, unsigned short)                                 \
  __ROCEMU_INLINE short __##name##_as_short(Scalar a) { return Scalar##_raw(a).x; }             \
  __ROCEMU_INLINE unsigned short __##name##_as_ushort(Scalar a) { return Scalar##_raw(a).x; }   \
  __ROCEMU_INLINE Scalar __ushort_as_##name(unsigned short x) { return Scalar##_raw{x}; }       \
  __ROCEMU_INLINE Scalar __short_as_##name(short x) { return __ushort_as_##name(x); }           \
  __ROCEMU_INLINE Pair make_##name##2(Scalar x, Scalar y) { return {x, y}; }                    \
  __ROCEMU_INLINE Pair __halves2##name##2(Scalar x, Scalar y) { return {x, y}; }                \
  __ROCEMU_INLINE Pair __##name##2##name##2(Scalar x) { return {x, x}; }                        \
  __ROCEMU_INLINE Pair __floats2##name##2_rn(float x, float y) { return {x, y}; }               \
  __ROCEMU_INLINE Pair __float2##name##2_rn(float x) { return {x, x}; }                         \
  __ROCEMU_INLINE Pair __float22##name##2_rn(float2 a) { return {a.x, a.y}; }                   \
  __ROCEMU_INLINE float2 __##name##22float2(Pair a) { return {a.x, a.y}; }                      \
  __ROCEMU_INLINE Scalar __low2##name(Pair a) { return a.x; }                                   \
  __ROCEMU_INLINE Scalar __high2##name(Pair a) { return a.y; }                                  \
  __ROCEMU_INLINE Pair __low2##name##2(Pair a) { return {a.x, a.x}; }                           \
  __ROCEMU_INLINE Pair __high2##name##2(Pair a) { return {a.y, a.y}; }                          \
  __ROCEMU_INLINE Pair __lows2##name##2(Pair a, Pair b) { return {a.x, b.x}; }                  \
  __ROCEMU_INLINE Pair __highs2##name##2(Pair a, Pair b) { return {a.y, b.y}; }                 \
  __ROCEMU_INLINE Pair __lowhigh2highlow(Pair a) { return {a.y, a.x}; }                         \
  __ROCEMU_INLINE float __low2float(Pair a) { return a.x; }                                     \
  __ROCEMU_INLINE float __high2float(Pair a) { return a.y; }
__ROCEMU_CONVERSIONS(half, __half, __half2)
__ROCEMU_CONVERSIONS(bfloat16, __hip_bfloat16, __hip_bfloat162)

// Arithmetic. Mixing a 16-bit float with another type gives a float, through its conversion.

#define __ROCEMU_FOR_EITHER template <class H, class = typename H::__either> __ROCEMU_INLINE
#define __ROCEMU_FOR_SCALAR template <class H, class = typename H::__scalar> __ROCEMU_INLINE
#define __ROCEMU_FOR_PAIR template <class H, class = typename H::__pair> __ROCEMU_INLINE
#define __ROCEMU_SAME typename H::__either

#define __ROCEMU_HALF_ARITHMETIC(name, op)                                                      \
  __ROCEMU_FOR_EITHER H operator op(H a, H b) {                                                 \
    return H(__rocemu_value(a) op __rocemu_value(b));                                           \
  }                                                                                             \
  __ROCEMU_FOR_EITHER H& operator op##=(H& a, __ROCEMU_SAME b) { return a = a op b; }           \
  __ROCEMU_FOR_SCALAR H __h##name(H a, __ROCEMU_SAME b) { return a op b; }                      \
  __ROCEMU_FOR_SCALAR H __h##name##_sat(H a, H b) { return fminf(fmaxf(a op b, 0), 1); }        \
  template <class T, class H, class = typename H::__scalar, char (*)[__is_arithmetic(T)] = nullptr> \
  __ROCEMU_INLINE H __h##name(T a, H b) { return H(a) op b; }                                   \
  __ROCEMU_FOR_PAIR H __h##name##2(H a, H b) { return a op b; }
__ROCEMU_HALF_ARITHMETIC(add, +)
__ROCEMU_HALF_ARITHMETIC(sub, -)
__ROCEMU_HALF_ARITHMETIC(mul, *)
__ROCEMU_HALF_ARITHMETIC(div, /)

__ROCEMU_FOR_PAIR H __h2div(H a, H b) { return a / b; }
__ROCEMU_FOR_EITHER H operator-(H a) { return H(-__rocemu_value(a)); }
__ROCEMU_FOR_SCALAR H __hneg(H a) { return -a; }
__ROCEMU_FOR_PAIR H __hneg2(H a) { return -a; }
__ROCEMU_FOR_SCALAR bool __hisnan(H a) { return isnan(float(a)); }
__ROCEMU_FOR_SCALAR bool __hisinf(H a) { return isinf(float(a)); }
__ROCEMU_FOR_PAIR bool operator==(H a, H b) { return a.x == b.x && a.y == b.y; }
__ROCEMU_FOR_PAIR bool operator!=(H a, H b) { return !(a == b); }

__ROCEMU_FOR_EITHER H __rocemu_fused(H a, H b, H c) {
  return H(__builtin_elementwise_fma(__rocemu_value(a), __rocemu_value(b), __rocemu_value(c)));
}
__ROCEMU_FOR_SCALAR H __hfma(H a, __ROCEMU_SAME b, __ROCEMU_SAME c) {
  return __rocemu_fused(a, b, c);
}
__ROCEMU_FOR_PAIR H __hfma2(H a, H b, H c) { return __rocemu_fused(a, b, c); }

#define __ROCEMU_HALF_BINARY(Result, name, expression)                          \
  __ROCEMU_FOR_SCALAR Result __h##name(H first, __ROCEMU_SAME second) {         \
    float a = first, b = second;                                                \
    return expression;                                                          \
  }                                                                             \
  __ROCEMU_FOR_PAIR H __h##name##2(H a, H b) { return {__h##name(a.x, b.x), __h##name(a.y, b.y)}; }
__ROCEMU_HALF_BINARY(H, min, fminf(a, b))
__ROCEMU_HALF_BINARY(H, max, fmaxf(a, b))

// Those that end in u hold for NaNs too. The __hb forms hold if both halves of a pair do.
#define __ROCEMU_HALF_TEST(name, expression)                                    \
  __ROCEMU_HALF_BINARY(bool, name, expression)                                  \
  __ROCEMU_FOR_PAIR bool __hb##name##2(H a, H b) { return __h##name(a.x, b.x) && __h##name(a.y, b.y); }
#define __ROCEMU_HALF_COMPARISON(name, expression) \
  __ROCEMU_HALF_TEST(name, expression) __ROCEMU_HALF_TEST(name##u, a != a || b != b || expression)
__ROCEMU_HALF_COMPARISON(eq, a == b)
__ROCEMU_HALF_COMPARISON(ne, a < b || a > b)
__ROCEMU_HALF_COMPARISON(lt, a < b)
__ROCEMU_HALF_COMPARISON(le, a <= b)
__ROCEMU_HALF_COMPARISON(gt, a > b)
__ROCEMU_HALF_COMPARISON(ge, a >= b)

#define __ROCEMU_HALF_UNARY(scalar_name, pair_name, function)                  \
  __ROCEMU_FOR_SCALAR H scalar_name(H a) { return function(float(a)); }        \
  __ROCEMU_FOR_PAIR H pair_name(H a) { return {scalar_name(a.x), scalar_name(a.y)}; }
#define __ROCEMU_HALF_MATHS(name) __ROCEMU_HALF_UNARY(h##name, h2##name, name##f)
__ROCEMU_HALF_UNARY(__habs, __habs2, fabsf)
__ROCEMU_HALF_UNARY(hrcp, h2rcp, __frcp_rn)
__ROCEMU_FLOAT_BUILT_IN_1(__ROCEMU_HALF_MATHS)
__ROCEMU_HALF_MATHS(sqrt)
__ROCEMU_HALF_MATHS(rsqrt)
__ROCEMU_HALF_MATHS(sin)
__ROCEMU_HALF_MATHS(cos)
__ROCEMU_HALF_MATHS(tanh)
__ROCEMU_HALF_MATHS(floor)
__ROCEMU_HALF_MATHS(ceil)
__ROCEMU_HALF_MATHS(trunc)
__ROCEMU_HALF_MATHS(rint)

// ROCm has no atomicAdd for these types, so sources bring their own, which win over a template.
#define __ROCEMU_HALF_ATOMIC(H)                                                                  \
  template <class = void>                                                                        \
  __ROCEMU_INLINE H atomicAdd(H* address, H value) {                                             \
    auto number = __rocemu_value(value);                                                         \
    return H(__scoped_atomic_fetch_add((decltype(number)*)address, number, __ATOMIC_RELAXED,     \
                                       __MEMORY_SCOPE_DEVICE));                                  \
  }
__ROCEMU_HALF_ATOMIC(__half)
__ROCEMU_HALF_ATOMIC(__hip_bfloat16)

__ROCEMU_FOR_PAIR H __rocemu_add_pair(H* address, H value) {
  for (H seen = {0, 0};;) {
    H old = atomicCAS(address, seen, seen + value);
    if (__builtin_bit_cast(int, old) == __builtin_bit_cast(int, seen)) return old;
    seen = old;
  }
}
template <class = void>
__ROCEMU_INLINE __half2 atomicAdd(__half2* address, __half2 value) {
  return __rocemu_add_pair(address, value);
}
template <class = void>
__ROCEMU_INLINE __hip_bfloat162 atomicAdd(__hip_bfloat162* address, __hip_bfloat162 value) {
  return __rocemu_add_pair(address, value);
}

// The functions of 16-bit floats, written once for both formats.
//
// H is a format's scalar and P its pair. Each has __value(), in which it computes, and
// __nearest(value). PREFIX goes before the functions that ROCm has, and the others always yield.
#pragma once

#include "common.h"

#define __ROCEMU_16_BIT_CONVERSIONS(PREFIX, name, H, P)                                            \
  PREFIX __ROCEMU_INLINE H __float2##name(float x) { return H::__nearest(x); }                     \
  PREFIX __ROCEMU_INLINE H __float2##name##_rn(float x) { return H::__nearest(x); }                \
  __ROCEMU_YIELDING __ROCEMU_INLINE H __double2##name(double x) { return H::__nearest(x); }        \
  PREFIX __ROCEMU_INLINE float __##name##2float(H a) { return a.__value(); }                       \
  PREFIX __ROCEMU_INLINE short __##name##_as_short(H a) { return __builtin_bit_cast(short, a); }   \
  PREFIX __ROCEMU_INLINE unsigned short __##name##_as_ushort(H a) { return __##name##_as_short(a); } \
  PREFIX __ROCEMU_INLINE H __short_as_##name(short x) { return __builtin_bit_cast(H, x); }         \
  PREFIX __ROCEMU_INLINE H __ushort_as_##name(unsigned short x) { return __short_as_##name(x); }   \
  PREFIX __ROCEMU_INLINE P make_##name##2(H x, H y) { return {x, y}; }                             \
  PREFIX __ROCEMU_INLINE P __halves2##name##2(H x, H y) { return {x, y}; }                         \
  PREFIX __ROCEMU_INLINE P __##name##2##name##2(H x) { return {x, x}; }                            \
  PREFIX __ROCEMU_INLINE P __floats2##name##2_rn(float x, float y) {                               \
    return {H::__nearest(x), H::__nearest(y)};                                                     \
  }                                                                                                \
  PREFIX __ROCEMU_INLINE P __float2##name##2_rn(float x) { return __floats2##name##2_rn(x, x); }   \
  PREFIX __ROCEMU_INLINE P __float22##name##2_rn(float2 a) { return __floats2##name##2_rn(a.x, a.y); } \
  PREFIX __ROCEMU_INLINE float2 __##name##22float2(P a) {                                          \
    return make_float2(a.x.__value(), a.y.__value());                                              \
  }                                                                                                \
  PREFIX __ROCEMU_INLINE H __low2##name(P a) { return a.x; }                                       \
  PREFIX __ROCEMU_INLINE H __high2##name(P a) { return a.y; }                                      \
  PREFIX __ROCEMU_INLINE P __low2##name##2(P a) { return {a.x, a.x}; }                             \
  PREFIX __ROCEMU_INLINE P __high2##name##2(P a) { return {a.y, a.y}; }                            \
  PREFIX __ROCEMU_INLINE P __lows2##name##2(P a, P b) { return {a.x, b.x}; }                       \
  PREFIX __ROCEMU_INLINE P __highs2##name##2(P a, P b) { return {a.y, b.y}; }                      \
  PREFIX __ROCEMU_INLINE P __lowhigh2highlow(P a) { return {a.y, a.x}; }                           \
  PREFIX __ROCEMU_INLINE float __low2float(P a) { return a.x.__value(); }                          \
  PREFIX __ROCEMU_INLINE float __high2float(P a) { return a.y.__value(); }                         \
  __ROCEMU_16_BIT_DIRECTED(PREFIX, __float2##name, H)

#ifndef __HIP__
#define __ROCEMU_16_BIT_DIRECTED(PREFIX, name, H)
#else

#include "rounding.h"

template <class H>
__ROCEMU_INLINE H __rocemu_directed_16(float x, bool up) {
  H nearest = H::__nearest(x);
  return __rocemu_stepped<short>(nearest, float(nearest.__value()), x, up);
}

#define __ROCEMU_16_BIT_DIRECTED(PREFIX, name, H)                                              \
  PREFIX __ROCEMU_INLINE H name##_rd(float x) { return __rocemu_directed_16<H>(x, false); }    \
  PREFIX __ROCEMU_INLINE H name##_ru(float x) { return __rocemu_directed_16<H>(x, true); }     \
  PREFIX __ROCEMU_INLINE H name##_rz(float x) { return __rocemu_directed_16<H>(x, x < 0); }

// Operators deduce their type, so a scalar that meets another type becomes a float.
#define __ROCEMU_FOR(H) template <class T, __ROCEMU_ONLY_IF(__is_same(T, H))> __ROCEMU_INLINE
#define __ROCEMU_ARITHMETIC_OPERATOR(H, op)                                                    \
  __ROCEMU_FOR(H) T operator op(T a, T b) { return T::__nearest(a.__value() op b.__value()); } \
  __ROCEMU_FOR(H) T& operator op##=(T& a, H b) { return a = a op b; }
#define __ROCEMU_STEP_OPERATOR(H, op, step)                                              \
  __ROCEMU_FOR(H) T& operator op(T& a) { return a = T::__nearest(a.__value() + step); }  \
  __ROCEMU_FOR(H) T operator op(T& a, int) { T old = a; return op a, old; }
#define __ROCEMU_ARITHMETIC_OPERATORS(H)                                  \
  __ROCEMU_ARITHMETIC_OPERATOR(H, +) __ROCEMU_ARITHMETIC_OPERATOR(H, -)   \
  __ROCEMU_ARITHMETIC_OPERATOR(H, *) __ROCEMU_ARITHMETIC_OPERATOR(H, /)   \
  __ROCEMU_STEP_OPERATOR(H, ++, 1) __ROCEMU_STEP_OPERATOR(H, --, -1)      \
  __ROCEMU_FOR(H) T operator+(T a) { return a; }                          \
  __ROCEMU_FOR(H) T operator-(T a) { return T::__nearest(-a.__value()); } \
  __ROCEMU_FOR(H) bool operator!=(T a, T b) { return !(a == b); }
#define __ROCEMU_COMPARISON_OPERATOR(H, P, op)                                        \
  __ROCEMU_FOR(H) bool operator op(T a, T b) { return a.__value() op b.__value(); }   \
  __ROCEMU_FOR(P) bool operator op(T a, T b) { return a.x op b.x && a.y op b.y; }
#define __ROCEMU_16_BIT_OPERATORS(H, P, pair_is_at_most)                            \
  __ROCEMU_COMPARISON_OPERATOR(H, P, ==)                                            \
  __ROCEMU_COMPARISON_OPERATOR(H, P, <) __ROCEMU_COMPARISON_OPERATOR(H, P, >)       \
  __ROCEMU_FOR(H) bool operator<=(T a, T b) { return a.__value() <= b.__value(); }  \
  __ROCEMU_FOR(H) bool operator>=(T a, T b) { return b <= a; }                      \
  __ROCEMU_FOR(P) bool operator<=(T a, T b) { return pair_is_at_most; }             \
  __ROCEMU_FOR(P) bool operator>=(T a, T b) { return b <= a; }                      \
  __ROCEMU_ARITHMETIC_OPERATORS(H) __ROCEMU_ARITHMETIC_OPERATORS(P)

template <class H>
__ROCEMU_INLINE H __rocemu_clamped(H a) {
  return a.__value() < 0 ? H::__nearest(0) : a.__value() > 1 ? H::__nearest(1) : a;
}
template <class P>
__ROCEMU_INLINE P __rocemu_both_clamped(P a) { return {__rocemu_clamped(a.x), __rocemu_clamped(a.y)}; }

#define __ROCEMU_16_BIT_FORMS(PREFIX, H, P, name, formula, PARAMETERS, ...)                       \
  PREFIX __ROCEMU_INLINE H __h##name(PARAMETERS(H)) { return H::__nearest(formula); }             \
  PREFIX __ROCEMU_INLINE P __h##name##2(PARAMETERS(P)) { return P::__nearest(formula); }          \
  PREFIX __ROCEMU_INLINE H __h##name##_sat(PARAMETERS(H)) {                                       \
    return __rocemu_clamped(__h##name(__VA_ARGS__));                                              \
  }                                                                                               \
  PREFIX __ROCEMU_INLINE P __h##name##2_sat(PARAMETERS(P)) {                                      \
    return __rocemu_both_clamped(__h##name##2(__VA_ARGS__));                                      \
  }
#define __ROCEMU_TWO(T) T a, T b
#define __ROCEMU_THREE(T) T a, T b, T c

// The _rn forms are never fused with a neighbour.
#define __ROCEMU_16_BIT_ARITHMETIC(PREFIX, H, P, name, op)                                   \
  __ROCEMU_16_BIT_FORMS(PREFIX, H, P, name, a.__value() op b.__value(), __ROCEMU_TWO, a, b)  \
  __ROCEMU_16_BIT_UNFUSED(H, __h##name##_rn, op) __ROCEMU_16_BIT_UNFUSED(P, __h##name##2_rn, op)
#define __ROCEMU_16_BIT_UNFUSED(T, name, op)                                     \
  __ROCEMU_YIELDING __ROCEMU_INLINE T name(T a, T b) {                           \
    _Pragma("clang fp contract(off)") return T::__nearest(a.__value() op b.__value()); \
  }

#define __ROCEMU_16_BIT_CHOICE(PREFIX, H, P, name)                                                \
  PREFIX __ROCEMU_INLINE H __h##name(H a, H b) {                                                  \
    return H::__nearest(__builtin_f##name##f(a.__value(), b.__value()));                          \
  }                                                                                               \
  PREFIX __ROCEMU_INLINE H __h##name##_nan(H a, H b) {                                            \
    return __hisnan(a) ? a : __hisnan(b) ? b : __h##name(a, b);                                   \
  }                                                                                               \
  __ROCEMU_YIELDING __ROCEMU_INLINE P __h##name##2(P a, P b) {                                    \
    return {__h##name(a.x, b.x), __h##name(a.y, b.y)};                                            \
  }

// The __hb forms hold if both halves of a pair do.
#define __ROCEMU_16_BIT_TEST(PREFIX, H, P, name, formula)                                         \
  PREFIX __ROCEMU_INLINE bool __h##name(H first, H second) {                                      \
    auto a = first.__value(), b = second.__value();                                               \
    return formula;                                                                               \
  }                                                                                               \
  PREFIX __ROCEMU_INLINE P __h##name##2(P a, P b) {                                               \
    return {H::__nearest(__h##name(a.x, b.x)), H::__nearest(__h##name(a.y, b.y))};                \
  }                                                                                               \
  PREFIX __ROCEMU_INLINE bool __hb##name##2(P a, P b) {                                           \
    return __h##name(a.x, b.x) && __h##name(a.y, b.y);                                            \
  }
// Those that end in u hold for NaNs too. In ROCm, so does __hne.
#define __ROCEMU_16_BIT_COMPARISON(PREFIX, H, P, name, op) \
  __ROCEMU_16_BIT_TEST(PREFIX, H, P, name, a op b)         \
  __ROCEMU_16_BIT_TEST(PREFIX, H, P, name##u, a != a || b != b || a op b)

#define __ROCEMU_16_BIT_CLASS(PREFIX, H, P, name)                                                \
  PREFIX __ROCEMU_INLINE bool __h##name(H a) { return __builtin_##name(float(a.__value())); }    \
  PREFIX __ROCEMU_INLINE P __h##name##2(P a) {                                                   \
    return {H::__nearest(__h##name(a.x)), H::__nearest(__h##name(a.y))};                         \
  }

#define __ROCEMU_16_BIT_UNARY(START, H, P, scalar, pair, function)                      \
  START H scalar(H a) { return H::__nearest(function(float(a.__value()))); }            \
  START P pair(P a) { return {scalar(a.x), scalar(a.y)}; }
#define __ROCEMU_16_BIT_MATHS(PREFIX, H, P, name) \
  __ROCEMU_16_BIT_UNARY(PREFIX __ROCEMU_ON_GPU, H, P, h##name, h2##name, name##f)

// AMD's templates for the _sync forms find these.
#ifdef __ROCEMU_KERNELS_ALONE
#define __ROCEMU_16_BIT_SHUFFLE(T, name, Lane)
#else
#define __ROCEMU_16_BIT_SHUFFLE(T, name, Lane)                                           \
  __ROCEMU_YIELDING __ROCEMU_ON_GPU T name(T value, Lane lane, int width = warpSize) {   \
    int bits = 0;                                                                        \
    __builtin_memcpy(&bits, &value, sizeof value);                                       \
    bits = name(bits, lane, width);                                                      \
    __builtin_memcpy((void*)&value, &bits, sizeof value);                                \
    return value;                                                                        \
  }
#endif

template <class Bits, class T>
__ROCEMU_ON_GPU T __rocemu_add_atomically(T* address, T value) {
  Bits old = __hip_atomic_load((Bits*)address, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT);
  for (;;) {
    T sum = T::__nearest(__builtin_bit_cast(T, old).__value() + value.__value());
    if (__hip_atomic_compare_exchange_strong((Bits*)address, &old, __builtin_bit_cast(Bits, sum),
                                             __ATOMIC_RELAXED, __ATOMIC_RELAXED,
                                             __HIP_MEMORY_SCOPE_AGENT))
      return __builtin_bit_cast(T, old);
  }
}

#define __ROCEMU_16_BIT_LOAD(T, name) \
  __ROCEMU_YIELDING __ROCEMU_INLINE T name(const T* address) { return *address; }
#define __ROCEMU_16_BIT_ATOMIC(T, Bits, name)                         \
  __ROCEMU_YIELDING __ROCEMU_ON_GPU T name(T* address, T value) {     \
    return __rocemu_add_atomically<Bits>(address, value);             \
  }
#define __ROCEMU_16_BIT_MOVES(T, Bits)                                                         \
  __ROCEMU_16_BIT_LOAD(T, __ldg) __ROCEMU_16_BIT_LOAD(T, __ldca)                               \
  __ROCEMU_16_BIT_LOAD(T, __ldcg) __ROCEMU_16_BIT_LOAD(T, __ldcs)                              \
  __ROCEMU_16_BIT_SHUFFLE(T, __shfl, int) __ROCEMU_16_BIT_SHUFFLE(T, __shfl_xor, int)          \
  __ROCEMU_16_BIT_SHUFFLE(T, __shfl_up, unsigned) __ROCEMU_16_BIT_SHUFFLE(T, __shfl_down, unsigned) \
  __ROCEMU_16_BIT_ATOMIC(T, Bits, atomicAdd) __ROCEMU_16_BIT_ATOMIC(T, Bits, unsafeAtomicAdd)

#define __ROCEMU_16_BIT_FUNCTIONS(PREFIX, H, P)                                                   \
  __ROCEMU_16_BIT_ARITHMETIC(PREFIX, H, P, add, +) __ROCEMU_16_BIT_ARITHMETIC(PREFIX, H, P, sub, -) \
  __ROCEMU_16_BIT_ARITHMETIC(PREFIX, H, P, mul, *) __ROCEMU_16_BIT_ARITHMETIC(PREFIX, H, P, div, /) \
  PREFIX __ROCEMU_INLINE P __h2div(P a, P b) { return __hdiv2(a, b); }                            \
  __ROCEMU_16_BIT_FORMS(PREFIX, H, P, fma,                                                        \
                        __builtin_elementwise_fma(a.__value(), b.__value(), c.__value()),         \
                        __ROCEMU_THREE, a, b, c)                                                  \
  __ROCEMU_16_BIT_CLASS(PREFIX, H, P, isnan) __ROCEMU_16_BIT_CLASS(PREFIX, H, P, isinf)           \
  __ROCEMU_16_BIT_CHOICE(PREFIX, H, P, min) __ROCEMU_16_BIT_CHOICE(PREFIX, H, P, max)             \
  __ROCEMU_16_BIT_COMPARISON(PREFIX, H, P, eq, ==) __ROCEMU_16_BIT_COMPARISON(PREFIX, H, P, ne, !=) \
  __ROCEMU_16_BIT_COMPARISON(PREFIX, H, P, lt, <) __ROCEMU_16_BIT_COMPARISON(PREFIX, H, P, le, <=) \
  __ROCEMU_16_BIT_COMPARISON(PREFIX, H, P, gt, >) __ROCEMU_16_BIT_COMPARISON(PREFIX, H, P, ge, >=) \
  __ROCEMU_16_BIT_UNARY(PREFIX __ROCEMU_INLINE, H, P, __hneg, __hneg2, -)                         \
  __ROCEMU_16_BIT_UNARY(PREFIX __ROCEMU_INLINE, H, P, __habs, __habs2, __builtin_fabsf)           \
  __ROCEMU_16_BIT_UNARY(PREFIX __ROCEMU_INLINE, H, P, hrcp, h2rcp, 1 /)                           \
  __ROCEMU_16_BIT_MATHS(PREFIX, H, P, exp) __ROCEMU_16_BIT_MATHS(PREFIX, H, P, log)               \
  __ROCEMU_16_BIT_MATHS(PREFIX, H, P, exp2) __ROCEMU_16_BIT_MATHS(PREFIX, H, P, log2)             \
  __ROCEMU_16_BIT_MATHS(PREFIX, H, P, exp10) __ROCEMU_16_BIT_MATHS(PREFIX, H, P, log10)           \
  __ROCEMU_16_BIT_MATHS(PREFIX, H, P, sqrt) __ROCEMU_16_BIT_MATHS(PREFIX, H, P, rsqrt)            \
  __ROCEMU_16_BIT_MATHS(PREFIX, H, P, sin) __ROCEMU_16_BIT_MATHS(PREFIX, H, P, cos)               \
  __ROCEMU_16_BIT_MATHS(PREFIX, H, P, floor) __ROCEMU_16_BIT_MATHS(PREFIX, H, P, ceil)            \
  __ROCEMU_16_BIT_MATHS(PREFIX, H, P, trunc) __ROCEMU_16_BIT_MATHS(PREFIX, H, P, rint)            \
  __ROCEMU_16_BIT_MATHS(__ROCEMU_YIELDING, H, P, tanh)                                            \
  __ROCEMU_16_BIT_MOVES(H, unsigned short) __ROCEMU_16_BIT_MOVES(P, unsigned)

#endif

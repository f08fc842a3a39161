// HIP's fast and explicitly rounded maths intrinsics.
#pragma once

#include "../math.h"

__ROCEMU_INLINE float __expf(float x) { return __builtin_amdgcn_exp2f(float(M_LOG2E) * x); }
__ROCEMU_INLINE float __exp10f(float x) { return __builtin_amdgcn_exp2f(3.3219281f * x); }
__ROCEMU_INLINE float __log2f(float x) { return __builtin_amdgcn_logf(x); }
__ROCEMU_INLINE float __logf(float x) { return __builtin_logf(x); }
__ROCEMU_INLINE float __log10f(float x) { return __builtin_log10f(x); }
__ROCEMU_INLINE float __powf(float x, float y) { return powf(x, y); }
__ROCEMU_INLINE float __sinf(float x) { return __builtin_sinf(x); }
__ROCEMU_INLINE float __cosf(float x) { return __builtin_cosf(x); }
__ROCEMU_INLINE float __tanf(float x) { return __sinf(x) * __builtin_amdgcn_rcpf(__cosf(x)); }
__ROCEMU_INLINE void __sincosf(float x, float* sine, float* cosine) {
  *sine = __sinf(x), *cosine = __cosf(x);
}
__ROCEMU_INLINE float __fdividef(float x, float y) { return x / y; }
__ROCEMU_INLINE float fdividef(float x, float y) { return x / y; }
__ROCEMU_INLINE float __saturatef(float x) { return fminf(fmaxf(x, 0), 1); }
__ROCEMU_INLINE float __frsqrt_rn(float x) { return rsqrt(double(x)); }
__ROCEMU_INLINE float __fmaf_rn(float a, float b, float c) { return fmaf(a, b, c); }
__ROCEMU_INLINE double __fma_rn(double a, double b, double c) { return fma(a, b, c); }

#define __ROCEMU_RELATION(name)     \
  template <class A, class B>       \
  __ROCEMU_INLINE bool name(A x, B y) { return __builtin_##name(x, y); }
__ROCEMU_RELATION(isgreater)
__ROCEMU_RELATION(isgreaterequal)
__ROCEMU_RELATION(isless)
__ROCEMU_RELATION(islessequal)
__ROCEMU_RELATION(islessgreater)
__ROCEMU_RELATION(isunordered)

enum { FP_NAN, FP_INFINITE, FP_ZERO, FP_SUBNORMAL, FP_NORMAL };
template <class T>
__ROCEMU_INLINE int fpclassify(T x) {
  return __builtin_fpclassify(FP_NAN, FP_INFINITE, FP_NORMAL, FP_SUBNORMAL, FP_ZERO, x);
}

#define __ROCEMU_TO_NEAREST_EVEN(T, prefix)                                         \
  __ROCEMU_INLINE T prefix##add_rn(T x, T y) { __ROCEMU_AS_WRITTEN return x + y; }  \
  __ROCEMU_INLINE T prefix##sub_rn(T x, T y) { __ROCEMU_AS_WRITTEN return x - y; }  \
  __ROCEMU_INLINE T prefix##mul_rn(T x, T y) { __ROCEMU_AS_WRITTEN return x * y; }  \
  __ROCEMU_INLINE T prefix##div_rn(T x, T y) { __ROCEMU_AS_WRITTEN return x / y; }  \
  __ROCEMU_INLINE T prefix##rcp_rn(T x) { __ROCEMU_AS_WRITTEN return 1 / x; }       \
  __ROCEMU_INLINE T prefix##sqrt_rn(T x) { return sqrt(x); }
__ROCEMU_TO_NEAREST_EVEN(float, __f)
__ROCEMU_TO_NEAREST_EVEN(double, __d)

// Complex numbers, as pairs of floats or doubles. C can use them too.
#pragma once

#include "rocemu/common.h"

#define __ROCEMU_COMPLEX(Z, T, f)                                                                \
  __ROCEMU_INLINE Z make_##Z(T real, T imaginary) {                                              \
    Z z = {real, imaginary};                                                                     \
    return z;                                                                                    \
  }                                                                                              \
  __ROCEMU_INLINE T hipCreal##f(Z z) { return z.x; }                                             \
  __ROCEMU_INLINE T hipCimag##f(Z z) { return z.y; }                                             \
  __ROCEMU_INLINE Z hipConj##f(Z z) { return make_##Z(z.x, -z.y); }                              \
  __ROCEMU_INLINE T hipCsqabs##f(Z z) { return z.x * z.x + z.y * z.y; }                          \
  __ROCEMU_INLINE T hipCabs##f(Z z) { return __builtin_sqrt##f(hipCsqabs##f(z)); }               \
  __ROCEMU_INLINE Z hipCadd##f(Z a, Z b) { return make_##Z(a.x + b.x, a.y + b.y); }              \
  __ROCEMU_INLINE Z hipCsub##f(Z a, Z b) { return make_##Z(a.x - b.x, a.y - b.y); }              \
  __ROCEMU_INLINE Z hipCmul##f(Z a, Z b) {                                                       \
    return make_##Z(a.x * b.x - a.y * b.y, a.y * b.x + a.x * b.y);                               \
  }                                                                                              \
  __ROCEMU_INLINE Z hipCdiv##f(Z a, Z b) {                                                       \
    Z turned = hipCmul##f(a, hipConj##f(b));                                                     \
    return make_##Z(turned.x / hipCsqabs##f(b), turned.y / hipCsqabs##f(b));                     \
  }                                                                                              \
  __ROCEMU_INLINE Z hipCfma##f(Z a, Z b, Z c) {                                                  \
    return make_##Z(a.x * b.x + c.x - a.y * b.y, a.y * b.x + c.y + a.x * b.y);                   \
  }

typedef float2 hipFloatComplex, hipComplex;
typedef double2 hipDoubleComplex;
__ROCEMU_COMPLEX(hipFloatComplex, float, f)
__ROCEMU_COMPLEX(hipDoubleComplex, double, )

__ROCEMU_INLINE hipComplex make_hipComplex(float real, float imaginary) {
  return make_hipFloatComplex(real, imaginary);
}
__ROCEMU_INLINE hipFloatComplex hipComplexDoubleToFloat(hipDoubleComplex z) {
  return make_hipFloatComplex(z.x, z.y);
}
__ROCEMU_INLINE hipDoubleComplex hipComplexFloatToDouble(hipFloatComplex z) {
  return make_hipDoubleComplex(z.x, z.y);
}

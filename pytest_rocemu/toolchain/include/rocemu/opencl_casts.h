// What OpenCL C's convert_, vload and vstore functions do. `preamble.py` spells out their names.
#pragma once

#include "opencl_elements.h"

#define __ROCEMU_IS_FLOAT(a) (__builtin_classify_type(a) == __builtin_classify_type(0.f))

// `rounding` is roundeven, trunc, ceil or floor. Integers need none.
#define __ROCEMU_ROUNDED(a, rounding)                                                         \
  __builtin_choose_expr(                                                                      \
      __ROCEMU_IS_FLOAT(a),                                                                   \
      __builtin_elementwise_##rounding(__builtin_choose_expr(__ROCEMU_IS_FLOAT(a), a, 0.f)), a)

#define __ROCEMU_CONVERT(Result, x, rounding) \
  __ROCEMU_MAP_AS((Result)0, x, 0, 0, __ROCEMU_ROUNDED(__ROCEMU_AT(__x), rounding))

#define __ROCEMU_SATURATE(Result, T, low, high, x, rounding)                        \
  __ROCEMU_MAP_AS((Result)0, x, 0, 0, ({                                            \
    __auto_type __whole = __ROCEMU_ROUNDED(__ROCEMU_AT(__x), rounding);             \
    __whole > 0   ? (__whole >= high ? (T)high : (T)__whole)                        \
    : __whole < 0 ? (__whole <= low ? (T)low : (T)__whole)                          \
                  : (T)0;                                                           \
  }))

// Vector loads and stores need only their elements' alignment. Vectors start `step` elements apart.

#define __ROCEMU_LOAD(T, count, step, index, address)                                    \
  ({                                                                                     \
    __auto_type __from = (address) + (size_t)(index) * step;                             \
    T __attribute__((ext_vector_type(count))) __loaded;                                  \
    _Pragma("unroll") for (int __i = 0; __i < count; ++__i) __loaded[__i] = __from[__i]; \
    __loaded;                                                                            \
  })
#define __ROCEMU_STORE(count, step, value, index, address)                             \
  ({                                                                                   \
    __auto_type __stored = (value);                                                    \
    __auto_type __to = (address) + (size_t)(index) * step;                             \
    _Pragma("unroll") for (int __i = 0; __i < count; ++__i) __to[__i] = __stored[__i]; \
  })
#define vload_half(index, address) ((float)(address)[index])
#define vstore_half(value, index, address) ((void)((address)[index] = (half)(value)))
#define vstore_half_rte vstore_half

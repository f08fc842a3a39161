// Applies an expression to each element of scalars and vectors of any type.
#pragma once

// Only ever used in typeof: gives a value's element type and count, as a pointer to an array.
#define __ROCEMU_SHAPE(T, Vector, count) \
  __private T (*__attribute__((overloadable)) __rocemu_shape(Vector))[count];
#define __ROCEMU_SHAPES(T)                                                            \
  __ROCEMU_SHAPE(T, T, 1) __ROCEMU_SHAPE(T, T##2, 2) __ROCEMU_SHAPE(T, T##3, 3)       \
  __ROCEMU_SHAPE(T, T##4, 4) __ROCEMU_SHAPE(T, T##8, 8) __ROCEMU_SHAPE(T, T##16, 16)
__ROCEMU_ELEMENT_TYPES(__ROCEMU_SHAPES)
__ROCEMU_SHAPE(bool, bool, 1)

#define __ROCEMU_ELEMENTS(v) (*(__typeof(__rocemu_shape(v)))&(v))
#define __ROCEMU_FIRST(v) (*__rocemu_shape(v))[0]  // For typeof and sizeof, like the next.
#define __ROCEMU_COUNT(v) (sizeof *__rocemu_shape(v) / sizeof __ROCEMU_FIRST(v))
#define __ROCEMU_FOR_ELEMENTS(v) _Pragma("unroll") for (uint __i = 0; __i < __ROCEMU_COUNT(v); ++__i)
#define __ROCEMU_AT(v) __ROCEMU_ELEMENTS(v)[__i % __ROCEMU_COUNT(v)]  // A scalar serves every place.

// Has the type in which a and b meet: a vector's, or their own, or else that of their sum.
#define __ROCEMU_COMMON(a, b)                                                          \
  __builtin_choose_expr(                                                               \
      __ROCEMU_COUNT(a) > 1 || __builtin_types_compatible_p(__typeof(a), __typeof(b)), \
      a, __builtin_choose_expr(__ROCEMU_COUNT(b) > 1, b, __ROCEMU_FIRST(a) + __ROCEMU_FIRST(b)))

// Has the type of `element`, as many times as v has elements.
#define __ROCEMU_RETYPED(element, v)                          \
  __builtin_choose_expr(__ROCEMU_COUNT(v) == 1, element,      \
      (__typeof_unqual__(element) __attribute__((ext_vector_type(__ROCEMU_COUNT(v)))))0)

// The result has the type of `like`. The operands are __x, __y and __z, and for `expression`,
// __a, __b and __c are their elements, converted to those of the result.
#define __ROCEMU_MAP_AS(like, x, y, z, expression)                                  \
  ({                                                                                \
    __auto_type __x = (x);                                                          \
    __auto_type __y = (y);                                                          \
    __auto_type __z = (z);                                                          \
    __typeof_unqual__(like) __result;                                               \
    __ROCEMU_FOR_ELEMENTS(__result) {                                               \
      __typeof(__ROCEMU_FIRST(__result)) __attribute__((unused))                    \
          __a = __ROCEMU_AT(__x), __b = __ROCEMU_AT(__y), __c = __ROCEMU_AT(__z);   \
      __ROCEMU_AT(__result) = (expression);                                         \
    }                                                                               \
    __result;                                                                       \
  })
#define __ROCEMU_MAP_1(x, expression) __ROCEMU_MAP_AS(__x, x, 0, 0, expression)
#define __ROCEMU_MAP_2(x, y, expression) \
  __ROCEMU_MAP_AS(__ROCEMU_COMMON(__x, __y), x, y, 0, expression)
#define __ROCEMU_MAP_3(x, y, z, expression)                                                     \
  __ROCEMU_MAP_AS(({ __typeof(__ROCEMU_COMMON(__x, __y)) __xy; __ROCEMU_COMMON(__xy, __z); }),  \
                  x, y, z, expression)

// char1 to double4, their make_ functions and their element-wise arithmetic.
#pragma once

#include "base.h"

template <class T, int N>
struct __rocemu_elements;
template <class T>
struct __rocemu_elements<T, 1> { T x; };
template <class T>
struct alignas(2 * sizeof(T)) __rocemu_elements<T, 2> { T x, y; };
template <class T>
struct __rocemu_elements<T, 3> { T x, y, z; };
template <class T>
struct alignas(4 * sizeof(T)) __rocemu_elements<T, 4> { T x, y, z, w; };

template <class T, int N>
struct HIP_vector_type : __rocemu_elements<T, N> {
  typedef T value_type;

  HIP_vector_type() = default;
  template <class... U, char (*)[sizeof...(U) == N && N != 1] = nullptr>
  __ROCEMU_METHOD constexpr HIP_vector_type(U... values) : __rocemu_elements<T, N>{T(values)...} {}
  __ROCEMU_METHOD constexpr HIP_vector_type(T value) : __rocemu_elements<T, N>{value} {
    if constexpr (N > 1) this->y = value;
    if constexpr (N > 2) this->z = value;
    if constexpr (N > 3) this->w = value;
  }
  template <class U>
  __ROCEMU_METHOD explicit HIP_vector_type(HIP_vector_type<U, N> other) {
    for (int i = 0; i < N; ++i) (*this)[i] = other[i];
  }

  __ROCEMU_METHOD T& operator[](int index) { return reinterpret_cast<T*>(this)[index]; }
  __ROCEMU_METHOD const T& operator[](int index) const {
    return reinterpret_cast<const T*>(this)[index];
  }
};

// These are templates, so that a source's own operators for float4 and the like win over them.
#define __ROCEMU_VECTOR HIP_vector_type<T, N>
#define __ROCEMU_SCALAR typename __ROCEMU_VECTOR::value_type
#define __ROCEMU_VECTOR_OPERATOR(op)                                                          \
  template <class T, int N>                                                                   \
  __ROCEMU_INLINE __ROCEMU_VECTOR operator op(__ROCEMU_VECTOR a, __ROCEMU_VECTOR b) {         \
    for (int i = 0; i < N; ++i) a[i] = a[i] op b[i];                                          \
    return a;                                                                                 \
  }                                                                                           \
  template <class T, int N>                                                                   \
  __ROCEMU_INLINE __ROCEMU_VECTOR operator op(__ROCEMU_VECTOR a, __ROCEMU_SCALAR b) {         \
    return a op __ROCEMU_VECTOR(b);                                                           \
  }                                                                                           \
  template <class T, int N>                                                                   \
  __ROCEMU_INLINE __ROCEMU_VECTOR operator op(__ROCEMU_SCALAR a, __ROCEMU_VECTOR b) {         \
    return __ROCEMU_VECTOR(a) op b;                                                           \
  }                                                                                           \
  template <class T, int N, class U>                                                          \
  __ROCEMU_INLINE __ROCEMU_VECTOR& operator op##=(__ROCEMU_VECTOR& a, U b) { return a = a op b; }

__ROCEMU_VECTOR_OPERATOR(+)
__ROCEMU_VECTOR_OPERATOR(-)
__ROCEMU_VECTOR_OPERATOR(*)
__ROCEMU_VECTOR_OPERATOR(/)
__ROCEMU_VECTOR_OPERATOR(%)
__ROCEMU_VECTOR_OPERATOR(&)
__ROCEMU_VECTOR_OPERATOR(|)
__ROCEMU_VECTOR_OPERATOR(^)
__ROCEMU_VECTOR_OPERATOR(<<)
__ROCEMU_VECTOR_OPERATOR(>>)

template <class T, int N>
__ROCEMU_INLINE __ROCEMU_VECTOR operator-(__ROCEMU_VECTOR a) { return a * T(-1); }
template <class T, int N>
__ROCEMU_INLINE __ROCEMU_VECTOR operator~(__ROCEMU_VECTOR a) { return a ^ T(-1); }

template <class T, int N>
__ROCEMU_INLINE bool operator==(__ROCEMU_VECTOR a, __ROCEMU_VECTOR b) {
  bool equal = true;
  for (int i = 0; i < N; ++i) equal &= a[i] == b[i];
  return equal;
}

template <class T, int N>
__ROCEMU_INLINE bool operator!=(__ROCEMU_VECTOR a, __ROCEMU_VECTOR b) { return !(a == b); }

#define __ROCEMU_VECTOR_COMPARISON(op)                                       \
  template <class T, int N>                                                  \
  __ROCEMU_INLINE bool operator op(__ROCEMU_VECTOR a, __ROCEMU_SCALAR b) {   \
    return a op __ROCEMU_VECTOR(b);                                          \
  }                                                                          \
  template <class T, int N>                                                  \
  __ROCEMU_INLINE bool operator op(__ROCEMU_SCALAR a, __ROCEMU_VECTOR b) { return b op a; }
__ROCEMU_VECTOR_COMPARISON(==)
__ROCEMU_VECTOR_COMPARISON(!=)

#define __ROCEMU_VECTOR_STEP(op)                                                         \
  template <class T, int N>                                                              \
  __ROCEMU_INLINE __ROCEMU_VECTOR& operator op##op(__ROCEMU_VECTOR& a) { return a op##= T(1); } \
  template <class T, int N>                                                              \
  __ROCEMU_INLINE __ROCEMU_VECTOR operator op##op(__ROCEMU_VECTOR& a, int) {             \
    __ROCEMU_VECTOR before = a;                                                          \
    return op##op a, before;                                                             \
  }
__ROCEMU_VECTOR_STEP(+)
__ROCEMU_VECTOR_STEP(-)

// The make_ functions are templates so that only those in use are compiled.
#define __ROCEMU_VECTOR_TYPE(name, type, count)                             \
  typedef HIP_vector_type<type, count> name##count;                         \
  template <class... U, class V = name##count>                              \
  __ROCEMU_INLINE constexpr V make_##name##count(U... values) { return V(values...); }
#define __ROCEMU_VECTOR_TYPES(name, type) \
  __ROCEMU_VECTOR_TYPE(name, type, 1)     \
  __ROCEMU_VECTOR_TYPE(name, type, 2)     \
  __ROCEMU_VECTOR_TYPE(name, type, 3)     \
  __ROCEMU_VECTOR_TYPE(name, type, 4)

__ROCEMU_VECTOR_TYPES(char, char)
__ROCEMU_VECTOR_TYPES(uchar, unsigned char)
__ROCEMU_VECTOR_TYPES(short, short)
__ROCEMU_VECTOR_TYPES(ushort, unsigned short)
__ROCEMU_VECTOR_TYPES(int, int)
__ROCEMU_VECTOR_TYPES(uint, unsigned)
__ROCEMU_VECTOR_TYPES(long, long)
__ROCEMU_VECTOR_TYPES(ulong, unsigned long)
__ROCEMU_VECTOR_TYPES(longlong, long long)
__ROCEMU_VECTOR_TYPES(ulonglong, unsigned long long)
__ROCEMU_VECTOR_TYPES(float, float)
__ROCEMU_VECTOR_TYPES(double, double)

// Integers' products, added to `sum`.
template <class T, int N, class Sum>
__ROCEMU_INLINE Sum amd_mixed_dot(__ROCEMU_VECTOR a, __ROCEMU_VECTOR b, Sum sum, bool saturate) {
  long long total = sum, most = Sum(-1) < 0 ? 0x7fffffff : 0xffffffff, least = Sum(~most);
  for (int i = 0; i < N; ++i) total += (long long)a[i] * b[i];
  return !saturate ? total : total > most ? most : total < least ? least : total;
}

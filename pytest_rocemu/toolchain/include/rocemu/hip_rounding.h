// Makes conversions with a named rounding: _rn to nearest, _rd down, _ru up and _rz towards zero.
#pragma once

#define __ROCEMU_TO_INTEGER(name, from, to)                                           \
  __ROCEMU_INLINE to name##_rn(from x) { return __builtin_elementwise_roundeven(x); } \
  __ROCEMU_INLINE to name##_rd(from x) { return __builtin_elementwise_floor(x); }     \
  __ROCEMU_INLINE to name##_ru(from x) { return __builtin_elementwise_ceil(x); }      \
  __ROCEMU_INLINE to name##_rz(from x) { return x; }

#define __ROCEMU_TO_NEAREST(name, from, to) __ROCEMU_INLINE to name##_rn(from x) { return x; }

// The nearest float, or its neighbour if that is on the wrong side of x. Bits is as wide as T.
template <class T, class Bits>
__ROCEMU_INLINE T __rocemu_directed(double x, bool up) {
  T nearest = x;
  double near = nearest;
  if (!(up ? near < x : near > x)) return nearest;
  int step = __builtin_fabs(near) < __builtin_fabs(x) ? 1 : -1;
  return __builtin_bit_cast(T, Bits(__builtin_bit_cast(Bits, nearest) + step));
}

// A double must hold every value of `from`.
#define __ROCEMU_TO_FLOAT(name, from, to, Bits)                                           \
  __ROCEMU_TO_NEAREST(name, from, to)                                                     \
  __ROCEMU_INLINE to name##_rd(from x) { return __rocemu_directed<to, Bits>(x, false); }  \
  __ROCEMU_INLINE to name##_ru(from x) { return __rocemu_directed<to, Bits>(x, true); }   \
  __ROCEMU_INLINE to name##_rz(from x) { return __rocemu_directed<to, Bits>(x, x < 0); }

// Makes conversions with a named rounding: _rn to nearest, _rd down, _ru up and _rz towards zero.
#pragma once

#define __ROCEMU_TO_INTEGER(name, from, to)                                           \
  __ROCEMU_INLINE to name##_rn(from x) { return __builtin_elementwise_roundeven(x); } \
  __ROCEMU_INLINE to name##_rd(from x) { return __builtin_elementwise_floor(x); }     \
  __ROCEMU_INLINE to name##_ru(from x) { return __builtin_elementwise_ceil(x); }      \
  __ROCEMU_INLINE to name##_rz(from x) { return x; }

#define __ROCEMU_TO_NEAREST(name, from, to) __ROCEMU_INLINE to name##_rn(from x) { return x; }

// `nearest`, whose value is `near`, or its neighbour if that is on the wrong side of x.
template <class Bits, class T, class Exact>
__ROCEMU_INLINE T __rocemu_stepped(T nearest, Exact near, Exact x, bool up) {
  if (!(up ? near < x : near > x)) return nearest;
  int step = __builtin_fabs(near) < __builtin_fabs(x) ? 1 : -1;
  return __builtin_bit_cast(T, Bits(__builtin_bit_cast(Bits, nearest) + step));
}

__ROCEMU_INLINE float __rocemu_directed(double x, bool up) {
  return __rocemu_stepped<int>(float(x), double(float(x)), x, up);
}

// A double must hold every value of `from`.
#define __ROCEMU_TO_FLOAT(name, from)                                              \
  __ROCEMU_TO_NEAREST(name, from, float)                                           \
  __ROCEMU_INLINE float name##_rd(from x) { return __rocemu_directed(x, false); }  \
  __ROCEMU_INLINE float name##_ru(from x) { return __rocemu_directed(x, true); }   \
  __ROCEMU_INLINE float name##_rz(from x) { return __rocemu_directed(x, x < 0); }

// The bfloat16 nearest to a number.
#pragma once

template <class T>
static inline constexpr unsigned short __rocemu_bfloat16_bits(T x) {
#ifdef __HIP_DEVICE_COMPILE__
  return __builtin_bit_cast(unsigned short, __bf16(x));
#else
  // An inexact float is made odd, so that two roundings give what one would.
  long double exact = x;
  float near = exact;
  unsigned bits = __builtin_bit_cast(unsigned, near);
  if (near != near) return bits >> 16 | 0x40;
  bits = (bits - (near < 0 ? near < exact : near > exact)) | (near != exact);
  return (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
#endif
}

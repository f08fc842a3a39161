// The four 8-bit float formats, alone and in twos and fours.
#pragma once

#include "hip_bf16.h"
#include "hip_fp16.h"

// A GPU that converts 8-bit floats knows one family of them. Others, and the host, compute both.
#if defined(__HIP_DEVICE_COMPILE__) && defined(__gfx942__)
#define HIP_FP8_TYPE_OCP 0
#define HIP_FP8_TYPE_FNUZ 1
#elif defined(__HIP_DEVICE_COMPILE__) && (defined(__gfx950__) || defined(__GFX12__))
#define HIP_FP8_TYPE_OCP 1
#define HIP_FP8_TYPE_FNUZ 0
#else
#define HIP_FP8_TYPE_OCP 1
#define HIP_FP8_TYPE_FNUZ 1
#endif
#define HIP_FP8_CVT_FAST_PATH (HIP_FP8_TYPE_OCP != HIP_FP8_TYPE_FNUZ)

enum __hip_fp8_interpretation_t { __HIP_E4M3, __HIP_E5M2, __HIP_E4M3_FNUZ, __HIP_E5M2_FNUZ };
enum __hip_saturation_t { __HIP_NOSAT, __HIP_SATFINITE };
typedef unsigned char __hip_fp8_storage_t;
typedef unsigned short __hip_fp8x2_storage_t;
typedef unsigned __hip_fp8x4_storage_t;

struct __rocemu_fp8_format {
  bool is_fnuz, is_e5m2;

  __ROCEMU_METHOD __rocemu_fp8_format(__hip_fp8_interpretation_t kind)
      : is_fnuz(kind >= __HIP_E4M3_FNUZ), is_e5m2(kind & 1) {
#if HIP_FP8_CVT_FAST_PATH
    if (is_fnuz != HIP_FP8_TYPE_FNUZ)
      __assert_fail("this GPU has the other family of 8-bit floats", __FILE__, __LINE__, "");
#endif
  }
  __ROCEMU_METHOD int fraction_bits() const { return is_e5m2 ? 2 : 3; }
  __ROCEMU_METHOD int least_exponent() const { return (is_e5m2 ? -14 : -6) - is_fnuz; }
  __ROCEMU_METHOD float largest() const { return is_e5m2 ? 57344 : is_fnuz ? 240 : 448; }

  template <class T>
  __ROCEMU_METHOD T saturated(T x, __hip_saturation_t saturation) const {
    if (saturation == __HIP_NOSAT || !__builtin_isfinite(x)) return x;
    return x > largest() ? largest() : x < -largest() ? -largest() : x;
  }

  __ROCEMU_METHOD unsigned encoded(double x) const {
    unsigned sign = __builtin_signbit(x) ? 0x80 : 0;
    double size = __builtin_fabs(x);
    if (!(size <= largest())) return is_fnuz ? 0x80 : sign | (is_e5m2 && x == x ? 0x7c : 0x7f);
    int exponent = int(__builtin_bit_cast(unsigned long long, size) >> 52) - 1023;
    if (exponent < least_exponent()) exponent = least_exponent();
    unsigned steps = __builtin_rint(__builtin_ldexp(size, fraction_bits() - exponent));
    unsigned code = steps + ((exponent - least_exponent()) << fraction_bits());
    return code || !is_fnuz ? sign | code : 0;
  }

  __ROCEMU_METHOD unsigned encoded(float x) const {
#if HIP_FP8_CVT_FAST_PATH
    return 0xff & (is_e5m2 ? __builtin_amdgcn_cvt_pk_bf8_f32(x, x, 0, false)
                           : __builtin_amdgcn_cvt_pk_fp8_f32(x, x, 0, false));
#else
    return encoded(double(x));
#endif
  }

  __ROCEMU_METHOD float decoded(__hip_fp8_storage_t bits) const {
#if HIP_FP8_CVT_FAST_PATH
    return is_e5m2 ? __builtin_amdgcn_cvt_f32_bf8(bits, 0) : __builtin_amdgcn_cvt_f32_fp8(bits, 0);
#else
    int code = bits & 0x7f, field = code >> fraction_bits(), scale = field ? field - 1 : 0;
    if (is_fnuz ? bits == 0x80 : code > (is_e5m2 ? 0x7c : 0x7e)) return __builtin_nanf("");
    float size = __builtin_ldexpf(code - (scale << fraction_bits()),
                                  least_exponent() + scale - fraction_bits());
    if (size > largest()) size = __builtin_inff();
    return bits & 0x80 ? -size : size;
#endif
  }
};

#define __ROCEMU_TO_FP8(name, pair_name, Scalar, Pair, value, half)                              \
  __ROCEMU_INLINE __hip_fp8_storage_t __hip_cvt_##name##_to_fp8(                                 \
      Scalar x, __hip_saturation_t saturation, __hip_fp8_interpretation_t kind) {                \
    __rocemu_fp8_format format(kind);                                                            \
    return format.encoded(format.saturated(value, saturation));                                  \
  }                                                                                              \
  __ROCEMU_INLINE __hip_fp8x2_storage_t __hip_cvt_##pair_name##_to_fp8x2(                        \
      Pair both, __hip_saturation_t saturation, __hip_fp8_interpretation_t kind) {               \
    return __hip_cvt_##name##_to_fp8(half{both.x}, saturation, kind) |                           \
           __hip_cvt_##name##_to_fp8(half{both.y}, saturation, kind) << 8;                       \
  }
__ROCEMU_TO_FP8(float, float2, float, float2, x, float)
__ROCEMU_TO_FP8(double, double2, double, double2, x, double)
__ROCEMU_TO_FP8(halfraw, halfraw2, __half_raw, __half2_raw, float(x.data), __half_raw)
__ROCEMU_TO_FP8(bfloat16raw, bfloat16raw2, __hip_bfloat16_raw, __hip_bfloat162_raw,
                __hip_bfloat16(x).__value(), __hip_bfloat16_raw)

__ROCEMU_INLINE __half_raw __hip_cvt_fp8_to_halfraw(__hip_fp8_storage_t x,
                                                    __hip_fp8_interpretation_t kind) {
  return __float2half(__rocemu_fp8_format(kind).decoded(x));
}

__ROCEMU_INLINE __half2_raw __hip_cvt_fp8x2_to_halfraw2(__hip_fp8x2_storage_t x,
                                                        __hip_fp8_interpretation_t kind) {
  return __half2(__hip_cvt_fp8_to_halfraw(x, kind), __hip_cvt_fp8_to_halfraw(x >> 8, kind));
}

template <class Storage, __hip_fp8_interpretation_t Kind>
struct __rocemu_fp8_bytes {
  Storage __x;
  static constexpr __hip_saturation_t __default_saturation = __HIP_SATFINITE;
  static constexpr __hip_fp8_interpretation_t __default_interpret = Kind;
  static constexpr unsigned __we = Kind & 1 ? 5 : 4, __wm = 7 - __we;

  __ROCEMU_INLINE unsigned __byte(double x) { return __hip_cvt_double_to_fp8(x, __HIP_SATFINITE, Kind); }
  template <class T>
  __ROCEMU_INLINE unsigned __byte(T x) { return __hip_cvt_float_to_fp8(x, __HIP_SATFINITE, Kind); }
  template <class V>
  __ROCEMU_INLINE unsigned __two(V v) { return __byte(v.x) | __byte(v.y) << 8; }
  template <class V>
  __ROCEMU_INLINE unsigned __four(V v) { return __two(v) | __byte(v.z) << 16 | __byte(v.w) << 24; }
  __ROCEMU_METHOD float __at(int index) const {
    return __rocemu_fp8_format(Kind).decoded(__x >> 8 * index);
  }
};

// A NaN becomes 0, and other values stop at the type's limits.
template <class T>
__ROCEMU_INLINE T __rocemu_fp8_integer(float x) {
  T most = T(-1) < 0 ? T(~0ull >> (65 - 8 * sizeof(T))) : T(-1), least = ~most;
  return x != x ? 0 : x >= float(most) ? most : x <= float(least) ? least : T(x);
}
#define __ROCEMU_FP8_TO(T) \
  __ROCEMU_METHOD operator T() const { return __rocemu_fp8_integer<T>(__at(0)); }
#define __ROCEMU_FP8_TO_BOTH(T) __ROCEMU_FP8_TO(signed T) __ROCEMU_FP8_TO(unsigned T)

#define __ROCEMU_FP8_TYPES(One, Two, Four, Kind)                                                \
  struct One : __rocemu_fp8_bytes<__hip_fp8_storage_t, Kind> {                                  \
    One() = default;                                                                            \
    template <class T, __ROCEMU_ONLY_IF(__ROCEMU_IS_NUMBER(T))>                                 \
    __ROCEMU_METHOD One(T x) { __x = __byte(x); }                                               \
    __ROCEMU_METHOD One(__half x) : One(__half2float(x)) {}                                     \
    __ROCEMU_METHOD One(__hip_bfloat16 x) : One(float(x)) {}                                    \
    __ROCEMU_METHOD operator float() const { return __at(0); }                                  \
    __ROCEMU_METHOD operator double() const { return __at(0); }                                 \
    __ROCEMU_METHOD operator bool() const { return __at(0) != 0; }                              \
    __ROCEMU_METHOD operator __half() const { return __float2half(__at(0)); }                   \
    __ROCEMU_METHOD operator __hip_bfloat16() const { return __at(0); }                         \
    __ROCEMU_FP8_TO(char) __ROCEMU_FP8_TO_BOTH(char) __ROCEMU_FP8_TO_BOTH(short)                \
    __ROCEMU_FP8_TO_BOTH(int) __ROCEMU_FP8_TO_BOTH(long) __ROCEMU_FP8_TO_BOTH(long long)        \
  };                                                                                            \
  struct Two : __rocemu_fp8_bytes<__hip_fp8x2_storage_t, Kind> {                                \
    Two() = default;                                                                            \
    __ROCEMU_METHOD Two(float2 v) { __x = __two(v); }                                           \
    __ROCEMU_METHOD Two(double2 v) { __x = __two(v); }                                          \
    __ROCEMU_METHOD Two(__half2 v) : Two(__half22float2(v)) {}                                  \
    __ROCEMU_METHOD Two(__hip_bfloat162 v) : Two(__bfloat1622float2(v)) {}                      \
    __ROCEMU_METHOD operator float2() const { return make_float2(__at(0), __at(1)); }           \
    __ROCEMU_METHOD operator __half2() const { return __floats2half2_rn(__at(0), __at(1)); }    \
  };                                                                                            \
  struct Four : __rocemu_fp8_bytes<__hip_fp8x4_storage_t, Kind> {                               \
    Four() = default;                                                                           \
    __ROCEMU_METHOD Four(float4 v) { __x = __four(v); }                                         \
    __ROCEMU_METHOD Four(double4 v) { __x = __four(v); }                                        \
    __ROCEMU_METHOD Four(Two low, Two high) { __x = low.__x | unsigned(high.__x) << 16; }       \
    __ROCEMU_METHOD operator float4() const {                                                   \
      return make_float4(__at(0), __at(1), __at(2), __at(3));                                   \
    }                                                                                           \
  };
#define __ROCEMU_FP8_FAMILY(name, Kind) \
  __ROCEMU_FP8_TYPES(__hip_fp8_##name, __hip_fp8x2_##name, __hip_fp8x4_##name, Kind)
__ROCEMU_FP8_FAMILY(e4m3, __HIP_E4M3)
__ROCEMU_FP8_FAMILY(e5m2, __HIP_E5M2)
__ROCEMU_FP8_FAMILY(e4m3_fnuz, __HIP_E4M3_FNUZ)
__ROCEMU_FP8_FAMILY(e5m2_fnuz, __HIP_E5M2_FNUZ)

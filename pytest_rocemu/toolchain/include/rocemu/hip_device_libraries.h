// The names in AMD's device libraries that generated sources declare and call themselves.
#pragma once

#include "hip_special.h"

#define __ROCEMU_LIBRARY extern "C" inline __attribute__((device, always_inline, nodebug))

#define __ROCEMU_OCML(name, parameters, ...)                                                     \
  __ROCEMU_LIBRARY _Float16 __ocml_##name##_f16 parameters(_Float16) { return name##f(__VA_ARGS__); } \
  __ROCEMU_LIBRARY float __ocml_##name##_f32 parameters(float) { return name##f(__VA_ARGS__); }  \
  __ROCEMU_LIBRARY double __ocml_##name##_f64 parameters(double) { return name(__VA_ARGS__); }
#define __ROCEMU_OCML_1(name) __ROCEMU_OCML(name, __ROCEMU_X, x)
#define __ROCEMU_OCML_2(name) __ROCEMU_OCML(name, __ROCEMU_XY, x, y)
__ROCEMU_UNARY(__ROCEMU_OCML_1)
__ROCEMU_BINARY(__ROCEMU_OCML_2)
__ROCEMU_OCML(fma, __ROCEMU_XYZ, x, y, z)

__ROCEMU_LIBRARY size_t __ockl_get_local_id(unsigned axis) { return __rocemu_local_id(axis); }
__ROCEMU_LIBRARY size_t __ockl_get_group_id(unsigned axis) { return __rocemu_group_id(axis); }
__ROCEMU_LIBRARY size_t __ockl_get_local_size(unsigned axis) { return __rocemu_group_size(axis); }
__ROCEMU_LIBRARY size_t __ockl_get_num_groups(unsigned axis) { return __rocemu_group_count(axis); }

// The headers of this folder complete two sets: ours for kernels alone, and AMD's for programs.
// A host compiler such as g++ reads them too.
#pragma once

#ifdef __HIP__
#include <hip/hip_runtime.h>
#else
#include <hip/hip_vector_types.h>
#include <math.h>
#endif

#ifndef __ROCEMU_KERNELS_ALONE
#ifdef __HIP__
#define __ROCEMU_METHOD __attribute__((host, device, always_inline, nodebug))
#else
#define __ROCEMU_METHOD
#endif
#define __ROCEMU_INLINE static inline __ROCEMU_METHOD
#define __ROCEMU_YIELDING template <class = void>
#endif

#define __ROCEMU_ON_GPU static inline __attribute__((device, always_inline, nodebug))
#define __ROCEMU_ONLY_IF(...) char (*)[__VA_ARGS__] = nullptr

#ifdef __clang__
#define __ROCEMU_IS_NUMBER(T) __is_arithmetic(T)
#elif defined(__cplusplus)
#include <type_traits>
#define __ROCEMU_IS_NUMBER(T) std::is_arithmetic<T>::value
#endif

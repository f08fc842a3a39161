// OpenCL C's everyday built-ins. Every OpenCL source gets them.
#pragma once
#pragma clang system_header

#pragma OPENCL EXTENSION cl_khr_fp16 : enable

#include <float.h>
#include <limits.h>

#include "base.h"

#define __ROCEMU_OVERLOAD __ROCEMU_INLINE __attribute__((overloadable))

typedef unsigned char uchar;
typedef unsigned short ushort;
typedef unsigned int uint;
typedef unsigned long ulong;
typedef __SIZE_TYPE__ size_t;
typedef __PTRDIFF_TYPE__ ptrdiff_t;
typedef __INTPTR_TYPE__ intptr_t;
typedef __UINTPTR_TYPE__ uintptr_t;
#define NULL ((void*)0)

#define __ROCEMU_ELEMENT_TYPES(X) \
  X(char) X(uchar) X(short) X(ushort) X(int) X(uint) X(long) X(ulong) X(half) X(float) X(double)
#define __ROCEMU_VECTOR(T, count) typedef T T##count __attribute__((ext_vector_type(count)));
#define __ROCEMU_VECTORS(T)                                         \
  __ROCEMU_VECTOR(T, 2) __ROCEMU_VECTOR(T, 3) __ROCEMU_VECTOR(T, 4) \
  __ROCEMU_VECTOR(T, 8) __ROCEMU_VECTOR(T, 16)
__ROCEMU_ELEMENT_TYPES(__ROCEMU_VECTORS)

// Work-items. A launch has whole workgroups and no offset.

__ROCEMU_INLINE size_t get_local_id(uint axis) { return __rocemu_local_id(axis); }
__ROCEMU_INLINE size_t get_group_id(uint axis) { return __rocemu_group_id(axis); }
__ROCEMU_INLINE size_t get_local_size(uint axis) { return __rocemu_group_size(axis); }
__ROCEMU_INLINE size_t get_enqueued_local_size(uint axis) { return get_local_size(axis); }
__ROCEMU_INLINE size_t get_num_groups(uint axis) { return __rocemu_group_count(axis); }
__ROCEMU_INLINE size_t get_global_offset(uint axis) { return 0; }
__ROCEMU_INLINE size_t get_local_linear_id(void) { return __rocemu_flat_local_id(); }
__ROCEMU_INLINE size_t get_global_size(uint axis) {
  return get_num_groups(axis) * get_local_size(axis);
}
__ROCEMU_INLINE size_t get_global_id(uint axis) {
  return get_group_id(axis) * get_local_size(axis) + get_local_id(axis);
}
__ROCEMU_INLINE size_t get_global_linear_id(void) {
  size_t row = get_global_id(2) * get_global_size(1) + get_global_id(1);
  return row * get_global_size(0) + get_global_id(0);
}
__ROCEMU_INLINE uint get_work_dim(void) {
  return ((const __constant ushort*)__builtin_amdgcn_dispatch_ptr())[1] & 3;
}
__ROCEMU_INLINE uint get_max_sub_group_size(void) { return __ROCEMU_WAVE_SIZE; }
__ROCEMU_INLINE uint get_sub_group_local_id(void) { return __rocemu_lane(); }
__ROCEMU_INLINE uint get_sub_group_id(void) { return get_local_linear_id() / __ROCEMU_WAVE_SIZE; }

// Barriers and fences order local and global memory alike, whichever flags are given.

typedef uint cl_mem_fence_flags;
#define CLK_LOCAL_MEM_FENCE 1
#define CLK_GLOBAL_MEM_FENCE 2
__ROCEMU_INLINE void barrier(cl_mem_fence_flags flags) { __rocemu_barrier(); }
__ROCEMU_INLINE void mem_fence(cl_mem_fence_flags flags) {
  __builtin_amdgcn_fence(__ATOMIC_ACQ_REL, "workgroup");
}
#define work_group_barrier(flags, ...) barrier(flags)
#define read_mem_fence mem_fence
#define write_mem_fence mem_fence

#include "opencl_atomics.h"
#include "opencl_casts.h"
#include "opencl_math.h"
#include "printf.h"

// Vector loads and stores need only their elements' alignment.

#define __ROCEMU_LOAD(count, index, address)                                           \
  ({                                                                                   \
    __auto_type __from = (address) + (size_t)(index) * count;                          \
    __typeof_unqual__(*__from) __attribute__((ext_vector_type(count))) __loaded;        \
    _Pragma("unroll") for (int __i = 0; __i < count; ++__i) __loaded[__i] = __from[__i]; \
    __loaded;                                                                          \
  })
#define __ROCEMU_STORE(count, value, index, address)                                   \
  ({                                                                                   \
    __auto_type __stored = (value);                                                    \
    __auto_type __to = (address) + (size_t)(index) * count;                            \
    _Pragma("unroll") for (int __i = 0; __i < count; ++__i) __to[__i] = __stored[__i]; \
  })
#define vload2(index, address) __ROCEMU_LOAD(2, index, address)
#define vload3(index, address) __ROCEMU_LOAD(3, index, address)
#define vload4(index, address) __ROCEMU_LOAD(4, index, address)
#define vload8(index, address) __ROCEMU_LOAD(8, index, address)
#define vload16(index, address) __ROCEMU_LOAD(16, index, address)
#define vstore2(value, index, address) __ROCEMU_STORE(2, value, index, address)
#define vstore3(value, index, address) __ROCEMU_STORE(3, value, index, address)
#define vstore4(value, index, address) __ROCEMU_STORE(4, value, index, address)
#define vstore8(value, index, address) __ROCEMU_STORE(8, value, index, address)
#define vstore16(value, index, address) __ROCEMU_STORE(16, value, index, address)
#define vload_half(index, address) ((float)(address)[index])
#define vstore_half(value, index, address) ((void)((address)[index] = (half)(value)))

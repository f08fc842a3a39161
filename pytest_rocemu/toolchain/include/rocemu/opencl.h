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
#include "opencl_groups.h"
#include "opencl_math.h"
#include "printf.h"

// What the HIP, OpenCL and C headers share.
#pragma once

// nodebug makes an inlined function's instructions belong to the user's line, not to ours.
#ifdef __HIP__
#define __ROCEMU_FN static inline __attribute__((host, device, nodebug))
#define __ROCEMU_METHOD __attribute__((host, device, always_inline, nodebug))
#else
#define __ROCEMU_FN static inline __attribute__((nodebug))
#define __ROCEMU_METHOD __attribute__((always_inline, nodebug))
#endif
#define __ROCEMU_INLINE static inline __ROCEMU_METHOD
// A source's own function of the same name and parameters wins over a template.
#define __ROCEMU_YIELDING template <class = void>

#ifdef __OPENCL_C_VERSION__
#define __ROCEMU_CONSTANT const __constant
#define __ROCEMU_TABLE static const __constant
#else
#define __ROCEMU_TABLE static const
#define __ROCEMU_CONSTANT const __attribute__((address_space(4)))
#endif

// A hidden kernel argument, by its index when they are all counted as this type.
#define __ROCEMU_HIDDEN(type, index) \
  ((__ROCEMU_CONSTANT type*)__builtin_amdgcn_implicitarg_ptr())[index]

__ROCEMU_INLINE unsigned __rocemu_local_id(unsigned axis) {
  return axis == 0   ? __builtin_amdgcn_workitem_id_x()
         : axis == 1 ? __builtin_amdgcn_workitem_id_y()
         : axis == 2 ? __builtin_amdgcn_workitem_id_z()
                     : 0;
}

__ROCEMU_INLINE unsigned __rocemu_group_id(unsigned axis) {
  return axis == 0   ? __builtin_amdgcn_workgroup_id_x()
         : axis == 1 ? __builtin_amdgcn_workgroup_id_y()
         : axis == 2 ? __builtin_amdgcn_workgroup_id_z()
                     : 0;
}

__ROCEMU_INLINE unsigned __rocemu_group_size(unsigned axis) {
  return axis == 0   ? __builtin_amdgcn_workgroup_size_x()
         : axis == 1 ? __builtin_amdgcn_workgroup_size_y()
         : axis == 2 ? __builtin_amdgcn_workgroup_size_z()
                     : 1;
}

__ROCEMU_INLINE unsigned __rocemu_group_count(unsigned axis) {
  if (axis > 2) return 1;
#ifdef __ROCEMU_CODE_OBJECT_V4
  unsigned items = axis == 0   ? __builtin_amdgcn_grid_size_x()
                   : axis == 1 ? __builtin_amdgcn_grid_size_y()
                               : __builtin_amdgcn_grid_size_z();
  return (items - 1) / __rocemu_group_size(axis) + 1;
#else
  return __ROCEMU_HIDDEN(unsigned, axis);  // hidden_block_count_x, _y and _z
#endif
}

__ROCEMU_INLINE unsigned __rocemu_flat_local_id(void) {
  unsigned row = __rocemu_local_id(2) * __rocemu_group_size(1) + __rocemu_local_id(1);
  return row * __rocemu_group_size(0) + __rocemu_local_id(0);
}

__ROCEMU_INLINE unsigned __rocemu_lane(void) {
  unsigned low = __builtin_amdgcn_mbcnt_lo(~0u, 0);
  return __builtin_amdgcn_wavefrontsize() == 32 ? low : __builtin_amdgcn_mbcnt_hi(~0u, low);
}

__ROCEMU_INLINE __UINT64_TYPE__ __rocemu_ballot(int predicate) {
#if __ROCEMU_WAVE_SIZE == 32
  return __builtin_amdgcn_ballot_w32(predicate);
#else
  return __builtin_amdgcn_ballot_w64(predicate);
#endif
}

__ROCEMU_INLINE void __rocemu_wave_barrier(void) {
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "wavefront");
  __builtin_amdgcn_wave_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "wavefront");
}

#ifdef __GFX12__
void __rocemu_wait_for_lds(short) __asm("llvm.amdgcn.s.wait.dscnt");
#else
#define __rocemu_wait_for_lds(none) __builtin_amdgcn_s_waitcnt(__ROCEMU_NO_LDS_PENDING)
#endif
#ifdef __GFX11__
#define __ROCEMU_NO_LDS_PENDING 0xFC07
#else
#define __ROCEMU_NO_LDS_PENDING 0xC07F
#endif

__ROCEMU_INLINE void __rocemu_barrier(void) {
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
  __rocemu_wait_for_lds(0);  // LLVM 22 can lose the fence's own wait in a loop.
  __builtin_amdgcn_s_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
}

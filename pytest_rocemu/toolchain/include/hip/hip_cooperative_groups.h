// Cooperative groups for kernels. Every launch is cooperative, if the GPU can hold all its blocks.
#pragma once
#pragma clang system_header

#include "hip_runtime.h"

// hidden_multigrid_sync_arg points to a record whose ninth word starts each launch as zero.
#ifdef __ROCEMU_CODE_OBJECT_V4
#define __ROCEMU_GRID_ARRIVALS ((unsigned*)__ROCEMU_HIDDEN(uint64_t, 6) + 8)
#else
#define __ROCEMU_GRID_ARRIVALS ((unsigned*)__ROCEMU_HIDDEN(uint64_t, 11) + 8)
#endif

__ROCEMU_INLINE bool __rocemu_grid_is_valid() { return true; }

__ROCEMU_INLINE void __rocemu_grid_sync() {
  __threadfence();
  __syncthreads();
  if (__rocemu_flat_local_id() == 0) {
    unsigned* arrivals = __ROCEMU_GRID_ARRIVALS;
    unsigned blocks = gridDim.x * gridDim.y * gridDim.z;
    unsigned ticket = __hip_atomic_fetch_add(arrivals, 1, __ATOMIC_ACQ_REL, __HIP_MEMORY_SCOPE_AGENT);
    unsigned goal = (ticket / blocks + 1) * blocks;
    while (__hip_atomic_load(arrivals, __ATOMIC_ACQUIRE, __HIP_MEMORY_SCOPE_AGENT) < goal)
      __builtin_amdgcn_s_sleep(1);
  }
  __syncthreads();
}

#include "../rocemu/hip_groups.h"

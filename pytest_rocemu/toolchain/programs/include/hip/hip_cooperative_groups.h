// Triton's copy of HIP's headers has no cooperative groups, so programs get those that kernels get.
#pragma once

#include <hip/hip_runtime.h>

__device__ inline bool __rocemu_grid_is_valid() { return __ockl_grid_is_valid(); }
__device__ inline void __rocemu_grid_sync() { __ockl_grid_sync(); }

#include "../../../include/rocemu/hip_groups.h"

// What cooperative groups need of AMD's device library. Every launch is cooperative, if the GPU
// can hold all its blocks.
#pragma once

// hidden_multigrid_sync_arg points to this record.
struct __rocemu_grids {
  unsigned* arrived_grids;  // null, unless the launch spans several GPUs
  unsigned rank, count;
  uint64_t threads_before, threads;
  unsigned arrived_blocks;
};

__ROCEMU_ON_GPU __rocemu_grids& __rocemu_this_grid() {
#ifdef __ROCEMU_CODE_OBJECT_V4
  return *(__rocemu_grids*)__ROCEMU_HIDDEN(uint64_t, 6);
#else
  return *(__rocemu_grids*)__ROCEMU_HIDDEN(uint64_t, 11);
#endif
}

template <int Scope>
__ROCEMU_ON_GPU void __rocemu_meet(unsigned* arrivals, unsigned parties) {
  unsigned ticket = __hip_atomic_fetch_add(arrivals, 1, __ATOMIC_ACQ_REL, Scope);
  unsigned goal = (ticket / parties + 1) * parties;
  while (__hip_atomic_load(arrivals, __ATOMIC_ACQUIRE, Scope) < goal) __builtin_amdgcn_s_sleep(1);
}

__ROCEMU_ON_GPU unsigned __rocemu_flat_group_id() {
  return (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
}

__ROCEMU_ON_GPU bool __ockl_grid_is_valid() { return true; }

__ROCEMU_ON_GPU void __ockl_grid_sync() {
  __threadfence();
  __syncthreads();
  if (__rocemu_flat_local_id() == 0)
    __rocemu_meet<__HIP_MEMORY_SCOPE_AGENT>(&__rocemu_this_grid().arrived_blocks,
                                            gridDim.x * gridDim.y * gridDim.z);
  __syncthreads();
}

__ROCEMU_ON_GPU bool __ockl_multi_grid_is_valid() { return __rocemu_this_grid().arrived_grids; }
__ROCEMU_ON_GPU unsigned __ockl_multi_grid_num_grids() { return __rocemu_this_grid().count; }
__ROCEMU_ON_GPU unsigned __ockl_multi_grid_grid_rank() { return __rocemu_this_grid().rank; }
__ROCEMU_ON_GPU unsigned __ockl_multi_grid_size() { return __rocemu_this_grid().threads; }

__ROCEMU_ON_GPU unsigned __ockl_multi_grid_thread_rank() {
  unsigned before = __rocemu_flat_group_id() * blockDim.x * blockDim.y * blockDim.z;
  return __rocemu_this_grid().threads_before + before + __rocemu_flat_local_id();
}

__ROCEMU_ON_GPU void __ockl_multi_grid_sync() {
  __rocemu_grids& grids = __rocemu_this_grid();
  __ockl_grid_sync();
  if (__rocemu_flat_group_id() == 0 && __rocemu_flat_local_id() == 0)
    __rocemu_meet<__HIP_MEMORY_SCOPE_SYSTEM>(grids.arrived_grids, grids.count);
  __ockl_grid_sync();
}

// The common cooperative groups, which Triton's copy of HIP's headers lacks: grids, blocks and tiles.
#pragma once

#include <hip/hip_runtime.h>

namespace cooperative_groups {

struct thread_block {
  __device__ static dim3 group_index() { return blockIdx; }
  __device__ static dim3 group_dim() { return blockDim; }
  __device__ static dim3 thread_index() { return threadIdx; }
  __device__ static unsigned size() { return blockDim.x * blockDim.y * blockDim.z; }
  __device__ static unsigned num_threads() { return size(); }
  __device__ static unsigned thread_rank() {
    return (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
  }
  __device__ static bool is_valid() { return true; }
  __device__ static void sync() { __syncthreads(); }
};

struct grid_group {
  __device__ static dim3 group_dim() { return gridDim; }
  __device__ static unsigned num_blocks() { return gridDim.x * gridDim.y * gridDim.z; }
  __device__ static unsigned block_rank() {
    return (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
  }
  __device__ static unsigned size() { return num_blocks() * thread_block::size(); }
  __device__ static unsigned num_threads() { return size(); }
  __device__ static unsigned thread_rank() {
    return block_rank() * thread_block::size() + thread_block::thread_rank();
  }
  __device__ static bool is_valid() { return __ockl_grid_is_valid(); }
  __device__ static void sync() { __ockl_grid_sync(); }
};

template <unsigned Size, class Parent = void>
struct thread_block_tile {
  static_assert(Size && Size <= 64 && !(Size & (Size - 1)), "a tile is a power of two up to a wave");

  __device__ static constexpr unsigned size() { return Size; }
  __device__ static constexpr unsigned num_threads() { return Size; }
  __device__ static unsigned thread_rank() { return thread_block::thread_rank() % Size; }
  __device__ unsigned meta_group_rank() const { return parent_rank / Size; }
  __device__ unsigned meta_group_size() const { return (parent_size + Size - 1) / Size; }
  __device__ static void sync() { __builtin_amdgcn_fence(__ATOMIC_ACQ_REL, "workgroup"); }

  template <class T> __device__ static T shfl(T x, int rank) { return __shfl(x, rank, Size); }
  template <class T> __device__ static T shfl_up(T x, unsigned n) { return __shfl_up(x, n, Size); }
  template <class T> __device__ static T shfl_down(T x, unsigned n) { return __shfl_down(x, n, Size); }
  template <class T> __device__ static T shfl_xor(T x, unsigned n) { return __shfl_xor(x, n, Size); }

  __device__ static unsigned long long ballot(int vote) {
    return __ballot(vote) >> (__lane_id() & ~(Size - 1)) & ~0ull >> (64 - Size);
  }
  __device__ static int any(int vote) { return ballot(vote) != 0; }
  __device__ static int all(int vote) { return !any(!vote); }

  unsigned parent_rank, parent_size;
};

__device__ inline thread_block this_thread_block() { return {}; }
__device__ inline grid_group this_grid() { return {}; }

template <unsigned Size, class Parent>
__device__ thread_block_tile<Size> tiled_partition(const Parent& parent) {
  return {parent.thread_rank(), parent.size()};
}

template <class Group> __device__ void sync(const Group& group) { group.sync(); }
template <class Group> __device__ unsigned thread_rank(const Group& group) { return group.thread_rank(); }
template <class Group> __device__ unsigned group_size(const Group& group) { return group.size(); }

}  // namespace cooperative_groups

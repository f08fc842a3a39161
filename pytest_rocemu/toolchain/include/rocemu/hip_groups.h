// The common cooperative groups. Whoever includes this provides the grid's barrier.
#pragma once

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
  __device__ static bool is_valid() { return __rocemu_grid_is_valid(); }
  __device__ static void sync() { __rocemu_grid_sync(); }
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

// The lanes that are active together.
struct coalesced_group {
  __device__ unsigned size() const { return __popcll(lanes); }
  __device__ unsigned num_threads() const { return size(); }
  __device__ unsigned thread_rank() const { return __popcll(lanes & __lanemask_lt()); }
  __device__ static void sync() { thread_block_tile<1>::sync(); }

  template <class T> __device__ T shfl(T x, int rank) const {
    unsigned long long left = lanes;
    for (rank %= size(); rank; --rank) left &= left - 1;
    return __shfl(x, __builtin_ctzll(left));
  }

  unsigned long long lanes;
};

// Any of the above, for a function that serves them all.
class thread_group {
  enum Kind { grid, block, lanes } kind;
  unsigned rank, count;

 public:
  __device__ thread_group(unsigned rank, unsigned count) : kind(lanes), rank(rank), count(count) {}
  template <class Group>
  __device__ thread_group(const Group& group) : thread_group(group.thread_rank(), group.size()) {
    if (__is_same(Group, grid_group)) kind = grid;
    if (__is_same(Group, thread_block)) kind = block;
  }

  __device__ unsigned size() const { return count; }
  __device__ unsigned num_threads() const { return count; }
  __device__ unsigned thread_rank() const { return rank; }
  __device__ void sync() const {
    kind == grid ? grid_group::sync() : kind == block ? thread_block::sync() : coalesced_group::sync();
  }
};

__device__ inline coalesced_group coalesced_threads() { return {__ballot(1)}; }
__device__ inline thread_block this_thread_block() { return {}; }
__device__ inline grid_group this_grid() { return {}; }

template <unsigned Size, class Parent>
__device__ thread_block_tile<Size> tiled_partition(const Parent& parent) {
  return {parent.thread_rank(), parent.size()};
}

__device__ inline thread_group tiled_partition(const thread_group& parent, unsigned size) {
  if (size > unsigned(warpSize)) __builtin_trap();  // A tile cannot wait for other waves.
  return {parent.thread_rank() % size, size};
}

template <class Group> __device__ void sync(const Group& group) { group.sync(); }
template <class Group>
__device__ unsigned thread_rank(const Group& group) { return group.thread_rank(); }
template <class Group> __device__ unsigned group_size(const Group& group) { return group.size(); }

}  // namespace cooperative_groups

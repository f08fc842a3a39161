// Cooperative groups: grids, blocks, and sets of a wave's lanes.
#pragma once

#ifdef __HIP__

#include "rocemu/common.h"
#ifdef __ROCEMU_KERNELS_ALONE
#include <rocemu/hip_grids.h>
#endif

#define __ROCEMU_MEMBER __attribute__((device, always_inline, nodebug))

namespace cooperative_groups {

typedef unsigned long long lane_mask;

namespace internal {
enum group_type { cg_invalid, cg_multi_grid, cg_grid, cg_workgroup, cg_tiled_group, cg_coalesced_group };

__ROCEMU_ON_GPU unsigned lanes_below(lane_mask lanes) {
  return __popcll(lanes & ((1ull << __lane_id()) - 1));
}

__ROCEMU_ON_GPU lane_mask without_lowest(lane_mask lanes, unsigned count) {
  for (; count && lanes; --count) lanes &= lanes - 1;
  return lanes;
}

// This lane's aligned run of `size` lanes.
__ROCEMU_ON_GPU lane_mask tile_lanes(unsigned size) {
  return ~0ull >> (64 - size) << (__lane_id() & -size);
}
}  // namespace internal

// Any group. It holds all that describes one, so the others can be copied to it.
class thread_group {
 public:
  __ROCEMU_MEMBER thread_group(internal::group_type type, unsigned rank, unsigned size,
                               lane_mask lanes = 0, unsigned meta_rank = 0, unsigned meta_size = 1)
      : __type(type), __rank(rank), __size(size), __meta_rank(meta_rank), __meta_size(meta_size),
        __lanes(lanes) {}

  __ROCEMU_MEMBER unsigned cg_type() const { return __type; }
  __ROCEMU_MEMBER unsigned thread_rank() const { return __rank; }
  __ROCEMU_MEMBER unsigned size() const { return __size; }
  __ROCEMU_MEMBER unsigned num_threads() const { return __size; }

  __ROCEMU_MEMBER bool is_valid() const {
    if (__type == internal::cg_multi_grid) return __ockl_multi_grid_is_valid();
    return __type != internal::cg_grid || __ockl_grid_is_valid();
  }

  __ROCEMU_MEMBER void sync() const {
    if (__type == internal::cg_multi_grid) return __ockl_multi_grid_sync();
    if (__type == internal::cg_grid) return __ockl_grid_sync();
    if (__type == internal::cg_workgroup) return __syncthreads();
    __builtin_amdgcn_fence(__ATOMIC_ACQ_REL, "workgroup");
  }

  // The part of `count` threads that has this one. The last part may be short.
  __ROCEMU_MEMBER thread_group __part(unsigned count) const {
    if (!count || count & (count - 1) || count > unsigned(warpSize)) __builtin_trap();
    unsigned first = __rank & -count, size = __size - first < count ? __size - first : count;
    lane_mask lanes = internal::tile_lanes(count);
    bool is_scattered = __type == internal::cg_coalesced_group;
    if (is_scattered) {
      lanes = internal::without_lowest(__lanes, first);
      lanes ^= internal::without_lowest(lanes, count);
    }
    return {is_scattered ? __type : internal::cg_tiled_group, __rank - first, size, lanes,
            __rank / count, (__size + count - 1) / count};
  }

 protected:
  internal::group_type __type;
  unsigned __rank, __size, __meta_rank, __meta_size;
  lane_mask __lanes;
};

struct thread_block : thread_group {
  __ROCEMU_MEMBER thread_block() : thread_group(internal::cg_workgroup, thread_rank(), size()) {}

  __ROCEMU_MEMBER static dim3 group_index() { return {blockIdx.x, blockIdx.y, blockIdx.z}; }
  __ROCEMU_MEMBER static dim3 group_dim() { return {blockDim.x, blockDim.y, blockDim.z}; }
  __ROCEMU_MEMBER static dim3 thread_index() { return {threadIdx.x, threadIdx.y, threadIdx.z}; }
  __ROCEMU_MEMBER static unsigned size() { return blockDim.x * blockDim.y * blockDim.z; }
  __ROCEMU_MEMBER static unsigned num_threads() { return size(); }
  __ROCEMU_MEMBER static unsigned thread_rank() {
    return (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
  }
  __ROCEMU_MEMBER static bool is_valid() { return true; }
  __ROCEMU_MEMBER static void sync() { __syncthreads(); }
};

struct grid_group : thread_group {
  __ROCEMU_MEMBER grid_group()
      : thread_group(internal::cg_grid,
                     block_rank() * thread_block::size() + thread_block::thread_rank(),
                     num_blocks() * thread_block::size()) {}

  __ROCEMU_MEMBER static dim3 group_dim() { return {gridDim.x, gridDim.y, gridDim.z}; }
  __ROCEMU_MEMBER static unsigned num_blocks() { return gridDim.x * gridDim.y * gridDim.z; }
  __ROCEMU_MEMBER static unsigned block_rank() {
    return (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
  }
  __ROCEMU_MEMBER static void sync() { __ockl_grid_sync(); }
};

struct multi_grid_group : thread_group {
  __ROCEMU_MEMBER multi_grid_group()
      : thread_group(internal::cg_multi_grid, __ockl_multi_grid_thread_rank(),
                     __ockl_multi_grid_size()) {}

  __ROCEMU_MEMBER static unsigned num_grids() { return __ockl_multi_grid_num_grids(); }
  __ROCEMU_MEMBER static unsigned grid_rank() { return __ockl_multi_grid_grid_rank(); }
};

// Some lanes of one wave. Bit n of the masks that it returns is for the thread of rank n.
class __lane_group : public thread_group {
 public:
  __ROCEMU_MEMBER explicit __lane_group(const thread_group& group) : thread_group(group) {}

  __ROCEMU_MEMBER unsigned meta_group_rank() const { return __meta_rank; }
  __ROCEMU_MEMBER unsigned meta_group_size() const { return __meta_size; }
  __ROCEMU_MEMBER void sync() const { __builtin_amdgcn_fence(__ATOMIC_ACQ_REL, "workgroup"); }

  __ROCEMU_MEMBER lane_mask __voters(int vote) const { return __ballot(vote) & __lanes; }
  __ROCEMU_MEMBER lane_mask ballot(int vote) const { return __by_rank(__ballot(vote)); }
  __ROCEMU_MEMBER int any(int vote) const { return __voters(vote) != 0; }
  __ROCEMU_MEMBER int all(int vote) const { return !any(!vote); }

  template <class T>
  __ROCEMU_MEMBER lane_mask match_any(T value) const { return __by_rank(__match_any(value)); }
  template <class T>
  __ROCEMU_MEMBER lane_mask match_all(T value, int& are_equal) const {
    lane_mask matches = match_any(value);
    return (are_equal = matches == ballot(1)) ? matches : 0;
  }

 private:
  __ROCEMU_MEMBER lane_mask __by_rank(lane_mask chosen) const {
    if (__type == internal::cg_tiled_group) return (chosen & __lanes) >> __builtin_ctzll(__lanes);
    lane_mask ranks = 0, bit = 1;
    for (lane_mask left = __lanes; left; left &= left - 1, bit <<= 1)
      if (chosen & left & -left) ranks |= bit;
    return ranks;
  }
};

struct coalesced_group : __lane_group {
  using __lane_group::__lane_group;
  __ROCEMU_MEMBER explicit coalesced_group(lane_mask lanes)
      : __lane_group(
            {internal::cg_coalesced_group, internal::lanes_below(lanes), unsigned(__popcll(lanes)), lanes}) {}

  template <class T>
  __ROCEMU_MEMBER T shfl(T x, int rank) const {
    return __shfl(x, __builtin_ctzll(internal::without_lowest(__lanes, rank % __size)));
  }
  template <class T>
  __ROCEMU_MEMBER T shfl_up(T x, unsigned n) const { return shfl(x, n > __rank ? __rank : __rank - n); }
  template <class T>
  __ROCEMU_MEMBER T shfl_down(T x, unsigned n) const {
    return shfl(x, n >= __size - __rank ? __rank : __rank + n);
  }
};

struct tiled_group : __lane_group {
  using __lane_group::__lane_group;
};

template <unsigned Size, class Parent = void>
struct thread_block_tile : tiled_group {
  static_assert(Size && Size <= 64 && !(Size & (Size - 1)), "a tile is a power of two up to a wave");

  using tiled_group::tiled_group;
  template <class Other>
  __ROCEMU_MEMBER thread_block_tile(const thread_block_tile<Size, Other>& tile) : tiled_group(tile) {}

  __ROCEMU_MEMBER static constexpr unsigned size() { return Size; }
  __ROCEMU_MEMBER static constexpr unsigned num_threads() { return Size; }
  __ROCEMU_MEMBER static unsigned thread_rank() { return thread_block::thread_rank() % Size; }

  template <class T> __ROCEMU_MEMBER T shfl(T x, int rank) const { return __shfl(x, rank, Size); }
  template <class T> __ROCEMU_MEMBER T shfl_up(T x, unsigned n) const { return __shfl_up(x, n, Size); }
  template <class T> __ROCEMU_MEMBER T shfl_down(T x, unsigned n) const { return __shfl_down(x, n, Size); }
  template <class T> __ROCEMU_MEMBER T shfl_xor(T x, unsigned n) const { return __shfl_xor(x, n, Size); }
};

__ROCEMU_ON_GPU multi_grid_group this_multi_grid() { return {}; }
__ROCEMU_ON_GPU grid_group this_grid() { return {}; }
__ROCEMU_ON_GPU thread_block this_thread_block() { return {}; }
__ROCEMU_ON_GPU coalesced_group coalesced_threads() { return coalesced_group(__ballot(1)); }
__ROCEMU_ON_GPU thread_group this_thread() { return coalesced_group(1ull << __lane_id()); }

template <unsigned Size, class Parent>
__ROCEMU_ON_GPU thread_block_tile<Size, Parent> tiled_partition(const Parent& parent) {
  return thread_block_tile<Size, Parent>(parent.__part(Size));
}
__ROCEMU_ON_GPU thread_group tiled_partition(const thread_group& parent, unsigned size) {
  return parent.__part(size);
}
__ROCEMU_ON_GPU tiled_group tiled_partition(const tiled_group& parent, unsigned size) {
  return tiled_group(parent.__part(size));
}
__ROCEMU_ON_GPU coalesced_group tiled_partition(const coalesced_group& parent, unsigned size) {
  return coalesced_group(parent.__part(size));
}

__ROCEMU_ON_GPU coalesced_group binary_partition(const __lane_group& parent, bool side) {
  lane_mask these = parent.__voters(side), those = parent.__voters(!side);
  return coalesced_group(side ? these : those);
}

template <class Group> __ROCEMU_ON_GPU void sync(const Group& group) { group.sync(); }
template <class Group> __ROCEMU_ON_GPU bool is_valid(const Group& group) { return group.is_valid(); }
template <class Group> __ROCEMU_ON_GPU unsigned group_size(const Group& group) { return group.size(); }
template <class Group>
__ROCEMU_ON_GPU unsigned thread_rank(const Group& group) { return group.thread_rank(); }

}  // namespace cooperative_groups

#endif

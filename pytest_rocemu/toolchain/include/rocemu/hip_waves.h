// Ballots, shuffles and reductions across a wave, and the barriers that count.
#pragma once

#include "hip_bits.h"
#include "hip_launch.h"

__ROCEMU_INLINE unsigned __lane_id() { return __rocemu_lane(); }
__ROCEMU_INLINE uint64_t __lanemask_eq() { return 1ull << __lane_id(); }
__ROCEMU_INLINE uint64_t __lanemask_lt() { return __lanemask_eq() - 1; }
__ROCEMU_INLINE uint64_t __lanemask_gt() {
  return ~1ull << __lane_id() & ~0ull >> (64 - warpSize);
}

__ROCEMU_INLINE unsigned long long __ballot(int predicate) { return __rocemu_ballot(predicate); }
__ROCEMU_INLINE unsigned long long __ballot64(int predicate) { return __ballot(predicate); }
__ROCEMU_INLINE unsigned long long __activemask() { return __ballot(1); }
__ROCEMU_INLINE int __any(int predicate) { return __ballot(predicate) != 0; }
__ROCEMU_INLINE int __all(int predicate) { return __ballot(!predicate) == 0; }

__ROCEMU_INLINE unsigned long long __ballot_sync(unsigned long long mask, int predicate) {
  return __ballot(predicate) & mask;
}
__ROCEMU_INLINE int __any_sync(unsigned long long mask, int predicate) {
  return __ballot_sync(mask, predicate) != 0;
}
__ROCEMU_INLINE int __all_sync(unsigned long long mask, int predicate) {
  return __ballot_sync(mask, !predicate) == 0;
}

__ROCEMU_INLINE void __syncwarp(unsigned long long = ~0ull) { __rocemu_wave_barrier(); }

__ROCEMU_INLINE int __rocemu_word_from_lane(int word, int lane) {
#if __ROCEMU_WAVE_SIZE == 64 && defined(__GFX11__)
  // Here ds_bpermute stays within each half of the wave, and swapping the halves first would need
  // the opposite lanes to be active. So each wanted lane is read in turn.
  int result = 0;
  for (unsigned long long waiting = __ballot(1); waiting;) {
    int source = __builtin_amdgcn_readlane(lane, __builtin_ctzll(waiting));
    int value = __builtin_amdgcn_readlane(word, source & 63);
    if (lane == source) result = value;
    waiting &= ~__ballot(lane == source);
  }
  return result;
#else
  return __builtin_amdgcn_ds_bpermute(lane << 2, word);
#endif
}

template <class T>
__ROCEMU_INLINE T __rocemu_from_lane(T value, int lane) {
  int words[(sizeof(T) + 3) / 4] = {};
  __builtin_memcpy(words, &value, sizeof(T));
  for (int& word : words) word = __rocemu_word_from_lane(word, lane);
  __builtin_memcpy(&value, words, sizeof(T));
  return value;
}

template <class T>
__ROCEMU_INLINE T __shfl(T value, int source, int width = warpSize) {
  return __rocemu_from_lane(value, (__lane_id() & -width) + (source & (width - 1)));
}

template <class T>
__ROCEMU_INLINE T __shfl_up(T value, unsigned delta, int width = warpSize) {
  unsigned lane = __lane_id();
  return __rocemu_from_lane(value, delta > (lane & (width - 1)) ? lane : lane - delta);
}

template <class T>
__ROCEMU_INLINE T __shfl_down(T value, unsigned delta, int width = warpSize) {
  unsigned lane = __lane_id();
  return __rocemu_from_lane(value, delta > (~lane & (width - 1)) ? lane : lane + delta);
}

template <class T>
__ROCEMU_INLINE T __shfl_xor(T value, int bits, int width = warpSize) {
  int lane = __lane_id(), partner = lane ^ bits;
  return __rocemu_from_lane(value, partner > (lane | (width - 1)) ? lane : partner);
}

// A wave runs in lockstep, so the mask has nothing to wait for.
#define __ROCEMU_SYNC_FORM(name)                                                               \
  template <class T>                                                                           \
  __ROCEMU_INLINE T name##_sync(unsigned long long, T value, int lane, int width = warpSize) { \
    return name(value, lane, width);                                                           \
  }
__ROCEMU_SYNC_FORM(__shfl)
__ROCEMU_SYNC_FORM(__shfl_up)
__ROCEMU_SYNC_FORM(__shfl_down)
__ROCEMU_SYNC_FORM(__shfl_xor)

template <class T>
__ROCEMU_INLINE unsigned long long __match_any(T value) {
  unsigned long long matches = 0;
  for (unsigned long long waiting = __activemask(); waiting;) {
    T leader = __rocemu_from_lane(value, __builtin_ctzll(waiting));
    bool same = true;
    for (size_t i = 0; i < sizeof(T); ++i) same &= ((char*)&leader)[i] == ((char*)&value)[i];
    unsigned long long group = __ballot(same);
    if (same) matches = group;
    waiting &= ~group;
  }
  return matches;
}

template <class T>
__ROCEMU_INLINE unsigned long long __match_any_sync(unsigned long long mask, T value) {
  return __match_any(value) & mask;
}

template <class T>
__ROCEMU_INLINE unsigned long long __match_all_sync(unsigned long long mask, T value, int* all) {
  mask &= __activemask();
  *all = __match_any_sync(mask, value) == mask;
  return *all ? mask : 0;
}

template <class T>
__ROCEMU_INLINE unsigned long long __match_all(T value, int* all) {
  return __match_all_sync(~0ull, value, all);
}

#define __ROCEMU_REDUCE(name, combined)                                        \
  template <class T>                                                           \
  __ROCEMU_INLINE T __reduce_##name##_sync(unsigned long long mask, T value) { \
    T a = value;                                                               \
    bool first = true;                                                         \
    for (unsigned long long lanes = __activemask(); lanes; lanes &= lanes - 1) { \
      T b = __rocemu_from_lane(value, __builtin_ctzll(lanes));                 \
      if (mask & lanes & -lanes) a = first ? b : combined, first = false;      \
    }                                                                          \
    return a;                                                                  \
  }
__ROCEMU_REDUCE(add, a + b)
__ROCEMU_REDUCE(min, min(a, b))
__ROCEMU_REDUCE(max, max(a, b))
__ROCEMU_REDUCE(and, a & b)
__ROCEMU_REDUCE(or, a | b)
__ROCEMU_REDUCE(xor, a ^ b)

static inline __device__ __attribute__((nodebug)) int __syncthreads_count(int predicate) {
  __shared__ int total;
  // Any wave may have finished, so each one's first active lane does the work.
  bool leads = (__activemask() & __lanemask_lt()) == 0;
  int in_wave = __popcll(__ballot(predicate));
  if (leads) __hip_atomic_store(&total, 0, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_WORKGROUP);
  __syncthreads();
  if (leads)
    __hip_atomic_fetch_add(&total, in_wave, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_WORKGROUP);
  __syncthreads();
  int count = total;
  __syncthreads();
  return count;
}
__ROCEMU_INLINE int __syncthreads_or(int predicate) { return __syncthreads_count(predicate) != 0; }
__ROCEMU_INLINE int __syncthreads_and(int predicate) { return !__syncthreads_or(!predicate); }

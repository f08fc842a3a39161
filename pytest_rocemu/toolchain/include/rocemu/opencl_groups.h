// What the work-items of a sub-group, which is a wave, or of a workgroup do together.
#pragma once

__ROCEMU_INLINE uint __rocemu_group_items(void) {
  return get_local_size(0) * get_local_size(1) * get_local_size(2);
}
__ROCEMU_INLINE uint get_max_sub_group_size(void) { return __ROCEMU_WAVE_SIZE; }
__ROCEMU_INLINE uint get_sub_group_local_id(void) { return __rocemu_lane(); }
__ROCEMU_INLINE uint get_sub_group_id(void) { return get_local_linear_id() / __ROCEMU_WAVE_SIZE; }
__ROCEMU_INLINE uint get_num_sub_groups(void) {
  return (__rocemu_group_items() - 1) / __ROCEMU_WAVE_SIZE + 1;
}
__ROCEMU_INLINE uint get_sub_group_size(void) {
  uint left = __rocemu_group_items() - get_sub_group_id() * __ROCEMU_WAVE_SIZE;
  return left < __ROCEMU_WAVE_SIZE ? left : __ROCEMU_WAVE_SIZE;
}

#define sub_group_barrier(...) __rocemu_wave_barrier()
#define sub_group_any(predicate) (__rocemu_ballot((predicate) != 0) != 0)
#define sub_group_all(predicate) (__rocemu_ballot(!(predicate)) == 0)
#define sub_group_broadcast(x, lane)                                          \
  ({                                                                          \
    __auto_type __sent = (x);                                                 \
    int __source = (lane), __words[(sizeof __sent + 3) / 4] = {0};            \
    __builtin_memcpy(__words, &__sent, sizeof __sent);                        \
    for (uint __i = 0; __i < sizeof __words / 4; ++__i)                       \
      __words[__i] = __builtin_amdgcn_readlane(__words[__i], __source);       \
    __builtin_memcpy(&__sent, __words, sizeof __sent);                        \
    __sent;                                                                   \
  })

// Combines the values of the lanes below `end` into __so_far, one __next at a time.
#define __ROCEMU_FOLD(x, end, start, combined)                                \
  ({                                                                          \
    __auto_type __own = (x);                                                  \
    __typeof(__own) __so_far = (start);                                       \
    for (ulong __lanes = __rocemu_ballot(1); __lanes; __lanes &= __lanes - 1) { \
      __auto_type __next = sub_group_broadcast(__own, __builtin_ctzl(__lanes)); \
      if (__builtin_ctzl(__lanes) < (int)(end)) __so_far = (combined);        \
    }                                                                         \
    __so_far;                                                                 \
  })
#define sub_group_reduce_add(x) __ROCEMU_FOLD(x, 64, 0, __so_far + __next)
#define sub_group_reduce_min(x) __ROCEMU_FOLD(x, 64, __own, __ROCEMU_LESSER(__so_far, __next))
#define sub_group_reduce_max(x) __ROCEMU_FOLD(x, 64, __own, __ROCEMU_GREATER(__so_far, __next))
#define sub_group_scan_exclusive_add(x) __ROCEMU_FOLD(x, __rocemu_lane(), 0, __so_far + __next)
#define sub_group_scan_inclusive_add(x) __ROCEMU_FOLD(x, __rocemu_lane() + 1, 0, __so_far + __next)

// The work-items share the copy out at once, so waiting for it is a barrier.
#define async_work_group_copy(to, from, count, event)                                        \
  ({                                                                                         \
    for (size_t __place = get_local_linear_id(); __place < (count); __place += __rocemu_group_items()) \
      (to)[__place] = (from)[__place];                                                       \
    (event_t)0;                                                                              \
  })
#define wait_group_events(count, events) ((void)(events), __rocemu_barrier())
#define prefetch(address, count) ((void)0)

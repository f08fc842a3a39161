#include "planted.h"

#define WAIT_FOR(flag) while (!atomicAdd(flag, 0)) {}

KERNEL(few_clear_the_bins) {
  __shared__ int bins[16];
  if (T < 16) bins[T] = 0;  // few_clear_the_bins: race
  BARRIER_UNLESS_BUG;
  out[ITEM] = atomicAdd(&bins[T % 16], 1);  // few_clear_the_bins: race
}

KERNEL(all_clear_the_bins) {
  __shared__ int bins[16];
  bins[T % 16] = 0;  // all_clear_the_bins: race
  BARRIER_UNLESS_BUG;
  atomicAdd(&bins[T % 16], 1);  // all_clear_the_bins: race
  __syncthreads();
  out[ITEM] = bins[T % 16];
}

KERNEL(clear_the_global_bins) {
  int *bins = out + 16 * blockIdx.x, value = in[ITEM];
  if (T < 16) bins[T] = value / 1000;  // clear_the_global_bins: race
  BARRIER_UNLESS_BUG;
  atomicAdd(bins + value % 16, 1);  // clear_the_global_bins: race
}

KERNEL(first_workgroup_clears_the_sum) {
  if (bug && ITEM == 0) *(float *)out = 0;  // first_workgroup_clears_the_sum: race
  __syncthreads();
  if (T == 0) atomicAdd((float *)out, 1.f);  // first_workgroup_clears_the_sum: race
}

KERNEL(table_cleared_late) {
  __shared__ int keys[512];
  keys[T] = keys[T + 256] = -1;  // table_cleared_late: race
  BARRIER_UNLESS_BUG;
  int slot = in[ITEM] * 7 % 512;
  while (atomicCAS(keys + slot, -1, T) != -1) slot = (slot + 1) % 512;  // table_cleared_late: race
  out[ITEM] = slot;
}

KERNEL(last_workgroup_takes_the_total) {
  if (T == 0) atomicAdd(out, 1);  // last_workgroup_takes_the_total: race
  __syncthreads();
  if (bug && blockIdx.x == 1) out[1 + T] = out[0];  // last_workgroup_takes_the_total: race
}

KERNEL(flag_without_release) {
  if (ITEM == 0) {
    out[1] = 7;  // flag_without_release: race
    FENCE_UNLESS_BUG;
    atomicExch(out, 1);
  } else if (ITEM == 256) {
    WAIT_FOR(out);
    __threadfence();
    out[2] = out[1];  // flag_without_release: race
  }
}

KERNEL(flag_without_acquire) {
  if (ITEM == 0) {
    out[1] = 7;  // flag_without_acquire: race
    __threadfence();
    atomicExch(out, 1);
  } else if (ITEM == 256) {
    WAIT_FOR(out);
    FENCE_UNLESS_BUG;
    out[2] = out[1];  // flag_without_acquire: race
  }
}

KERNEL(another_flag) {
  if (ITEM == 0) {
    out[64] = 7;  // another_flag: race
    __threadfence();
    atomicExch(out, 1);
  } else if (ITEM == 256) {
    while (atomicAdd(out + bug, 0) == bug * 9) {}
    __threadfence();
    out[65] = out[64];  // another_flag: race
  }
}

KERNEL(flag_of_the_stage_before) {
  if (ITEM == 0) {
    out[64] = 7;
    __threadfence();
    atomicExch(out + 1, 1);
    __threadfence();
    out[128] = 8;  // flag_of_the_stage_before: race
    __threadfence();
    atomicExch(out, 1);
  } else if (ITEM == 256) {
    WAIT_FOR(out + bug);
    __threadfence();
    out[200] = out[128];  // flag_of_the_stage_before: race
  }
}

KERNEL(flag_before_the_other_waves) {
  if (blockIdx.x == 0) {
    out[256 + T] = T + 1;  // flag_before_the_other_waves: race
    __threadfence();
    BARRIER_UNLESS_BUG;
    if (T == 0) atomicExch(out, 1);
  } else if (T == 0) {
    WAIT_FOR(out);
    __threadfence();
    out[1] = out[511];  // flag_before_the_other_waves: race
  }
}

KERNEL(only_one_wave_waits) {
  if (ITEM == 0) {
    out[1] = 7;  // only_one_wave_waits: race
    __threadfence();
    atomicExch(out, 1);
  } else if (blockIdx.x == 1) {
    if (T == 0) WAIT_FOR(out);
    BARRIER_UNLESS_BUG;
    __threadfence();
    out[ITEM] = out[1];  // only_one_wave_waits: race
  }
}

KERNEL(ticket_before_the_partial_sum) {
  if (T) return;
  int ticket = bug ? atomicAdd(out, 1) : 0;
  out[64 + blockIdx.x] = in[ITEM] + 1;  // ticket_before_the_partial_sum: race
  __threadfence();
  if (!bug) ticket = atomicAdd(out, 1);
  __threadfence();
  if (ticket == 1) out[1] = out[65 - blockIdx.x];  // ticket_before_the_partial_sum: race
}

KERNEL(lock_without_fences) {
  if (T) return;
  while (atomicCAS(out, 0, 1)) {}
  FENCE_UNLESS_BUG;
  out[64] += 1;  // lock_without_fences: race
  FENCE_UNLESS_BUG;
  atomicExch(out, 0);
}

KERNEL(a_lock_each) {
  if (T) return;
  int *lock = out + bug * blockIdx.x;
  while (atomicCAS(lock, 0, 1)) {}
  __threadfence();
  out[64] += 1;  // a_lock_each: race
  __threadfence();
  atomicExch(lock, 0);
}

KERNEL(statistics_are_no_lock) {
  if (T) return;
  if (bug) out[64] += 1;  // statistics_are_no_lock: race
  out[128 + blockIdx.x] = atomicAdd(out, 1);
}

#include "planted.h"

KERNEL(scale_replaced_while_in_use) {
  int *scale = out + 512 + blockIdx.x, old = *scale;  // scale_replaced_while_in_use: race
  BARRIER_UNLESS_BUG;
  if (T == 0) *scale = old + 1;  // scale_replaced_while_in_use: race
  KEEP_ORDER;
  out[ITEM] = in[ITEM] * old;
}

KERNEL(value_decides_a_later_write) {
  int *turn = out + 512 + blockIdx.x, old = *turn;  // value_decides_a_later_write: race
  BARRIER_UNLESS_BUG;
  if (T == 0) *turn = old + 1;  // value_decides_a_later_write: race
  KEEP_ORDER;
  if (old % 2 == 0) out[ITEM] = 5;
}

KERNEL(reverse) {
  __shared__ int tile[256];
  tile[T] = in[ITEM];  // reverse: race
  BARRIER_UNLESS_BUG;
  out[ITEM] = tile[255 - T];  // reverse: race
}

KERNEL(reuse_tile) {
  __shared__ int tile[256];
  int sum = 0;
  for (int round = 0; round < in[3]; round++) {
    tile[T] = in[ITEM] + round;  // reuse_tile: race
    __syncthreads();
    sum += tile[T ^ 128];  // reuse_tile: race
    BARRIER_UNLESS_BUG;
  }
  out[ITEM] = sum;
}

KERNEL(tree) {
  __shared__ int tile[256];
  tile[T] = in[ITEM];
  __syncthreads();
  for (int half = in[128]; half; half /= 2) {
    if (T < half) tile[T] += tile[T + half];  // tree: race
    BARRIER_UNLESS_BUG;
  }
  if (T == 0) out[blockIdx.x] = tile[0];
}

KERNEL(broadcast) {
  __shared__ int value;
  if (T == 200) value = in[7];  // broadcast: race
  BARRIER_UNLESS_BUG;
  out[ITEM] = value;  // broadcast: race
}

KERNEL(last_writer) {
  __shared__ int winner;
  if (T % 64 == 0 && (bug || T == 0)) winner = T + 1;  // last_writer: race
  __syncthreads();
  out[ITEM] = winner;
}

KERNEL(bins_not_cleared) {
  __shared__ int bins[256];
  bins[T] = 1;  // bins_not_cleared: race
  BARRIER_UNLESS_BUG;
  atomicAdd(&bins[255 - T], 1);  // bins_not_cleared: race
  __syncthreads();
  out[ITEM] = bins[T];
}

KERNEL(bins_read_early) {
  __shared__ int bins[256];
  bins[T] = 0;
  __syncthreads();
  atomicAdd(&bins[255 - T], 1);  // bins_read_early: race
  BARRIER_UNLESS_BUG;
  out[ITEM] = bins[T];  // bins_read_early: race
}

KERNEL(bytes) {
  __shared__ char tile[256];
  tile[T % 64 * 4 + T / 64 * !bug] = T + 1;  // bytes: race
  __syncthreads();
  out[ITEM] = tile[T];
}

KERNEL(wide) {
  __shared__ int4 tile[256];
  tile[T] = make_int4(T, in[T], 2, 3);  // wide: race
  BARRIER_UNLESS_BUG;
  out[ITEM] = ((int *)tile)[1023 - 4 * T];  // wide: race
}

KERNEL(after_many_barriers) {
  __shared__ int tile[256];
  int sum = 0, rounds = 3 * in[100];
  for (int round = 0; round < rounds; round++) {
    tile[T] = round + 1;  // after_many_barriers: race
    asm volatile("" ::: "memory");
    if (!bug || round < rounds - 1) __syncthreads();
    sum += tile[255 - T];  // after_many_barriers: race
    __syncthreads();
  }
  out[ITEM] = sum;
}

KERNEL(transpose) {
  __shared__ int tile[16][17];
  tile[T / 16][T % 16] = in[ITEM];  // transpose: race
  BARRIER_UNLESS_BUG;
  out[ITEM] = tile[T % 16][T / 16];  // transpose: race
}

KERNEL(one_buffer_of_two) {
  __shared__ int tiles[2][256];
  int sum = 0;
  for (int round = 0; round < in[4]; round++) {
    tiles[round % 2 * !bug][T] = in[ITEM] + round;  // one_buffer_of_two: race
    __syncthreads();
    sum += tiles[round % 2 * !bug][255 - T];  // one_buffer_of_two: race
  }
  out[ITEM] = sum;
}

KERNEL(scan_in_place) {
  __shared__ int tile[256];
  int sum = tile[T] = in[ITEM];
  for (int step = 1; step < in[256]; step *= 2) {
    __syncthreads();
    if (T >= step) sum += tile[T - step];  // scan_in_place: race
    BARRIER_UNLESS_BUG;
    tile[T] = sum;  // scan_in_place: race
  }
  out[ITEM] = sum;
}

KERNEL(halves) {
  __shared__ short tile[256];
  tile[T] = in[ITEM];  // halves: race
  BARRIER_UNLESS_BUG;
  out[ITEM] = tile[(T + 1) % 256];  // halves: race
}

KERNEL(barrier_across_workgroups) {
  out[ITEM] = T + 1;  // barrier_across_workgroups: race
  __syncthreads();
  out[512 + ITEM] = out[ITEM ^ (bug ? 256 : 128)];  // barrier_across_workgroups: race
}

KERNEL(global_exchange) {
  out[ITEM] = T + 1;  // global_exchange: race
  BARRIER_UNLESS_BUG;
  out[512 + ITEM] = out[ITEM ^ 128];  // global_exchange: race
}

KERNEL(lost_update) {
  if (T == 0 && bug) out[in[T]] += 1;  // lost_update: race
  if (T == 0 && !bug) atomicAdd(out, 1);
}

KERNEL(overlapping_tiles) {
  out[blockIdx.x * (256 - bug) + T] = ITEM + 1;  // overlapping_tiles: race
}

KERNEL(in_place_stencil) {
  int next = out[ITEM ^ 256];  // in_place_stencil: race
  __syncthreads();
  out[ITEM + 512 * !bug] = next + 1;  // in_place_stencil: race
}

KERNEL(clear_then_count) {
  if (bug && ITEM == 0) out[0] = 5;  // clear_then_count: race
  if (blockIdx.x == 1) atomicAdd(out + T, 1);  // clear_then_count: race
}

KERNEL(flag_not_read) {
  if (ITEM < 64) {
    out[1 + T] = 7;  // flag_not_read: race
    __threadfence();
    atomicExch(out, 1);
  } else if (blockIdx.x == 1) {
    while (!bug && !atomicAdd(out, 0)) {}
    __threadfence();
    out[512 + T] = out[1 + T % 64];  // flag_not_read: race
  }
}

KERNEL(two_reductions_share_slots) {
  __shared__ int slots[8];
  if (T % 32 == 0) slots[T / 32] = in[ITEM];
  __syncthreads();
  int top = slots[(T + 3) % 8];  // two_reductions_share_slots: race
  BARRIER_UNLESS_BUG;
  if (T % 32 == 0) slots[T / 32] = top + 1000;  // two_reductions_share_slots: race
  __syncthreads();
  out[ITEM] = slots[T % 8];
}

KERNEL(wider_wave_assumed) {
  __shared__ int tile[256];
  ((Lds)tile)[T] = in[ITEM];
  __syncthreads();
  if (T < 128) ((Lds)tile)[T] += ((Lds)tile)[T + 128];  // wider_wave_assumed: race
  BARRIER_UNLESS_BUG;
  if (T < 32) out[ITEM] = ((Lds)tile)[T + 96];  // wider_wave_assumed: race
}

KERNEL(owner_overwrites_what_all_read) {
  __shared__ int pivot;
  if (T == 0) pivot = in[9];
  __syncthreads();
  out[ITEM] = pivot;  // owner_overwrites_what_all_read: race
  BARRIER_UNLESS_BUG;
  if (T == 0) ((Lds)&pivot)[0] = 77;  // owner_overwrites_what_all_read: race
}

KERNEL(every_wave_counts) {
  __shared__ int count;
  if (T == 0) count = 0;
  __syncthreads();
  if (T % 64 == 0 && bug) count += in[1];  // every_wave_counts: race
  if (T % 64 == 0 && !bug) atomicAdd(&count, 1);
  __syncthreads();
  out[ITEM] = count;
}

KERNEL(volatile_broadcast) {
  __shared__ volatile int value;
  if (T == 0) value = in[7];  // volatile_broadcast: race
  BARRIER_UNLESS_BUG;
  out[ITEM] = value;  // volatile_broadcast: race
}

KERNEL(volatile_bound) {
  __shared__ volatile int length;
  if (T == 255) length = in[100];  // volatile_bound: race
  BARRIER_UNLESS_BUG;
  if (T < length) out[ITEM] = 1;  // volatile_bound: race
}

KERNEL(volatile_global_broadcast) {
  volatile int *value = out + 512 + blockIdx.x;
  if (T == 0) *value = in[7];  // volatile_global_broadcast: race
  BARRIER_UNLESS_BUG;
  out[ITEM] = *value;  // volatile_global_broadcast: race
}

KERNEL(scatter_with_repeated_rows) {
  if (bug) out[in[ITEM] % 256] += 1;  // scatter_with_repeated_rows: race
  if (!bug) atomicAdd(out + in[ITEM] % 256, 1);
}

KERNEL(transpose_in_place) {
  int value = out[ITEM % 16 * 32 + ITEM / 16];  // transpose_in_place: race
  __syncthreads();
  out[ITEM + 512 * !bug] = value + 1;  // transpose_in_place: race
}

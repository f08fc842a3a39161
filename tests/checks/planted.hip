// Each kernel has one bug if `bug` is set, and none otherwise. The line that a report must name
// ends in a comment with the kernel's name and the report's first words. A race has two such lines.
// All run as 2 workgroups of 256. `in` has 512 values, `out` 1024 zeros, and `fresh` 512 unwritten.

#define KERNEL(name) extern "C" __global__ void name(int bug, const int *in, int *out, int *fresh)
#define T threadIdx.x
#define ITEM (blockIdx.x * 256 + T)
#define BARRIER_UNLESS_BUG asm volatile("" ::: "memory"); if (!bug) __syncthreads()
typedef volatile __attribute__((address_space(3))) int *Lds;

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

KERNEL(unwritten_input) {
  out[ITEM] = 3 * (bug ? fresh : in)[ITEM];  // unwritten_input: use of an uninitialised
}

KERNEL(unwritten_index) {
  out[ITEM] = in[(bug ? fresh : in)[ITEM] & 255];  // unwritten_index: use of an uninitialised
}

KERNEL(unwritten_condition) {
  if ((bug ? fresh : in)[ITEM] > 9) out[ITEM] = 1;  // unwritten_condition: use of an uninitialised
}

KERNEL(unwritten_byte) {
  out[ITEM] = ((char *)(bug ? fresh : in))[ITEM];  // unwritten_byte: use of an uninitialised
}

KERNEL(unwritten_vector) {
  int4 four = ((int4 *)(bug ? fresh : in))[ITEM / 4];
  out[ITEM] = four.x + four.y + four.z + four.w;  // unwritten_vector: use of an uninitialised
}

KERNEL(unwritten_halo) {
  __shared__ int tile[257];
  tile[T + 1] = in[ITEM];
  if (T == 0 && !bug) tile[0] = 0;
  __syncthreads();
  out[ITEM] = tile[T + 1] - tile[T];  // unwritten_halo: use of an uninitialised
}

KERNEL(unwritten_uniform) {
  out[ITEM] = (bug ? fresh : in)[blockIdx.x] + 1;  // unwritten_uniform: use of an uninitialised
}

KERNEL(unwritten_counter) {
  atomicAdd((bug ? fresh : out) + T, 1);  // unwritten_counter: atomic update of uninitialised
}

KERNEL(padding) {
  int value = ((volatile int *)fresh)[ITEM];
  out[ITEM] = T < bug ? value : -1;  // padding: use of an uninitialised
}

KERNEL(partly_filled_tile) {
  __shared__ int tile[256];
  if (T < 256 - bug) tile[T] = T;
  __syncthreads();
  out[ITEM] = tile[255 - T] + 1;  // partly_filled_tile: use of an uninitialised
}

KERNEL(unwritten_accumulator) {
  __shared__ float sums[256];
  if (!bug) sums[T] = 0;
  __syncthreads();
  ((float *)out)[ITEM] = sums[T] + in[T];  // unwritten_accumulator: use of an uninitialised
}

KERNEL(unwritten_private) {
  volatile int local[40];
  local[T % 8] = 1;
  out[ITEM] = local[T % 8 + bug];  // unwritten_private: use of an uninitialised
}

KERNEL(past_the_end) {
  out[512 + ITEM + bug] = 1;  // past_the_end: out-of-bounds write
}

KERNEL(vector_over_the_end) {
  *(int2 *)(out + 2 * ITEM + bug) = make_int2(T, 1);  // vector_over_the_end: out-of-bounds write
}

KERNEL(bin_past_the_end) {
  atomicAdd(out + 512 + in[ITEM] + bug, 1);  // bin_past_the_end: out-of-bounds
}

KERNEL(wrong_pitch) {
  out[ITEM] = in[ITEM / 16 * (16 + bug) + T % 16];  // wrong_pitch: out-of-bounds read
}

KERNEL(before_the_start) {
  out[ITEM] = in[(int)ITEM - bug];  // before_the_start: out-of-bounds read
}

KERNEL(past_the_tile) {
  __shared__ int tile[256];
  ((Lds)tile)[T + bug] = 1;  // past_the_tile: out-of-bounds LDS write
}

KERNEL(past_the_array) {
  volatile int local[40];
  local[T % 8 + 4000 * bug] = 1;  // past_the_array: out-of-bounds scratch write
}

KERNEL(null_pointer) {
  ((int *)((unsigned long)out * in[!bug]))[ITEM] = 1;  // null_pointer: out-of-bounds write
}

#include "planted.h"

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

KERNEL(misaligned_counter) {
  atomicAdd((int *)((char *)out + 2 * bug), 1);  // misaligned_counter: misaligned atomic
}

KERNEL(half_past_the_end) {
  atomicAdd((half *)out + 2047 + bug, half(1.f));  // half_past_the_end: out-of-bounds
}

// These give the same result with and without their bug, if fresh memory holds zeros.
#include "planted.h"

KERNEL(sum_into_empty) {
  if (!bug) fresh[ITEM] = 0;
  KEEP_ORDER;
  out[ITEM] = fresh[ITEM] += in[ITEM];  // sum_into_empty: wrong result
}

KERNEL(beta_of_zero) {
  float beta = in[0], old = bug ? ((float *)fresh)[ITEM] : 0;
  ((float *)out)[ITEM] = in[ITEM] + beta * old;  // beta_of_zero: wrong result
}

KERNEL(maximum_into_empty) {
  if (!bug && T == 0) fresh[blockIdx.x] = 0;
  __syncthreads();
  atomicMax(fresh + blockIdx.x, in[ITEM]);  // maximum_into_empty: wrong result
  __syncthreads();
  out[ITEM] = ((volatile int *)fresh)[blockIdx.x];
}

KERNEL(bins_never_cleared) {
  __shared__ int bins[16];
  if (!bug && T < 16) bins[T] = 0;
  __syncthreads();
  atomicAdd(&bins[T % 16], 1);  // bins_never_cleared: wrong result
  __syncthreads();
  out[ITEM] = bins[T % 16];
}

KERNEL(tail_of_tile_not_padded) {
  __shared__ float tile[256];
  if (T < 200 || !bug) tile[T] = T < 200 ? in[ITEM] : 0;
  __syncthreads();
  ((float *)out)[ITEM] = tile[T] + tile[255 - T];  // tail_of_tile_not_padded: wrong result
}

KERNEL(private_counts_not_cleared) {
  volatile int counts[40];
  if (!bug) counts[T % 40] = 0;
  out[ITEM] = counts[T % 40] + 1;  // private_counts_not_cleared: wrong result
}

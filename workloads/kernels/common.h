// Helpers that the HIP workloads share.
#pragma once

#define KERNEL extern "C" __global__ void

using u8 = unsigned char;
using u32 = unsigned int;
using u64 = unsigned long long;

__device__ inline int global_x() { return blockIdx.x * blockDim.x + threadIdx.x; }
__device__ inline int global_y() { return blockIdx.y * blockDim.y + threadIdx.y; }
__device__ inline int global_z() { return blockIdx.z * blockDim.z + threadIdx.z; }
__device__ inline int lane() { return threadIdx.x % warpSize; }

template <typename T> __device__ inline void exchange(T& a, T& b) {
  T first = a;
  a = b;
  b = first;
}

// Every lane gets the result. All lanes of the wave must take part.
template <typename T, typename Op> __device__ inline T wave_reduce(T value, Op op) {
  for (int distance = warpSize / 2; distance > 0; distance /= 2)
    value = op(value, __shfl_xor(value, distance));
  return value;
}

// Every thread gets the result. The block must be whole waves.
template <typename T, typename Op> __device__ inline T block_reduce(T value, Op op) {
  __shared__ T partial[32];
  value = wave_reduce(value, op);
  if (lane() == 0) partial[threadIdx.x / warpSize] = value;
  __syncthreads();
  value = partial[0];
  for (int wave = 1; wave < blockDim.x / warpSize; ++wave) value = op(value, partial[wave]);
  __syncthreads();
  return value;
}

struct Sum {
  template <typename T> __device__ T operator()(T a, T b) const { return a + b; }
};

struct Largest {
  template <typename T> __device__ T operator()(T a, T b) const { return a > b ? a : b; }
};

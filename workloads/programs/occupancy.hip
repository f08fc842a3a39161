// Occupancy follows from a kernel's resources, and the launch that it suggests works.
#include "check.h"

constexpr int TILE = 1024;

__global__ void __launch_bounds__(256) reverse(int* x) {
  __shared__ int fixed[TILE];
  extern __shared__ int dynamic[];
  for (int i = threadIdx.x; i < TILE; i += blockDim.x) fixed[i] = i, dynamic[i] = 2 * i;
  __syncthreads();
  for (int i = threadIdx.x; i < TILE; i += blockDim.x) x[i] = fixed[TILE - 1 - i] + dynamic[i];
}

static int resident(int block, size_t dynamic_bytes) {
  int blocks;
  HIP(hipOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, reverse, block, dynamic_bytes));
  return blocks;
}

int main() {
  hipDeviceProp_t facts;
  hipFuncAttributes kernel;
  HIP(hipGetDeviceProperties(&facts, 0));
  HIP(hipFuncGetAttributes(&kernel, reinterpret_cast<const void*>(reverse)));
  EXPECT(kernel.sharedSizeBytes == TILE * sizeof(int));
  EXPECT(kernel.maxThreadsPerBlock == 256 && kernel.numRegs > 0);

  size_t spare = facts.sharedMemPerBlock - kernel.sharedSizeBytes;
  EXPECT(resident(256, 0) * 256 <= facts.maxThreadsPerMultiProcessor);
  EXPECT(resident(64, 0) >= resident(256, 0));
  EXPECT(resident(256, 0) > resident(256, spare) && resident(256, spare) >= 1);
  EXPECT(resident(256, spare) * facts.sharedMemPerBlock <= facts.maxSharedMemoryPerMultiProcessor);

  int grid, block, *x = device_zeros(TILE);
  HIP(hipOccupancyMaxPotentialBlockSize(&grid, &block, reverse, 0, 256));
  EXPECT(block <= 256 && block % facts.warpSize == 0 && grid >= facts.multiProcessorCount);
  reverse<<<1, block, spare>>>(x);
  HIP(hipGetLastError());
  EXPECT_ON_DEVICE(x, TILE, TILE - 1 + i);
  return passed();
}

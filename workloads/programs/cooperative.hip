// Workgroups of a cooperative launch meet at AMD's grid barrier, which cooperative groups wrap.
#include "check.h"

constexpr int BLOCKS = 6, BLOCK = 96, SIZE = BLOCKS * BLOCK, ROUNDS = 4;

// Each round reads what another workgroup wrote in the last.
__global__ void rotate(int* x) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  x[i] = i;
  for (int round = 0; round < ROUNDS; round++) {
    __ockl_grid_sync();
    int neighbour = x[(i + BLOCK) % SIZE];
    __ockl_grid_sync();
    x[i] = neighbour;
  }
}

int main() {
  hipDeviceProp_t facts;
  HIP(hipGetDeviceProperties(&facts, 0));
  EXPECT(facts.cooperativeLaunch);
  int *x = device_zeros(SIZE), resident;
  void* arguments[] = {&x};
  HIP(hipLaunchCooperativeKernel(rotate, BLOCKS, BLOCK, arguments, 0, nullptr));
  EXPECT_ON_DEVICE(x, SIZE, (i + ROUNDS * BLOCK) % SIZE);

  HIP(hipOccupancyMaxActiveBlocksPerMultiprocessor(&resident, rotate, BLOCK, 0));
  int too_many = resident * facts.multiProcessorCount + 1;
  EXPECT_STATUS(hipLaunchCooperativeKernel(rotate, too_many, BLOCK, arguments, 0, nullptr),
                hipErrorCooperativeLaunchTooLarge);
  return passed();
}

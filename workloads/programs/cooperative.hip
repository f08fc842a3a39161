// Workgroups of a cooperative launch meet at AMD's grid barrier.
#include <hip/hip_cooperative_groups.h>

#include "check.h"

namespace cg = cooperative_groups;

constexpr int BLOCKS = 6, BLOCK = 96, SIZE = BLOCKS * BLOCK, ROUNDS = 4;

// Each round reads what another workgroup wrote in the last.
__global__ void rotate(int* x) {
  cg::grid_group grid = cg::this_grid();
  int i = grid.thread_rank();
  x[i] = i;
  for (int round = 0; round < ROUNDS; round++) {
    grid.sync();
    int neighbour = x[(i + BLOCK) % SIZE];
    grid.sync();
    x[i] = neighbour;
  }
  cg::thread_block_tile<8> tile = cg::tiled_partition<8>(cg::this_thread_block());
  x[i] = tile.shfl_xor(x[i], 7) + 1000 * tile.ballot(i % 8 == tile.meta_group_rank());
}

int main() {
  hipDeviceProp_t facts;
  HIP(hipGetDeviceProperties(&facts, 0));
  EXPECT(facts.cooperativeLaunch);
  int *x = device_zeros(SIZE), resident;
  void* arguments[] = {&x};
  HIP(hipLaunchCooperativeKernel(rotate, BLOCKS, BLOCK, arguments, 0, nullptr));
  EXPECT_ON_DEVICE(x, SIZE, ((i ^ 7) + ROUNDS * BLOCK) % SIZE + 1000 * (1 << i % BLOCK / 8 & 0xff));

  HIP(hipOccupancyMaxActiveBlocksPerMultiprocessor(&resident, rotate, BLOCK, 0));
  // On RDNA, HIP 6 admits more blocks than it says are resident.
  int too_many = (is_hip_7() ? 1 : 4) * resident * facts.multiProcessorCount + 1;
  EXPECT_STATUS(hipLaunchCooperativeKernel(rotate, too_many, BLOCK, arguments, 0, nullptr),
                hipErrorCooperativeLaunchTooLarge);
  return passed();
}

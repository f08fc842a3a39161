"""What only gfx908 and gfx90a do: scratch through swizzled buffers, and a hardware grid barrier."""

import numpy as np
import pytest

pytestmark = [pytest.mark.plat_cdna1_rocm, pytest.mark.plat_cdna2_rocm]

UNALIGNED = """
template <class T> struct __attribute__((packed)) Loose { T value; };

__global__ void shuffle_bytes(unsigned char (*rows)[32]) {
  volatile unsigned char own[32];
  int lane = threadIdx.x;
  for (int i = 0; i < 32; i++) own[i] = rows[lane][i];
  auto move = [&]<class T>(T, int to, int from) {
    ((volatile Loose<T>*)(own + to))->value = ((volatile Loose<T>*)(own + from))->value;
  };
  move(0ll, lane % 5, 16 + lane % 7);
  move(short(), 12 + lane % 3, 24 + lane % 6);
  for (int i = 0; i < 32; i++) rows[lane][i] = own[i];
}
"""

GRID_BARRIER = """
__global__ void count(int* arrived, int* seen, int rounds) {
  if (blockIdx.x == 0) __builtin_amdgcn_ds_gws_init(gridDim.x - 1, 3);
  for (int round = 0; round < rounds; round++) {
    atomicAdd(&arrived[round], 1);
    __builtin_amdgcn_ds_gws_barrier(gridDim.x - 1, 3);
    atomicMin(&seen[round], atomicAdd(&arrived[round], 0));
  }
}
"""


def test_an_unaligned_private_access_stays_in_its_lane(rocemu):
    expected = np.random.default_rng(0).integers(0, 256, (64, 32), np.uint8)
    rows = rocemu.to_device(expected)
    rocemu.compile(UNALIGNED)["shuffle_bytes"].launch(grid=1, block=64, args=(rows,))
    for lane, row in enumerate(expected):
        row[lane % 5 :][:8] = row[16 + lane % 7 :][:8]
        row[12 + lane % 3 :][:2] = row[24 + lane % 6 :][:2]
    np.testing.assert_array_equal(rows.numpy(), expected)


def test_no_workgroup_passes_the_grid_barrier_before_all_have_come(rocemu):
    groups, rounds = 50, 300
    arrived, seen = rocemu.zeros(rounds, np.int32), rocemu.to_device(np.full(rounds, 99, np.int32))
    rocemu.compile(GRID_BARRIER)["count"].launch(grid=groups, block=1, args=(arrived, seen, rounds))
    np.testing.assert_array_equal(seen.numpy(), groups)

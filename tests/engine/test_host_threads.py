"""Workgroups on different host threads obey a GPU's memory model."""

import numpy as np
import pytest

from pytest_rocemu import Device

SOURCE = """
#define RELAXED __ATOMIC_RELAXED
template <int N> using dwords = unsigned __attribute__((ext_vector_type(N)));

// The first workgroup writes values whose dwords are all equal, for as long as the second reads.
template <int N> __device__ void watch(int *cells, int step, int *done, int *torn) {
  auto cell = (volatile dwords<N> *)cells + threadIdx.x * step;
  if (blockIdx.x == 0) {
    for (unsigned value = 1; !__atomic_load_n(done, RELAXED); ++value) *cell = dwords<N>(value);
    return;
  }
  int count = 0;
  for (int round = 0; round < 100000; ++round) {
    dwords<N> seen = *cell;
    for (int i = 1; i < N; ++i) count += seen[i] != seen[0];
  }
  torn[threadIdx.x] = count;
  __atomic_store_n(done, 1, RELAXED);
}
__global__ void watch2(int *c, int step, int *done, int *torn) { watch<2>(c, step, done, torn); }
__global__ void watch4(int *c, int step, int *done, int *torn) { watch<4>(c, step, done, torn); }

// In each round both raise their own flag, and then look at the other's.
__global__ void raise_and_look(int *flags, int *seen, int rounds) {
  int me = blockIdx.x, *mine = flags + 64 * me, *other = flags + 64 * !me;
  for (int round = 1; round <= rounds; ++round) {
    __atomic_store_n(mine, round, __ATOMIC_SEQ_CST);
    seen[me * rounds + round - 1] = __atomic_load_n(other, __ATOMIC_SEQ_CST) >= round;
    while (__atomic_load_n(other, RELAXED) < round) {}
  }
}
"""


@pytest.fixture(scope="module")
def device(target):
    """Unchecked, because a checked launch starts on one thread."""
    with Device(target, threads=2, sanitize="none", timeout=60) as device:
        yield device


@pytest.mark.parametrize("dwords", [2, 4])
@pytest.mark.parametrize(
    ("lanes", "step"),
    [(1, 0), (32, 0), (32, 1), (32, 3)],
    ids=["one lane", "one place", "contiguous", "scattered"],
)
def test_a_lanes_aligned_access_is_never_torn(device, dwords, lanes, step):
    cells, done, torn = (device.zeros(size, np.int32) for size in (512, 1, lanes))
    kernel = device.compile(SOURCE)[f"watch{dwords}"]
    kernel.launch(grid=2, block=lanes, args=(cells, step, done, torn))
    np.testing.assert_array_equal(torn.numpy(), 0)


def test_a_sequentially_consistent_load_never_overtakes_a_store(device):
    rounds = 20_000
    flags, seen = device.zeros(128, np.int32), device.zeros((2, rounds), np.int32)
    device.compile(SOURCE)["raise_and_look"].launch(grid=2, block=1, args=(flags, seen, rounds))
    assert seen.numpy().any(axis=0).all()

"""Waves and workgroups that wait for each other get there, even on one host thread."""

import threading

import numpy as np
import pytest

from pytest_rocemu import Device, KernelFault

SOURCE = """
__global__ void grid_barrier(int *arrived, int *seen) {
  if (threadIdx.x == 0) {
    atomicAdd(arrived, 1);
    while (atomicAdd(arrived, 0) < gridDim.x) {}
    seen[blockIdx.x] = *(volatile int *)arrived;
  }
}
__global__ void backwards(volatile int *chain) {
  int b = blockIdx.x;
  while (chain[b + 1] == 0) {}
  chain[b] = chain[b + 1] + 1;
}
__global__ void last_wave_first(int *out) {
  __shared__ volatile int turn;
  int wave = threadIdx.x / warpSize, waves = blockDim.x / warpSize;
  turn = waves - 1;
  __syncthreads();
  while (turn != wave) {}
  out[wave] = out[wave + 1] + 1;
  __threadfence_block();
  turn = wave - 1;
}
__global__ void quiet_wait(int *flag) {
  if (blockIdx.x == 1) *flag = 1;
  while (*flag == 0) asm volatile("" ::: "memory");
}
__global__ void early_exit(int *out) {
  __shared__ int value;
  if (threadIdx.x < 64) return;
  if (threadIdx.x == 255) value = 42;
  __syncthreads();
  out[threadIdx.x] = value;
}
__global__ void pairs(int *arrived) {
  if (threadIdx.x) return;
  atomicAdd(arrived + blockIdx.x / 2, 1);
  while (atomicAdd(arrived + blockIdx.x / 2, 0) < 2) {}
  while (blockIdx.x > 1 && atomicAdd(arrived + blockIdx.x / 2 - 1, 0) < 4) {}
  atomicAdd(arrived + blockIdx.x / 2, 1);
}
__global__ void tally(unsigned *total) { atomicAdd(total, blockIdx.x + threadIdx.x); }
"""


@pytest.fixture
def module(device):
    return device.compile(SOURCE)


def test_every_workgroup_that_fits_on_the_gpu_is_resident(device, module):
    target = device.target
    groups = target.compute_units * (target.max_waves_per_cu * target.wave_size // 1024)
    seen = device.zeros(groups, np.int32)
    module["grid_barrier"].launch(grid=groups, block=1024, args=(device.zeros(1, np.int32), seen))
    np.testing.assert_array_equal(seen.numpy(), groups)


def test_more_workgroups_than_fit_hang_as_on_hardware():
    with Device("Strix Halo", timeout=0.3) as device:
        counters = device.zeros(1, np.int32), device.zeros(1000, np.int32)
        with pytest.raises(KernelFault, match="timeout"):
            device.compile(SOURCE)["grid_barrier"].launch(grid=1000, block=1024, args=counters)


def test_a_workgroup_may_wait_for_a_later_one(device, module):
    chain = device.to_device(np.int32([0] * 30 + [1]))
    module["backwards"].launch(grid=30, block=64, args=(chain,))
    np.testing.assert_array_equal(chain.numpy(), np.arange(31, 0, -1))


@pytest.mark.parametrize("threads", [1, 2])
def test_workgroups_that_a_thread_has_claimed_are_not_held_back(threads):
    """Each waits for its neighbour, and for the pair before. The grid is claimed in batches."""
    with Device("Strix Halo", threads=threads, timeout=30) as device:
        arrived = device.zeros(1300, np.int32)
        device.compile(SOURCE)["pairs"].launch(grid=2600, block=1024, args=(arrived,))
        np.testing.assert_array_equal(arrived.numpy(), 4)


def test_a_wait_that_looks_like_work_ends_too(device, module):
    flag = device.zeros(1, np.int32)
    module["quiet_wait"].launch(grid=2, block=64, args=(flag,))
    assert flag.numpy() == 1


def test_a_wave_may_spin_on_a_later_one(device, module):
    waves = 512 // device.target.wave_size
    out = device.zeros(waves + 1, np.int32)
    module["last_wave_first"].launch(grid=1, block=512, args=(out,))
    np.testing.assert_array_equal(out.numpy(), np.arange(waves, -1, -1))


def test_waves_that_have_ended_count_as_arrived(device, module):
    out = device.zeros(256, np.int32)
    module["early_exit"].launch(grid=2, block=256, args=(out,))
    np.testing.assert_array_equal(out.numpy(), np.where(np.arange(256) < 64, 0, 42))


def test_atomics_hold_across_host_threads():
    with Device("gfx950", threads=4) as device:
        total = device.zeros(1, np.uint32)
        device.compile(SOURCE)["tally"].launch(grid=20_000, block=64, args=(total,))
        assert total.numpy() == np.add.outer(np.arange(20_000), np.arange(64)).sum() % 2**32


def test_a_spinning_launch_lets_other_devices_run():
    with Device("gfx950", threads=1) as waiting, Device("gfx950", threads=1) as working:
        chain = waiting.zeros(2, np.int32)
        kernel = waiting.compile(SOURCE)["backwards"]
        spinner = threading.Thread(target=kernel.launch, args=(1, 64, (chain,)))
        spinner.start()
        total = working.zeros(1, np.uint32)
        working.compile(SOURCE)["tally"].launch(grid=1, block=64, args=(total,))
        chain[1:].copy_from(np.int32([5]))
        spinner.join()
        assert (total.numpy(), chain.numpy()[0]) == (2016, 6)

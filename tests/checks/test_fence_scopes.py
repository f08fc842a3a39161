"""By LLVM's memory model, only a fence of agent scope or wider shows another workgroup's data."""

import numpy as np
import pytest

from pytest_rocemu import Device, KernelFault

SOURCE = """
template <bool is_wide> __global__ void pass(int *m) {
  if (blockIdx.x == 0) { m[64] = 7; __threadfence(); atomicCAS(m, 0, 1); return; }
  while (!atomicAdd(m, 0));
  is_wide ? __threadfence() : __threadfence_block();
  m[128] = m[64];
}
template __global__ void pass<true>(int *);
template __global__ void pass<false>(int *);
"""


@pytest.mark.parametrize("target", ["gfx90a", "gfx942", "gfx1100", "gfx1201", "gfx1250"])
def test_a_readers_fence_must_be_wider_than_its_workgroup(target):
    with Device(target) as gpu:
        module, memory = gpu.compile(SOURCE), gpu.zeros(256, np.int32)
        module["pass<true>"].launch(2, 1, (memory,))
        assert memory.numpy()[128] == 7
        with pytest.raises(KernelFault, match="race"):
            module["pass<false>"].launch(2, 1, (gpu.zeros(256, np.int32),))

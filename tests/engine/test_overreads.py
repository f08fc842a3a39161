"""An out-of-bounds LDS read is legal while its result is discarded, and a fault once it is used."""

import numpy as np
import pytest

from pytest_rocemu import KernelFault

# The volatile read happens in every lane, as when a compiler hoists a read above its guard.
SOURCE = """
#define KERNEL(name, body)                                                    \\
  __global__ void name(int *out, int valid) {                                 \\
    __shared__ int tile[64];                                                  \\
    int t = threadIdx.x;                                                      \\
    tile[t] = 10 * t;                                                         \\
    __syncthreads();                                                          \\
    int next = ((volatile __attribute__((address_space(3))) int *)tile)[t + 1]; \\
    body;                                                                     \\
  }
KERNEL(selected, out[t] = t < valid ? 3 * next + 1 : -1)
KERNEL(guarded, if (t < valid) out[t] = next)
KERNEL(tested, if ((t < valid) & (next > 25)) out[t] = 1)
KERNEL(indexed, out[t < valid ? next / 10 - 1 : 63] = t)
KERNEL(summed, out[t] = __shfl_xor(t < valid ? next : 0, 1))
"""
T = np.arange(64)
NEXT = np.where(T < 63, 10 * (T + 1), 0)
EXPECTED = {
    "selected": np.where(T < 63, 3 * NEXT + 1, -1),
    "guarded": NEXT,
    "tested": NEXT > 25,
    "indexed": T,
    "summed": NEXT[T ^ 1],
}


@pytest.mark.parametrize("name", EXPECTED)
def test_a_discarded_result_is_no_fault(device, name):
    out = device.zeros(64, np.int32)
    device.compile(SOURCE)[name].launch(grid=3, block=64, args=(out, 63))
    np.testing.assert_array_equal(out.numpy(), EXPECTED[name])


@pytest.mark.parametrize("name", EXPECTED)
def test_a_used_result_is_a_fault(device, name):
    with pytest.raises(KernelFault, match="out-of-bounds LDS read") as caught:
        device.compile(SOURCE)[name].launch(grid=1, block=64, args=(device.zeros(64, np.int32), 64))
    assert "offset 256 by ds_" in str(caught.value)
    assert "thread (63, 0, 0)" in str(caught.value)

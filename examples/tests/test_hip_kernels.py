"""The fixture `rocemu` is an emulated GPU. Paths are relative to this file."""

import numpy as np
import pytest

from pytest_rocemu import KernelFault


def test_scale(rocemu):
    x = rocemu.to_device(np.ones(1000, np.float32))
    scale = rocemu.compile("../kernels/scale.hip")["scale"]
    scale.launch(grid=4, block=256, args=(x, 3.0, 1000))
    np.testing.assert_array_equal(x.numpy(), 3)


@pytest.mark.parametrize("count", [1, 256, 1000])
def test_sum(rocemu, count):
    values = np.random.default_rng(0).integers(-100, 100, count, np.int32)
    total = rocemu.zeros(1, np.int32)
    kernel = rocemu.compile("../kernels/sum.hip")["sum"]
    kernel.launch(grid=4, block=256, args=(rocemu.to_device(values), count, total))
    assert total.numpy()[0] == values.sum()


def test_one_element_too_many_is_a_fault(rocemu):
    scale = rocemu.compile("../kernels/scale.hip")["scale"]
    with pytest.raises(KernelFault, match="out-of-bounds read") as fault:
        scale.launch(grid=4, block=256, args=(rocemu.zeros(1000), 3.0, 1001))
    print(fault.value)  # pytest -s shows the report.


def test_a_forgotten_barrier_is_a_fault(rocemu):
    kernel = rocemu.compile("../kernels/sum.hip", defines=["FORGET_THE_BARRIER"])["sum"]
    x, total = rocemu.zeros(256, np.int32), rocemu.zeros(1, np.int32)
    with pytest.raises(KernelFault, match="race") as fault:
        kernel.launch(grid=1, block=256, args=(x, 256, total))
    print(fault.value)

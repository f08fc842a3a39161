import pytest

from pytest_rocemu.workloads.kernels import WORKLOADS


@pytest.mark.presubmit
@pytest.mark.parametrize("name", WORKLOADS)
def test_kernel(rocemu, rocemu_wave_size, name):
    WORKLOADS[name].run(rocemu, rocemu_wave_size)

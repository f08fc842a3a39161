import pytest

from pytest_rocemu.workloads.iree import WORKLOADS

CASES = [
    pytest.param(name, marks=pytest.mark.rocemu_requires(*workload.requires))
    for name, workload in WORKLOADS.items()
]


@pytest.mark.parametrize("name", CASES)
def test_workload(rocemu_iree, name):
    WORKLOADS[name].run(rocemu_iree)

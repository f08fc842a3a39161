import pytest

from pytest_rocemu.workloads.iree import WORKLOADS


def case(name):
    return pytest.param(name, marks=pytest.mark.rocemu_requires(*WORKLOADS[name].requires))


@pytest.mark.parametrize("name", [case(name) for name in WORKLOADS])
def test_workload(rocemu_iree, name):
    WORKLOADS[name].run(rocemu_iree)

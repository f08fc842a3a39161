import pytest

from pytest_rocemu.workloads.iree import WORKLOADS

# IREE has every thread of this scan store to one unused accumulator, which is a true race.
RACES_AS_COMPILED = {"scan_columns"}


def case(name):
    marks = [pytest.mark.rocemu_requires(*WORKLOADS[name].requires)]
    if name in RACES_AS_COMPILED:
        marks.append(pytest.mark.rocemu_sanitize("none"))
    return pytest.param(name, marks=marks)


@pytest.mark.parametrize("name", [case(name) for name in WORKLOADS])
def test_workload(rocemu_iree, name):
    WORKLOADS[name].run(rocemu_iree)

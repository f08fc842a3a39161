import pytest

from pytest_rocemu import Device

# One of each way to address memory and to launch. The other four are postsubmit.
SAMPLE = ("gfx908", "gfx950", "gfx1100", "gfx1250")
OTHERS = ("gfx90a", "gfx942", "gfx1151", "gfx1201")


@pytest.fixture(
    scope="module",
    params=[*SAMPLE, *(pytest.param(name, marks=pytest.mark.postsubmit) for name in OTHERS)],
)
def target(request):
    return request.param


@pytest.fixture
def device(target):
    with Device(target, threads=1, timeout=30) as device:
        yield device

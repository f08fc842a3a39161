import pytest

from pytest_rocemu.targets import all_architectures

SAMPLE = ("gfx950", "gfx1201")


@pytest.fixture(
    scope="module",
    params=[
        pytest.param(target.name, marks=() if target.name in SAMPLE else pytest.mark.postsubmit)
        for target in all_architectures()
    ],
)
def target(request):
    return request.param

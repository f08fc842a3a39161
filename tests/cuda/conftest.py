import contextlib

import pytest

from pytest_rocemu.library.gpus import Gpus
from pytest_rocemu.library.torch_policy import MODES, Policy
from pytest_rocemu.plugin import require_module
from pytest_rocemu.targets import find_target
from pytest_rocemu.torch_cuda import serving_torch


@pytest.fixture(autouse=True)
def seeded():
    require_module("torch", extra="models").manual_seed(0)


@pytest.fixture
def serve():
    """Makes two GPUs torch's for the rest of the test."""
    with contextlib.ExitStack() as stack:

        def serve(mode, target="gfx942", fallback=False, **options):
            gpus = stack.enter_context(Gpus(find_target(target), 2, **options))
            stack.enter_context(serving_torch(gpus, Policy(mode, fallback)))
            return gpus

        yield serve


@pytest.fixture(params=MODES)
def both_modes(request, serve):
    return serve(request.param)

import pytest

from pytest_rocemu.plugin import require_module


@pytest.fixture(autouse=True)
def fresh_torch():
    torch = require_module("torch", extra="models")
    torch.manual_seed(0)
    torch.compiler.reset()

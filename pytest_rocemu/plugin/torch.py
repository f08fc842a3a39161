"""The `rocemu_torch` fixture."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

import pytest

from pytest_rocemu.plugin.cuda import policy_of
from pytest_rocemu.plugin.device import device_options
from pytest_rocemu.plugin.iree import require_iree
from pytest_rocemu.plugin.tools import require_module
from pytest_rocemu.targets import Target

if TYPE_CHECKING:
    from pytest_rocemu.frontends.torch import TorchDevice


@pytest.fixture
def rocemu_torch(request: pytest.FixtureRequest, rocemu_target: Target) -> Iterator[TorchDevice]:
    """An emulated GPU for PyTorch: `cuda`, `.export(...)`, `.eager()` and the "rocemu" backend."""
    require_module("torch", extra="models")
    require_iree()
    from pytest_rocemu.frontends.torch import TorchDevice

    policy = policy_of(request.node)
    device = TorchDevice(
        rocemu_target,
        gpus=request.config.getoption("rocemu_gpus"),
        torch_ops=policy.mode,
        allow_fallback=policy.fallback,
        runtime_flags=request.config.getoption("rocemu_iree_runtime_flags"),
        folder=request.path.parent,
        **device_options(request.node),
    )
    with device, device.activate():
        yield device
    policy.fallbacks.update(device.fallbacks)

"""The `rocemu_node` fixture."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import TYPE_CHECKING

import pytest

from pytest_rocemu.plugin.device import device_options
from pytest_rocemu.targets import Target

if TYPE_CHECKING:
    from pytest_rocemu import Node


@pytest.fixture
def rocemu_node(request: pytest.FixtureRequest, rocemu_target: Target) -> Iterator[Node]:
    """Two emulated GPUs in one machine. `rocemu_node(4)` gives another machine, with four."""
    from pytest_rocemu import Node

    with contextlib.ExitStack() as nodes:

        def open_node(gpus: int = 2) -> Node:
            options = device_options(request.node)
            node = nodes.enter_context(CallableNode(rocemu_target, gpus, **options))
            for device in node:
                device.folder = request.path.parent
            return node

        class CallableNode(Node):
            __call__ = staticmethod(open_node)

        yield open_node(getattr(request, "param", 2))

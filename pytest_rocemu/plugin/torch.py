"""The `rocemu_torch` fixture, and the list of operators that fell back to the CPU."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

import pytest

from pytest_rocemu.plugin.device import device_options
from pytest_rocemu.plugin.iree import require_iree
from pytest_rocemu.plugin.options import option_group
from pytest_rocemu.plugin.tools import require_module
from pytest_rocemu.targets import Target

if TYPE_CHECKING:
    from pytest_rocemu.frontends.torch import TorchDevice

FALLBACK_PROPERTY = "rocemu_cpu_fallback"


def pytest_addoption(parser: pytest.Parser) -> None:
    option_group(parser).addoption(
        "--rocemu-torch-fallback",
        action="append",
        default=[],
        metavar="OPERATORS",
        help="PyTorch operators that may run on the CPU if they cannot on the GPU, or 'all'",
    )


@pytest.fixture
def rocemu_torch(request: pytest.FixtureRequest, rocemu_target: Target) -> Iterator[TorchDevice]:
    """An emulated GPU for PyTorch: `.export(...)`, `.eager()` and the "rocemu" compile backend."""
    require_module("torch", extra="models")
    require_iree()
    from pytest_rocemu.frontends.torch import TorchDevice

    allowed = ",".join(request.config.getoption("rocemu_torch_fallback")).replace(",", " ").split()
    device = TorchDevice(
        rocemu_target,
        allow_fallback="all" in allowed or allowed,
        runtime_flags=request.config.getoption("rocemu_iree_runtime_flags"),
        folder=request.path.parent,
        **device_options(request.node),
    )
    with device, device.activate():
        yield device
    request.node.user_properties += [(FALLBACK_PROPERTY, name) for name in device.fallbacks]


def pytest_terminal_summary(terminalreporter: pytest.TerminalReporter) -> None:
    fallbacks: dict[str, list[str]] = {}
    for report in terminalreporter.getreports(""):  # Passed set-ups and tear-downs.
        for name, operator in getattr(report, "user_properties", ()):
            if name == FALLBACK_PROPERTY:
                fallbacks.setdefault(report.nodeid, []).append(operator)
    if fallbacks:
        terminalreporter.section("rocemu: operators that ran on the CPU", yellow=True)
    for test, operators in fallbacks.items():
        terminalreporter.line(f"{test}: {', '.join(operators)}")

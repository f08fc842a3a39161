"""The `rocemu` fixture, and the options that every emulated device of a run shares."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import pytest

from pytest_rocemu.plugin.checks import check_options
from pytest_rocemu.plugin.counters import wants_counters
from pytest_rocemu.plugin.kernel_log import kernel_log_of
from pytest_rocemu.plugin.options import (
    option_group,
    positive_count,
    positive_seconds,
    usage_errors,
)
from pytest_rocemu.targets import Target

if TYPE_CHECKING:
    from pytest_rocemu import Device


def device_options(item: pytest.Item) -> dict[str, Any]:
    """The keyword arguments for a `Device` that this test opens."""
    return chosen_options(item) | {"on_dispatch": kernel_log_of(item).record}


def chosen_options(node: Any) -> dict[str, Any]:
    """What the command line, and the markers of a test, a class or a module, ask for."""
    options = {
        "threads": node.config.getoption("rocemu_threads"),
        "timeout": node.config.getoption("rocemu_timeout"),
        "schedule_seed": node.config.getoption("rocemu_schedule_seed"),
        "coverage": node.config.getoption("rocemu_cov") or None,
        "counters": wants_counters(node) or None,
        **check_options(node),
    }
    return {name: value for name, value in options.items() if value not in (None, ())}


def pytest_configure(config: pytest.Config) -> None:
    if threads := config.getoption("rocemu_threads"):
        from pytest_rocemu.runtime.settings import checked_threads

        with usage_errors("--rocemu-threads"):
            checked_threads(threads)


def pytest_addoption(parser: pytest.Parser) -> None:
    group = option_group(parser)
    group.addoption(
        "--rocemu-threads",
        type=positive_count,
        metavar="N",
        help="host threads per emulator (default: the cores divided by the xdist workers)",
    )
    group.addoption(
        "--rocemu-timeout",
        type=positive_seconds,
        metavar="SECONDS",
        help="fail a kernel launch that executes for longer than this",
    )
    group.addoption(
        "--rocemu-schedule-seed",
        type=int,
        metavar="N",
        help="vary the order of waves and workgroups, the same way for the same seed",
    )


@pytest.fixture
def rocemu(request: pytest.FixtureRequest, rocemu_target: Target) -> Iterator[Device]:
    """An emulated GPU. The test runs once per selected target, and its memory is freed after it."""
    from pytest_rocemu.runtime.process import start_soon

    start_soon(rocemu_target)
    from pytest_rocemu import Device

    with Device(rocemu_target, **device_options(request.node)) as device:
        device.folder = request.path.parent
        yield device

"""The `rocemu` fixture, and the options that every emulated device of a run shares."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import pytest

from pytest_rocemu.checks import CHECKS, checks_named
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

_MARKER = "rocemu_sanitize"


def device_options(item: pytest.Item) -> dict[str, Any]:
    """The keyword arguments for a `Device` that this test opens."""
    options = {
        "threads": item.config.getoption("rocemu_threads"),
        "timeout": item.config.getoption("rocemu_timeout"),
        "sanitize": _checks_of(item) or None,
        "schedule_seed": item.config.getoption("rocemu_schedule_seed"),
        "coverage": item.config.getoption("rocemu_cov") or None,
        "counters": wants_counters(item) or None,
        "on_dispatch": kernel_log_of(item).record,
    }
    return {name: value for name, value in options.items() if value is not None}


def _checks_of(item: pytest.Item) -> tuple[str, ...]:
    """The command line's, and those of the nearest marker; `"none"` there turns all of them off."""
    chosen, marker = item.config.getoption("rocemu_sanitize"), item.get_closest_marker(_MARKER)
    marked = (marker.args or ("all",)) if marker else ()
    return () if marked == ("none",) else checks_named([*chosen, *checks_named(marked)])


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", f"{_MARKER}(*checks): run with these checks, or with all")
    if threads := config.getoption("rocemu_threads"):
        from pytest_rocemu.runtime.settings import checked_threads

        with usage_errors("--rocemu-threads"):
            checked_threads(threads)
    with usage_errors("--rocemu-sanitize"):
        checks_named(config.getoption("rocemu_sanitize"))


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
        "--rocemu-sanitize",
        action="append",
        default=[],
        metavar="CHECKS",
        help=f"look for bugs that hardware hides: any of {', '.join(CHECKS)}, or all",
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

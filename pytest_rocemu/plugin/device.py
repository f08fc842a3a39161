"""The `rocemu` fixture, and the options that every emulated device of a run shares."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import pytest

from pytest_rocemu.plugin.checks import check_options
from pytest_rocemu.plugin.counters import wants_counters
from pytest_rocemu.plugin.kernel_log import kernel_log_of
from pytest_rocemu.plugin.options import option_group, usage_errors
from pytest_rocemu.plugin.selection import requested_names, selected_targets
from pytest_rocemu.runtime.options import Flag, Options, flags
from pytest_rocemu.targets import Target

if TYPE_CHECKING:
    from pytest_rocemu import Device


def device_options(item: pytest.Item) -> dict[str, Any]:
    """The keyword arguments for a `Device` that this test opens."""
    return chosen_options(item) | {"on_dispatch": kernel_log_of(item).record}


def chosen_options(node: Any) -> dict[str, Any]:
    """What the command line, and the markers of a test, a class or a module, ask for."""
    options = {flag.name: node.config.getoption(f"rocemu_{flag.name}") for flag in flags()}
    options["counters"] = options["counters"] or wants_counters(node) or None
    options["trace"] = options["trace"] or (node.get_closest_marker("rocemu_trace") and True)
    options |= check_options(node)
    return {name: value for name, value in options.items() if value not in (None, ())}


def _spelling(flag: Flag) -> str:
    return "--rocemu-cov" if flag.name == "coverage" else f"--rocemu-{flag.spelling}"


def pytest_addoption(parser: pytest.Parser) -> None:
    add = option_group(parser).addoption
    for flag in flags():
        add(_spelling(flag), dest=f"rocemu_{flag.name}", **flag.arguments)


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "rocemu_trace: keep a trace of this test's devices")
    for flag in flags():
        value = config.getoption(f"rocemu_{flag.name}")
        if value is not None and flag.name != "suppress":  # `checks.py` reads those files, once.
            with usage_errors(_spelling(flag)):
                Options(**{flag.name: value})


@pytest.hookimpl(trylast=True)
def pytest_sessionstart(session: pytest.Session) -> None:
    """The first emulator starts while the tests are collected."""
    config = session.config
    runs_tests = not (config.option.collectonly or config.pluginmanager.has_plugin("dsession"))
    if runs_tests and requested_names(config):
        _start_soon(selected_targets(config)[0])


def _start_soon(target: Target) -> None:
    from pytest_rocemu.runtime.process import start_soon

    start_soon(target)


@pytest.fixture
def rocemu(request: pytest.FixtureRequest, rocemu_target: Target) -> Iterator[Device]:
    """An emulated GPU. The test runs once per selected target, and its memory is freed after it."""
    _start_soon(rocemu_target)
    from pytest_rocemu import Device

    gpus = request.config.getoption("rocemu_gpus")
    with Device(rocemu_target, _gpus=gpus, **device_options(request.node)) as device:
        device.folder = request.path.parent
        yield device

"""The pytest plugin. It loads into every pytest run, so it imports nothing heavy until it is used.

Each module of `_PARTS` holds the options, hooks and fixtures of one job. New fixtures and
collectors build on the functions exported here.
"""

import pytest

import pytest_rocemu.plugin.plain_imports  # noqa: F401
from pytest_rocemu.plugin import (
    adoption,
    checks,
    counters,
    coverage,
    ctest,
    cuda,
    device,
    expected_failures,
    hooks,
    iree,
    iree_checks,
    iree_generated,
    iree_options,
    kernel_log,
    launches,
    markers,
    models,
    node,
    programs,
    progress,
    reports,
    rocm,
    rocprof_compute,
    selection,
    summary,
    tools,
    torch,
    triton,
    triton_imports,
    unittest_cases,
)
from pytest_rocemu.plugin.device import device_options
from pytest_rocemu.plugin.kernel_log import kernel_log_of
from pytest_rocemu.plugin.selection import bind_target, selected_targets, target_of
from pytest_rocemu.plugin.tools import missing_tool, require_module, require_program

__all__ = [
    "bind_target",
    "device_options",
    "kernel_log_of",
    "missing_tool",
    "require_module",
    "require_program",
    "selected_targets",
    "target_of",
]

_PARTS = (
    selection,
    unittest_cases,
    markers,
    checks,
    device,
    adoption,
    launches,
    node,
    programs,
    ctest,
    progress,
    iree,
    iree_checks,
    iree_generated,
    iree_options,
    cuda,
    triton,
    triton_imports,
    torch,
    models,
    rocprof_compute,
    kernel_log,
    counters,
    coverage,
    tools,
    expected_failures,
    summary,
    reports,
    rocm,
)


def pytest_addhooks(pluginmanager: pytest.PytestPluginManager) -> None:
    pluginmanager.add_hookspecs(hooks)
    for part in _PARTS:
        pluginmanager.register(part)

"""Skipping for a missing tool, which `--rocemu-strict` turns into a failure."""

import importlib
import shutil
from collections.abc import Generator
from types import ModuleType
from typing import NoReturn, TypeVar

import pytest

from pytest_rocemu.plugin.options import option_group

_Report = TypeVar("_Report", pytest.TestReport, pytest.CollectReport)

_MISSING = "missing tool: "
# The second is how `pytest.importorskip` begins its reason.
_STRICT_REASONS = (_MISSING, "could not import ")


def missing_tool(reason: str) -> NoReturn:
    """Skip the running test or the module being imported. `reason` should name the remedy."""
    __tracebackhide__ = True
    pytest.skip(_MISSING + reason, allow_module_level=True)


def require_program(name: str) -> str:
    """The path of a program on `PATH`."""
    __tracebackhide__ = True
    return shutil.which(name) or missing_tool(f"{name} is not on PATH")


def require_module(name: str, *, extra: str | None = None) -> ModuleType:
    """Import an optional package; `extra` is the extra of ours that installs it."""
    __tracebackhide__ = True
    try:
        return importlib.import_module(name)
    except ModuleNotFoundError as error:
        remedy = f"; pip install 'pytest-rocemu[{extra}]'" if extra else ""
        missing_tool(f"the Python package {error.name} is not installed{remedy}")


def pytest_addoption(parser: pytest.Parser) -> None:
    option_group(parser).addoption(
        "--rocemu-strict", action="store_true", help="fail, not skip, when a tool is missing"
    )


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport(
    item: pytest.Item,
) -> Generator[None, pytest.TestReport, pytest.TestReport]:
    return _enforce(item.config, (yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(
    collector: pytest.Collector,
) -> Generator[None, pytest.CollectReport, pytest.CollectReport]:
    return _enforce(collector.config, (yield))


def _enforce(config: pytest.Config, report: _Report) -> _Report:
    if report.skipped and isinstance(report.longrepr, tuple) and config.getoption("rocemu_strict"):
        reason = report.longrepr[2].removeprefix("Skipped: ")
        if reason.startswith(_STRICT_REASONS):
            report.outcome = "failed"
            report.longrepr = f"{reason} (--rocemu-strict forbids skipping)"
    return report

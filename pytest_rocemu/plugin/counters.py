"""Which tests collect counters, and their comparison with a baseline."""

from __future__ import annotations

import argparse
import copy
from collections.abc import Generator
from pathlib import Path
from types import CodeType
from typing import Any

import pytest

from pytest_rocemu.errors import RocemuError
from pytest_rocemu.plugin import baseline_file
from pytest_rocemu.plugin.baseline_file import Figures
from pytest_rocemu.plugin.kernel_log import kernel_log_of
from pytest_rocemu.plugin.options import option_group, usage_errors, user_path

_BASELINE: pytest.StashKey[dict[str, Figures]] = pytest.StashKey()
_MEASURED: pytest.StashKey[Figures] = pytest.StashKey()


def wants_counters(item: pytest.Item) -> bool:
    config, function = item.config, getattr(item, "function", None)
    if config.getoption("rocemu_counters") or config.getoption("rocemu_baseline"):
        return True
    code = getattr(function, "__code__", None)
    return bool(item.get_closest_marker("rocemu_counters") or (code and _reads_counters(code)))


def _reads_counters(code: CodeType) -> bool:
    inner = (constant for constant in code.co_consts if isinstance(constant, CodeType))
    return "counters" in code.co_names or any(map(_reads_counters, inner))


def _percentage(text: str) -> float:
    try:
        if 0 <= (percent := float(text.strip().removesuffix("%"))) < float("inf"):
            return percent
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"expected a percentage such as 2 or 0.5%, not {text!r}")


def pytest_addoption(parser: pytest.Parser) -> None:
    add = option_group(parser).addoption
    add("--rocemu-counters", action="store_true", help="fill dispatch.counters in every test")
    add(
        "--rocemu-baseline",
        metavar="FILE",
        help="fail tests whose counters or resource use are worse than in this file",
    )
    add(
        "--rocemu-baseline-update",
        action="store_true",
        help="write the figures of the tests that pass to the baseline, and keep the others'",
    )
    add(
        "--rocemu-baseline-tolerance",
        type=_percentage,
        default=2.0,
        metavar="PERCENT",
        help="how much worse a figure may get (default: 2)",
    )


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "rocemu_counters: fill dispatch.counters in this test")


def pytest_sessionstart(session: pytest.Session) -> None:
    config = session.config
    name, updates = config.getoption("rocemu_baseline"), config.getoption("rocemu_baseline_update")
    if hasattr(config, "workerinput"):
        if name:
            config.stash[_BASELINE] = config.workerinput["rocemu_baseline"]
    elif name:
        path = user_path(config, name)
        if not path.exists() and not updates:
            raise pytest.UsageError(f"There is no {path}. Add --rocemu-baseline-update to make it.")
        with usage_errors("--rocemu-baseline"):
            config.stash[_BASELINE] = baseline_file.read_baseline(path) if path.exists() else {}
        config.pluginmanager.register(_Keeper(path, config.stash[_BASELINE], updates))
    elif updates:
        raise pytest.UsageError("--rocemu-baseline-update needs --rocemu-baseline=FILE.")


@pytest.hookimpl(optionalhook=True)
def pytest_configure_node(node: Any) -> None:
    # A worker may be on a machine that does not have the file.
    node.workerinput["rocemu_baseline"] = node.config.stash.get(_BASELINE, {})


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item: pytest.Item) -> None:
    if _BASELINE in item.config.stash:
        measured = item.stash[_MEASURED] = {}
        kernel_log_of(item).listeners.append(lambda d: baseline_file.add_dispatch(measured, d))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item: pytest.Item) -> Generator[None, None, None]:
    __tracebackhide__ = True
    yield
    config = item.config
    if _BASELINE not in config.stash:
        return
    # A copy, since kernels that fixtures launch as they end come too late to be compared.
    figures = copy.deepcopy(item.stash[_MEASURED])
    kernel_log_of(item).summaries["rocemu_figures"] = lambda: figures
    old = config.stash[_BASELINE].get(item.nodeid)
    if old is not None and not config.getoption("rocemu_baseline_update"):
        tolerance = config.getoption("rocemu_baseline_tolerance")
        moved = list(baseline_file.changes(old, figures, tolerance / 100))
        if any(change.is_regression for change in moved):
            pytest.fail(
                f"Worse than the baseline by over {tolerance:g}%:\n"
                f"{baseline_file.change_table(moved)}\n"
                "If that is intended, run again with --rocemu-baseline-update.",
                pytrace=False,
            )


class _Keeper:
    """Gathers the figures of all workers, and alone writes the file."""

    def __init__(self, path: Path, baseline: dict[str, Figures], updates: bool) -> None:
        self._path, self._baseline, self._updates = path, baseline, updates
        self._measured: dict[str, Figures] = {}
        self._failed: set[str] = set()
        self._verdict = ""

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if report.failed:
            self._failed.add(report.nodeid)
        figures = getattr(report, "rocemu_figures", None)
        if figures is None or report.nodeid in self._failed:
            return
        if figures or report.nodeid in self._baseline:
            self._measured[report.nodeid] = figures

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if self._updates:
            try:
                baseline_file.update_baseline(self._path, self._measured)
                self._verdict = f"wrote {len(self._measured)} tests to {self._path}"
            except RocemuError as error:
                self._verdict = str(error)
                session.exitstatus = session.exitstatus or pytest.ExitCode.TESTS_FAILED
        elif unknown := set(self._measured) - set(self._baseline):
            self._verdict = (
                f"{len(unknown)} tests are not in it; --rocemu-baseline-update adds them"
            )

    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        if self._verdict:
            terminalreporter.write_line(f"rocemu baseline: {self._verdict}")

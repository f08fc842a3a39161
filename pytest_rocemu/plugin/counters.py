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
from pytest_rocemu.plugin.selection import selected_targets, target_of

BASELINE_ERROR: pytest.StashKey[str] = pytest.StashKey()
"""Why the baseline failed the run, if no test is to blame."""

_BASELINE: pytest.StashKey[dict[str, Figures]] = pytest.StashKey()
_MEASURED: pytest.StashKey[Figures] = pytest.StashKey()


def wants_counters(item: pytest.Item) -> bool:
    config, function = item.config, getattr(item, "function", None)
    if config.getoption("rocemu_baseline"):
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
        if not updates and not any(config.stash[_BASELINE].values()):
            raise pytest.UsageError(
                f"The baseline {path} is empty, so nothing would be compared. "
                "Restore it from version control, or record it with --rocemu-baseline-update."
            )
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
    figures, entries = copy.deepcopy(item.stash[_MEASURED]), _entries_of(item)
    updates = config.getoption("rocemu_baseline_update")
    if updates and entries and target_of(item):  # what is written says whose figures they are
        entries = [name for name in entries if "[" in name] or [item.nodeid]
    kernel_log_of(item).summaries["rocemu_figures"] = lambda: (entries, figures)
    if entries and not updates:
        tolerance = config.getoption("rocemu_baseline_tolerance")
        old = config.stash[_BASELINE][entries[0]]
        moved = list(baseline_file.changes(old, figures, tolerance / 100))
        if any(change.is_regression for change in moved):
            pytest.fail(
                f"Worse than the baseline by over {tolerance:g}%, or with other kernels:\n"
                f"{baseline_file.change_table(moved)}\n"
                "If that is intended, run again with --rocemu-baseline-update.",
                pytrace=False,
            )


def _entries_of(item: pytest.Item) -> list[str]:
    """The ids under which the baseline has this test, the closest first."""
    names = [item.nodeid]
    if target := target_of(item):
        names = baseline_file.entry_names(item.nodeid, target)
        if selected_targets(item.config) == (target,):
            # Recorded while the test, such as a TestCase, was not repeated for each target.
            names.append(item.nodeid.removesuffix(f"[{target.name}]"))
    return [name for name in names if name in item.config.stash[_BASELINE]]


class _Keeper:
    """Gathers the figures of all workers, and alone writes the file."""

    def __init__(self, path: Path, baseline: dict[str, Figures], updates: bool) -> None:
        self._path, self._baseline, self._updates = path, baseline, updates
        self._measured: dict[str, Figures] = {}
        self._not_passed: set[str] = set()
        self._any_ran = False
        self._verdict = self._error = ""

    def pytest_runtest_logstart(self, nodeid: str) -> None:
        self._not_passed.discard(nodeid)  # with pytest-rerunfailures, the last attempt counts

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self._any_ran |= report.when == "call" or report.skipped
        is_skipped_subtest = report.skipped and hasattr(report, "context")
        if not report.passed and not is_skipped_subtest:
            self._not_passed.add(report.nodeid)
        entries, figures = getattr(report, "rocemu_figures", ((), {}))
        if (figures or entries) and report.nodeid not in self._not_passed:
            self._measured |= dict.fromkeys(entries or [report.nodeid], figures)

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        try:
            self._verdict = self._update() if self._updates else self._judge(session)
        except RocemuError as error:
            self._error = session.config.stash[BASELINE_ERROR] = str(error)
            session.exitstatus = session.exitstatus or pytest.ExitCode.TESTS_FAILED

    def _update(self) -> str:
        baseline_file.update_baseline(self._path, self._measured)
        return f"wrote {len(self._measured)} tests to {self._path}"

    def _judge(self, session: pytest.Session) -> str:
        compared = any(map(self._baseline.get, self._measured))
        if self._any_ran and not compared and not session.exitstatus:
            raise RocemuError(
                f"this run compared nothing: no test that passed is in {self._path}. "
                f"Select tests and targets that it has, such as {next(iter(self._baseline))}, "
                "or record these with --rocemu-baseline-update."
            )
        if unknown := self._measured.keys() - self._baseline.keys():
            return f"{len(unknown)} tests are not in it; --rocemu-baseline-update adds them"
        return ""

    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        if self._error:
            terminalreporter.write_line(f"rocemu baseline: FAILED: {self._error}", red=True)
        elif self._verdict:
            terminalreporter.write_line(f"rocemu baseline: {self._verdict}")

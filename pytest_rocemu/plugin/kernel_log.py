"""Each test's dispatches: the last few for a failure's report, and all of them on request."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Generator
from typing import Any

import pytest

from pytest_rocemu.plugin.options import option_group

SHOWN_ON_FAILURE = 10

_LOG: pytest.StashKey[KernelLog] = pytest.StashKey()


class KernelLog:
    """The dispatches of one test, as lines of text."""

    def __init__(self, *, keep_all: bool) -> None:
        self.listeners: list[Callable[[Any], None]] = []
        self.summaries: dict[str, Callable[[], object]] = {}
        """What to send with the test's last report, by the name of the report's attribute."""
        self._count = 0
        self._recent: deque[str] = deque(maxlen=SHOWN_ON_FAILURE)
        self._keep_all = keep_all
        self._unreported: list[str] = []

    def record(self, dispatch: object) -> None:
        for listener in self.listeners:
            listener(dispatch)
        self._count += 1
        line = f"#{self._count} {dispatch}"
        self._recent.append(line)
        if self._keep_all:
            self._unreported.append(line)

    def attach_to(self, report: pytest.TestReport) -> None:
        if report.failed and self._recent:
            title = f"rocemu: last {len(self._recent)} of {self._count} dispatches"
            report.sections.append((title, "\n".join(self._recent)))
        # xdist carries a report's attributes to the controller, which owns the terminal.
        if report.when == "teardown":
            vars(report).update((name, summary()) for name, summary in self.summaries.items())
        if self._unreported:
            vars(report)["rocemu_dispatches"], self._unreported = self._unreported, []


def kernel_log_of(item: pytest.Item) -> KernelLog:
    if _LOG not in item.stash:
        wanted = map(item.config.getoption, ("rocemu_log_kernels", "rocemu_report_dir"))
        item.stash[_LOG] = KernelLog(keep_all=any(wanted))
    return item.stash[_LOG]


class _Printer:
    def __init__(self, terminal: pytest.TerminalReporter) -> None:
        self._terminal = terminal

    @pytest.hookimpl(trylast=True)
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if lines := getattr(report, "rocemu_dispatches", None):
            self._terminal.ensure_newline()
            self._terminal.write(f"\nrocemu: {report.nodeid}\n", bold=True)
            self._terminal.write("".join(f"  {line}\n" for line in lines), flush=True)


def pytest_addoption(parser: pytest.Parser) -> None:
    option_group(parser).addoption(
        "--rocemu-log-kernels", action="store_true", help="print every kernel dispatch"
    )


def pytest_sessionstart(session: pytest.Session) -> None:
    plugins = session.config.pluginmanager
    terminal = plugins.get_plugin("terminalreporter")
    if terminal and session.config.getoption("rocemu_log_kernels"):
        plugins.register(_Printer(terminal))


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport(
    item: pytest.Item,
) -> Generator[None, pytest.TestReport, pytest.TestReport]:
    report = yield
    if log := item.stash.get(_LOG, None):
        log.attach_to(report)
        if report.when == "teardown":
            del item.stash[_LOG]
    return report

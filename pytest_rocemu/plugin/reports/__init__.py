"""What a run leaves for CI: report files and notifications, even if it has to be cut short."""

from __future__ import annotations

from collections.abc import Generator
from typing import Any

import pytest

from pytest_rocemu.plugin.kernel_log import kernel_log_of
from pytest_rocemu.plugin.options import option_group, positive_seconds

_WANTED_BY = ("rocemu_report_dir", "rocemu_session_timeout", "rocemu_webhook", "rocemu_email")


def pytest_addoption(parser: pytest.Parser) -> None:
    add = option_group(parser).addoption
    add(
        "--rocemu-report-dir",
        metavar="DIR",
        help="write JUnit files, kernel logs and an HTML page to a new folder in DIR",
    )
    add(
        "--rocemu-session-timeout",
        type=positive_seconds,
        metavar="SECONDS",
        help="end the whole run after this long, and still write the reports",
    )
    add("--rocemu-webhook", metavar="URL", help="POST a JSON summary here when the run ends")
    add("--rocemu-email", action="append", metavar="ADDRESS", help="mail a summary; repeatable")
    add("--rocemu-email-from", metavar="ADDRESS", help="its sender (default: the first recipient)")
    add("--rocemu-smtp", metavar="HOST[:PORT]", default="localhost", help="the server to use")


def pytest_sessionstart(session: pytest.Session) -> None:
    config = session.config
    is_wanted = any(map(config.getoption, _WANTED_BY)) and not config.getoption("collectonly")
    if is_wanted and not hasattr(config, "workerinput"):
        from pytest_rocemu.plugin.reports.run import Run

        config.pluginmanager.register(Run(config))


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item: pytest.Item) -> None:
    if not item.config.getoption("rocemu_report_dir"):
        return
    kernels: dict[str, list[float]] = {}

    def add(dispatch: Any) -> None:
        totals = kernels.setdefault(dispatch.kernel, [0, 0.0])
        totals[:] = totals[0] + 1, totals[1] + dispatch.duration

    log = kernel_log_of(item)
    log.listeners.append(add)
    log.summaries["rocemu_kernels"] = lambda: kernels


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport(
    item: pytest.Item, call: pytest.CallInfo[None]
) -> Generator[None, pytest.TestReport, pytest.TestReport]:
    report = yield
    if call.excinfo and report.failed and item.config.getoption("rocemu_report_dir"):
        from pytest_rocemu.plugin.reports.causes import reason_of

        # The exception stays on an xdist worker, and the report's attributes travel.
        vars(report)["rocemu_reason"] = list(reason_of(call.excinfo.value, report))
    return report

"""The results per target at the end of a run."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Generator

import pytest

from pytest_rocemu.plugin.failure_causes import Cause, causes_of
from pytest_rocemu.plugin.launches import usage_lines
from pytest_rocemu.plugin.pytest_internals import is_from_dead_worker
from pytest_rocemu.plugin.selection import selected_targets, target_of

_UNCOMPILED = "failed to compile"
_ALWAYS_SHOWN = ("passed", "failed", "skipped")
_SHOWN_IF_ANY = (_UNCOMPILED, "error", "xfailed", "xpassed")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(
    item: pytest.Item, call: pytest.CallInfo[None]
) -> Generator[None, pytest.TestReport, pytest.TestReport]:
    report = yield
    if target := target_of(item):
        # Under xdist the controller has no items, only the reports and their attributes.
        causes = causes_of(call.excinfo.value) if call.excinfo and report.failed else set()
        vars(report).update(
            rocemu_target=target.name,
            rocemu_compile_error=bool(causes & {Cause.COMPILE_ERROR, Cause.BAD_FLAG}),
        )
    return report


def pytest_terminal_summary(
    terminalreporter: pytest.TerminalReporter, config: pytest.Config
) -> None:
    tallies: defaultdict[str, Counter[str]] = defaultdict(Counter)
    retried = set(map(_attempt, terminalreporter.stats.get("rerun", ())))
    for outcome in _ALWAYS_SHOWN + _SHOWN_IF_ANY:
        for report in terminalreporter.stats.get(outcome, ()):
            if (name := target_name(config, report)) and _attempt(report) not in retried:
                uncompiled = report.failed and getattr(report, "rocemu_compile_error", False)
                tallies[name][_UNCOMPILED if uncompiled else outcome] += 1
    order = [target.name for target in selected_targets(config)]
    order += sorted(tallies.keys() - set(order))
    order = [name for name in order if name in tallies]
    reports = (report for listed in terminalreporter.stats.values() for report in listed)
    usage = list(usage_lines(reports, order))
    if not usage:
        return
    width = max(map(len, tallies), default=0) + 1
    terminalreporter.section("rocemu")
    for name in order:
        tally = tallies[name]
        shown = [*_ALWAYS_SHOWN, *filter(tally.get, _SHOWN_IF_ANY)]
        counts = ", ".join(f"{tally[outcome]} {outcome}" for outcome in shown)
        broken = any(tally[outcome] for outcome in ("failed", _UNCOMPILED, "error"))
        terminalreporter.line(f"{name + ':':{width}} {counts}", red=broken, green=not broken)
    for line in usage:
        terminalreporter.line(line)


def target_name(config: pytest.Config, report: pytest.TestReport) -> str | None:
    if not is_from_dead_worker(report):
        return getattr(report, "rocemu_target", None)
    # xdist makes up this report when a worker dies, so only the id tells the target.
    return target_in_id(config, report.nodeid)


def target_in_id(config: pytest.Config, nodeid: str) -> str | None:
    parameters = f"-{nodeid.partition('[')[2].removesuffix(']')}-"
    names = (target.name for target in selected_targets(config))
    return next((name for name in names if f"-{name}-" in parameters), None)


def _attempt(report: pytest.TestReport) -> tuple[str, object]:
    """pytest-rerunfailures reports a call as passed even if it then retries for the teardown."""
    return report.nodeid, getattr(report, "rerun", report)

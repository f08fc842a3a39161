"""`--rocemu-expected-failures`: known failures, which must keep failing in the same way."""

from __future__ import annotations

from collections.abc import Generator, Iterator
from dataclasses import dataclass
from typing import Any

import pytest

from pytest_rocemu.files import read_text
from pytest_rocemu.plugin.failure_causes import Cause, causes_of
from pytest_rocemu.plugin.failure_list import COMPILE_ERROR, FullId, Line, parse_list
from pytest_rocemu.plugin.options import option_group, usage_errors, user_path
from pytest_rocemu.plugin.selection import target_of
from pytest_rocemu.plugin.stale_lines import Census

MAX_FILE_BYTES = 1 << 20

_OPTION = "--rocemu-expected-failures"
_DEST = "rocemu_expected_failures"
_EXCUSED = {"setup": set(), "call": {Cause.WRONG_RESULT, Cause.FAULT}, "teardown": {Cause.FAULT}}


@dataclass
class _Expectation:
    line: Line
    is_running: bool = False
    """While it is, reports are those of subtests."""
    has_failed: bool = False


_EXPECTATION: pytest.StashKey[_Expectation] = pytest.StashKey()


def pytest_addoption(parser: pytest.Parser) -> None:
    option_group(parser).addoption(
        _OPTION,
        action="append",
        default=[],
        metavar="FILE",
        help=f"known failures, one 'TEST [TARGETS] [{COMPILE_ERROR}] [# reason]' a line; "
        "each must still fail",
    )


@pytest.hookimpl(tryfirst=True)
def pytest_sessionstart(session: pytest.Session) -> None:
    config = session.config
    if hasattr(config, "workerinput"):
        lines = [Line(*fields) for fields in config.workerinput.get(_DEST, ())]
    else:
        lines = [line for name in config.getoption(_DEST) for line in _read(config, name)]
    if lines:
        config.pluginmanager.register(census := Census(session))
        config.pluginmanager.register(_Judge(lines, census))


def _read(config: pytest.Config, name: str) -> Iterator[Line]:
    with usage_errors(_OPTION):
        text = read_text(user_path(config, name), "list of expected failures", MAX_FILE_BYTES)
    return parse_list(name, text)


class _Judge:
    def __init__(self, lines: list[Line], census: Census) -> None:
        self._lines, self._census = lines, census

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        # An xdist worker may be on a machine that has neither the lists nor their products.
        node.workerinput[_DEST] = list(map(list, self._lines))

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any) -> None:
        if error := getattr(node, "workeroutput", {}).get(_DEST):
            raise pytest.UsageError(error)

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection_modifyitems(
        self, session: pytest.Session, items: list[pytest.Item]
    ) -> None:
        self._refuse_stale_lines(session, items)
        for item in () if session.config.getoption("runxfail", False) else items:
            full_id, target = FullId.of(session, item.path, item.nodeid), target_of(item)
            lines = (n for n in self._lines if n.is_for(target) and full_id.matches(n.test))
            if line := max(lines, key=lambda line: line.excuses_compile_errors, default=None):
                item.stash[_EXPECTATION] = _Expectation(line)

    def _refuse_stale_lines(self, session: pytest.Session, items: list[pytest.Item]) -> None:
        if not (stale := self._census.stale(self._lines)):
            return
        error = "\n".join(f"{line.place}: {line.test} matches no test." for line in stale)
        error += "\nCorrect or remove such lines. `pytest --collect-only -q` lists the tests' ids."
        if not hasattr(session.config, "workeroutput"):
            raise pytest.UsageError(error)
        # Older releases of xdist take a worker's UsageError for a crash.
        session.config.workeroutput[_DEST] = error
        items.clear()

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Generator[None, None, None]:
        __tracebackhide__ = True
        if not (expectation := item.stash.get(_EXPECTATION, None)):
            return (yield)
        expectation.is_running, expectation.has_failed = True, False
        try:
            yield
        finally:
            expectation.is_running = False

    # Innermost, so that other plugins see the verdict as they would an xfail marker's.
    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        expectation = item.stash.get(_EXPECTATION, None)
        if not expectation or report.skipped:
            return report
        line = expectation.line
        if call.excinfo:
            expectation.has_failed = True
            if not call.excinfo.errisinstance(pytest.xfail.Exception):
                _judge_failure(report, causes_of(call.excinfo.value), line)
        elif call.when == "call" and not expectation.is_running:
            if expectation.has_failed:
                report.outcome, report.wasxfail = "skipped", line.reason
            else:
                report.outcome, report.longrepr = "failed", f"[XPASS(strict)] {line.reason}"
        return report


def _judge_failure(report: pytest.TestReport, causes: set[Cause], line: Line) -> None:
    unexcused = causes - _EXCUSED[report.when]
    if line.excuses_compile_errors:
        unexcused.discard(Cause.COMPILE_ERROR)
    if not unexcused:
        report.outcome, report.wasxfail = "skipped", line.reason
        return
    if unexcused == {Cause.COMPILE_ERROR}:
        why = f"does not excuse a compile error. If that is expected, add {COMPILE_ERROR} to it."
    else:
        what = " and ".join(sorted(cause.value for cause in unexcused))
        why = f"excuses a wrong result or a fault in the test itself, and this is {what}."
    report.sections.append(("rocemu: not the expected failure", f"The line {line.place} {why}"))

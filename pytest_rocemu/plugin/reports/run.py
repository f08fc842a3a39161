"""Gathers every worker's reports where the terminal is, and publishes them once."""

from __future__ import annotations

import contextlib
import faulthandler
import functools
import itertools
import os
import re
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from datetime import datetime
from pathlib import Path

import pytest

from pytest_rocemu.plugin.counters import BASELINE_ERROR
from pytest_rocemu.plugin.options import user_path
from pytest_rocemu.plugin.pytest_internals import terminate_workers
from pytest_rocemu.plugin.reports.causes import Reason
from pytest_rocemu.plugin.reports.junit import junit_text
from pytest_rocemu.plugin.reports.page import page_text
from pytest_rocemu.plugin.reports.results import BAD_OUTCOMES, NO_TARGET, Result, Results
from pytest_rocemu.plugin.summary import target_in_id, target_name

_LONGEST_DETAILS = 50_000  # characters
_RETRIED = "rerun"  # what pytest-rerunfailures calls a failure that it will try again
_ESCAPE_SEQUENCE = re.compile(r"\x1b\[[0-9;]*m")


class Run:
    def __init__(self, config: pytest.Config) -> None:
        self._config, self._began = config, time.monotonic()
        now = datetime.now().astimezone()
        self._results = Results(now.isoformat(timespec="seconds"))
        self._running: dict[str, Result] = {}
        self._failed_attempts: Counter[str] = Counter()
        self._messages: list[str] = []
        self._lock = threading.Lock()  # the watchdog takes it for good
        self._folder = self._new_folder(f"{now:%Y%m%d-%H%M%S}")
        self._watchdog: threading.Timer | None = None
        if seconds := config.getoption("rocemu_session_timeout"):
            self._stderr = os.dup(2)  # tests' output is captured
            self._watchdog = threading.Timer(min(seconds, threading.TIMEOUT_MAX), self._cut_short)
            self._watchdog.daemon = True
            self._watchdog.start()

    def _new_folder(self, stamp: str) -> Path | None:
        if not (name := self._config.getoption("rocemu_report_dir")):
            return None
        parent = user_path(self._config, name)
        try:
            parent.mkdir(parents=True, exist_ok=True)
            for number in itertools.count(1):
                folder = parent / (stamp if number == 1 else f"{stamp}-{number}")
                with contextlib.suppress(FileExistsError):
                    folder.mkdir()
                    break
        except OSError as error:
            raise pytest.UsageError(f"--rocemu-report-dir: {parent}: {error.strerror}") from None
        return folder

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.failed:
            failure = Result(report.nodeid, "error", 0, "collection failed", report.longreprtext)
            with self._lock:
                self._results.tests[NO_TARGET].append(failure)

    def pytest_runtest_logstart(self, nodeid: str) -> None:
        with self._lock:
            self._running[nodeid] = Result(nodeid, failed_attempts=self._failed_attempts[nodeid])

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        target = target_name(self._config, report) or NO_TARGET
        with self._lock:
            result = self._running.setdefault(report.nodeid, Result(report.nodeid))
            _note_outcome(result, report)
            if str(report.outcome) == _RETRIED:
                self._failed_attempts[report.nodeid] = result.failed_attempts + 1
            if lines := getattr(report, "rocemu_dispatches", None):
                log = "".join(f"  {line}\n" for line in lines)
                self._write(target, "kernels.log", f"{report.nodeid}\n{log}")
            for kernel, (count, seconds) in getattr(report, "rocemu_kernels", {}).items():
                totals = self._results.kernels.setdefault((target, kernel), [0, 0.0])
                totals[:] = totals[0] + count, totals[1] + seconds
            if report.when not in ("setup", "call"):
                del self._running[report.nodeid]
                if result.outcome != _RETRIED:
                    self._results.tests[target].append(result)

    @pytest.hookimpl(trylast=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        with self._lock:
            if self._watchdog:
                self._watchdog.cancel()
                os.close(self._stderr)
            if error := self._config.stash.get(BASELINE_ERROR, None):
                self._results.tests[NO_TARGET].append(Result("baseline", "error", message=error))
            self._publish(session.exitstatus, "the run was interrupted")

    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        for message in dict.fromkeys(self._messages):
            terminalreporter.write_line(f"rocemu: {message}")

    def _cut_short(self) -> None:
        self._lock.acquire()
        if self._watchdog and self._watchdog.finished.is_set():  # cancelled meanwhile
            return self._lock.release()
        try:
            limit = self._config.getoption("rocemu_session_timeout")
            reason = f"the run was ended after {limit:g} s, by --rocemu-session-timeout"
            self._results.interruption = reason
            stuck = [f"still running: {test}" for test in self._running]
            self._publish(pytest.ExitCode.INTERRUPTED, reason)
            lines = "".join(f"\nrocemu: {line}" for line in (reason, *stuck, *self._messages))
            os.write(self._stderr, f"{lines}\n".encode(errors="replace"))
            faulthandler.dump_traceback(self._stderr)
            terminate_workers(self._config)
        finally:
            # No exception is sure to reach a stuck test. Emulators end with their parent.
            os._exit(pytest.ExitCode.INTERRUPTED)

    def _publish(self, exit_status: int, why_unfinished: str) -> None:
        results = self._results
        results.exit_status, results.seconds = int(exit_status), time.monotonic() - self._began
        for test, result in self._running.items():
            result.outcome, result.message = "error", why_unfinished
            results.tests[target_in_id(self._config, test) or NO_TARGET].append(result)
        if self._folder:
            prefix = self._config.getoption("junitprefix", None)
            for target, tests in results.tests.items():
                self._write(target, "kernels.log", "")
                self._write(target, "junit.xml", junit_text(target, tests, results.started, prefix))
            self._write("", "report.html", page_text(results))
            self._messages.append(f"the reports are in {self._folder}")
        for what, send in self._notifications():
            try:
                send(results)
            except Exception as error:  # of any kind: the outcome of the tests stands
                self._messages.append(f"the {what} was not sent: {error}")

    def _notifications(self) -> Iterator[tuple[str, Callable[[Results], None]]]:
        from pytest_rocemu.plugin.reports import notifications

        option = self._config.getoption
        if url := option("rocemu_webhook"):
            yield "webhook", functools.partial(notifications.post, url)
        if recipients := option("rocemu_email"):
            route = recipients, option("rocemu_email_from"), option("rocemu_smtp")
            yield "e-mail", functools.partial(notifications.mail, *route)

    def _write(self, target: str, name: str, text: str) -> None:
        if not self._folder:
            return
        path = self._folder / re.sub(r"[^\w+-]", "_", target) / name
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            with path.open("a", encoding="utf-8", errors="replace") as file:
                file.write(text)
        except OSError as error:
            self._messages.append(f"cannot write {path}: {error.strerror}")


def _note_outcome(result: Result, report: pytest.TestReport) -> None:
    """A test has a report for each phase and each subtest. The first failure among them stands."""
    is_subtest = hasattr(report, "context")
    if not is_subtest:
        result.seconds += report.duration
    if str(report.outcome) == _RETRIED:
        result.outcome = _RETRIED
    if result.outcome in (*BAD_OUTCOMES, _RETRIED):
        return
    if report.failed:
        _describe_failure(result, report)
    elif report.skipped and not is_subtest:
        reason = report.longrepr[2] if isinstance(report.longrepr, tuple) else "expected failure"
        result.outcome, result.message = "skipped", reason


def _describe_failure(result: Result, report: pytest.TestReport) -> None:
    result.outcome = "failed" if report.when == "call" else "error"
    if getattr(report, "rocemu_compile_error", False):
        result.outcome = "failed to compile"
    if reason := getattr(report, "rocemu_reason", None):
        result.reason = Reason(*reason)
    sections = (f"--- {title} ---\n{text}" for title, text in report.sections)
    details = _ESCAPE_SEQUENCE.sub("", "\n\n".join([report.longreprtext, *sections]))
    crash = getattr(getattr(report.longrepr, "reprcrash", None), "message", details)
    result.message, result.details = crash.partition("\n")[0][:500], details[:_LONGEST_DETAILS]

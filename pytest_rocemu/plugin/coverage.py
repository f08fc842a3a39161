"""Line coverage of device code, in the terminal and as LCOV."""

from __future__ import annotations

import itertools
import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import pytest

from pytest_rocemu.plugin.kernel_log import kernel_log_of
from pytest_rocemu.plugin.options import option_group, user_path

Lines = dict[str, tuple[set[int], set[int]]]  # by file: those that ran, and all that have code

# Headers of ours, of the compilers and of the system are nobody's concern here.
_NOT_THE_USERS: tuple[str, ...] = ("/toolchain/include/", "/usr/include/", "/usr/lib/", "/ziglang/")
_NOT_THE_USERS += ("/triton/language/", "/triton/backends/")


def pytest_addoption(parser: pytest.Parser) -> None:
    add = option_group(parser).addoption
    add(
        "--rocemu-cov-file",
        metavar="FILE",
        help="where the LCOV goes (default: rocemu.lcov, in --rocemu-report-dir if there is one)",
    )


def _merge(lines: Lines, more: Mapping[str, Sequence[Any]]) -> None:
    for name, (executed, known) in more.items():
        entry = lines.setdefault(name, (set(), set()))
        entry[0].update(executed)
        entry[1].update(known)


def pytest_sessionstart(session: pytest.Session) -> None:
    config = session.config
    if config.getoption("rocemu_coverage") and not hasattr(config, "workerinput"):
        folder = config.getoption("rocemu_report_dir") or ""
        name = config.getoption("rocemu_cov_file") or os.path.join(folder, "rocemu.lcov")
        config.pluginmanager.register(_Reporter(user_path(config, name)))


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item: pytest.Item) -> None:
    if item.config.getoption("rocemu_coverage"):
        lines: Lines = {}
        log = kernel_log_of(item)
        log.listeners.append(lambda dispatch: _merge(lines, dispatch.lines))
        log.summaries["rocemu_lines"] = lambda: _users_lines(lines, item.config.rootpath)


def _users_lines(lines: Lines, root: Path) -> dict[str, list[list[int]]]:
    """With names relative to the project, since a worker may have it in another folder."""
    return {
        name.removeprefix(os.path.join(root, "")): [sorted(executed), sorted(known)]
        for name, (executed, known) in lines.items()
        if os.path.isfile(name) and not any(part in name for part in _NOT_THE_USERS)
    }


class _Reporter:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._lines: Lines = {}
        self._problem = ""

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        _merge(self._lines, getattr(report, "rocemu_lines", {}))

    def pytest_sessionfinish(self) -> None:
        try:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            self._path.write_text("".join(self._lcov()), errors="surrogateescape")
        except OSError as error:
            self._problem = f"Cannot write {self._path}: {error.strerror}."

    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        write = terminalreporter.write_line
        terminalreporter.section("rocemu: device code coverage")
        if not self._lines:
            write("No kernel that ran came from a file, with line tables (-g).")
        width = max(map(len, self._lines), default=0)
        for name, (executed, known) in sorted(self._lines.items()):
            share = f"{len(executed):5}/{len(known):<5} {100 * len(executed) // len(known):3}%"
            missing = ", ".join(_missing_ranges(executed, known))
            write(f"{name:{width}} {share}" + (f"  missing {missing}" if missing else ""))
        write(self._problem or f"LCOV written to {self._path}", red=bool(self._problem))

    def _lcov(self) -> Iterator[str]:
        for name, (executed, known) in sorted(self._lines.items()):
            yield f"TN:\nSF:{name}\n"
            yield from (f"DA:{line},{int(line in executed)}\n" for line in sorted(known))
            yield f"LF:{len(known)}\nLH:{len(executed)}\nend_of_record\n"


def _missing_ranges(executed: set[int], known: set[int]) -> Iterator[str]:
    for ran, run in itertools.groupby(sorted(known), key=executed.__contains__):
        if not ran:
            first, *rest = run
            yield f"{first}-{rest[-1]}" if rest else str(first)

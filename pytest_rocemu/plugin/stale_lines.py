"""Tells a line of expected failures that names no test from one that this run leaves out."""

import contextlib
import fnmatch
import functools
import os
import re
from collections.abc import Generator, Iterator
from dataclasses import dataclass
from pathlib import Path

import pytest

from pytest_rocemu.plugin.failure_list import FullId, Line
from pytest_rocemu.plugin.selection import selected_targets
from pytest_rocemu.targets import all_products

_SEARCHED_CHARACTERS = 64 << 20


class Census:
    """Sees the tests of every file that is collected, before anything deselects them."""

    def __init__(self, session: pytest.Session) -> None:
        self._session = session
        self._ids: list[FullId] = []
        self._files: set[Path] = set()
        self._is_opened: dict[tuple[Path, str], bool] = {}  # of each folder, file and class

    @pytest.hookimpl(wrapper=True, trylast=True)  # inside the wrapper of --last-failed
    def pytest_make_collect_report(
        self, collector: pytest.Collector
    ) -> Generator[None, pytest.CollectReport, pytest.CollectReport]:
        report = yield
        self._is_opened[collector.path, collector.nodeid] = report.passed
        for node in report.result:
            if isinstance(node, pytest.Collector):
                self._is_opened.setdefault((node.path, node.nodeid), False)
            else:
                self._ids.append(FullId.of(self._session, node.path, node.nodeid))
                self._files.add(node.path)
        return report

    def stale(self, lines: list[Line]) -> list[Line]:
        unopened = {path for (path, _), is_opened in self._is_opened.items() if not is_opened}
        project = _Project(self._session, self._ids, self._files, unopened)
        return list(filter(project.lacks, lines))


@dataclass
class _Project:
    _session: pytest.Session
    _ids: list[FullId]
    _files: set[Path]
    _unopened: set[Path]

    def lacks(self, line: Line) -> bool:
        if self._is_collected(line.test):
            return False
        test = line.test.partition("[")[0]
        if self._is_for_other_targets(line) and self._is_collected(test):
            return False
        return not self._may_be_uncollected(test)

    def _is_collected(self, test: str) -> bool:
        return any(known.matches(test) for known in self._ids)

    def _is_for_other_targets(self, line: Line) -> bool:
        """If so, this run cannot know which parameters the test has there."""
        if not any(map(line.is_for, selected_targets(self._session.config))):
            return True
        words = line.test.partition("[")[2].removesuffix("]").split("-")
        return bool(re.search(":(xnack|sramecc)", line.test)) or any(
            fnmatch.filter(self._unselected_names, word) for word in words if word.strip("*")
        )

    @functools.cached_property
    def _unselected_names(self) -> set[str]:
        names = {"wave32", "wave64", *(n for t in all_products() for n in (t.name, t.arch))}
        for target in selected_targets(self._session.config):
            names -= {target.name, *(f"wave{size}" for size in target.wave_sizes)}
        return names

    def _may_be_uncollected(self, test: str) -> bool:
        """Whether a file that this run left out has the path, or mentions the names, of `test`."""
        first, *rest = test.split("::")
        if any(file.matches(first) for file in self._uncollected.values()):
            return True
        if "/" in first or "." in first:
            return self._is_in_another_tree(first)
        return all(fnmatch.filter(self._uncollected_words, name) for name in (first, *rest))

    @functools.cached_property
    def _uncollected_words(self) -> set[str]:
        return set().union(*map(_words_in, self._uncollected))

    @functools.cached_property
    def _uncollected(self) -> dict[Path, FullId]:
        config = self._session.config
        patterns = [*config.getini("python_files"), "*.mlir"]
        patterns += {f"*{path.suffix}" for path in self._files if path.suffix not in ("", ".py")}
        files = _files_under(config.rootpath, config.getini("norecursedirs"))
        tests = {path for path in files if any(map(path.match, patterns))}
        left_out = (tests - self._files).union(filter(Path.is_file, self._unopened))
        return {path: FullId.of(self._session, path) for path in left_out}

    def _is_in_another_tree(self, name: str) -> bool:
        """Whether it is beside what was collected outside the project, such as IREE's tests."""
        root = self._session.config.rootpath
        folders = {f for path in self._files if not path.is_relative_to(root) for f in path.parents}
        paths = {folder / name for folder in folders} - folders - self._files - set(root.parents)
        return any(os.path.exists(path) and not path.is_relative_to(root) for path in paths)


def _files_under(root: Path, skipped: list[str]) -> Iterator[Path]:
    for folder, folders, files in os.walk(root):
        if "pyvenv.cfg" in files:
            folders.clear()
        folders[:] = [name for name in folders if not any(map(Path(folder, name).match, skipped))]
        yield from (Path(folder, name) for name in files)


def _words_in(path: Path) -> set[str]:
    with contextlib.suppress(OSError), path.open(errors="replace") as file:
        return set(re.findall(r"\w+", file.read(_SEARCHED_CHARACTERS)))
    return set()

"""`--rocemu-ctest`: the tests of a CMake build folder as pytest's."""

from __future__ import annotations

import collections
import functools
import re
from collections.abc import Generator, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

from pytest_rocemu.errors import RocemuError
from pytest_rocemu.plugin.device import device_options
from pytest_rocemu.plugin.options import option_group, user_path
from pytest_rocemu.plugin.programs import list_failed_calls
from pytest_rocemu.plugin.selection import bind_target, selected_targets
from pytest_rocemu.plugin.tools import require_program
from pytest_rocemu.targets import Target

if TYPE_CHECKING:
    from pytest_rocemu.frontends.ctest import CTest, Run

_FILE_NAME = "CTestTestfile.cmake"
_FILES = pytest.StashKey[list[Path]]()
# As markers, these labels would be taken for orders.
_MEANINGFUL = re.compile(
    r"_.*|rocemu_.*|skip|skipif|xfail|parametrize|usefixtures|filterwarnings|timeout|xdist_group"
)


def pytest_addoption(parser: pytest.Parser) -> None:
    option_group(parser).addoption(
        "--rocemu-ctest",
        action="append",
        default=[],
        metavar="DIR",
        help="also run the CTest tests of this CMake build folder. May be repeated.",
    )


def pytest_configure(config: pytest.Config) -> None:
    files = config.stash[_FILES] = []
    for name in config.getoption("rocemu_ctest"):
        file = user_path(config, name).resolve() / _FILE_NAME
        if not file.is_file():
            raise pytest.UsageError(
                f"--rocemu-ctest: {name} has no {_FILE_NAME}. Give the build folder of a CMake "
                "project that calls enable_testing()."
            )
        files += [file] * (file not in files)


def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> CTestFile | None:
    """So that a test can be run again by its id."""
    if file_path.name == _FILE_NAME and parent.session.isinitpath(file_path):
        return CTestFile.from_parent(parent, path=file_path)
    return None


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(
    collector: pytest.Collector,
) -> Generator[None, pytest.CollectReport, pytest.CollectReport]:
    """pytest does not look into a folder that is called `build`, so ours are added directly."""
    report = yield
    if isinstance(collector, pytest.Session):
        for file in collector.config.stash[_FILES]:
            if not collector.isinitpath(file):
                root = collector.config.rootpath
                shown = file.relative_to(root if file.is_relative_to(root) else file.parents[1])
                report.result.append(CTestFile.from_parent(collector, path=file, nodeid=str(shown)))
    return report


def _runner(config: pytest.Config, target: Target, **options: Any) -> Run:
    from pytest_rocemu.library.programs import run_program

    gpus = config.getoption("rocemu_gpus")
    return functools.partial(run_program, target=target, gpus=gpus, **options)


class CTestFile(pytest.File):
    def collect(self) -> Iterator[pytest.Item]:
        from pytest_rocemu.frontends.ctest import Folder

        targets, ctest = selected_targets(self.config), require_program("ctest")
        try:
            self.folder = Folder(self.path.parent, ctest, _runner(self.config, targets[0]))
            tests = self.folder.in_order()
        except RocemuError as error:
            raise self.CollectError(str(error)) from None
        if not tests:
            raise self.CollectError(f"CTest finds no test in {self.path.parent}. Build it first.")
        for label in {_marker_of(label) for test in tests for label in test.listed("LABELS")}:
            self.config.addinivalue_line("markers", f"{label}: a label of CTest")
        for target in targets:
            seen: collections.Counter[str] = collections.Counter()
            for test in tests:
                seen[test.name] += 1  # Two folders of a project may use one name.
                variant = target.name + f"-{seen[test.name]}" * (seen[test.name] > 1)
                name = f"{test.name}[{variant}]"
                yield CTestItem.from_parent(self, name=name, test=test, target=target)


def _marker_of(label: str) -> str:
    name = re.sub(r"[^\w+./-]", "_", label)
    return f"label_{name}" if _MEANINGFUL.fullmatch(name) else name


class CTestItem(pytest.Item):
    parent: CTestFile

    def __init__(self, *, test: CTest, target: Target, **options: Any) -> None:
        super().__init__(**options)
        self._test, self._target = test, target
        bind_target(self, target)
        for label in sorted(test.listed("LABELS")):
            self.add_marker(_marker_of(label))
            self.user_properties.append(("label", label))

    def runtest(self) -> None:
        on_end = functools.partial(list_failed_calls, self, self._test.name)
        run = _runner(self.config, self._target, device_options=device_options(self), on_end=on_end)
        verdict = self.parent.folder.run(self._test, run)
        self.add_report_section("call", "stdout", verdict.output)
        if verdict.why_skipped:
            pytest.skip(verdict.why_skipped)

    def repr_failure(self, excinfo: pytest.ExceptionInfo[BaseException], style: Any = None) -> Any:
        if isinstance(excinfo.value, RocemuError):
            return f"{excinfo.typename}: {excinfo.value}"
        return super().repr_failure(excinfo, style)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, self.name

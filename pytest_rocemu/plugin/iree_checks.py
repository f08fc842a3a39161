"""`.mlir` files with `check.expect_*` as tests."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

from pytest_rocemu.errors import CompileError, KernelFault, RocemuError
from pytest_rocemu.plugin.iree import open_device, require_iree
from pytest_rocemu.plugin.iree_options import FILTERED_OUT, is_mlir, is_wanted, passes_filters
from pytest_rocemu.plugin.selection import bind_target, selected_targets
from pytest_rocemu.plugin.tools import missing_tool
from pytest_rocemu.targets import Target

if TYPE_CHECKING:
    from pytest_rocemu.frontends.iree import CompiledModule
    from pytest_rocemu.frontends.iree.check_files import CheckFunction
    from pytest_rocemu.frontends.iree.cmake import Suite


def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> MlirFile | None:
    if is_mlir(file_path) and is_wanted(file_path, parent.session):
        return MlirFile.from_parent(parent, path=file_path)
    return None


class MlirFile(pytest.File):
    def collect(self) -> Iterator[pytest.Item]:
        from pytest_rocemu.frontends.iree import IreeMissing
        from pytest_rocemu.frontends.iree.check_files import CheckFile, has_checks
        from pytest_rocemu.frontends.iree.cmake import plain_suite, suites_of

        self._refused: set[tuple[str, ...]] = set()
        try:
            if not has_checks(self.path):
                return
            plans = {t: suites_of(self.path, t, self._wants) for t in selected_targets(self.config)}
            if self.session.isinitpath(self.path) and not any(plans.values()):
                plans = {target: [plain_suite(self.path.resolve())] for target in plans}
            if not any(plans.values()):
                return
            self.file = CheckFile(self.path)
        except IreeMissing as error:
            missing_tool(str(error))
        except RocemuError as error:
            raise self.CollectError(str(error)) from None
        is_run = any(self._wants(suite) for suites in plans.values() for suite in suites)
        if is_run and self.file.unreachable_lines():
            yield UnreachableChecks.from_parent(self, name="unreachable_checks")
        for target, suites in plans.items():
            for suite in suites:
                variant = target.name if suite is suites[0] else f"{target.name}-{suite.name}"
                yield from self._items(target, suite, variant)

    def _wants(self, suite: Suite) -> bool:
        return passes_filters(self.config, suite.ctest_name(self.path), suite.labels)

    def _items(self, target: Target, suite: Suite, variant: str) -> Iterator[pytest.Item]:
        functions = self.file.functions
        case = {"target": target, "suite": suite}
        if suite.will_fail and functions:
            name = f"will_fail[{variant}]"
            yield WillFailItem.from_parent(self, name=name, functions=functions, **case)
            return
        for function in functions:
            name = f"{function.name}[{variant}]"
            yield CheckItem.from_parent(self, name=name, functions=[function], **case)

    def compile(self, function: CheckFunction, target: Target, flags: list[str]) -> CompiledModule:
        """The whole file if the compiler takes it, and otherwise this function alone."""
        key = (target.arch, *flags)
        if key not in self._refused and len(self.file.functions) > 1:
            with contextlib.suppress(CompileError):
                return self.file.compile(target, flags)
            self._refused.add(key)
        return self.file.compile(target, flags, only=function)


class UnreachableChecks(pytest.Item):
    parent: MlirFile

    def runtest(self) -> None:
        from pytest_rocemu.frontends.iree import CheckFailed

        places = [f"{self.path}:{line}" for line in self.parent.file.unreachable_lines()]
        reason = "These checks did not run, because no public function reaches them:"
        raise CheckFailed("\n".join([reason, *places]))

    def repr_failure(self, excinfo: pytest.ExceptionInfo[BaseException], style: Any = None) -> Any:
        return str(excinfo.value)


class SuiteItem(pytest.Item):
    """A test of one of IREE's suites, on one target."""

    def __init__(self, *, target: Target, suite: Suite, **options: Any) -> None:
        super().__init__(**options)
        self._target, self._suite = target, suite
        bind_target(self, target)
        is_wanted = passes_filters(self.config, suite.ctest_name(self.path), suite.labels)
        self.stash[FILTERED_OUT] = not is_wanted
        if label := suite.unmet_label(target):
            self.add_marker(pytest.mark.skip(f"{label} rules out {target.name}"))

    def setup(self) -> None:
        require_iree()

    def repr_failure(self, excinfo: pytest.ExceptionInfo[BaseException], style: Any = None) -> Any:
        if isinstance(excinfo.value, RocemuError | Warning):
            return f"{excinfo.typename}: {excinfo.value}"
        return super().repr_failure(excinfo, style)


class CheckItem(SuiteItem):
    """One function."""

    parent: MlirFile

    def __init__(self, *, functions: Sequence[CheckFunction], **options: Any) -> None:
        super().__init__(**options)
        self._functions = functions

    def runtest(self) -> None:
        for function in self._functions:
            self._run(function)

    def _run(self, function: CheckFunction) -> None:
        from pytest_rocemu.frontends.iree.check_runs import run_checks

        # The device comes first, so that it starts while the compiler works.
        with open_device(self, self._target, self._suite.runtime_flags) as device:
            run_checks(device, self._compile(function), self.parent.file, function)

    def _compile(self, function: CheckFunction) -> CompiledModule:
        flags = [*self._suite.compiler_flags, *self.config.getoption("rocemu_iree_flags")]
        return self.parent.compile(function, self._target, flags)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, self._functions[0].line - 1, f"{self.path.name}::{self.name}"


class WillFailItem(CheckItem):
    """A whole file on one target: CTest inverts the result of the file, not of each function."""

    def runtest(self) -> None:
        from pytest_rocemu.frontends.iree import CheckFailed

        # Only running is inverted. A file that does not compile would have broken the build.
        for function in self._functions:
            self._compile(function)
        for function in self._functions:
            try:
                self._run(function)
            except (CheckFailed, KernelFault):
                pytest.xfail(f"its suite says WILL_FAIL, and {function.name} fails")
        raise CheckFailed("Its suite says WILL_FAIL, but every function passed.")

"""`.mlir` files with `check.expect_*` as tests, and `--rocemu-iree-tests`."""

from __future__ import annotations

import contextlib
import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

from pytest_rocemu.errors import CompileError, KernelFault, RocemuError
from pytest_rocemu.plugin.iree import open_device, require_iree
from pytest_rocemu.plugin.options import option_group, user_path
from pytest_rocemu.plugin.selection import bind_target, requested_names, selected_targets
from pytest_rocemu.plugin.tools import missing_tool
from pytest_rocemu.targets import Target

if TYPE_CHECKING:
    from pytest_rocemu.frontends.iree import CompiledModule
    from pytest_rocemu.frontends.iree.check_files import CheckFunction
    from pytest_rocemu.frontends.iree.cmake import Suite

_HOSTED_SUITES = Path(__file__).parents[1] / "suites"
_ADDED_FOLDERS = pytest.StashKey[list[Path]]()


def pytest_addoption(parser: pytest.Parser) -> None:
    group = option_group(parser)
    group.addoption(
        "--rocemu-iree-tests",
        action="append",
        default=[],
        metavar="DIR",
        help="also run the .mlir check files of this folder, such as IREE's tests/e2e",
    )
    group.addoption(
        "--rocemu-iree-flags",
        action="extend",
        type=shlex.split,
        default=[],
        metavar="FLAGS",
        help="more iree-compile flags for .mlir check files",
    )
    group.addoption(
        "--rocemu-iree-runtime-flags",
        action="extend",
        type=shlex.split,
        default=[],
        metavar="FLAGS",
        help="flags for IREE's runtime, such as --hip_use_streams=false",
    )


def pytest_configure(config: pytest.Config) -> None:
    start = config.invocation_params.dir
    added = config.stash[_ADDED_FOLDERS] = []
    for name in config.getoption("rocemu_iree_tests"):
        folder = user_path(config, name).resolve()
        if not folder.is_dir():
            raise pytest.UsageError(f"--rocemu-iree-tests: {name} is not a folder")
        if not any(folder.is_relative_to((start / arg).resolve()) for arg in config.args):
            config.args.append(str(folder))
            added.append(folder)


def pytest_ignore_collect(collection_path: Path, config: pytest.Config) -> bool | None:
    """An added folder gives its check files only, not its Python scripts."""
    is_added = any(map(collection_path.is_relative_to, config.stash[_ADDED_FOLDERS]))
    return (is_added and not _is_mlir(collection_path) and collection_path.is_file()) or None


def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> MlirFile | None:
    if _is_mlir(file_path) and _is_wanted(file_path, parent.session):
        return MlirFile.from_parent(parent, path=file_path)
    return None


def _is_mlir(path: Path) -> bool:
    return path.suffix.lower() == ".mlir"


def _is_wanted(path: Path, session: pytest.Session) -> bool:
    """A project that has never asked for rocemu may keep such files for other tools."""
    config = session.config
    return bool(
        requested_names(config)
        or config.getoption("rocemu_iree_tests")
        or any(str(arg).startswith("--rocemu-") for arg in config.invocation_params.args)
        or session.isinitpath(path)
        or path.resolve().is_relative_to(_HOSTED_SUITES.resolve())
    )


class MlirFile(pytest.File):
    def collect(self) -> Iterator[pytest.Item]:
        from pytest_rocemu.frontends.iree import IreeMissing
        from pytest_rocemu.frontends.iree.check_files import CheckFile, has_checks
        from pytest_rocemu.frontends.iree.cmake import Suite, suites_of

        self._refused: set[tuple[str, ...]] = set()
        try:
            if not has_checks(self.path):
                return
            plans = {t: suites_of(self.path, t) for t in selected_targets(self.config)}
            if self.session.isinitpath(self.path) and not any(plans.values()):
                plans = {target: [Suite()] for target in plans}
            if not any(plans.values()):
                return
            self.file = CheckFile(self.path)
        except IreeMissing as error:
            missing_tool(str(error))
        except RocemuError as error:
            raise self.CollectError(str(error)) from None
        if self.file.unreachable_lines():
            yield UnreachableChecks.from_parent(self, name="unreachable_checks")
        for target, suites in plans.items():
            for suite in suites:
                variant = target.name if suite is suites[0] else f"{target.name}-{suite.name}"
                yield from self._items(target, suite, variant)

    def _items(self, target: Target, suite: Suite, variant: str) -> Iterator[pytest.Item]:
        functions = self.file.functions
        if suite.will_fail and functions:
            name, case = f"will_fail[{variant}]", (functions, target, suite)
            yield WillFailItem.from_parent(self, name=name, case=case)
            return
        for function in functions:
            name = f"{function.name}[{variant}]"
            yield CheckItem.from_parent(self, name=name, case=([function], target, suite))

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


class CheckItem(pytest.Item):
    """One function on one target."""

    parent: MlirFile

    def __init__(
        self, *, case: tuple[Sequence[CheckFunction], Target, Suite], **options: Any
    ) -> None:
        super().__init__(**options)
        self._functions, self._target, self._suite = case
        bind_target(self, self._target)
        if label := self._suite.unmet_label(self._target):
            self.add_marker(pytest.mark.skip(f"{label} rules out {self._target.name}"))

    def setup(self) -> None:
        require_iree()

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

    def repr_failure(self, excinfo: pytest.ExceptionInfo[BaseException], style: Any = None) -> Any:
        if isinstance(excinfo.value, RocemuError | Warning):
            return f"{excinfo.typename}: {excinfo.value}"
        return super().repr_failure(excinfo, style)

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

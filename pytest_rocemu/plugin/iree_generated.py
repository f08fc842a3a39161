"""The generated suites of a `CMakeLists.txt` as tests, one for each suite and target."""

from collections.abc import Iterator
from pathlib import Path

import pytest

from pytest_rocemu.errors import KernelFault, RocemuError
from pytest_rocemu.plugin.iree import open_device
from pytest_rocemu.plugin.iree_checks import SuiteItem
from pytest_rocemu.plugin.iree_options import is_wanted
from pytest_rocemu.plugin.selection import selected_targets
from pytest_rocemu.plugin.tools import missing_tool


def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> pytest.File | None:
    if file_path.name == "CMakeLists.txt" and is_wanted(file_path, parent.session):
        return SuiteList.from_parent(parent, path=file_path)
    return None


class SuiteList(pytest.File):
    def collect(self) -> Iterator[pytest.Item]:
        from pytest_rocemu.frontends.iree import IreeMissing
        from pytest_rocemu.frontends.iree.cmake import generated_suites

        try:
            plans = {t: generated_suites(self.path, t) for t in selected_targets(self.config)}
        except IreeMissing as error:
            missing_tool(str(error))
        except RocemuError as error:
            raise self.CollectError(str(error)) from None
        for target, suites in plans.items():
            for suite in suites:
                name = f"{suite.name}[{target.name}]"
                yield GeneratedItem.from_parent(self, name=name, target=target, suite=suite)


class GeneratedItem(SuiteItem):
    def runtest(self) -> None:
        from pytest_rocemu.frontends.iree import CheckFailed
        from pytest_rocemu.frontends.iree.generated import GeneratedSuite, device_flags

        flags = self.config.getoption("rocemu_iree_flags")
        with open_device(self, self._target, device_flags(self._suite)) as device:
            compiled = GeneratedSuite(self._suite, self._target, flags)
            try:
                compiled.run(device)
            except (CheckFailed, KernelFault):
                if self._suite.will_fail:
                    pytest.xfail("its suite says WILL_FAIL, and it fails")
                raise
        if self._suite.will_fail:
            raise CheckFailed("Its suite says WILL_FAIL, but every function passed.")

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, self.name

"""Repeats `unittest.TestCase` tests for each target. pytest itself never parametrizes them."""

from collections.abc import Iterator
from typing import Any

import pytest
from _pytest.unittest import TestCaseFunction, UnitTestCase


class TestCaseOnTarget(TestCaseFunction):
    """pytest takes the item's name for the method's, and ours ends in `[target]`."""

    def _getinstance(self) -> Any:
        assert isinstance(self.parent, UnitTestCase)
        return self.parent.obj(self.originalname)

    if pytest.version_tuple < (8, 2):

        def setup(self) -> None:
            instance = self._getinstance()
            method = getattr(instance, self.originalname)
            vars(self).update(_explicit_tearDown=None, _testcase=instance, _obj=method)
            pytest.Function.setup(self)


def pytest_collectstart(collector: pytest.Collector) -> None:
    if isinstance(collector, UnitTestCase):
        # In place of the method, so that an error is reported as the class's own.
        vars(collector)["collect"] = lambda: _collect(collector)


def _collect(case: UnitTestCase) -> Iterator[pytest.Item | pytest.Collector]:
    for item in type(case).collect(case):
        if type(item) is not TestCaseFunction or "rocemu_target" not in item.fixturenames:
            yield item
            continue
        for variant in case._genfunctions(item.name, getattr(case.obj, item.name)):
            yield TestCaseOnTarget.from_parent(
                case,
                name=variant.name,
                originalname=item.name,
                callspec=variant.callspec,
                keywords={variant.callspec.id: True},
                fixtureinfo=item._fixtureinfo,
            )

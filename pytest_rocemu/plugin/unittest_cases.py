"""Repeats `unittest.TestCase` tests for each target. pytest itself never parametrizes them."""

from collections.abc import Iterator

import pytest

from pytest_rocemu.plugin.pytest_internals import TestCaseFunction, UnitTestCase, parametrized


def pytest_collectstart(collector: pytest.Collector) -> None:
    if isinstance(collector, UnitTestCase):
        # In place of the method, so that an error is reported as the class's own.
        vars(collector)["collect"] = lambda: _collect(collector)


def _collect(case: UnitTestCase) -> Iterator[pytest.Item | pytest.Collector]:
    for item in type(case).collect(case):
        if type(item) is not TestCaseFunction or "rocemu_target" not in item.fixturenames:
            yield item
        else:
            yield from parametrized(case, item)

"""All that we use of pytest and xdist beyond their documented interfaces."""

import sys
from collections.abc import Iterator
from typing import Any

import pytest
from _pytest.assertion.rewrite import AssertionRewritingHook
from _pytest.junitxml import mangle_test_address
from _pytest.nodes import Node
from _pytest.runner import runtestprotocol
from _pytest.unittest import TestCaseFunction, UnitTestCase

__all__ = ["Node", "TestCaseFunction", "UnitTestCase", "mangle_test_address", "runtestprotocol"]

# As a traceback's frames show them: MODULE:FUNCTION.
FRAME_PREFIX = "_pytest."
FIXTURE_SET_UP_FRAME = "_pytest.fixtures:pytest_fixture_setup"


def narrow_assert_rewriting(package: str, *subpackages: str) -> None:
    """Have pytest rewrite the assertions of only these parts of `package`."""
    names = {f"{package}.{name}" for name in subpackages} - sys.modules.keys()
    for hook in sys.meta_path:
        if isinstance(hook, AssertionRewritingHook):
            hook._must_rewrite.discard(package)
            hook.mark_rewrite(*names)


def is_from_dead_worker(report: pytest.TestReport) -> bool:
    """xdist makes up a report for the test that a worker was running when it died."""
    return getattr(report, "when", None) == "???"


def terminate_workers(config: pytest.Config) -> None:
    if workers := config.pluginmanager.get_plugin("dsession"):
        workers.nodemanager.group.terminate(timeout=1)


def parametrized(case: UnitTestCase, item: TestCaseFunction) -> Iterator[TestCaseFunction]:
    """The items that a `TestCase`'s method would give if it were a plain test function."""
    for variant in case._genfunctions(item.name, getattr(case.obj, item.name)):
        yield TestCaseOnTarget.from_parent(
            case,
            name=variant.name,
            originalname=item.name,
            callspec=variant.callspec,
            keywords={variant.callspec.id: True},
            fixtureinfo=item._fixtureinfo,
        )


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

"""Gives every device that a test or a fixture opens the run's options, and follows its launches."""

from __future__ import annotations

import functools
from collections import defaultdict
from collections.abc import Generator
from typing import TYPE_CHECKING, Any

import pytest

from pytest_rocemu.checks import Checks
from pytest_rocemu.checks.suppressions import read_suppressions
from pytest_rocemu.plugin.device import chosen_options
from pytest_rocemu.plugin.kernel_log import kernel_log_of
from pytest_rocemu.plugin.launches import Usage, usage_of
from pytest_rocemu.runtime import surroundings
from pytest_rocemu.targets import Target

if TYPE_CHECKING:
    from pytest_rocemu.device.events import Emit, Event
    from pytest_rocemu.runtime.recorder import OnDispatch


class _Adopter:
    def __init__(self) -> None:
        self._item: pytest.Item | None = None
        self._shared_fixtures: list[pytest.FixtureRequest] = []  # that are being set up
        self._usage_by_fixture: defaultdict[str | None, Usage] = defaultdict(Usage)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Generator[None, object, object]:
        outer, surroundings.adopter, self._item = surroundings.adopter, self._adopt, item
        try:
            return (yield)
        finally:
            surroundings.adopter, self._item = outer, None

    @pytest.hookimpl(wrapper=True)
    def pytest_fixture_setup(
        self, request: pytest.FixtureRequest
    ) -> Generator[None, object, object]:
        self._usage_by_fixture.pop(request.fixturename, None)
        if request.scope == "function":
            return (yield)
        self._shared_fixtures.append(request)
        try:
            return (yield)
        finally:
            self._shared_fixtures.pop()

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_call(self, item: pytest.Item) -> None:
        """What a shared fixture did counts for every test that uses it."""
        for name in self._usage_by_fixture.keys() & getattr(item, "fixturenames", ()):
            usage_of(item).inherit(self._usage_by_fixture[name])

    def _usages(self) -> list[Usage]:
        shared = [self._usage_by_fixture[each.fixturename] for each in self._shared_fixtures]
        return [*shared, usage_of(self._item)] if self._item else shared

    def _adopt(
        self, target: Target, own: dict[str, Any], on_dispatch: OnDispatch | None
    ) -> tuple[dict[str, Any], Emit]:
        """The device's own arguments come first, except that checks and suppressions add up."""
        # A device that several tests share must not have the markers of the first.
        node = self._shared_fixtures[-1].node if self._shared_fixtures else self._item
        chosen = chosen_options(node)
        for usage in self._usages():
            usage.taken.add(target.name)
        options = {
            **chosen,
            # None means "no limit" for a timeout, and "not given" for the others.
            **{name: own[name] for name in own if own[name] is not None or name == "timeout"},
            "sanitize": Checks.chosen(chosen.get("sanitize"), own.get("sanitize")).names,
            "suppress": chosen.get("suppress", ()) + read_suppressions(own.get("suppress")),
        }
        return options, functools.partial(self._follow, target, on_dispatch)

    def _follow(self, target: Target, on_dispatch: OnDispatch | None, event: Event) -> None:
        from pytest_rocemu.device.events import Finding
        from pytest_rocemu.device.records import Dispatch

        item = self._item
        if isinstance(event, Dispatch):
            for usage in self._usages():
                usage.add(target.name, event)
        if item and isinstance(event, Dispatch):
            if on_dispatch != kernel_log_of(item).record:
                kernel_log_of(item).record(event)
            item.ihook.pytest_rocemu_dispatch(item=item, dispatch=event)
        elif item and isinstance(event, Finding):
            item.ihook.pytest_rocemu_finding(item=item, finding=event)


def pytest_configure(config: pytest.Config) -> None:
    config.pluginmanager.register(_Adopter())

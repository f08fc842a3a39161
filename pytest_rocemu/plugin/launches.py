"""What each test launched and under which checks, and the tests that launched nothing."""

from __future__ import annotations

from collections import Counter
from collections.abc import Generator, Iterable, Iterator
from typing import TYPE_CHECKING

import pytest

from pytest_rocemu.plugin.options import option_group
from pytest_rocemu.plugin.selection import target_of

if TYPE_CHECKING:
    from pytest_rocemu.device.records import Dispatch

_USAGE: pytest.StashKey[Usage] = pytest.StashKey()
# These open a device only when they are called.
_LATE_FIXTURES = {"rocemu_run", "rocemu_iree_benchmark"}


class Usage:
    """Of a test, or of a fixture that tests share."""

    def __init__(self) -> None:
        self.taken: set[str] = set()
        """The targets of its devices."""
        self.has_launched = False
        self.counts: Counter[tuple[str, str]] = Counter()
        """By what is counted, and the name of a target, a check or a suppression."""

    def add(self, target: str, dispatch: Dispatch) -> None:
        self.has_launched = True
        self.counts["launches", target] += 1
        self.counts.update(("checked", check) for check in dispatch.checks)
        self.counts.update(("in part", check) for check in dispatch.checked_in_part)
        self.counts.update(("silenced", entry) for entry in dispatch.silenced)

    def inherit(self, other: Usage) -> None:
        self.taken |= other.taken
        self.has_launched |= other.has_launched


def usage_of(item: pytest.Item) -> Usage:
    return item.stash.setdefault(_USAGE, Usage())


def _idle_targets(item: pytest.Item) -> set[str]:
    target = target_of(item)
    if target and _LATE_FIXTURES.intersection(getattr(item, "fixturenames", ())):
        usage_of(item).taken.add(target.name)
    usage = item.stash.get(_USAGE, None)
    return usage.taken if usage and not usage.has_launched else set()


def pytest_addoption(parser: pytest.Parser) -> None:
    option_group(parser).addoption(
        "--rocemu-require-launch",
        action="store_true",
        help="fail a test that takes a device and launches no kernel",
    )


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item: pytest.Item) -> Generator[None, None, None]:
    __tracebackhide__ = True
    yield
    if item.config.getoption("rocemu_require_launch") and _idle_targets(item):
        pytest.fail(
            "This test took a device and launched no kernel, which --rocemu-require-launch "
            "forbids. Look for a path that runs on the CPU instead.",
            pytrace=False,
        )


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport(
    item: pytest.Item,
) -> Generator[None, pytest.TestReport, pytest.TestReport]:
    report = yield
    if report.when == "call" and report.passed:
        for target in _idle_targets(item):
            usage_of(item).counts["idle", target] = 1
    if report.when == "teardown" and (usage := item.stash.get(_USAGE, None)):
        # xdist carries a report's attributes to the controller, which owns the terminal.
        vars(report)["rocemu_usage"] = [(*key, count) for key, count in usage.counts.items()]
        del item.stash[_USAGE]
    return report


def usage_lines(reports: Iterable[object], targets: Iterable[str]) -> Iterator[str]:
    """For the summary. `targets` get a line even if nothing ran on them."""
    kinds = "launches", "idle", "checked", "in part", "silenced", "operators"
    totals = {kind: Counter[str]() for kind in kinds}
    for report in reports:
        for kind, name, count in getattr(report, "rocemu_usage", ()):
            totals[kind][name] += count
    launches, idle, checked, in_part, silenced, operators = totals.values()
    for target in dict.fromkeys([*targets, *sorted(launches | idle)]):
        yield f"{target} ran {_launches(launches[target])}" + (
            f"; {idle[target]} of its tests took a device and passed without launching"
            * bool(idle[target])
        )
    if launches:
        described = (
            f"{check} in {_launches(count)}"
            + f" ({in_part[check]} of them only in part)" * bool(in_part[check])
            for check, count in sorted(checked.items())
        )
        yield f"checks: {', '.join(described) or 'none'}"
    if operators:
        from pytest_rocemu.library.torch_policy import describe_counts

        yield from filter(None, [describe_counts(operators)])
    if silenced:
        yield f"{silenced.total()} silenced by suppressions:"
        for entry, count in sorted(silenced.items()):
            yield f"  {entry}  # in {_launches(count)}"


def _launches(count: int) -> str:
    return f"{count} launch{'es' * (count != 1)}"

"""The markers, and the tests that they leave out or skip."""

import re

import pytest

from pytest_rocemu.plugin.selection import requested_names, selected_targets, target_of
from pytest_rocemu.targets import FAMILIES, KNOWN_FEATURES

_PLATFORMS = {family: f"plat_{family}_rocm" for family in FAMILIES}
_DESCRIPTIONS = (
    "presubmit: quick enough to run before every change",
    "postsubmit: slower, for runs after a change has landed",
    "very_expensive: takes minutes; left out unless -m names this marker",
    "unstable_linalg: depends on compiler output that changes between releases",
    "rocemu_requires(*features): skip on targets that lack one of these, such as 'wave64' or 'fp8'",
    *(f"{name}: runs on {family} targets" for family, name in _PLATFORMS.items()),
)


def pytest_configure(config: pytest.Config) -> None:
    for description in _DESCRIPTIONS:
        config.addinivalue_line("markers", description)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    # Other projects use the same marker names, with rules of their own.
    if not (requested_names(config) or any(map(target_of, items))):
        return
    expensive_wanted = re.search(r"\bvery_expensive\b", config.getoption("markexpr") or "")
    selected = {_PLATFORMS[target.family] for target in selected_targets(config)}
    kept, left_out = [], []
    for item, written in zip(items, _take_platform_markers(items), strict=True):
        target = target_of(item)
        platforms = {_PLATFORMS[target.family]} if target else written
        for name in sorted(platforms):
            item.add_marker(name)
        wrong_platform = written and written.isdisjoint(platforms if target else selected)
        too_expensive = item.get_closest_marker("very_expensive") and not expensive_wanted
        if wrong_platform or too_expensive:
            left_out.append(item)
        else:
            kept.append(item)
    if left_out:
        config.hook.pytest_deselected(items=left_out)
        items[:] = kept


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item: pytest.Item) -> None:
    needs = {
        str(need).lower() for mark in item.iter_markers("rocemu_requires") for need in mark.args
    }
    if not needs:
        return
    if unknown := needs - KNOWN_FEATURES:
        # A misspelt feature would otherwise skip the test on every target, unnoticed.
        pytest.fail(
            f"rocemu_requires: unknown feature {', '.join(sorted(unknown))}. "
            f"The known ones are {', '.join(sorted(KNOWN_FEATURES))}.",
            pytrace=False,
        )
    target = target_of(item)
    if target is None:
        pytest.fail("rocemu_requires needs a test that uses a rocemu fixture", pytrace=False)
    if lacking := needs - target.features:
        item.add_marker(pytest.mark.skip(f"{target.name} lacks {', '.join(sorted(lacking))}"))


def _take_platform_markers(items: list[pytest.Item]) -> list[set[str]]:
    """Remove the hand-written platform markers, and return those of each item.

    A test written for two families must carry only its own target's marker, or `-m` would select
    its runs on both.
    """
    platforms = set(_PLATFORMS.values())
    written = [{mark.name for mark in item.iter_markers()} & platforms for item in items]
    for item, names in zip(items, written, strict=True):
        for node in item.listchain() if names else ():
            node.own_markers[:] = [mark for mark in node.own_markers if mark.name not in names]
    return written

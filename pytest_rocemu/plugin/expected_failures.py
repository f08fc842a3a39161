"""`--rocemu-expected-failures`: a list of known failures, which must keep failing.

Each line is `TEST [TARGETS] [# reason]`.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import pytest

from pytest_rocemu.errors import RocemuError
from pytest_rocemu.files import read_text
from pytest_rocemu.plugin.options import option_group, usage_errors, user_path
from pytest_rocemu.plugin.selection import target_of
from pytest_rocemu.targets.catalog import listed_targets

_Line = tuple[str, list[str], str]  # the test, its targets and the reason, as xdist can send them

MAX_FILE_BYTES = 1 << 20

_OPTION = "--rocemu-expected-failures"
_DEST = "rocemu_expected_failures"
_LINES: pytest.StashKey[list[_Line]] = pytest.StashKey()
# A test id may hold spaces and '#', but only between its brackets.
_SYNTAX = re.compile(r"([^\s\[#]*\[.*?\](?=[\s,;]|$)|[^\s,;#]+)([^#]*)(?:#(.*))?")


@dataclass(frozen=True)
class ExpectedFailure:
    test: re.Pattern[str]
    targets: frozenset[str]
    """Architectures and products. None at all stands for every target."""
    reason: str

    def covers(self, item: pytest.Item) -> bool:
        if self.targets:
            target = target_of(item)
            if target is None or self.targets.isdisjoint((target.arch, target.product)):
                return False
        # The file's part of a node id depends on where pytest was started; its full path does not.
        return bool(self.test.search(f"{item.path}::{item.nodeid.partition('::')[2]}"))


def pytest_addoption(parser: pytest.Parser) -> None:
    option_group(parser).addoption(
        _OPTION,
        action="append",
        default=[],
        metavar="FILE",
        help="known failures, one 'TEST [TARGETS] [# reason]' a line; each must still fail",
    )


@pytest.hookimpl(tryfirst=True)
def pytest_sessionstart(session: pytest.Session) -> None:
    config = session.config
    if hasattr(config, "workerinput"):
        lines = config.workerinput[_DEST]
    else:
        lines = [line for name in config.getoption(_DEST) for line in _read(config, name)]
    config.stash[_LINES] = lines


@pytest.hookimpl(optionalhook=True)
def pytest_configure_node(node: Any) -> None:
    # An xdist worker may be on a machine that has neither the lists nor the products they name.
    node.workerinput[_DEST] = node.config.stash[_LINES]


def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    entries = [
        ExpectedFailure(_test_pattern(test), frozenset(targets), reason)
        for test, targets, reason in config.stash.get(_LINES, ())
    ]
    for item in items:
        for entry in entries:
            if entry.covers(item):
                item.add_marker(pytest.mark.xfail(reason=entry.reason, strict=True))
                break


def _read(config: pytest.Config, name: str) -> Iterator[_Line]:
    with usage_errors(_OPTION):
        text = read_text(user_path(config, name), "list of expected failures", MAX_FILE_BYTES)
    for number, line in enumerate(map(str.strip, text.splitlines()), start=1):
        if not line or line.startswith("#"):
            continue
        place = f"{name}:{number}"
        with usage_errors(place):
            if not (match := _SYNTAX.fullmatch(line)):
                raise RocemuError("expected 'TEST [TARGETS] [# reason]'")
            test, targets, comment = match.groups("")
            keys = _target_keys(targets)
        yield test, keys, f"{comment.strip() or 'expected to fail'} ({place})"


def _test_pattern(test: str) -> re.Pattern[str]:
    """Match whole parts of an id: folders, a file, a class, a function or its parameters."""
    first, *rest = map(re.escape, test.removeprefix("./").strip("/").split("*"))
    # Atomic groups keep the time linear in the number of stars.
    middle = "".join(f"(?>.*?{piece})" for piece in rest[:-1])
    last = f".*{rest[-1]}" if rest else ""
    return re.compile(rf"(?:/|::){first}{middle}{last}(?:$|/|::|\[)")


def _target_keys(text: str) -> list[str]:
    if text.strip().lower() in ("all", "*"):
        return []
    return [
        target.arch if target.name.partition(":")[0] == target.arch else target.product
        for target in listed_targets(text)
    ]

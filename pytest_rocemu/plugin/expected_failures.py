"""`--rocemu-expected-failures`: a list of known failures, which must keep failing.

Each line is `TEST [TARGETS] [# reason]`.
"""

from __future__ import annotations

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pytest

from pytest_rocemu.errors import RocemuError
from pytest_rocemu.files import read_text
from pytest_rocemu.plugin.options import option_group, usage_errors
from pytest_rocemu.plugin.selection import target_of
from pytest_rocemu.targets import select_targets

MAX_FILE_BYTES = 1 << 20

_OPTION = "--rocemu-expected-failures"
_DEST = "rocemu_expected_failures"
_TEXTS: pytest.StashKey[dict[str, str]] = pytest.StashKey()
_ENTRIES: pytest.StashKey[list[ExpectedFailure]] = pytest.StashKey()
# A test id may hold spaces and '#', but only between its brackets.
_LINE = re.compile(r"([^\s\[#]*\[.*?\](?=[\s,;]|$)|[^\s,;#]+)([^#]*)(?:#(.*))?")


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
        texts = config.workerinput[_DEST]
    else:
        folder = config.invocation_params.dir
        with usage_errors(_OPTION):
            texts = {name: _read(folder / name) for name in config.getoption(_DEST)}
    config.stash[_TEXTS] = texts
    config.stash[_ENTRIES] = [entry for name in texts for entry in _parse(name, texts[name])]


@pytest.hookimpl(optionalhook=True)
def pytest_configure_node(node: Any) -> None:
    # An xdist worker may be on a machine that does not have the files.
    node.workerinput[_DEST] = node.config.stash[_TEXTS]


def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    for item in items:
        for entry in config.stash.get(_ENTRIES, ()):
            if entry.covers(item):
                item.add_marker(pytest.mark.xfail(reason=entry.reason, strict=True))
                break


def _read(path: Path) -> str:
    return read_text(path, "list of expected failures", MAX_FILE_BYTES)


def _parse(file_name: str, text: str) -> list[ExpectedFailure]:
    entries = []
    for number, line in enumerate(map(str.strip, text.splitlines()), start=1):
        if not line or line.startswith("#"):
            continue
        place = f"{file_name}:{number}"
        with usage_errors(place):
            if not (match := _LINE.fullmatch(line)):
                raise RocemuError("expected 'TEST [TARGETS] [# reason]'")
            test, targets, comment = match.groups("")
            reason = f"{comment.strip() or 'expected to fail'} ({place})"
            entries.append(ExpectedFailure(_test_pattern(test), _target_keys(targets), reason))
    return entries


def _test_pattern(test: str) -> re.Pattern[str]:
    """Match whole parts of an id: folders, a file, a class, a function or its parameters."""
    first, *rest = map(re.escape, test.removeprefix("./").strip("/").split("*"))
    # Atomic groups keep the time linear in the number of stars.
    middle = "".join(f"(?>.*?{piece})" for piece in rest[:-1])
    last = f".*{rest[-1]}" if rest else ""
    return re.compile(rf"(?:/|::){first}{middle}{last}(?:$|/|::|\[)")


def _target_keys(text: str) -> frozenset[str]:
    if text.strip().lower() in ("all", "*"):
        return frozenset()
    # Each name alone, because an architecture and its default product count as one device.
    targets = [target for names in re.split("[,;]", text) for target in select_targets(names)]
    return frozenset(t.arch if t.name.startswith(t.arch) else t.product for t in targets)

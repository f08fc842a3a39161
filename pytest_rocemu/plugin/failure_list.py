"""A list of expected failures. Each line is `TEST [TARGETS] [compile-error] [# reason]`."""

import functools
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import pytest

from pytest_rocemu.errors import RocemuError
from pytest_rocemu.plugin.options import usage_errors
from pytest_rocemu.targets import Target
from pytest_rocemu.targets.catalog import listed_targets

COMPILE_ERROR = "compile-error"

# A test id may hold spaces and '#', but only between its brackets.
_SYNTAX = re.compile(r"([^\s\[#]*\[.*?\](?=[\s,;]|$)|[^\s,;#]+)([^#]*)(?:#(.*))?")
_COMPILE_ERROR_WORD = re.compile(r"(?<![^\s,;])compile[-_ ]?error(?![^\s,;])", re.IGNORECASE)


class FullId(NamedTuple):
    """A test's id with the whole path of its file, so that it does not depend on the run."""

    text: str
    start: int
    """Where the part inside the project begins."""

    @classmethod
    def of(cls, session: pytest.Session, path: Path, nodeid: str = "") -> "FullId":
        project = session.config.rootpath
        if not path.is_relative_to(project):
            given = next(filter(session.isinitpath, path.parents), path.parent)
            project = given if project.is_relative_to(given) else given.parent
        return cls(f"{path}::{nodeid.partition('::')[2]}", len(str(project).rstrip("/")))

    def matches(self, test: str) -> bool:
        """`test` may start above the project only if it goes on into it before any `*`."""
        fixed = len(test.partition("*")[0])
        return bool(_pattern(test).search(self.text, self.start - max(fixed - 1, 0)))


class Line(NamedTuple):
    test: str
    targets: list[str]
    """Architectures and products. None at all stands for every target."""
    excuses_compile_errors: bool
    reason: str
    place: str

    def is_for(self, target: Target | None) -> bool:
        names = (target.arch, target.product) if target else ()
        return not self.targets or any(name in self.targets for name in names)


def parse_list(name: str, text: str) -> Iterator[Line]:
    for number, line in enumerate(map(str.strip, text.splitlines()), start=1):
        if not line or line.startswith("#"):
            continue
        place = f"{name}:{number}"
        with usage_errors(place):
            if not (match := _SYNTAX.fullmatch(line)):
                raise RocemuError(f"expected 'TEST [TARGETS] [{COMPILE_ERROR}] [# reason]'")
            test, words, comment = match.groups("")
            targets, compile_errors = _COMPILE_ERROR_WORD.subn("", words)
            keys = _target_keys(targets)
        reason = f"{comment.strip() or 'expected to fail'} ({place})"
        yield Line(test.removeprefix("./").strip("/"), keys, bool(compile_errors), reason, place)


@functools.cache
def _pattern(test: str) -> re.Pattern[str]:
    """Match whole parts of an id: folders, a file, a class, a function or its parameters."""
    first, *rest = map(re.escape, test.split("*"))
    # Atomic groups keep the time linear in the number of stars.
    middle = "".join(f"(?>.*?{piece})" for piece in rest[:-1])
    last = f".*{rest[-1]}" if rest else ""
    return re.compile(rf"(?:/|::){first}{middle}{last}(?:$|/|::|\[)")


def _target_keys(text: str) -> list[str]:
    if text.strip(" \t,;").lower() in ("all", "*"):
        return []
    return [
        target.arch if target.name.partition(":")[0] == target.arch else target.product
        for target in listed_targets(text)
    ]

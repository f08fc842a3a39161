"""Which failures have the same cause, so that a page can show it once."""

import re
import traceback
from collections.abc import Iterable
from typing import NamedTuple

import pytest

from pytest_rocemu.plugin.failure_causes import Cause, causes_of

_LONGEST_MESSAGE = 300  # characters
_COMPILERS_ERROR = re.compile(r"^.*\berror:.*", re.MULTILINE)
_FAULTING_LINE = re.compile(r"^  source: (.+)", re.MULTILINE)
_NUMBER = re.compile(r"\b(?:0x[0-9a-f]+|gfx\w+|\d+)\b")


class Reason(NamedTuple):
    kind: str
    place: str = ""
    message: str = ""

    def likeness(self, target: str) -> tuple[str, str, str]:
        """Equal for failures that differ only in their target, addresses and other numbers."""
        return self.kind, self.place, _NUMBER.sub("", self.message.replace(target, ""))


def reason_of(error: BaseException, report: pytest.TestReport) -> Reason:
    causes = causes_of(error)
    cause = causes.pop() if len(causes) == 1 else Cause.OTHER
    crash = getattr(report.longrepr, "reprcrash", None)
    if cause is Cause.WRONG_RESULT and crash:  # Its message holds each test's own values.
        return Reason(cause.value, f"{crash.path}:{crash.lineno}")
    text = "".join(traceback.format_exception_only(error)).removeprefix("pytest_rocemu.errors.")
    places = _FAULTING_LINE.findall(text)
    message = _first([*_COMPILERS_ERROR.findall(text), *text.splitlines()])
    return Reason(cause.value, _first(places), message[:_LONGEST_MESSAGE])


def _first(lines: Iterable[str]) -> str:
    return next(iter(lines), "")

"""Choosing dispatches by id and by kernel, as both `profile` and `analyze` do."""

import re
import sys
from collections.abc import Sequence

from pytest_rocemu.errors import RocemuError

METRIC_ID = re.compile(r"\d{1,2}(\.\d{1,2}){0,2}")


def listed(words: Sequence[str]) -> list[str]:
    """Options take their values with spaces or with commas between them."""
    return [part.strip() for word in words for part in word.split(",") if part.strip()]


def dispatch_ranges(words: Sequence[str]) -> list[range]:
    ranges = []
    for word in listed(words):
        if match := re.fullmatch(r"(\d{1,18})(?:([:-])(\d{1,18}))?", word):
            first, last = int(match[1]), int(match[3] or match[1])
            ranges.append(range(first, last + (match[2] != ":")))
        elif match := re.fullmatch(r"> ?(\d{1,18})", word):
            ranges.append(range(int(match[1]) + 1, sys.maxsize))
        else:
            raise RocemuError(
                f"{word!r} is not a dispatch filter. Write an id such as 3, '> 3', "
                "or 0:2 or 0-1 for the first two."
            )
    return ranges


def iteration_ranges(words: Sequence[str]) -> list[range]:
    ranges = []
    for word in listed(words):
        match = re.fullmatch(r"([1-9]\d{0,17})(?:[:-](\d{1,18}))?", word)
        if not match or not (span := range(int(match[1]), int(match[2] or match[1]) + 1)):
            raise RocemuError(
                f"{word!r} names no launches of a kernel. They count from 1: write 1, or 3:5 for "
                "the third to the fifth."
            )
        ranges.append(span)
    return ranges


def names_kernel(pattern: str, kernel: str) -> bool:
    """`pattern` is a part of the name, maybe with a profiler's suffix, or a regular expression."""
    if re.sub(r" ?(\[clone \.kd\]|\(\.kd\)|\.kd)$", "", pattern.strip()) in kernel:
        return True
    try:
        return bool(re.search(pattern, kernel))
    except (re.error, OverflowError, RecursionError):
        return False

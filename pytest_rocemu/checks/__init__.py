"""The checks, as observers of the engine. See `docs/checks.md`."""

from collections.abc import Iterable
from typing import NamedTuple

from pytest_rocemu.errors import RocemuError

CHECKS = ("race", "wait", "hazard", "order", "init", "leak")
DEFAULT_CHECKS = ("race", "wait", "hazard", "order")

Names = str | Iterable[str] | None


class Checks(NamedTuple):
    complete: tuple[str, ...]
    bounded: tuple[str, ...]
    """These see only the start of a large launch."""

    @classmethod
    def chosen(cls, *layers: Names) -> "Checks":
        """Each layer adds to the defaults and the layers before it, or with `none` starts anew."""
        named: set[str] = set()
        for words in map(_words, layers):
            named = words if "none" in words else named | words
        complete = tuple(check for check in CHECKS if named & {check, "all"})
        defaults = () if "none" in named else DEFAULT_CHECKS
        return cls(complete, tuple(check for check in defaults if check not in complete))

    @property
    def names(self) -> tuple[str, ...]:
        """What to give as `sanitize` for just these."""
        has_defaults = set(DEFAULT_CHECKS) <= {*self.complete, *self.bounded}
        return self.complete if has_defaults else ("none", *self.complete)

    @property
    def running(self) -> tuple[str, ...]:
        return tuple(check for check in CHECKS if check in self.complete + self.bounded)


def _words(names: Names) -> set[str]:
    """From a list or a string of names, in any letter case."""
    listed = [names] if isinstance(names, str) else names or ()
    if not isinstance(listed, Iterable) or not all(isinstance(text, str) for text in listed):
        raise RocemuError(f"sanitize takes the names of checks, 'all' or 'none', not {names!r}.")
    words = {word for text in listed for word in text.lower().replace(",", " ").split()}
    if unknown := words - {*CHECKS, "all", "none"}:
        known = ", ".join(CHECKS)
        raise RocemuError(f"There is no check {min(unknown)!r}. Choose from {known}, all or none.")
    return words

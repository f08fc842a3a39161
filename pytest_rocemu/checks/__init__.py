"""Sanitizers, as observers of the engine. See `docs/checks.md`."""

import importlib
from collections.abc import Iterable
from typing import TYPE_CHECKING

from pytest_rocemu.errors import RocemuError

if TYPE_CHECKING:
    from pytest_rocemu.engine.observers import Watch

CHECKS = ("race", "wait", "init", "leak")
# Each module has a `Check`. A value that has not arrived explains what the others would find.
_MODULES = {"wait": "waits", "race": "races", "init": "uninitialised"}


def checks_named(names: str | Iterable[str] | None) -> tuple[str, ...]:
    """From a list or a string of names, in any letter case; `all` and `none` among them."""
    listed = [names] if isinstance(names, str) else names or ()
    if not isinstance(listed, Iterable) or not all(isinstance(text, str) for text in listed):
        raise RocemuError(f"sanitize takes the names of checks, or 'all', not {names!r}.")
    words = {word for text in listed for word in text.lower().replace(",", " ").split()}
    if unknown := words - {*CHECKS, "all", "none"}:
        known = ", ".join(CHECKS)
        raise RocemuError(f"There is no check {min(unknown)!r}. Choose from {known}, or all.")
    return tuple(check for check in CHECKS if check in words or "all" in words)


def watches_for(checks: Iterable[str]) -> list["Watch"]:
    """New ones, for one launch."""
    modules = (module for check, module in _MODULES.items() if check in checks)
    return [importlib.import_module(f"{__name__}.{module}").Check() for module in modules]

"""The flags that a user gives for a tool."""

import os
import shlex
from collections.abc import Iterable

from pytest_rocemu.errors import RocemuError

Flags = str | Iterable[str | os.PathLike[str]] | None


def split_flags(flags: Flags) -> list[str]:
    """One string is split as a shell would split it."""
    try:
        return shlex.split(flags) if isinstance(flags, str) else list(map(str, flags or ()))
    except ValueError as error:
        raise RocemuError(f"Cannot read the flags {flags}: {error}. Pass a list.") from None

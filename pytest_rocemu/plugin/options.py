"""What the plugin's command-line options have in common."""

import argparse
import contextlib
import math
import os
from collections.abc import Iterator
from pathlib import Path

import pytest

from pytest_rocemu.errors import RocemuError


def option_group(parser: pytest.Parser) -> pytest.OptionGroup:
    return parser.getgroup("rocemu", "emulated AMD GPUs")


def user_path(config: pytest.Config, name: str) -> Path:
    """An option's path. A shell leaves the `~` of `--option=~/file` as it is."""
    return config.invocation_params.dir / os.path.expanduser(name)


@contextlib.contextmanager
def usage_errors(origin: str) -> Iterator[None]:
    """Report a `RocemuError` as a mistake in `origin`, without a traceback."""
    try:
        yield
    except RocemuError as error:
        raise pytest.UsageError(f"{origin}: {error}") from None


def positive_seconds(text: str) -> float:
    with contextlib.suppress(ValueError):
        if 0 < (seconds := float(text)) < math.inf:
            return seconds
    raise argparse.ArgumentTypeError(f"expected a number of seconds above 0, not {text!r}")

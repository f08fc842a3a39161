"""Showing the progress of long steps while pytest captures output."""

import contextlib
import os

import pytest

from pytest_rocemu import progress


def pytest_configure(config: pytest.Config) -> None:
    if config.getoption("verbose", 0) < 0:
        return
    with contextlib.suppress(OSError):
        terminal = os.dup(2)  # Capturing is off just now.

        def stop() -> None:
            progress.writers.pop()
            os.close(terminal)

        progress.writers.append(lambda line: os.write(terminal, f"\n{line}".encode()))
        config.add_cleanup(stop)

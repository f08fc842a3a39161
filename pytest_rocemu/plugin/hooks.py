"""The hooks that a `conftest.py` or another plugin may implement. See `docs/plugin.md`."""

from __future__ import annotations

from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from pytest_rocemu.device.events import Finding
    from pytest_rocemu.device.records import Dispatch


def pytest_rocemu_dispatch(item: pytest.Item, dispatch: Dispatch) -> None:
    """A kernel has finished or faulted, on a device or in a program of this test."""


def pytest_rocemu_finding(item: pytest.Item, finding: Finding) -> None:
    """A fault, or a finding of a check, which no suppression has silenced."""

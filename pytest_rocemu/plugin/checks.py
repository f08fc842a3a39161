"""Which checks a test runs with, and which of their findings are silenced."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import pytest

from pytest_rocemu.checks import Checks
from pytest_rocemu.checks.suppressions import Suppression, read_suppressions
from pytest_rocemu.plugin.options import usage_errors, user_path

if TYPE_CHECKING:
    from pytest_rocemu.plugin.pytest_internals import Node

_SANITIZE, _SUPPRESS = "rocemu_sanitize", "rocemu_suppress"
_SUPPRESSIONS: pytest.StashKey[tuple[Suppression, ...]] = pytest.StashKey()


def check_options(node: Node) -> dict[str, Any]:
    marker = node.get_closest_marker(_SANITIZE)
    marked = (marker.args or "all") if marker else ()
    sources = [source for mark in node.iter_markers(_SUPPRESS) for source in mark.args]
    return {
        "sanitize": Checks.chosen(node.config.getoption(_SANITIZE), marked).names,
        "suppress": node.config.stash[_SUPPRESSIONS] + read_suppressions(sources, node.path.parent),
    }


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addini(_SUPPRESS, "files that list the findings to silence", type="paths")


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", f"{_SANITIZE}(*checks): add these checks; all; or none")
    config.addinivalue_line("markers", f"{_SUPPRESS}(*lines_or_files): silence these findings")
    files = [user_path(config, name) for name in config.getoption(_SUPPRESS) or ()]
    with usage_errors("--rocemu-suppress"):
        config.stash[_SUPPRESSIONS] = read_suppressions([*config.getini(_SUPPRESS), *files])

"""The pytest plugin."""

import pytest


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--rocemu-strict", action="store_true")


def pytest_configure(config: pytest.Config) -> None:
    for name in ("presubmit", "postsubmit", "very_expensive"):
        config.addinivalue_line("markers", name)

"""The `--rocemu-iree-*` options: which IREE, which of its tests, and with what flags."""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Sequence
from pathlib import Path

import pytest

from pytest_rocemu.errors import RocemuError
from pytest_rocemu.plugin.options import option_group, user_path
from pytest_rocemu.plugin.selection import requested_names

_HOSTED_SUITES = Path(__file__).parents[1] / "suites"
_ADDED_FOLDERS = pytest.StashKey[list[Path]]()
_PATTERNS = pytest.StashKey[dict[str, list[re.Pattern[str]]]]()
FILTERED_OUT = pytest.StashKey[bool]()
# The variables and the defaults are those of IREE's script for AMD's emulator.
_FILTERS = {
    "include": ("IREE_ROCJITSU_TESTS_REGEX", "", "only the tests whose name in CTest matches"),
    "exclude": ("IREE_ROCJITSU_EXCLUDE_TESTS_REGEX", "", "no test whose name in CTest matches"),
    "include-label": ("", "", "only the tests with a label that matches"),
    "exclude-label": (
        "IREE_ROCJITSU_EXCLUDE_LABEL_REGEX",
        "^very-expensive$",
        "no test with a label that matches",
    ),
}


def pytest_addoption(parser: pytest.Parser) -> None:
    group = option_group(parser)
    group.addoption(
        "--rocemu-iree-tests",
        action="append",
        default=[],
        metavar="DIR",
        help="also run the check files and suites of this folder, such as IREE's tests/e2e",
    )
    group.addoption(
        "--rocemu-iree-flags",
        action="extend",
        type=shlex.split,
        default=[],
        metavar="FLAGS",
        help="more iree-compile flags for check files and generated suites",
    )
    group.addoption(
        "--rocemu-iree-runtime-flags",
        action="extend",
        type=shlex.split,
        default=[],
        metavar="FLAGS",
        help="flags for IREE's runtime, such as --hip_use_streams=false",
    )
    group.addoption(
        "--rocemu-iree-build",
        metavar="DIR",
        help="use the compiler and the Python runtime of this build tree or install of IREE",
    )
    for option, (variable, default, summary) in _FILTERS.items():
        group.addoption(
            f"--rocemu-iree-{option}",
            action="append",
            metavar="REGEX",
            help=summary + f" (default: ${variable}, or {default or 'none'})" * bool(variable),
        )


def pytest_configure(config: pytest.Config) -> None:
    _choose_build(config)
    config.stash[_PATTERNS] = {option: _patterns(config, option) for option in _FILTERS}
    start = config.invocation_params.dir
    added = config.stash[_ADDED_FOLDERS] = []
    for name in config.getoption("rocemu_iree_tests"):
        folder = user_path(config, name).resolve()
        if not folder.is_dir():
            raise pytest.UsageError(f"--rocemu-iree-tests: {name} is not a folder")
        if not any(folder.is_relative_to((start / arg).resolve()) for arg in config.args):
            config.args.append(str(folder))
            added.append(folder)


def pytest_ignore_collect(collection_path: Path, config: pytest.Config) -> bool | None:
    """An added folder gives its check files and suites only, not its Python scripts."""
    is_ours = is_mlir(collection_path) or collection_path.name == "CMakeLists.txt"
    is_added = any(map(collection_path.is_relative_to, config.stash[_ADDED_FOLDERS]))
    return (is_added and not is_ours and collection_path.is_file()) or None


def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    if unwanted := [item for item in items if item.stash.get(FILTERED_OUT, False)]:
        items[:] = [item for item in items if not item.stash.get(FILTERED_OUT, False)]
        config.hook.pytest_deselected(items=unwanted)


def passes_filters(config: pytest.Config, name: str, labels: Sequence[str]) -> bool:
    def matches(option: str, texts: Sequence[str]) -> list[bool]:
        return [any(map(each.search, texts)) for each in config.stash[_PATTERNS][option]]

    included = matches("include", [name]) + matches("include-label", labels)
    return all(included) and not any(matches("exclude", [name]) + matches("exclude-label", labels))


def _patterns(config: pytest.Config, option: str) -> list[re.Pattern[str]]:
    variable, default, _ = _FILTERS[option]
    texts = config.getoption(f"--rocemu-iree-{option}") or [os.getenv(variable) or default]
    try:
        return [re.compile(text) for text in texts if text]
    except (re.error, OverflowError, RecursionError) as error:
        message = f"--rocemu-iree-{option} takes a regular expression, and {texts} has: {error}"
        raise pytest.UsageError(message) from None


def _choose_build(config: pytest.Config) -> None:
    name = config.getoption("rocemu_iree_build") or os.getenv("ROCEMU_IREE_BUILD")
    if not name:
        return
    from pytest_rocemu.frontends.iree.installation import BUILD_VARIABLE, import_from_the_build

    patch = pytest.MonkeyPatch()
    config.add_cleanup(patch.undo)
    patch.setenv(BUILD_VARIABLE, str(user_path(config, name).resolve()))
    try:
        import_from_the_build()
    except RocemuError as error:
        raise pytest.UsageError(f"--rocemu-iree-build: {error}") from None


def is_mlir(path: Path) -> bool:
    return path.suffix.lower() == ".mlir"


def is_wanted(path: Path, session: pytest.Session) -> bool:
    """A project that has never asked for rocemu may keep such files for other tools."""
    config = session.config
    return bool(
        requested_names(config)
        or config.getoption("rocemu_iree_tests")
        or any(str(arg).startswith("--rocemu-") for arg in config.invocation_params.args)
        or session.isinitpath(path)
        or path.resolve().is_relative_to(_HOSTED_SUITES.resolve())
    )

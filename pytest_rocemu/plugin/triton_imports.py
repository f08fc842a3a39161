"""Letting modules ask Triton about the GPU while they are imported, before any test has one.

Where Triton finds no driver, it gets one that describes the first selected target. Only a run that
names us gets this stand-in, and it loses it after collection unless a test uses `rocemu_triton`.
Triton itself is never imported from here.
"""

import contextlib
import importlib.util
import sys
from collections.abc import Callable, Sequence
from importlib.machinery import ModuleSpec, PathFinder
from typing import Any

import pytest

from pytest_rocemu.plugin.mentions import run_mentions_rocemu
from pytest_rocemu.plugin.selection import resolve_targets
from pytest_rocemu.targets import Target

_STAND_IN: pytest.StashKey["_StandIn"] = pytest.StashKey()


class _StandIn:
    def __init__(self, first_target: Callable[[], Target]) -> None:
        self._first_target = first_target
        self._attachments = contextlib.ExitStack()
        if "triton" in sys.modules:
            self._attach()
        else:
            sys.meta_path.insert(0, self)

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: object = None
    ) -> ModuleSpec | None:
        if name != "triton" or not (spec := PathFinder.find_spec(name, path)) or not spec.loader:
            return None
        loader: Any = spec.loader
        execute = loader.exec_module

        def execute_and_attach(module: Any) -> None:
            execute(module)
            self._attach()

        loader.exec_module = execute_and_attach
        return spec

    def withdraw(self) -> None:
        if self in sys.meta_path:
            sys.meta_path.remove(self)
        self._attachments.close()

    def _attach(self) -> None:
        try:
            from pytest_rocemu.triton.driver import Driver
            from pytest_rocemu.triton.internals import driver_of_last_resort
        except (ImportError, AttributeError):  # Other versions of Triton are none of our business.
            return
        self._attachments.enter_context(driver_of_last_resort(lambda: Driver(self._first_target())))


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config, args: list[str]) -> None:
    # conftest.py may import kernels too, and the options are not in their usual place yet.
    def first_target() -> Target:
        given = getattr(early_config.known_args_namespace, "rocemu_target", None)
        return resolve_targets(early_config, given)[0]

    has_triton = "triton" in sys.modules or importlib.util.find_spec("triton")
    if has_triton and run_mentions_rocemu(early_config, args):
        early_config.stash[_STAND_IN] = stand_in = _StandIn(first_target)
        early_config.add_cleanup(stand_in.withdraw)


def pytest_collection_finish(session: pytest.Session) -> None:
    needed = any("rocemu_triton" in getattr(item, "fixturenames", ()) for item in session.items)
    if not needed and (stand_in := session.config.stash.get(_STAND_IN, None)):
        stand_in.withdraw()

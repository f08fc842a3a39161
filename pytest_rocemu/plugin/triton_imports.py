"""Letting modules ask Triton about the GPU while they are imported, before any test has one.

Where Triton finds no driver, it gets one that describes the first selected target. Only a run that
names us gets this stand-in, and it loses it after collection unless a test uses `rocemu_triton`.
Triton itself is never imported from here.
"""

import contextlib
import importlib.util
import sys
from collections.abc import Callable
from contextlib import AbstractContextManager

import pytest

from pytest_rocemu.errors import RocemuError
from pytest_rocemu.imports import once_imported
from pytest_rocemu.plugin.cuda import serves_every_test
from pytest_rocemu.plugin.mentions import run_mentions_rocemu
from pytest_rocemu.plugin.selection import resolve_targets
from pytest_rocemu.targets import Target

_STAND_IN: pytest.StashKey[contextlib.ExitStack] = pytest.StashKey()


def _stand_in(first_target: Callable[[], Target]) -> AbstractContextManager[None]:
    try:
        from pytest_rocemu.triton.driver import Driver
        from pytest_rocemu.triton.internals import driver_of_last_resort
    except RocemuError:  # Another version of Triton, of which the fixture will tell.
        return contextlib.nullcontext()
    return driver_of_last_resort(lambda: Driver(first_target()))


def pytest_load_initial_conftests(early_config: pytest.Config, args: list[str]) -> None:
    # conftest.py may import kernels too, and the options are not in their usual place yet.
    def first_target() -> Target:
        given = getattr(early_config.known_args_namespace, "rocemu_target", None)
        return resolve_targets(early_config, given)[0]

    has_triton = "triton" in sys.modules or importlib.util.find_spec("triton")
    if (
        has_triton
        and not serves_every_test(early_config)
        and run_mentions_rocemu(early_config, args)
    ):
        early_config.stash[_STAND_IN] = stack = contextlib.ExitStack()
        stack.enter_context(once_imported("triton", lambda: _stand_in(first_target)))
        early_config.add_cleanup(stack.close)


def pytest_collection_finish(session: pytest.Session) -> None:
    needed = any("rocemu_triton" in getattr(item, "fixturenames", ()) for item in session.items)
    if not needed and (stand_in := session.config.stash.get(_STAND_IN, None)):
        stand_in.close()

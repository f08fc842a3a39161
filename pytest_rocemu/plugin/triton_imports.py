"""Letting modules ask Triton about the GPU while they are imported, before any test has one.

Where Triton finds no driver, it gets one that describes the first selected target. Triton itself is
never imported from here, and a run in which no test uses `rocemu_triton` loses the stand-in as soon
as it has been collected.
"""

import sys
from collections.abc import Callable, Sequence
from importlib.machinery import ModuleSpec, PathFinder
from typing import Any

import pytest

from pytest_rocemu.plugin.selection import resolve_targets
from pytest_rocemu.targets import Target

_DRIVERS = "triton.runtime.driver"
_STAND_IN: pytest.StashKey["_StandIn"] = pytest.StashKey()


class _StandIn:
    def __init__(self, first_target: Callable[[], Target]) -> None:
        self._first_target = first_target
        self._module: Any = None
        self._driver: object = None
        sys.meta_path.insert(0, self)
        if _DRIVERS in sys.modules:
            self._attach(sys.modules[_DRIVERS])

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: object = None
    ) -> ModuleSpec | None:
        if name != _DRIVERS or not (spec := PathFinder.find_spec(name, path)):
            return None
        loader: Any = spec.loader
        execute = loader.exec_module

        def execute_and_attach(module: Any) -> None:
            execute(module)
            self._attach(module)

        loader.exec_module = execute_and_attach
        return spec

    def withdraw(self) -> None:
        if self in sys.meta_path:
            sys.meta_path.remove(self)
        if module := self._module:
            self._module = None
            module._create_driver = self._find_real_driver
            for slot in ("_default", "_active"):
                if getattr(module.driver, slot, None) is self._driver:
                    setattr(module.driver, slot, None)

    def _attach(self, module: Any) -> None:
        if hasattr(module, "_create_driver"):  # Other versions of Triton are none of our business.
            self._module, self._find_real_driver = module, module._create_driver
            module._create_driver = self._find_driver

    def _find_driver(self) -> object:
        try:
            return self._find_real_driver()
        except RuntimeError as no_gpu:
            try:
                from pytest_rocemu.triton.driver import Driver
            except ImportError:
                raise no_gpu from None
        self._driver = Driver(self._first_target())
        return self._driver


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    # conftest.py may import kernels too, and the options are not in their usual place yet.
    def first_target() -> Target:
        given = getattr(early_config.known_args_namespace, "rocemu_target", None)
        return resolve_targets(early_config, given)[0]

    early_config.stash[_STAND_IN] = stand_in = _StandIn(first_target)
    early_config.add_cleanup(stand_in.withdraw)


def pytest_collection_finish(session: pytest.Session) -> None:
    needed = any("rocemu_triton" in getattr(item, "fixturenames", ()) for item in session.items)
    if not needed and (stand_in := session.config.stash.get(_STAND_IN, None)):
        stand_in.withdraw()

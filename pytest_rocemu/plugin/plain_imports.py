"""Keeps pytest from rewriting this package's assertions, which it does to every plugin.

Where it cannot save the result, as in a read-only install, that costs each run a third of a second.
"""

import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder

_OURS = "pytest_rocemu."
_TESTS = ("pytest_rocemu.suites", "pytest_rocemu.workloads")


class _Finder:
    @staticmethod
    def find_spec(
        name: str, path: Sequence[str] | None, target: object = None
    ) -> ModuleSpec | None:
        is_plain = name.startswith(_OURS) and not name.startswith(_TESTS)
        return PathFinder.find_spec(name, path) if is_plain else None


sys.meta_path.insert(0, _Finder())

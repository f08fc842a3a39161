"""Keeps this package from being compiled again on every run, which takes a third of a second.

pytest rewrites the assertions of every plugin, and cannot always save the result.
"""

import marshal
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from importlib.util import MAGIC_NUMBER
from typing import Any

from pytest_rocemu.cache import Cache, digest

_OURS = "pytest_rocemu."
_TESTS = ("pytest_rocemu.suites", "pytest_rocemu.workloads")


class _CachingLoader(SourceFileLoader):
    """For a checkout in which Python may not leave bytecode."""

    def source_to_code(self, data: Any, path: Any, **options: Any) -> Any:  # type: ignore[override]
        def build() -> bytes:
            return marshal.dumps(compile(data, path, "exec", dont_inherit=True))

        key = digest(MAGIC_NUMBER, str(sys.flags.optimize), path, data)
        return marshal.loads(Cache("bytecode").get_or_build(key, build))


class _Finder:
    @staticmethod
    def find_spec(
        name: str, path: Sequence[str] | None, target: object = None
    ) -> ModuleSpec | None:
        if not name.startswith(_OURS) or name.startswith(_TESTS):
            return None
        spec = PathFinder.find_spec(name, path)
        if spec and sys.dont_write_bytecode and type(spec.loader) is SourceFileLoader:
            spec.loader = _CachingLoader(name, spec.loader.path)
        return spec


sys.meta_path.insert(0, _Finder())

"""Doing something once another package is imported, without being the one to import it."""

import contextlib
import importlib.util
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from importlib.machinery import ModuleSpec
from typing import Any


class _Watcher:
    def __init__(self, name: str, then: Callable[[], object]) -> None:
        self._name, self._then = name, then
        self._is_searching = False

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: object = None
    ) -> ModuleSpec | None:
        if name != self._name or self._is_searching:
            return None
        self._is_searching = True
        try:
            spec = importlib.util.find_spec(name)
        finally:
            self._is_searching = False
        if spec and spec.loader:
            spec.loader = _Loader(spec.loader, self._imported)  # type: ignore[assignment]
        return spec

    def stop(self) -> bool:
        was_watching = self in sys.meta_path
        if was_watching:
            sys.meta_path.remove(self)
        return was_watching

    def _imported(self) -> None:
        if self.stop():
            self._then()


class _Loader:
    def __init__(self, loader: Any, then: Callable[[], None]) -> None:
        self._loader, self._then = loader, then

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: Any) -> None:
        module.__loader__ = module.__spec__.loader = self._loader
        self._loader.exec_module(module)
        self._then()


def after_import(name: str, then: Callable[[], object]) -> Callable[[], object]:
    """Call `then` now if the module is imported, or else once it is. The result cancels that."""
    watcher = _Watcher(name, then)
    if sys.modules.get(name):
        then()
    else:
        sys.meta_path.insert(0, watcher)
    return watcher.stop


@contextlib.contextmanager
def once_imported(name: str, block: Callable[[], AbstractContextManager[Any]]) -> Iterator[None]:
    """Be inside `block()` from the module's import to the end of this block."""
    with contextlib.ExitStack() as stack:
        stack.callback(after_import(name, lambda: stack.enter_context(block())))
        yield

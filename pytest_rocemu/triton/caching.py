"""Keeps Triton's compiled code in our cache folder, on that folder's terms.

Triton itself would run a damaged file, and stop at a full disk.
"""

import atexit
import contextlib
import functools
import os
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

from triton.runtime.cache import FileCacheManager

from pytest_rocemu.cache import Cache, digest
from pytest_rocemu.targets import Target
from pytest_rocemu.triton import internals

_SETTINGS = {"dir", "home_dir", "manager_class"}
_VARIABLES = {"TRITON_CACHE_DIR", "TRITON_HOME", "TRITON_CACHE_MANAGER"}
_KERNELS = Cache("triton")
_CHECKSUM_SUFFIX = ".checksum"
_CHECKSUM_FILE_BYTES = 4096  # on disk
_REAL_GPUS = ("/dev/kfd", "/dev/nvidiactl")

_blocks: list[Target] = []
_compiled_for: list[Target | None] = []


@contextlib.contextmanager
def our_cache() -> Iterator[None]:
    """Unless the user has chosen another."""
    chosen = internals.cache_settings()
    if chosen.keys() & _SETTINGS or os.environ.keys() & _VARIABLES:
        yield
        return
    chosen.update(dir=_cache_folder(), manager_class=_manager)
    try:
        yield
    finally:
        chosen.pop("dir", None)
        chosen.pop("manager_class", None)
        os.environ.pop("TRITON_CACHE_DIR", None)  # Inductor sets it.


@contextlib.contextmanager
def kernels_of(target: Target) -> Iterator[None]:
    """Triton keeps a function's kernels by the GPU's number, and would run another target's."""
    _blocks.append(target)
    _switch_to(target)
    try:
        yield
    finally:
        _blocks.pop()
        if _blocks or any(map(os.path.exists, _REAL_GPUS)):
            _switch_to(_blocks[-1] if _blocks else None)


def _switch_to(target: Target | None) -> None:
    if _compiled_for != [target]:
        internals.forget_compiled_kernels()
        _compiled_for[:] = [target]


def _manager(key: str, **purpose: bool) -> FileCacheManager:
    """Dumps and overrides are the user's own files."""
    return FileCacheManager(key, **purpose) if purpose else _CheckedFiles(key)


class _CheckedFiles(FileCacheManager):
    def __init__(self, key: str) -> None:
        self.key = key
        try:
            self._hold = _KERNELS.hold(key)
            super().__init__(key)
        except OSError:
            self._move_out()

    def has_file(self, filename: str) -> bool:
        return _is_intact(self._make_path(filename))

    def get_group(self, filename: str) -> dict[str, str] | None:
        group = super().get_group(filename)
        return group if group and all(map(_is_intact, group.values())) else None

    def put(self, data: object, filename: str, binary: bool = True) -> str:
        contents = data if isinstance(data, bytes) else str(data).encode()
        try:
            return self._put(contents, filename)
        except OSError:
            self._move_out()
            return self._put(contents, filename)

    def _put(self, contents: bytes, filename: str) -> str:
        super().put(digest(contents), filename + _CHECKSUM_SUFFIX)
        _KERNELS.note_written(len(contents) + _CHECKSUM_FILE_BYTES)
        return str(super().put(contents, filename))

    def _move_out(self) -> None:
        self.cache_dir = self.lock_path = os.path.join(_temporary_folder(), self.key)


def _is_intact(path: str) -> bool:
    try:
        checksum = Path(path + _CHECKSUM_SUFFIX).read_bytes()
        return checksum == digest(Path(path).read_bytes()).encode()
    except OSError:
        return False


def _cache_folder() -> str:
    try:
        return str(_KERNELS.make_folder())
    except OSError:
        return _temporary_folder()


@functools.cache
def _temporary_folder() -> str:
    folder = tempfile.mkdtemp(prefix="rocemu-triton-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return folder

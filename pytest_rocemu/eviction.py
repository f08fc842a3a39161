"""Keeps the cache under its size limit, beside the processes that use it.

An entry is a file or a folder in one of the cache's sections, and its time of change says when it
was last used. A file is read whole, so it may go at any moment. A folder stays under a `Hold`.
"""

import contextlib
import fcntl
import os
import shutil
import weakref
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from pytest_rocemu.errors import RocemuError
from pytest_rocemu.sizes import parse_size

DEFAULT_LIMIT = "5 GiB"
_BLOCK_BYTES = 4096
_LEDGER = ".written"  # a byte for each block since the last trim
_SLACK = 0.1  # of the limit: what a trim leaves free, and so what may be written before the next


class Entry(NamedTuple):
    used_ns: int
    path: Path
    size: int


def size_limit() -> int:
    text = os.environ.get("ROCEMU_CACHE_SIZE") or DEFAULT_LIMIT
    limit = parse_size(text)
    if not limit:
        raise RocemuError(f"ROCEMU_CACHE_SIZE must be a size above 0, such as 10G, not {text!r}.")
    return limit


class Hold:
    """Makes a folder if need be, marks it as used, and keeps it while this object lives."""

    def __init__(self, folder: Path) -> None:
        while True:
            folder.mkdir(0o700, exist_ok=True)
            with contextlib.suppress(FileNotFoundError):  # It has just been evicted.
                descriptor = os.open(folder, os.O_RDONLY)
                weakref.finalize(self, os.close, descriptor)
                fcntl.flock(descriptor, fcntl.LOCK_SH)
                if os.path.samestat(os.fstat(descriptor), folder.stat()):
                    break
        mark_used(folder)


def mark_used(path: Path) -> None:
    with contextlib.suppress(OSError):
        os.utime(path)


def note_written(root: Path, size: int) -> None:
    """Trim the cache if its users have written enough for that to be due."""
    limit = size_limit()
    with contextlib.suppress(OSError), open(root / _LEDGER, "ab", 0, opener=_private) as ledger:
        ledger.write(bytes(_blocks(size)))
        if ledger.tell() * _BLOCK_BYTES > limit * _SLACK:
            fcntl.flock(ledger, fcntl.LOCK_EX | fcntl.LOCK_NB)
            ledger.truncate(0)
            trim(root, int(limit * (1 - _SLACK)))


def trim(root: Path, size: int) -> None:
    """Remove the entries that were used longest ago, until the rest take at most `size` bytes."""
    oldest_first = sorted(entries(root))
    excess = sum(entry.size for entry in oldest_first) - size
    for entry in oldest_first:
        if excess <= 0:
            break
        with contextlib.suppress(BlockingIOError, FileNotFoundError):
            _remove(entry.path)
            excess -= entry.size


def entries(root: Path) -> Iterator[Entry]:
    for section in root.glob("*/"):
        for path in section.iterdir() if not section.is_symlink() else ():
            with contextlib.suppress(FileNotFoundError):
                parts = [path, *(path.rglob("*") if _is_folder(path) else ())]
                blocks = sum(_blocks(part.lstat().st_size) for part in parts)
                yield Entry(path.lstat().st_mtime_ns, path, blocks * _BLOCK_BYTES)


def _private(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)


def _is_folder(path: Path) -> bool:
    return path.is_dir() and not path.is_symlink()


def _blocks(size: int) -> int:
    return -(-size // _BLOCK_BYTES)


def _remove(path: Path) -> None:
    if not _is_folder(path):
        path.unlink()
        return
    descriptor = os.open(path, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        if os.path.samestat(os.fstat(descriptor), path.stat()):
            shutil.rmtree(path)
    finally:
        os.close(descriptor)

"""Replaces our files in a folder that the user may keep files in too.

A record in the folder lists what we wrote, with digests. A file that has changed since is the
user's, and so is whatever lies behind a symbolic link. Names are relative to the folder.
"""

import contextlib
import fcntl
import hashlib
import json
import os
import signal
import tempfile
from collections.abc import Collection, Iterable, Iterator, Mapping
from pathlib import Path, PurePath
from typing import Any

from pytest_rocemu.errors import RocemuError
from pytest_rocemu.files import read_text

_MAX_RECORD_BYTES = 1 << 20
_AUTHOR = {"emulator": "pytest-rocemu"}


@contextlib.contextmanager
def staging_folder(root: Path) -> Iterator[Path]:
    """For the new files, on the same file system. Other writers of `root` wait meanwhile."""
    root.mkdir(parents=True, exist_ok=True)
    lock = os.open(root, os.O_RDONLY)
    try:
        fcntl.flock(lock, fcntl.LOCK_EX)
        with tempfile.TemporaryDirectory(prefix=".partial-", dir=root) as staged:
            yield Path(staged)
    finally:
        os.close(lock)


def names_in(staged: Path) -> list[str]:
    return sorted(str(path.relative_to(staged)) for path in staged.rglob("*") if path.is_file())


def write_record(staged: Path, name: str, **facts: object) -> None:
    files = {file: _digest(staged / file) for file in names_in(staged) if file != name}
    (staged / name).write_text(json.dumps({**facts, **_AUTHOR, "files": files}, indent=1) + "\n")


def read_record(root: Path, name: str, newest_version: int) -> dict[str, Any]:
    """Empty unless it is one of ours."""
    try:
        text = read_text(root / name, "record", _MAX_RECORD_BYTES) if is_plain(root, name) else "{}"
        record = {"files": {}} | json.loads(text)
        is_ours = record.items() >= _AUTHOR.items() and isinstance(record["files"], dict)
        is_newer = is_ours and record["version"] > newest_version
    except (ValueError, TypeError, KeyError, RecursionError):
        return {}
    if is_newer:
        raise RocemuError(f"A newer pytest-rocemu wrote {root}. Upgrade, or name another folder.")
    return record if is_ours else {}


def is_plain(root: Path, name: str) -> bool:
    """Whether it is a file within `root`, with no link on the way."""
    path = os.path.join(os.path.realpath(root), name)
    return not os.path.isabs(name) and os.path.isfile(path) and os.path.realpath(path) == path


def unchanged(root: Path, digests: Mapping[str, str]) -> set[str]:
    plain = (name for name in digests if is_plain(root, name))
    return {name for name in plain if _digest(root / name) == digests[name]}


def in_the_way(root: Path, names: Iterable[str], ours: Collection[str]) -> list[str]:
    """What is not ours, and would be replaced or written through if `names` were written."""
    found = set()
    for name in names:
        folders = map(str, reversed(PurePath(name).parents[:-1]))
        first = next((folder for folder in folders if not _may_enter(root / folder)), name)
        if os.path.lexists(root / first) and first not in ours:
            found.add(first)
    return sorted(found)


def put_in_place(staged: Path, root: Path, record: str, earlier: Iterable[str]) -> None:
    """Remove `earlier`, and move the staged files in.

    If this is cut short, the folder has no mix of old and new, and its record covers its files.
    """
    new = names_in(staged)
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT, signal.SIGTERM, signal.SIGHUP})
    try:
        for name in set(earlier) - {record}:
            (root / name).unlink()
        for name in sorted(new, key=lambda name: name != record):
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (staged / name).replace(root / name)
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)


def _may_enter(folder: Path) -> bool:
    if not os.path.lexists(folder):
        return True
    return folder.is_dir() and not folder.is_symlink() and os.access(folder, os.W_OK | os.X_OK)


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()

"""The on-disk cache of compiled code, shared by all of one user's processes.

Entries are written atomically and carry a checksum. A damaged entry counts as missing, and a folder
that cannot be written costs speed only. Entries become running code, so a folder that another user
controls is not used.
"""

import contextlib
import functools
import hashlib
import os
import stat
import sys
import tempfile
import zlib
from collections.abc import Callable
from pathlib import Path

from pytest_rocemu.eviction import Hold, mark_used, note_written, size_limit

FORMAT_VERSION = 1
PREBUILT = Path(__file__).with_name("prebuilt")  # entries that were made with the package
_CHECKSUM_BYTES = 4


def cache_folder() -> Path:
    """`ROCEMU_CACHE_DIR`, or `rocemu` in the user's cache folder."""
    if chosen := os.environ.get("ROCEMU_CACHE_DIR"):
        return Path(chosen).expanduser().absolute()
    import platformdirs

    return platformdirs.user_cache_path("rocemu")


def entries_folder() -> Path:
    """The part of the cache folder that we fill, limit and clear."""
    return cache_folder() / f"v{FORMAT_VERSION}"


def digest(*parts: str | bytes) -> str:
    """A cache key for everything that an entry depends on."""
    state = hashlib.blake2b(digest_size=16)
    for part in parts:
        data = part.encode(errors="surrogateescape") if isinstance(part, str) else part
        state.update(len(data).to_bytes(8, "little"))
        state.update(data)
    return state.hexdigest()


class Cache:
    """Byte strings by key, in one named section of the cache folder."""

    def __init__(self, section: str) -> None:
        self.section = section

    @property
    def folder(self) -> Path:
        return entries_folder() / self.section

    def get(self, key: str) -> bytes | None:
        try:
            folder = self.folder
            for level in _levels(folder):
                _check_private(level)
            stored = (folder / key).read_bytes()
        except OSError:
            return None
        mark_used(folder / key)
        return _checked(key, stored)

    def make_folder(self) -> Path:
        """Raises `OSError` if it cannot be made, or is not private."""
        folder = self.folder
        for level in _levels(folder):
            level.mkdir(mode=0o700, parents=True, exist_ok=True)
            _check_private(level)
        return folder

    def hold(self, key: str) -> Hold:
        """For an entry that is a folder, whose user fills it. Raises as `make_folder` does."""
        return Hold(self.make_folder() / key)

    def note_written(self, size: int) -> None:
        note_written(entries_folder(), size)

    def put(self, key: str, data: bytes) -> None:
        if len(data) > size_limit() // 2:  # It would push out most of the others.
            return
        with contextlib.suppress(OSError):
            folder = self.make_folder()
            descriptor, partial = tempfile.mkstemp(dir=folder, prefix=".partial-")
            try:
                with os.fdopen(descriptor, "wb") as file:
                    file.write(_checksum(key, data) + data)
                os.replace(partial, folder / key)
            except BaseException:
                os.unlink(partial)
                raise
            self.note_written(_CHECKSUM_BYTES + len(data))

    def get_or_build(self, key: str, build: Callable[[], bytes]) -> bytes:
        data = self.get(key)
        if data is None:
            data = build()
            self.put(key, data)
        return data


class PrebuiltCache(Cache):
    """A section of which the package brings some entries along."""

    def get(self, key: str) -> bytes | None:
        with contextlib.suppress(OSError), open(f"{PREBUILT}/{self.section}/{key}", "rb") as file:
            if data := _checked(key, file.read()):
                return data
        return super().get(key)


def _checked(key: str, stored: bytes) -> bytes | None:
    checksum, data = stored[:_CHECKSUM_BYTES], stored[_CHECKSUM_BYTES:]
    return data if checksum == _checksum(key, data) else None


def _levels(section: Path) -> tuple[Path, ...]:
    return section.parent.parent, section.parent, section


def _check_private(folder: Path) -> None:
    """Root's folders pass too, so that an image can carry a filled cache."""
    facts = folder.stat()
    is_open = facts.st_mode & stat.S_IWOTH or (
        facts.st_mode & stat.S_IWGRP and not _is_own_group(facts.st_gid)
    )
    if is_open or facts.st_uid not in (os.geteuid(), 0):
        problem = f"another user owns or can write the cache folder {folder}"
        _warn_once(f"{problem}, so it is not used. Make it private, or set ROCEMU_CACHE_DIR.")
        raise PermissionError(problem)


@functools.cache
def _is_own_group(number: int) -> bool:
    """Many systems give each user a group of the same name, and make new folders writable by it."""
    import grp
    import pwd

    try:
        group, user = grp.getgrgid(number), pwd.getpwuid(os.geteuid()).pw_name
    except KeyError:
        return False
    return {group.gr_name, *group.gr_mem} == {user}


@functools.cache
def _warn_once(message: str) -> None:
    print(f"rocemu: {message}", file=sys.stderr)


def _checksum(key: str, data: bytes) -> bytes:
    return zlib.crc32(data, zlib.crc32(key.encode())).to_bytes(_CHECKSUM_BYTES, "little")

"""The on-disk cache of compiled code, shared by all of one user's processes.

Entries are written atomically and carry a checksum. A damaged entry counts as missing, and a folder
that cannot be written costs speed only.
"""

import contextlib
import hashlib
import os
import tempfile
import zlib
from collections.abc import Callable
from pathlib import Path

FORMAT_VERSION = 1
_CHECKSUM_BYTES = 4


def cache_folder() -> Path:
    """`ROCEMU_CACHE_DIR`, or `rocemu` in the user's cache folder."""
    if chosen := os.environ.get("ROCEMU_CACHE_DIR"):
        return Path(chosen).expanduser().absolute()
    return Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")) / "rocemu"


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
        return cache_folder() / f"v{FORMAT_VERSION}" / self.section

    def get(self, key: str) -> bytes | None:
        try:
            stored = (self.folder / key).read_bytes()
        except OSError:
            return None
        checksum, data = stored[:_CHECKSUM_BYTES], stored[_CHECKSUM_BYTES:]
        return data if checksum == _checksum(key, data) else None

    def make_folder(self) -> Path:
        folder = self.folder
        # Entries become running code, so no other user may write them.
        for level in (folder.parent.parent, folder.parent, folder):
            level.mkdir(mode=0o700, parents=True, exist_ok=True)
        return folder

    def put(self, key: str, data: bytes) -> None:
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

    def get_or_build(self, key: str, build: Callable[[], bytes]) -> bytes:
        data = self.get(key)
        if data is None:
            data = build()
            self.put(key, data)
        return data


def _checksum(key: str, data: bytes) -> bytes:
    return zlib.crc32(data, zlib.crc32(key.encode())).to_bytes(_CHECKSUM_BYTES, "little")

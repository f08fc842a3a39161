"""What is at a path, told by its contents, and cheaply if it has not been touched."""

import functools
import hashlib
import itertools
import os
import re
import stat
import time

from pytest_rocemu.cache import Cache, digest

ABSENT, NOT_A_FILE = "", "no file"

_LARGE_BYTES = 1 << 20
# File times can be this coarse, so a younger file could change again and keep them.
_SETTLED_NS = 2_000_000_000
_DELIMITER = re.compile(r"""[=,@:;(){}\s"']""")
_DIGESTS = Cache("file-digests")


def state_of(path: str) -> str:
    """A digest of the file, or else `ABSENT` or `NOT_A_FILE`."""
    try:
        facts = os.stat(path)
        if not stat.S_ISREG(facts.st_mode):
            return NOT_A_FILE
        if time.time_ns() - facts.st_ctime_ns < _SETTLED_NS:
            return _read_digest(path)
        # Unlike the modification time, ctime cannot be put back after an edit.
        stamp = facts.st_dev, facts.st_ino, facts.st_mtime_ns, facts.st_ctime_ns
        return _settled_digest(path, facts.st_size, stamp)
    except (OSError, ValueError):
        return ABSENT


def paths_named_by(flag: str) -> set[str]:
    """What exists under any part of a flag, such as `a=b.txt` in `--option={file=a=b.txt}`."""
    cuts = [-1, *(found.start() for found in _DELIMITER.finditer(flag)), len(flag)]
    parts = {flag[start + 1 : end] for start, end in itertools.combinations(cuts, 2)}
    return set(filter(os.path.exists, parts))


@functools.lru_cache(maxsize=8192)
def _settled_digest(path: str, size: int, stamp: tuple[int, ...]) -> str:
    if size < _LARGE_BYTES:
        return _read_digest(path)
    key = digest(path, repr((size, stamp)))
    return _DIGESTS.get_or_build(key, lambda: _read_digest(path).encode()).decode()


def _read_digest(path: str) -> str:
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()

"""The files on which a compilation's result depends, including those that must stay absent."""

import contextlib
import json
import os
import re
import time
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from pytest_rocemu.cache import Cache, digest

ENTRY_VERSION = 1

# The contents' digest by path, None for a file that is not there.
Snapshot = Mapping[str, str | None]

# Finds what the compiler's own list lacks: failed __has_include tests and assembler directives.
_MENTION = re.compile(rb'(?:include(?:_next)?|incbin|embed)\s*\(?\s*["<]([^">\n\0]+)[">]')
_DEPENDENCY = re.compile(r"(?:\\[ #]|[^\s])+")


def load_result(cache: Cache, key: str) -> tuple[dict[str, Any], bytes] | None:
    """What `store_result` was given, while its files are as they were."""
    line, _, data = (cache.get(key) or b"{}").partition(b"\n")
    notes = json.loads(line)
    is_valid = notes.get("version") == ENTRY_VERSION and is_current(notes["files"])
    return (notes, data) if is_valid else None


def store_result(
    cache: Cache, key: str, data: bytes, files: Snapshot, start_ns: int, **notes: object
) -> None:
    """Keep the output of a compiler that was started at `start_ns`, and read `files`."""
    if not changed_since(files, start_ns):
        header = {"version": ENTRY_VERSION, "files": files, **notes}
        cache.put(key, json.dumps(header).encode() + b"\n" + data)


def parse_dependency_file(text: str) -> list[str]:
    """The prerequisites of the make rule that `clang -MD -MT output` writes."""
    words = _DEPENDENCY.findall(text.replace("\\\n", " ").partition(":")[2])
    return [re.sub(r"\\([ #])", r"\1", word).replace("$$", "$") for word in words]


def take_snapshot(
    text: bytes, home: str, included: Iterable[str], folders: Sequence[str], ours: Sequence[str]
) -> Snapshot:
    """The state of every path at which the compiler found, or might now find, a header.

    `text` is the main source, and `home` its folder. `folders` is the user's include path. Files in
    the folders `ours` change only with the cache key, but the user's can come to hide them.
    """
    included = list(included)
    pending = [path for path in included if not path.startswith(tuple(ours))]
    # An include whose name comes from a macro shows only in the compiler's list.
    homes = {home, *map(os.path.dirname, pending)}
    names = {
        path.removeprefix(prefix)
        for path in included
        for prefix in (os.path.join(folder, "") for folder in (*folders, *ours))
        if path.startswith(prefix)
    }
    pending += [os.path.join(folder, name) for name in names for folder in (*homes, *folders)]
    pending += _mentioned(text, (home, *folders))

    snapshot: dict[str, str | None] = {}
    scanned = set()
    while pending:
        path = pending.pop()
        if path in snapshot:
            continue
        contents = _read(path)
        snapshot[path] = None if contents is None else digest(contents)
        if contents and (real_path := os.path.realpath(path)) not in scanned:
            scanned.add(real_path)
            pending += _mentioned(contents, (os.path.dirname(path), *folders))
    return snapshot


def is_current(snapshot: Snapshot) -> bool:
    return all(
        (None if (contents := _read(path)) is None else digest(contents)) == state
        for path, state in snapshot.items()
    )


def changed_since(paths: Iterable[str], start_ns: int) -> bool:
    """Whether a file was written while the compiler ran, which may then have read either form."""
    for path in paths:
        with contextlib.suppress(OSError):
            if start_ns < os.stat(path).st_ctime_ns <= time.time_ns():
                return True
    return False


def _mentioned(text: bytes, folders: Sequence[str]) -> list[str]:
    names = {os.fsdecode(name) for name in _MENTION.findall(text)}
    return [os.path.join(folder, name) for name in names for folder in folders]


def _read(path: str) -> bytes | None:
    if not os.path.isfile(path):
        return None
    try:
        with open(path, "rb") as file:
            return file.read()
    except OSError:
        return None

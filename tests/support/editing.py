"""Edits that a file's modification time does not show, and what a folder holds."""

import os
from pathlib import Path


def edit(name, contents):
    """Write a file in place, and give it the same time on every occasion."""
    path = Path(name).absolute()
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(contents if isinstance(contents, bytes) else contents.encode())
    os.utime(path, (10**9, 10**9))
    return path


def contents(folder):
    files = filter(Path.is_file, folder.rglob("*"))
    return {str(path.relative_to(folder)): path.read_bytes() for path in files}

"""Files that live in memory. Some builds of Python, such as conda's, do not wrap these calls."""

import ctypes
import fcntl
import os

_CLOEXEC, _ALLOW_SEALING = 1, 2
_ADD_SEALS, _GET_SEALS = 1033, 1034
_SEAL_SEAL, _SEAL_SHRINK, _SEAL_GROW = 1, 2, 4
_libc = ctypes.CDLL(None, use_errno=True)


def memory_file(name: str) -> int:
    descriptor: int = _libc.memfd_create(name.encode(), _CLOEXEC | _ALLOW_SEALING)
    if descriptor < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return descriptor


def fix_size(descriptor: int, size: int) -> None:
    """No process that gets the file can shrink it under the others' mappings."""
    os.ftruncate(descriptor, size)
    fcntl.fcntl(descriptor, _ADD_SEALS, _SEAL_SHRINK | _SEAL_GROW | _SEAL_SEAL)


def fixed_size(descriptor: int) -> int:
    """The size of a file that went through `fix_size`. Raises `OSError` for any other."""
    if not fcntl.fcntl(descriptor, _GET_SEALS) & _SEAL_SHRINK:
        raise OSError("the file may shrink")
    return os.fstat(descriptor).st_size

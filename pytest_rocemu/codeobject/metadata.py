"""The msgpack notes that describe a code object's kernels."""

from typing import Any, TypeVar

import msgpack

from pytest_rocemu.codeobject.elf import Elf
from pytest_rocemu.codeobject.limits import damaged

_NT_AMDGPU_METADATA = 32

T = TypeVar("T")


class Record:
    """A metadata map whose values are checked as they are read."""

    def __init__(self, values: Any) -> None:
        if not isinstance(values, dict):
            raise damaged("its metadata has a value where a map should be")
        self._values = values

    def optional(self, key: str, kind: type[T]) -> T | None:
        value = self._values.get(key)
        return None if value is None else _checked(key, value, kind)

    def required(self, key: str, kind: type[T]) -> T:
        return _checked(key, self._values.get(key), kind)

    def items(self, key: str, kind: type[T]) -> list[T]:
        return [_checked(key, item, kind) for item in self.optional(key, list) or ()]

    def records(self, key: str) -> list["Record"]:
        return [Record(values) for values in self.items(key, dict)]

    def dimensions(self, key: str) -> tuple[int, int, int] | None:
        """Three sizes, or None where they are absent or zero."""
        sizes = self.items(key, int)
        if not any(sizes):
            return None
        if len(sizes) != 3:
            raise damaged(f"its metadata's {key} does not have three sizes")
        return sizes[0], sizes[1], sizes[2]


def _checked(key: str, value: Any, kind: type[T]) -> T:
    if not isinstance(value, kind) or (isinstance(value, int) and not 0 <= value < 1 << 32):
        raise damaged(f"its metadata's {key} is missing or invalid")
    return value


def read_metadata(elf: Elf) -> list[Record]:
    """One record for each object file that was linked in with metadata."""
    try:
        return [
            Record(msgpack.unpackb(note, unicode_errors="replace"))
            for note in elf.notes(b"AMDGPU", _NT_AMDGPU_METADATA)
        ]
    except (ValueError, TypeError, msgpack.UnpackException):
        raise damaged("its metadata is not valid msgpack") from None

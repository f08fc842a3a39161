"""What the readers accept, and how they refuse the rest."""

from pytest_rocemu.errors import RocemuError

MAX_FILE_BYTES = 1 << 30  # also the most that a file's compressed bundles may expand to
MAX_IMAGE_BYTES = 1 << 31
MAX_BUNDLE_ENTRIES = 4096
MAX_KERNARG_BYTES = 1 << 20


def damaged(reason: str) -> RocemuError:
    return RocemuError(f"The code object is damaged: {reason}. Build or copy it again.")


def part_of(data: bytes, start: int, size: int, what: str) -> bytes:
    """A slice that must lie wholly inside the data."""
    if start < 0 or size < 0 or start + size > len(data):
        raise damaged(f"{what} is cut short or lies outside the file")
    return data[start : start + size]

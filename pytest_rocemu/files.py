"""Reads users' files: never more than a stated size, and text however an editor saved it."""

import math
import os
from collections.abc import Sequence

from pytest_rocemu.errors import RocemuError

_UNICODE = "utf_8", "utf_16"
# Latin-1 takes any bytes, so a comment in some other code page does no harm.
_ENCODINGS = *_UNICODE, "cp1252", "latin_1"


def read_bytes(path: str | os.PathLike[str], what: str, limit: int) -> bytes:
    """`what` names the kind of file in errors, as in "target file"."""
    try:
        with open(path, "rb") as file:
            # A pipe or a device has no size, so count what is read as well.
            too_large = os.fstat(file.fileno()).st_size > limit
            data = b"" if too_large else file.read(limit + 1)
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", error)
        raise RocemuError(f"Cannot read the {what} {os.fspath(path):.300}: {reason}.") from None
    if too_large or len(data) > limit:
        raise RocemuError(f"The {what} {path} is too large: the limit is {limit:,} bytes.")
    return data


def read_text(path: str | os.PathLike[str], what: str, limit: int) -> str:
    text = decode_text(read_bytes(path, what, limit))
    if "\0" in text:
        raise RocemuError(f"The {what} {path} is not a text file. Save it as UTF-8.")
    return text


def decode_text(data: bytes) -> str:
    """UTF-8, UTF-16 or Windows-1252, without its byte order mark and with Unix line ends."""
    text = _as_utf8(data, _ENCODINGS).decode()
    return text.replace("\N{NO-BREAK SPACE}", " ").replace("\N{NEXT LINE}", " ")


def normalized(source: bytes) -> bytes:
    """For a compiler: UTF-8 with no byte order mark and Unix line ends.

    Source in a code page keeps its bytes, because its string literals are made of them.
    """
    return _as_utf8(source, _UNICODE)


def _as_utf8(data: bytes, encodings: Sequence[str]) -> bytes:
    """Converts from the first of `encodings` that fits."""
    if not data.isascii():  # Every start reads our own ASCII files, and need not import this.
        from charset_normalizer import from_bytes

        # Source code and tables do not look like prose, so no match is refused as a mess.
        matches = from_bytes(
            data, cp_isolation=list(encodings), threshold=math.inf, preemptive_behaviour=False
        )
        fitting = (m for name in encodings for m in matches if name in m.could_be_from_charset)
        data = next((str(match).encode() for match in fitting), data)
    return data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")

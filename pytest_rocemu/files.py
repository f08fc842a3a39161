"""Reads users' files: never more than a stated size, and text however an editor saved it."""

import codecs
import os
import re

from pytest_rocemu.errors import RocemuError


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
    is_utf16 = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        text = data.decode("utf-16" if is_utf16 else "utf-8-sig")
    except UnicodeDecodeError:
        text = data.decode("cp1252", errors="replace")
    return re.sub(r"\r\n?", "\n", text).replace("\N{NO-BREAK SPACE}", " ")

"""Clang offload bundles: plain, compressed, and several one after another."""

import hashlib
import re
import struct
import zlib
from collections.abc import Iterator

from pytest_rocemu.codeobject.limits import MAX_BUNDLE_ENTRIES, MAX_FILE_BYTES, damaged, part_of
from pytest_rocemu.errors import RocemuError

_PLAIN_MAGIC = b"__CLANG_OFFLOAD_BUNDLE__"
_COMPRESSED_MAGIC = b"CCOB"
BUNDLE_MAGICS = (_PLAIN_MAGIC, _COMPRESSED_MAGIC)

_COUNT = struct.Struct("<Q")
_ENTRY = struct.Struct("<QQQ")  # offset, size, length of the name
_VERSION_AND_METHOD = struct.Struct("<4xHH")
# By format version: total size (absent in version 1), expanded size, and the start of an MD5
# sum, which a writer may leave as zeros.
_COMPRESSED_HEADERS = {
    1: struct.Struct("<8xI8s"),
    2: struct.Struct("<8xII8s"),
    3: struct.Struct("<8xQQ8s"),
}
_ZLIB, _ZSTD = range(2)
_ZSTD_STEP_BYTES = 1024  # input fed at a time, which bounds the output of one step to 32 MiB
_NOT_PADDING = re.compile(rb"[^\0]")

Bundle = dict[str, bytes]


def read_bundles(data: bytes) -> Iterator[Bundle]:
    """Each bundle's device entries, by name. Bundles may be separated by zeros."""
    position = entries = 0
    bytes_left = MAX_FILE_BYTES
    while found := _NOT_PADDING.search(data, position):
        position = found.start()
        if data.startswith(_COMPRESSED_MAGIC, position):
            plain, position = _expand(data, position, bytes_left)
            bytes_left -= len(plain)
            bundle, _ = _read_plain(plain, 0)
        else:
            bundle, position = _read_plain(data, position)
        entries += max(1, len(bundle))
        if entries > MAX_BUNDLE_ENTRIES:
            raise RocemuError(
                f"The file bundles more than {MAX_BUNDLE_ENTRIES} code objects. "
                "Build it for fewer targets, or load its parts one by one."
            )
        yield bundle


def _unpack(layout: struct.Struct, data: bytes, start: int) -> tuple:
    return layout.unpack(part_of(data, start, layout.size, "a bundle's header"))


def _read_plain(data: bytes, start: int) -> tuple[Bundle, int]:
    """The bundle at `start`, and where it ends."""
    if not data.startswith(_PLAIN_MAGIC, start):
        raise damaged(f"there is no offload bundle at byte {start}")
    position = start + len(_PLAIN_MAGIC)
    (count,) = _unpack(_COUNT, data, position)
    if count > MAX_BUNDLE_ENTRIES:
        raise damaged(f"a bundle claims {count} entries, and the limit is {MAX_BUNDLE_ENTRIES}")
    position += _COUNT.size
    bundle: Bundle = {}
    end = total_size = 0
    for _ in range(count):
        offset, size, name_size = _unpack(_ENTRY, data, position)
        name = part_of(data, position + _ENTRY.size, name_size, "a bundle entry's name")
        position += _ENTRY.size + name_size
        contents = part_of(data, start + offset, size, "a bundle entry")
        end, total_size = max(end, start + offset + size), total_size + size
        if total_size > end - start:
            raise damaged("a bundle's entries overlap")
        if size and not name.startswith(b"host-"):
            bundle[name.decode(errors="replace")] = contents
    return bundle, max(end, position)


def _expand(data: bytes, start: int, limit: int) -> tuple[bytes, int]:
    """The plain bundle inside the compressed one at `start`, and where that one ends."""
    version, method = _unpack(_VERSION_AND_METHOD, data, start)
    if version not in _COMPRESSED_HEADERS or method not in (_ZLIB, _ZSTD):
        raise RocemuError(
            f"The bundle is compressed in format {version}, method {method}; formats 1 to 3 with "
            "zlib or zstd are supported. Build it again with --no-offload-compress."
        )
    header = _COMPRESSED_HEADERS[version]
    *total_size, size, checksum = _unpack(header, data, start)
    if size > limit:
        raise RocemuError(
            f"The compressed bundles expand to more than the limit of {MAX_FILE_BYTES} bytes. "
            "Build them for fewer targets."
        )
    body = start + header.size
    body_size = total_size[0] - header.size if total_size else len(data) - body
    stream = part_of(data, body, body_size, "a compressed bundle")
    plain, used = (_inflate if method == _ZLIB else _unzstd)(stream, size)
    actual_checksum = hashlib.md5(plain, usedforsecurity=False).digest()[:8]
    if len(plain) != size or (any(checksum) and checksum != actual_checksum):
        raise damaged("a compressed bundle does not match its size or checksum")
    return plain, body + (body_size if total_size else used)


def _inflate(stream: bytes, size: int) -> tuple[bytes, int]:
    decoder = zlib.decompressobj()
    try:
        plain = decoder.decompress(stream, size + 1)
    except zlib.error as error:
        raise damaged(f"a compressed bundle cannot be expanded ({error})") from None
    return plain, len(stream) - len(decoder.unused_data)


def _unzstd(stream: bytes, size: int) -> tuple[bytes, int]:
    import zstandard

    decoder = zstandard.ZstdDecompressor().decompressobj()
    plain, used = bytearray(), 0
    try:
        while used < len(stream) and len(plain) <= size and not decoder.eof:
            step = stream[used : used + _ZSTD_STEP_BYTES]
            plain += decoder.decompress(step)
            used += len(step)
    except zstandard.ZstdError as error:
        raise damaged(f"a compressed bundle cannot be expanded ({error})") from None
    return bytes(plain), used - len(decoder.unused_data)

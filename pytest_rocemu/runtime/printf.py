"""The host's half of device `printf`: formatting the arguments that a kernel sends."""

import contextlib
import math
import re
import struct
from collections.abc import Iterator, Sequence
from typing import NamedTuple

MAX_WIDTH = 4096

_CONVERSION = re.compile(
    rb"%(?P<flags>[-+ #0]*)(?P<width>\*|\d*)(?:\.(?P<precision>\*|\d*))?"
    rb"(?:v(?P<lanes>\d+))?(?P<length>hh|hl|h|ll|l|j|z|t|L)?(?P<type>[%diouxXcspfFeEgGaAn])"
)
_INTEGER_BYTES = {b"hh": 1, b"h": 2, b"hl": 4, None: 4}
_FLOAT_FORMATS = {2: "<e", 4: "<f", 8: "<d"}
_TO_STDERR, _CONSTANT_FORMAT = 1, 2


class Printed(NamedTuple):
    text: bytes
    to_stderr: bool = False


class Arguments:
    """HIP's packing: eight bytes for each value, and strings in place, padded to eight."""

    def __init__(self, data: bytes) -> None:
        self._data = data
        self._offset = 0

    def value(self) -> bytes:
        return self._take(8)

    def string(self) -> bytes:
        text = self._data[self._offset :].partition(b"\0")[0]
        self._take(len(text) // 8 * 8 + 8)
        return text

    def _take(self, size: int) -> bytes:
        self._offset += size
        return self._data[self._offset - size : self._offset]


class SizedArguments(Arguments):
    """OpenCL's packing: each argument has the size that the metadata gives."""

    def __init__(self, data: bytes, sizes: Sequence[int]) -> None:
        super().__init__(data)
        self._sizes = iter(sizes)

    def value(self) -> bytes:
        return self._take(next(self._sizes, 0))

    def string(self) -> bytes:
        return self.value().partition(b"\0")[0]


def format_message(message: bytes) -> Printed:
    """One `printf` that came by hostcall."""
    arguments = Arguments(message)
    control = int.from_bytes(arguments.value(), "little")
    return Printed(format_text(arguments.string(), arguments), bool(control & _TO_STDERR))


def format_buffer(data: bytes, descriptions: Sequence[str]) -> Iterator[Printed]:
    """Each `printf` in a printf buffer, given the code object's `amdhsa.printf` entries."""
    by_hash, by_id = {}, {}
    for description in descriptions:
        with contextlib.suppress(ValueError, OverflowError):  # A damaged one prints nothing.
            number, count, rest = description.encode().split(b":", 2)
            *sizes, text = rest.split(b":", int(count))
            if int(number):
                by_id[int(number)] = [abs(int(size)) for size in sizes], _unescape(text)
            else:
                key, _, text = text.partition(b",")
                by_hash[int(key, 16)] = text
    offset = 0
    while control := int.from_bytes(data[offset : offset + 4], "little"):
        if by_id:
            if control not in by_id:
                return
            widths, template = by_id[control]
            end = offset + 4 + sum(widths)
            yield Printed(format_text(template, SizedArguments(data[offset + 4 : end], widths)))
        else:
            end = offset + max(control >> 2, 4)
            arguments = Arguments(data[offset + 4 : end])
            if control & _CONSTANT_FORMAT:
                template = by_hash.get(int.from_bytes(arguments.value(), "little"), b"")
            else:
                template = arguments.string()
            yield Printed(format_text(template, arguments), bool(control & _TO_STDERR))
        offset = end


def format_text(template: bytes, arguments: Arguments) -> bytes:
    return _CONVERSION.sub(lambda match: _convert(match, arguments), template)


def _convert(match: re.Match[bytes], arguments: Arguments) -> bytes:
    kind, flags = match["type"], match["flags"]
    if kind == b"%":
        return b"%"
    width, precision = (_number(match[field], arguments) for field in ("width", "precision"))
    if width is not None and width < 0:
        flags, width = flags + b"-", -width
    if precision is not None and precision < 0:
        precision = None
    field = _Field(flags, min(width or 0, MAX_WIDTH), precision and min(precision, MAX_WIDTH))
    if kind == b"s":
        return field.pad(arguments.string()[:precision])
    data = arguments.value()
    if not data:
        return match[0]
    lanes = max(1, int(match["lanes"] or 1))
    step = max(1, len(data) // (4 if lanes == 3 else lanes))
    values = (data[start : start + step] for start in range(0, len(data), step)[:lanes])
    return b",".join(field.scalar(kind, match["length"], value) for value in values)


def _number(text: bytes | None, arguments: Arguments) -> int | None:
    if text == b"*":
        return int.from_bytes(arguments.value()[:4], "little", signed=True)
    return None if text is None else int(text[:9] or 0)


class _Field(NamedTuple):
    flags: bytes
    width: int
    precision: int | None

    def pad(self, text: bytes) -> bytes:
        return text.ljust(self.width) if b"-" in self.flags else text.rjust(self.width)

    def scalar(self, kind: bytes, length: bytes | None, data: bytes) -> bytes:
        if kind == b"n":
            return b""
        if kind == b"c":
            return self.pad(data[:1])
        if kind == b"p":
            address = int.from_bytes(data, "little")
            return self.pad(b"%#x" % address if address else b"(nil)")
        if kind in b"diouxX":
            used = data[: _INTEGER_BYTES.get(length, 8)]
            return self._integer(kind, int.from_bytes(used, "little", signed=kind in b"di"))
        if len(data) not in _FLOAT_FORMATS:
            return b"?"
        return self._float(kind, struct.unpack(_FLOAT_FORMATS[len(data)], data)[0])

    def _integer(self, kind: bytes, value: int) -> bytes:
        digits = (b"%" + kind) % abs(value) if value or self.precision != 0 else b""
        digits = digits.zfill(self.precision or 0)
        prefix = self._sign(value < 0) if kind in b"di" else b""
        if b"#" in self.flags and kind == b"o" and not digits.startswith(b"0"):
            prefix = b"0"
        if b"#" in self.flags and kind in b"xX" and value:
            prefix = b"0" + kind
        return self._fill(prefix, digits, zeros=self.precision is None)

    def _float(self, kind: bytes, value: float) -> bytes:
        prefix = self._sign(math.copysign(1, value) < 0)
        if kind in b"aA" and math.isfinite(value):
            digits = re.sub(rb"\.?0*p", b"p", abs(value).hex().encode())
            digits = digits.upper() if kind == b"A" else digits
        else:
            style = b"%#.*" if b"#" in self.flags else b"%.*"
            letter = {b"a": b"f", b"A": b"F"}.get(kind, kind)
            digits = (style + letter) % (
                6 if self.precision is None else self.precision,
                abs(value),
            )
        return self._fill(prefix, digits, zeros=math.isfinite(value))

    def _sign(self, negative: bool) -> bytes:
        return b"-" if negative else b"+" if b"+" in self.flags else b" " * (b" " in self.flags)

    def _fill(self, prefix: bytes, digits: bytes, zeros: bool) -> bytes:
        if zeros and b"0" in self.flags and b"-" not in self.flags:
            digits = digits.rjust(self.width - len(prefix), b"0")
        return self.pad(prefix + digits)


def _unescape(text: bytes) -> bytes:
    """LLVM spells control characters and colons in OpenCL formats as C escapes."""
    letters = dict(zip(b"abfnrtv", b"\a\b\f\n\r\t\v", strict=True))
    return re.sub(
        rb"\\(72|[abfnrtv])", lambda m: b":" if m[1] == b"72" else bytes([letters[m[1][0]]]), text
    )

"""Reads a CSV file as a profiler wrote it, or as a spreadsheet saved it again."""

import contextlib
import csv
import functools
import gzip
import io
import itertools
import math
import re
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path

from pytest_rocemu.errors import RocemuError
from pytest_rocemu.files import decode_text, read_bytes
from pytest_rocemu.profiling.compute.cells import decimal_marks, number_in, unwrapped

MAX_BYTES = 512 << 20
"""Of one file, after decompression."""

_SEPARATORS = ",;\t|"
_HEADER_WITHIN_LINES = 20


def column_key(heading: str) -> str:
    return re.sub(r"[\s-]+", "_", heading.strip()).upper()


class CsvFile:
    """Its header is the first row that has all the `required` columns.

    Columns go by their `column_key`. While the rows are iterated, errors name the current line.
    """

    def __init__(self, path: Path, *required: str) -> None:
        self.path = path
        self.line = 1
        self._text = _read(path)
        self._separator, self._header_line, self.headings = self._find_header(required)
        self.columns: dict[str, int] = {}
        for place, heading in enumerate(self.headings):
            self.columns.setdefault(column_key(heading), place)

    def __iter__(self) -> Iterator[list[str]]:
        width = len(self.headings)
        for line, row in self._rows():
            self.line = line
            if not any(map(str.strip, row)) or row[:width] == self.headings:
                continue
            if len(row) < width or any(map(str.strip, row[width:])):
                raise self.damaged(f"it has {len(row)} cells, but the header has {width}")
            yield row

    def damaged(self, problem: str) -> RocemuError:
        return RocemuError(
            f"{self.path}, line {self.line}: {problem}. Restore the file, or profile again."
        )

    def text(self, row: Sequence[str], column: str) -> str:
        """Empty if there is no such column."""
        return unwrapped(row[self.columns[column]]) if column in self.columns else ""

    def number(self, row: Sequence[str], column: str) -> float:
        """NaN for a blank. A whole number stays an `int`, since timestamps exceed 2^53."""
        return self._number(row, self.columns[column]) if column in self.columns else math.nan

    def whole_number(self, row: Sequence[str], column: str) -> int:
        if (value := self.number(row, column)) % 1 != 0:
            raise self.damaged(self._misfit(row, self.columns[column], "a whole number"))
        return int(value)

    def numbers(self, row: Sequence[str], places: Sequence[int]) -> list[float]:
        if self._separator == ",":
            try:
                values = [float(row[place]) for place in places]
                if math.isfinite(sum(values)):
                    return values
            except ValueError:
                pass
        return [self._number(row, place) for place in places]

    def _number(self, row: Sequence[str], place: int) -> float:
        if (text := row[place]).isdecimal() and len(text) < 30:
            return int(text)
        if (value := number_in(text, lambda: self._decimal_mark)) is None:
            raise self.damaged(self._misfit(row, place, "a number"))
        return value

    def _misfit(self, row: Sequence[str], place: int, expected: str) -> str:
        return f"{self.headings[place].strip()} is {row[place][:40]!r}, not {expected}"

    @functools.cached_property
    def _decimal_mark(self) -> str | None:
        """Settles a cell such as 1,024 by the file's other cells, if any of them tells."""
        for _, row in self._rows():
            for cell in map(unwrapped, row):
                if len(marks := decimal_marks(cell)) == 1:
                    return marks[0]
        return "." if self._separator == "," else None

    def _rows(self) -> Iterator[tuple[int, list[str]]]:
        lines = itertools.islice(io.StringIO(self._text), self._header_line, None)
        reader = csv.reader(lines, delimiter=self._separator, skipinitialspace=True, strict=True)
        line = self._header_line + 1
        try:
            for row in reader:
                yield line, row
                line = self._header_line + reader.line_num + 1
        except csv.Error as error:
            self.line = line
            raise self.damaged(f"a quoted cell is broken ({error})") from None

    def _find_header(self, required: Sequence[str]) -> tuple[str, int, list[str]]:
        if "\0" in self._text:
            self.line = self._text.count("\n", 0, self._text.index("\0")) + 1
            raise self.damaged("it has binary data")
        wanted = set(map(column_key, required))
        lines = self._text.split("\n", _HEADER_WITHIN_LINES)[:_HEADER_WITHIN_LINES]
        for (number, line), separator in itertools.product(enumerate(lines, 1), _SEPARATORS):
            # With the wrong separator, a long header is one cell, and too large for `csv`.
            with contextlib.suppress(csv.Error):
                headings = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
                if wanted <= set(map(column_key, headings)):
                    while not headings[-1].strip():
                        headings.pop()
                    return separator, number, headings
        raise self.damaged(f"there is no header with {' and '.join(required)}")


def _read(path: Path) -> str:
    data = read_bytes(path, "workload file", MAX_BYTES)
    if data.startswith(b"\x1f\x8b"):
        unpacked = bytearray()
        try:
            with gzip.open(io.BytesIO(data)) as file:
                while len(unpacked) <= MAX_BYTES and (chunk := file.read1(1 << 20)):
                    unpacked += chunk
        except (OSError, EOFError, zlib.error) as error:
            line = unpacked.count(b"\n") + 1
            raise RocemuError(f"{path}, line {line}: the gzip data is damaged ({error}).") from None
        if len(unpacked) > MAX_BYTES:
            raise RocemuError(f"{path} is too large: the limit is {MAX_BYTES:,} bytes unpacked.")
        data = bytes(unpacked)
    return decode_text(data)

"""Source lines, from a code object's DWARF line tables."""

import bisect
import io
import os
from collections.abc import Iterator
from typing import Any, NamedTuple


class SourceLine(NamedTuple):
    file: str
    line: int
    column: int

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"


class LineRange(NamedTuple):
    """The image offsets from `start` up to `end` came from `source`."""

    start: int
    end: int
    source: SourceLine


class LineTable:
    """Empty if the debug information is absent or unreadable: the code runs without it."""

    def __init__(self, data: bytes) -> None:
        try:
            self.ranges = sorted(_read_ranges(data))
        except Exception:  # pyelftools raises many kinds on damaged input
            self.ranges = []

    def at(self, offset: int) -> SourceLine | None:
        index = bisect.bisect_right(self.ranges, offset, key=lambda entry: entry.start) - 1
        return self.ranges[index].source if index >= 0 and offset < self.ranges[index].end else None


def _read_ranges(data: bytes) -> Iterator[LineRange]:
    from elftools.elf.elffile import ELFFile

    dwarf = ELFFile(io.BytesIO(data)).get_dwarf_info(
        relocate_dwarf_sections=False, follow_links=False
    )
    for unit in dwarf.iter_CUs():
        program = dwarf.line_program_for_CU(unit)
        if program is None:
            continue
        folder = unit.get_top_DIE().attributes.get("DW_AT_comp_dir")
        files = _file_names(program.header, folder.value if folder else b"")
        previous = None
        for entry in program.get_entries():
            row = entry.state
            if row is None:
                continue
            if previous and previous.line and previous.address < row.address:
                source = SourceLine(files[previous.file], previous.line, previous.column)
                yield LineRange(previous.address, row.address, source)
            previous = None if row.end_sequence else row


def _file_names(header: Any, unit_folder: bytes) -> dict[int, str]:
    # Before DWARF 5, both lists count from 1 and folder 0 is the compilation's own.
    first = 0 if header.version >= 5 else 1
    folders = [b""] * first + list(header.include_directory or ())
    return {
        index: os.fsdecode(
            os.path.normpath(os.path.join(unit_folder, folders[file.dir_index], file.name))
        )
        for index, file in enumerate(header.file_entry, first)
    }

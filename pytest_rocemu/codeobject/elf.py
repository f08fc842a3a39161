"""The ELF container: headers by pyelftools, the long tables unpacked in bulk for speed."""

import functools
import struct
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from elftools.elf.constants import P_FLAGS, SH_FLAGS
from elftools.elf.structs import ELFStructs

from pytest_rocemu.codeobject.limits import MAX_FILE_BYTES, MAX_IMAGE_BYTES, damaged, part_of
from pytest_rocemu.errors import RocemuError

ELF_MAGIC = b"\x7fELF"

STT_NOTYPE, STT_OBJECT, STT_FUNC = range(3)
SHN_UNDEF, SHN_ABS = 0, 0xFFF1
STB_WEAK = 2

_LITTLE_ENDIAN_64_BIT = b"\x02\x01"
_SYMBOL = struct.Struct("<IBxHQQ")
_RELOCATION = struct.Struct("<QIIq")
_NOTE_HEADER = struct.Struct("<III")


@dataclass(frozen=True)
class Segment:
    """A loaded range. `contents` come first; the rest is zeros."""

    offset: int
    size: int
    writable: bool
    executable: bool
    contents: bytes = b""

    def holds(self, offset: int, size: int) -> bool:
        return self.offset <= offset and offset + size <= self.offset + self.size


class ElfSymbol(NamedTuple):
    name: str
    kind: int
    binding: int
    section: int
    value: int
    size: int


class ElfRelocation(NamedTuple):
    offset: int
    kind: int
    symbol: ElfSymbol | None
    addend: int


@functools.cache
def _structs() -> Any:
    structs = ELFStructs(little_endian=True, elfclass=64)
    structs.create_basic_structs()
    structs.create_advanced_structs("ET_DYN", "EM_AMDGPU", None)
    return structs


class Elf:
    """A 64-bit little-endian ELF file. Every offset in it is checked before use."""

    def __init__(self, data: bytes) -> None:
        if not data.startswith(ELF_MAGIC + _LITTLE_ENDIAN_64_BIT):
            raise damaged("it does not start with a 64-bit little-endian ELF header")
        self.data = data
        self.header = self._records(_structs().Elf_Ehdr, 0, 1, "the ELF header")[0]
        self._symbol_tables: dict[int, list[ElfSymbol]] = {}
        self._bytes_left = min(MAX_FILE_BYTES, 64 * len(data))

    @functools.cached_property
    def sections(self) -> list[Any]:
        start, count = self.header.e_shoff, self.header.e_shnum
        return self._records(_structs().Elf_Shdr, start, count, "the section table")

    def section_named(self, name: str) -> bytes | None:
        names = self._contents(self._section(self.header.e_shstrndx))
        wanted = name.encode() + b"\0"
        found = (section for section in self.sections if names.startswith(wanted, section.sh_name))
        return next(map(self._contents, found), None)

    def segments(self) -> tuple[Segment, ...]:
        start, count = self.header.e_phoff, self.header.e_phnum
        segments: list[Segment] = []
        end = 0
        for header in self._records(_structs().Elf_Phdr, start, count, "the segment table"):
            if header.p_type != "PT_LOAD" or not header.p_memsz:
                continue
            if header.p_vaddr < end or header.p_filesz > header.p_memsz:
                raise damaged("its segments overlap")
            end = header.p_vaddr + header.p_memsz
            if end > MAX_IMAGE_BYTES:
                raise RocemuError(
                    f"The code object needs {end} bytes once loaded, over the limit of "
                    f"{MAX_IMAGE_BYTES}. Pass large arrays as buffers, not as device variables."
                )
            segments.append(
                Segment(
                    offset=header.p_vaddr,
                    size=header.p_memsz,
                    writable=bool(header.p_flags & P_FLAGS.PF_W),
                    executable=bool(header.p_flags & P_FLAGS.PF_X),
                    contents=self._read(header.p_offset, header.p_filesz, "a segment"),
                )
            )
        if not segments:
            raise damaged("it has nothing to load")
        return tuple(segments)

    def symbols(self) -> Iterator[ElfSymbol]:
        for index, section in enumerate(self.sections):
            if section.sh_type in ("SHT_SYMTAB", "SHT_DYNSYM"):
                yield from self._symbol_table(index)

    def relocations(self) -> Iterator[ElfRelocation]:
        """Those that the loader applies."""
        for section in self.sections:
            if not section.sh_flags & SH_FLAGS.SHF_ALLOC:
                continue
            if section.sh_type in ("SHT_REL", "SHT_RELR"):
                raise RocemuError(
                    f"The code object has {section.sh_type} relocations, which ROCm does not load. "
                    "Link it again with plain `ld.lld -shared`."
                )
            if section.sh_type == "SHT_RELA":
                symbols = self._symbol_table(section.sh_link) if section.sh_link else []
                for offset, kind, index, addend in self._table(section, _RELOCATION):
                    if index and index >= len(symbols):
                        raise damaged("a relocation names a symbol that does not exist")
                    yield ElfRelocation(offset, kind, symbols[index] if index else None, addend)

    def notes(self, owner: bytes, kind: int) -> Iterator[bytes]:
        for section in self.sections:
            if section.sh_type != "SHT_NOTE":
                continue
            notes, position = self._contents(section), 0
            while position + _NOTE_HEADER.size <= len(notes):
                name_size, size, found_kind = _NOTE_HEADER.unpack_from(notes, position)
                name = part_of(notes, position + _NOTE_HEADER.size, name_size, "a note")
                start = position + _NOTE_HEADER.size + _round_up_to_4(name_size)
                if (name.rstrip(b"\0"), found_kind) == (owner, kind):
                    yield part_of(notes, start, size, "the metadata")
                position = start + _round_up_to_4(size)

    def _symbol_table(self, index: int) -> list[ElfSymbol]:
        if index not in self._symbol_tables:
            section = self._section(index)
            names = self._contents(self._section(section.sh_link))
            self._symbol_tables[index] = [
                ElfSymbol(self._string(names, name), info & 15, info >> 4, where, value, size)
                for name, info, where, value, size in self._table(section, _SYMBOL)
            ]
        return self._symbol_tables[index]

    def _string(self, strings: bytes, start: int) -> str:
        end = strings.find(b"\0", start)
        if end < 0:
            raise damaged("a symbol's name lies outside its string table")
        self._spend(end - start)
        return strings[start:end].decode(errors="replace")

    def _section(self, index: int) -> Any:
        if index >= len(self.sections):
            raise damaged(f"it refers to section {index}, which does not exist")
        return self.sections[index]

    def _contents(self, section: Any) -> bytes:
        return self._read(section.sh_offset, section.sh_size, "a section")

    def _read(self, start: int, size: int, what: str) -> bytes:
        contents = part_of(self.data, start, size, what)
        self._spend(size)
        return contents

    def _spend(self, size: int) -> None:
        """Bounds the work that a file can cause by pointing at the same bytes many times."""
        self._bytes_left -= size
        if self._bytes_left < 0:
            raise damaged("its tables overlap")

    def _table(self, section: Any, entry: struct.Struct) -> Iterator[Any]:
        if section.sh_size % entry.size:
            raise damaged("a table ends in the middle of an entry")
        return entry.iter_unpack(self._contents(section))

    def _records(self, layout: Any, start: int, count: int, what: str) -> list[Any]:
        size = layout.sizeof()
        table = part_of(self.data, start, size * count, what)
        return [layout.parse(table[at : at + size]) for at in range(0, len(table), size)]


def _round_up_to_4(size: int) -> int:
    return (size + 3) & ~3

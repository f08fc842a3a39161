"""One linked AMDGPU ELF file, parsed and checked."""

import bisect
import functools
from collections.abc import Iterator
from dataclasses import dataclass

from pytest_rocemu.codeobject.descriptor import DESCRIPTOR_BYTES, decode_descriptor
from pytest_rocemu.codeobject.elf import (
    SHN_ABS,
    SHN_UNDEF,
    STT_FUNC,
    STT_NOTYPE,
    STT_OBJECT,
    Elf,
    ElfSymbol,
    Segment,
)
from pytest_rocemu.codeobject.kernel import Kernel, describe_kernel
from pytest_rocemu.codeobject.limits import damaged, part_of
from pytest_rocemu.codeobject.lines import LineTable, SourceLine
from pytest_rocemu.codeobject.metadata import Record, read_metadata
from pytest_rocemu.codeobject.names import demangle, find_symbol
from pytest_rocemu.codeobject.processors import TargetId
from pytest_rocemu.codeobject.relocations import read_relocations
from pytest_rocemu.targets import Target

_DESCRIPTOR_SUFFIX = ".kd"
_INSTRUCTION_ALIGNMENT = 4


@dataclass(frozen=True)
class Symbol:
    """A function or variable, by its place in the loaded image."""

    name: str
    offset: int
    size: int

    @property
    def display_name(self) -> str:
        return demangle(self.name)

    def __str__(self) -> str:
        return self.display_name


Variable = Symbol


class CodeObject:
    """Made by `load_code_object`. All offsets count from the start of the loaded image."""

    def __init__(self, elf: Elf, target: Target) -> None:
        self.data = elf.data
        self.processor = TargetId.from_elf_flags(elf.header.e_flags).processor
        self.version = code_object_version(elf)
        self.segments = elf.segments()
        self.image_size = self.segments[-1].offset + self.segments[-1].size
        self._relocations = read_relocations(elf, self.segments)
        self._symbols = {
            symbol.name: symbol
            for symbol in elf.symbols()
            if symbol.name and symbol.section not in (SHN_UNDEF, SHN_ABS)
        }
        metadata = read_metadata(elf)
        self.kernels = {kernel.name: kernel for kernel in self._read_kernels(metadata, target)}
        self.variables = {variable.name: variable for variable in self._read_variables()}
        # As the compiler wrote them: "id:count:size:...:size:format", or "0:0:hash,format".
        self.printf_formats = tuple(
            text for record in metadata for text in record.items("amdhsa.printf", str)
        )

    def image(self, base: int) -> bytes:
        """The memory image, relocated for loading at address `base`."""
        image = bytearray(self.image_size)
        for segment in self.segments:
            image[segment.offset : segment.offset + len(segment.contents)] = segment.contents
        for relocation in self._relocations:
            relocation.apply(image, base)
        return bytes(image)

    def find_kernel(self, name: str) -> Kernel:
        """By its mangled name, or by its plain or qualified C++ name if that is unambiguous."""
        return self.kernels[find_symbol(name, self.kernels, "kernel")]

    def kernel_described_at(self, offset: int) -> Kernel | None:
        return next((k for k in self.kernels.values() if k.descriptor_offset == offset), None)

    def find_variable(self, name: str) -> Variable:
        return self.variables[find_symbol(name, self.variables, "variable")]

    def symbol_at(self, offset: int) -> Symbol | None:
        """The function or variable that holds `offset`. A label without a size runs to the next."""
        symbols = self._symbols_by_offset
        index = bisect.bisect_right(symbols, offset, key=lambda symbol: symbol.offset) - 1
        if index < 0:
            return None
        symbol = symbols[index]
        if symbol.size:
            return symbol if offset < symbol.offset + symbol.size else None
        return symbol if self._segment_of(symbol.offset, offset - symbol.offset + 1) else None

    def source_line(self, offset: int) -> SourceLine | None:
        return self.line_table.at(offset)

    @functools.cached_property
    def line_table(self) -> LineTable:
        return LineTable(self.data)

    @functools.cached_property
    def _symbols_by_offset(self) -> list[Symbol]:
        found = (
            Symbol(symbol.name, symbol.value, symbol.size)
            for symbol in self._symbols.values()
            if symbol.kind in (STT_FUNC, STT_OBJECT)
            or (symbol.kind == STT_NOTYPE and symbol.name in self.kernels)
        )
        return sorted(found, key=lambda symbol: (symbol.offset, symbol.size))

    def _segment_of(self, offset: int, size: int) -> Segment | None:
        return next((segment for segment in self.segments if segment.holds(offset, size)), None)

    def _read_kernels(self, metadata: list[Record], target: Target) -> Iterator[Kernel]:
        described = {
            kernel.required(".symbol", str): kernel
            for record in metadata
            for kernel in record.records("amdhsa.kernels")
        }
        for name, record in described.items():
            if name not in self._symbols:
                raise damaged(f"its metadata describes {name}, but there is no such descriptor")
            yield self._read_kernel(self._symbols[name], record, target)
        for name, symbol in self._symbols.items():
            if name.endswith(_DESCRIPTOR_SUFFIX) and name not in described:
                yield self._read_kernel(symbol, None, target)

    def _read_kernel(self, symbol: ElfSymbol, record: Record | None, target: Target) -> Kernel:
        name = symbol.name.removesuffix(_DESCRIPTOR_SUFFIX)
        what = f"the descriptor of {name}"
        home = self._segment_of(symbol.value, DESCRIPTOR_BYTES)
        if home is None:
            raise damaged(f"{what} lies outside its segments")
        data = part_of(home.contents, symbol.value - home.offset, DESCRIPTOR_BYTES, what)
        kernel = describe_kernel(
            name, symbol.value, decode_descriptor(data, target), record, target
        )
        code = self._segment_of(kernel.entry, _INSTRUCTION_ALIGNMENT)
        if not code or not code.executable or kernel.entry % _INSTRUCTION_ALIGNMENT:
            raise damaged(f"{what} does not point at code")
        return kernel

    def _read_variables(self) -> Iterator[Variable]:
        for name, symbol in self._symbols.items():
            if symbol.kind == STT_OBJECT and not name.endswith(_DESCRIPTOR_SUFFIX):
                if not self._segment_of(symbol.value, symbol.size):
                    raise damaged(f"the variable {name} lies outside its segments")
                yield Variable(name, symbol.value, symbol.size)


def code_object_version(elf: Elf) -> int:
    return int(elf.header.e_ident.EI_ABIVERSION) + 2

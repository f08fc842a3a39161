"""Machine code as it lies in a GPU's memory, with its symbols and lines where they are known."""

import functools

from pytest_rocemu.cache import digest
from pytest_rocemu.codeobject import CodeObject, SourceLine, Symbol


class CodeImage:
    """Program counters count from the address `base`, and `code` lies at `offset` from there."""

    def __init__(
        self, base: int, code: bytes, offset: int = 0, code_object: CodeObject | None = None
    ) -> None:
        self.base, self.code, self.offset = base, code, offset
        self.end = offset + len(code)
        self.code_object = code_object

    @functools.cached_property
    def digest(self) -> str:
        return digest(str(self.offset), self.code)

    def holds_instruction(self, pc: int) -> bool:
        return self.offset <= pc <= self.end - 4 and pc % 4 == 0

    def symbol_at(self, pc: int) -> Symbol | None:
        return self.code_object.symbol_at(pc) if self.code_object else None

    def source_line(self, pc: int) -> SourceLine | None:
        return self.code_object.source_line(pc) if self.code_object else None

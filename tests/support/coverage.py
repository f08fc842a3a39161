"""Notes which opcodes a test ran and checked, in the log that `tools.coverage` asks for."""

import functools
import os
from collections.abc import Iterable, Iterator

from pytest_rocemu.codeobject.elf import Elf
from pytest_rocemu.isa.decoder import Decoder
from tests.support.kernel_text import Machine
from tools.coverage import LOG_VARIABLE


def record(target: str, names: Iterable[str]) -> None:
    """Count opcodes as tested on `target`. For a snippet, `Program.record` finds the names."""
    if path := os.environ.get(LOG_VARIABLE):
        with open(path, "a") as log:
            log.write("".join(f"{target} {name}\n" for name in sorted(set(names))))


def record_snippet(machine: Machine, module, kernel: str, only: Iterable[str] | None) -> None:
    """The names come from the machine code, so a test cannot claim what it did not assemble."""
    names = set(_snippet_opcodes(machine, module, kernel))
    if only is not None:
        only = set(only)
        assert only <= names, f"the snippet has no {sorted(only - names)}, but {sorted(names)}"
    record(machine.target, names if only is None else only)


def _snippet_opcodes(machine: Machine, module, kernel: str) -> Iterator[str]:
    code, offsets = _code_and_symbols(module.data)
    offset = offsets[f"{kernel}_begin"]
    while offset < offsets[f"{kernel}_end"]:
        instruction = _decoder(machine).decode(code, offset)
        yield instruction.name
        if instruction.partner:
            yield instruction.partner.name
        offset += instruction.size


@functools.lru_cache(maxsize=4)
def _code_and_symbols(data: bytes) -> tuple[bytes, dict[str, int]]:
    elf = Elf(data)
    (text,) = (segment for segment in elf.segments() if segment.executable)
    return text.contents, {symbol.name: symbol.value - text.offset for symbol in elf.symbols()}


@functools.cache
def _decoder(machine: Machine) -> Decoder:
    return Decoder(machine.target, machine.lanes)

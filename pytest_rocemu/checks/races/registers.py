"""The registers that an instruction reads and writes, for following a value through code."""

import re
from collections.abc import Iterable

from pytest_rocemu.isa.instruction import VCC, Instruction, Kind, Operand
from pytest_rocemu.isa.memory_operands import MEMORY_ENCODINGS, loaded_register

Registers = frozenset[tuple[Kind, int]]

_SCC: Registers = frozenset({(Kind.SPECIAL, 0)})
_READS_SCC = re.compile(r"s_(cselect|cmov|addc|subb|cbranch_scc)\w*")
_WRITES_SCC = re.compile(r"s_(cmp|bitcmp|and|or|xor|add|sub|ls?h|ashr|bfe|min|max|not|bcnt)\w*")


def is_spill(instruction: Instruction) -> bool:
    is_private = instruction.encoding == "SCRATCH" or (
        instruction.encoding == "MUBUF" and "offen" not in instruction.modifiers
    )
    return (is_private and "store" in instruction.name) or "writelane" in instruction.name


def results_of(instruction: Instruction) -> Registers:
    if instruction.encoding in MEMORY_ENCODINGS:
        return _registers(filter(None, [loaded_register(instruction)]))
    results = _registers(o for o in _operands(instruction) if o.role in ("vdst", "sdst"))
    return results | _SCC if _WRITES_SCC.fullmatch(instruction.name) else results


def sources_of(instruction: Instruction) -> Registers:
    name = instruction.name
    if name.startswith("s_cbranch_vcc"):
        return frozenset({(Kind.SGPR, VCC)})
    outputs = {"vdst", "sdst", "vdata", "sdata"} if "_load" in name else {"vdst", "sdst"}
    if instruction.encoding == "SOPK" and not name.startswith("s_mov"):
        outputs.clear()
    sources = _registers(o for o in _operands(instruction) if o.role not in outputs)
    return sources | _SCC if _READS_SCC.fullmatch(name) else sources


def _operands(instruction: Instruction) -> tuple[Operand, ...]:
    return instruction.operands + (instruction.partner.operands if instruction.partner else ())


def _registers(operands: Iterable[Operand]) -> Registers:
    return frozenset(
        (operand.kind, operand.value + dword)
        for operand in operands
        if operand.kind in (Kind.SGPR, Kind.VGPR) and isinstance(operand.value, int)
        for dword in range(operand.dwords)
    )

"""Instructions as the rules of hazards see them. A set of registers is the bits of an integer."""

import functools
import re
from collections.abc import Callable
from typing import Any, NamedTuple

from pytest_rocemu.isa.instruction import EXEC, M0, VCC, Instruction, Kind, Operand
from pytest_rocemu.isa.matrix.shapes import shape_of
from pytest_rocemu.isa.memory_operands import loaded_register

# After the scalar registers come those of `s_setreg`, and then the vector ones.
FIRST_SETTING, FIRST_VECTOR = 128, 192
SCALARS = (1 << FIRST_SETTING) - 1
VECTORS = -1 << FIRST_VECTOR
EXEC_BITS, VCC_BITS, M0_BIT = 3 << EXEC, 3 << VCC, 1 << M0

RowOf = Callable[[Operand, Instruction], int]
"""A vector register's place among all of a wave's."""

_VGPR, _AGPR, _SGPR = Kind.VGPR, Kind.AGPR, Kind.SGPR  # An enum is slow to give its members.
_VECTOR_MEMORY = ("FLAT", "GLOBAL", "SCRATCH", "MUBUF", "MTBUF")
_TRANSCENDENTAL = re.compile(r"v_(s_)?(rcp|rsq|sqrt|exp|log|sin|cos|tanh)_\w+")
_ACCUMULATES = re.compile(r"v_(dual_|pk_)?(f?mac_|dot\d(c|acc)_|smfmac|swmmac|\w*swap_)\w*")


class Traits(NamedTuple):
    is_valu: bool  # matrix instructions too
    is_matrix: bool
    is_transcendental: bool
    is_salu: bool
    is_vmem: bool
    is_memory: bool  # VMEM or LDS
    accumulates: bool


@functools.cache
def _traits(name: str, encoding: str) -> Traits:
    is_vmem = encoding in _VECTOR_MEMORY
    return Traits(
        name.startswith("v_"),
        shape_of(name) is not None,
        _TRANSCENDENTAL.fullmatch(name) is not None,
        encoding.startswith("SOP"),
        is_vmem,
        is_vmem or encoding == "DS",
        _ACCUMULATES.fullmatch(name) is not None,
    )


class Op:
    __slots__ = (*Traits._fields, "instruction", "name", "pc", "reads", "roles", "writes")
    is_valu: bool
    is_matrix: bool
    is_transcendental: bool
    is_salu: bool
    is_vmem: bool
    is_memory: bool
    accumulates: bool

    def __init__(self, instruction: Instruction, pc: int, row_of: RowOf) -> None:
        self.instruction, self.name, self.pc = instruction, instruction.name, pc
        (self.is_valu, self.is_matrix, self.is_transcendental, self.is_salu, self.is_vmem,
         self.is_memory, self.accumulates) = _traits(self.name, instruction.encoding)  # fmt: skip
        self.roles: dict[str, int] = {}
        self.reads = self.writes = 0
        for part in filter(None, (instruction, instruction.partner)):
            self._add(part, row_of)
        if self.name.startswith("v_cmpx"):
            self.writes |= EXEC_BITS

    def _add(self, part: Instruction, row_of: RowOf) -> None:
        loaded = loaded_register(part) if self.is_memory else None
        for operand in part.operands:
            role, kind, number = operand[:3]
            first: Any = number
            if kind is _VGPR or kind is _AGPR:
                first = FIRST_VECTOR + row_of(operand, part)
            elif kind is not _SGPR:
                continue
            self.roles[role] = bits = (1 << operand.dwords) - 1 << first
            is_written = operand is loaded if self.is_memory else role in ("vdst", "sdst")
            if is_written:
                self.writes |= bits
            if not is_written or _traits(part.name, part.encoding).accumulates:
                self.reads |= bits

    def of(self, *roles: str) -> int:
        """The registers that play these parts, none of which overlap unless they are the same."""
        bits = 0
        for role in roles:
            bits |= self.roles.get(role, 0)
        return bits

    @property
    def immediate(self) -> int:
        operand: Any = self.instruction.operand("simm16")
        return int(operand.value)

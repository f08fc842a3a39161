"""What the decoder makes of machine code, in the same terms for every family."""

from collections.abc import Mapping
from enum import Enum
from typing import NamedTuple

# Scalar registers have these numbers whatever the family's encoding says. Below 102 are the SGPRs.
# GFX9 keeps flat_scratch and xnack_mask in 102 to 105, where later families have four more SGPRs.
FLAT_SCRATCH = 102
VCC = 106
TTMP0 = 108
M0 = 124
EXEC = 126
SCALAR_REGISTERS = 128


class Kind(Enum):
    VGPR = "v"
    AGPR = "a"
    SGPR = "s"  # vcc, ttmp, m0 and exec too
    NULL = "null"  # `null` or `off`: reads as zero, and ignores writes
    INLINE = "inline"  # `value` is the int or float that the source code stands for
    LITERAL = "literal"  # `value` is the unsigned bits that follow the instruction
    LITERAL64 = "literal64"  # likewise, on gfx1250
    IMMEDIATE = "immediate"  # `value` is a field of the instruction, zero-extended
    SPECIAL = "special"  # `value` is a member of `Special`

    __hash__ = object.__hash__  # `Enum`'s is written in Python, and shapes are hashed often.


class Special(Enum):
    """Read-only sources that are no registers, by their source code."""

    FLAT_SCRATCH_BASE_LO = 230
    FLAT_SCRATCH_BASE_HI = 231
    SHARED_BASE = 235
    SHARED_LIMIT = 236
    PRIVATE_BASE = 237
    PRIVATE_LIMIT = 238
    POPS_EXITING_WAVE_ID = 239
    VCCZ = 251
    EXECZ = 252
    SCC = 253
    LDS_DIRECT = 254


class Operand(NamedTuple):
    role: str  # the part that it plays: "vdst", "sdst", "src0", "vaddr", ...
    kind: Kind
    value: int | float | Special  # for registers, the number of the first
    dwords: int = 1
    half: str = ""  # "l" or "h" for a true16 register
    neg: bool = False
    abs: bool = False
    sext: bool = False


class Instruction(NamedTuple):
    """One instruction, with its operands in the order that the assembler takes them."""

    name: str  # LLVM's mnemonic, without _e32, _e64, _dpp or _sdwa
    encoding: str  # "SOP2", "VOP3", "DS", ...
    size: int  # in bytes, with any literal
    operands: tuple[Operand, ...]
    modifiers: Mapping[str, int]  # only those that differ from their default
    partner: "Instruction | None" = None  # the Y half of a dual issue; this one is X

    def operand(self, role: str) -> Operand | None:
        return next((operand for operand in self.operands if operand.role == role), None)

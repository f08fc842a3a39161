"""What the checks need to know about a memory instruction."""

import re

from pytest_rocemu.engine.lowering.memory.atomics import result_register
from pytest_rocemu.isa.instruction import Instruction, Kind, Operand


def copies_with_lds(instruction: Instruction) -> bool:
    """Whether it moves data between memory and LDS, past the registers."""
    return "lds" in instruction.modifiers or "_lds" in instruction.name


def loaded_register(instruction: Instruction) -> Operand | None:
    """Where a memory instruction's result arrives."""
    name = instruction.name
    if copies_with_lds(instruction) or re.search("_store(?!xchg)|_write|prefetch", name):
        return instruction.operand("vdst") if instruction.encoding == "DS" else None
    if "_atomic_" in name and instruction.encoding != "SMEM":
        register = result_register(instruction)
    else:
        roles = ("vdst", "sdst", "vdata", "sdata")
        register = next(filter(None, map(instruction.operand, roles)), None)
    return register if register and register.kind in (Kind.VGPR, Kind.SGPR) else None

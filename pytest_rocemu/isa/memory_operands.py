"""What a memory instruction does with its registers."""

import re

from pytest_rocemu.isa.instruction import Instruction, Kind, Operand

ALU_ENCODINGS = ("SOP", "VOP")  # how their names start; no other is sure to leave memory alone
MEMORY_ENCODINGS = ("SMEM", "DS", "FLAT", "GLOBAL", "SCRATCH", "MUBUF", "MTBUF")


def copies_with_lds(instruction: Instruction) -> bool:
    """Whether it moves data between memory and LDS, past the registers."""
    return "lds" in instruction.modifiers or "_lds" in instruction.name


def is_coherent(instruction: Instruction) -> bool:
    """Whether it goes past the caches, as volatile and atomic loads and stores do."""
    return any(hint in instruction.modifiers for hint in ("glc", "dlc", "sc0", "sc1", "scope"))


def result_register(instruction: Instruction) -> Operand | None:
    """Where a vector atomic returns what was in memory, if it does."""
    modifiers = instruction.modifiers
    if instruction.encoding != "MUBUF":
        register = instruction.operand("vdst")
        return register if register and register.kind is not Kind.NULL else None
    returns = "glc" in modifiers or "sc0" in modifiers or modifiers.get("th", 0) & 1
    return instruction.operand("vdata") if returns else None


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

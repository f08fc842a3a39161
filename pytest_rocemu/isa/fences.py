"""How far the instructions of a fence reach, by LLVM's memory model for each family."""

from enum import IntEnum

from pytest_rocemu.isa.instruction import Instruction

_SHADER_ENGINE, _DEVICE, _SYSTEM = 1, 2, 3  # values of gfx12's `scope`


class Reach(IntEnum):
    WORKGROUP = 0
    DEVICE = 1
    SYSTEM = 2


def reach_of_finished_stores(arch: str) -> Reach:
    """Who can see a store once it has been waited for. Any wider release needs a write-back."""
    if arch in ("gfx942", "gfx950", "gfx1250"):
        return Reach.WORKGROUP
    return Reach.DEVICE if arch in ("gfx90a", "gfx1201") else Reach.SYSTEM


def reach_of_write_back(instruction: Instruction, arch: str) -> Reach:
    if instruction.name in ("global_wb", "global_wbinv"):
        return _of_scope(instruction, arch)
    if instruction.name == "buffer_wbl2":
        return Reach.SYSTEM if arch == "gfx90a" else _of_cache_bits(instruction)
    return Reach.WORKGROUP


def reach_of_invalidation(instruction: Instruction, arch: str) -> Reach:
    name = instruction.name
    if name in ("global_inv", "global_wbinv"):
        return _of_scope(instruction, arch)
    if name == "buffer_inv":
        return _of_cache_bits(instruction)
    if name.startswith("buffer_wbinv"):
        return Reach.DEVICE if arch == "gfx90a" else Reach.SYSTEM
    return Reach.SYSTEM if name in ("buffer_gl1_inv", "buffer_invl2") else Reach.WORKGROUP


def _of_cache_bits(instruction: Instruction) -> Reach:
    if "sc1" not in instruction.modifiers:
        return Reach.WORKGROUP
    return Reach.SYSTEM if "sc0" in instruction.modifiers else Reach.DEVICE


def _of_scope(instruction: Instruction, arch: str) -> Reach:
    scope = instruction.modifiers.get("scope", 0)
    if scope == _SYSTEM:
        return Reach.SYSTEM
    # A shader engine's scope is a workgroup's on gfx1201, and a cluster's on gfx1250.
    is_wide = scope >= (_SHADER_ENGINE if arch == "gfx1250" else _DEVICE)
    return Reach.DEVICE if is_wide else Reach.WORKGROUP

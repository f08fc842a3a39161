"""What an instruction does to the program counter and the mode, as far as its bits tell."""

import re
from enum import IntEnum
from typing import Any, NamedTuple

from pytest_rocemu.engine.machine import Machine, Mode
from pytest_rocemu.isa.instruction import Instruction

MODE_REGISTER, SCHEDULING_REGISTER = 1, 26
_EXPERT = 2  # its low two bits
_RELATIVE = re.compile(r"s_branch|s_cbranch_(?!g_fork|join).*|s_call_[bi]64|s_subvector_loop_.*")
_LEAVES_BLOCK = re.compile(
    rf"{_RELATIVE.pattern}|s_(set|swap|add)_?pc_[bi]64|s_endpgm.*|s_barrier(_wait)?|s_sleep.*"
    r"|s_monitor_sleep|s_sendmsg|s_trap|s_setreg_b32|s_cbranch_.*|s_setvskip"
)
_SHARES_MEMORY = re.compile(
    r"(?:global|flat|t?buffer|tensor|cluster)_(load|store|atomic)\w*"
    r"|ds_(?!nop|gws|b?permute|swizzle)(load|read|store(?!xchg)|write|)\w*"
)
_POLLING_HINTS = ("glc", "sc0", "sc1", "scope", "th")


class Touches(IntEnum):
    """What an instruction does to memory that other waves may use."""

    NOTHING = 0
    READS = 1
    WRITES = 2
    UPDATES = 3


class RegisterField(NamedTuple):
    """The operand of `s_getreg` and `s_setreg`."""

    register: int
    shift: int
    width: int

    @classmethod
    def decode(cls, immediate: int) -> "RegisterField":
        shift = immediate >> 6 & 31
        return cls(immediate & 63, shift, min((immediate >> 11 & 31) + 1, 32 - shift))


def ends_block(instruction: Instruction) -> bool:
    if instruction.name == "ds_gws_barrier":
        return True
    is_scalar = instruction.encoding in ("SOPP", "SOP1", "SOPK")
    return is_scalar and _LEAVES_BLOCK.fullmatch(instruction.name) is not None


def touches_of(instruction: Instruction) -> Touches:
    access = _SHARES_MEMORY.fullmatch(instruction.name)
    if access is None:
        return Touches.NOTHING
    verb = access[1] or access[2]
    if verb in ("load", "read"):
        return Touches.READS
    return Touches.WRITES if verb in ("store", "write") else Touches.UPDATES


def branch_target(instruction: Instruction, pc: int) -> int | None:
    if not instruction.operands or not _RELATIVE.fullmatch(instruction.name):
        return None
    return pc + instruction.size + 4 * ((_number(instruction, "simm16") ^ 0x8000) - 0x8000)


def may_poll(instruction: Instruction) -> bool:
    """Whether a wave that waits for another might be doing so with this instruction."""
    name, modifiers = instruction.name, instruction.modifiers
    if "sleep" in name or name == "ds_gws_barrier":
        return True
    reads = "_load" in name or "_atomic" in name
    return reads and any(hint in modifiers for hint in _POLLING_HINTS)


def mode_after(instruction: Instruction, mode: Mode, machine: Machine) -> Mode:
    name = instruction.name
    if name == "s_round_mode":
        return mode.with_field(0, 4, _number(instruction, "simm16"))
    if name == "s_denorm_mode":
        return mode.with_field(4, 4, _number(instruction, "simm16"))
    if name == "s_set_vgpr_msb":
        # Its operand has the destination's bits last, and MODE has them first.
        msbs = _number(instruction, "simm16") & 0xFF
        return mode.with_field(Mode.VGPR_MSB_SHIFT, 8, msbs << 2 | msbs >> 6)
    if name == "s_setreg_imm32_b32":
        field = RegisterField.decode(_number(instruction, "simm16"))
        value = _number(instruction, "src0")
        if field[:2] == (SCHEDULING_REGISTER, 0) and field.width > 1 and machine.generation >= 12:
            is_expert = value & 3 == _EXPERT
            return Mode(mode & ~Mode.EXPERT_SCHEDULING | Mode.EXPERT_SCHEDULING * is_expert)
        if field.register != MODE_REGISTER:
            return mode
        mode = mode.with_field(field.shift, field.width, value)
        # gfx1250 takes the MSBs from the constant whichever field is named, as LLVM expects.
        msbs = value >> Mode.VGPR_MSB_SHIFT
        return mode.with_field(Mode.VGPR_MSB_SHIFT, 8, msbs) if machine.is_gfx1250 else mode
    if name in ("s_set_gpr_idx_on", "s_set_gpr_idx_mode"):
        roles: Any = instruction.operands[-1].value
        enabled = Mode.GPR_INDEXING if name.endswith("on") else 0
        return Mode(mode | enabled).with_field(Mode.INDEXED_OPERANDS_SHIFT, 4, roles)
    if name == "s_set_gpr_idx_off":
        return Mode(mode & ~Mode.GPR_INDEXING).with_field(Mode.INDEXED_OPERANDS_SHIFT, 4, 0)
    return mode


def _number(instruction: Instruction, role: str) -> int:
    value: Any = next(operand.value for operand in instruction.operands if operand.role == role)
    return int(value)

"""Registers chosen at run time by M0: the movrel instructions, and GFX9's indexing mode."""

import re

from pytest_rocemu.engine.emitter import M0_OPERAND, Emitter
from pytest_rocemu.engine.lowering.operands import read_source
from pytest_rocemu.engine.lowering.registry import lowers
from pytest_rocemu.engine.machine import Mode, Unsupported
from pytest_rocemu.isa.instruction import VCC, Instruction, Kind, Operand
from pytest_rocemu.native import Pointer, select, u32, u64

_INDEXABLE_ROLES = ("src0", "src1", "src2", "vdst")
_RELATIVE_MOVES = r"v_(movrel(s|d|sd|sd_2)|swaprel)_b32"


def apply_indexing(code: Emitter, instruction: Instruction) -> None:
    """Displace the VGPR operands that M0 applies to. DPP then reads the displaced source."""
    if re.fullmatch(_RELATIVE_MOVES, instruction.name):
        result, source = instruction.operands
        distances = _distances(code, instruction.name)
        for operand, distance in zip((source, result), distances, strict=True):
            if distance is not None:
                code.displace(operand, distance)
    elif code.machine.generation == 9 and code.mode.has(Mode.GPR_INDEXING):
        _apply_indexing_mode(code, instruction)


def _apply_indexing_mode(code: Emitter, instruction: Instruction) -> None:
    roles = code.mode >> Mode.INDEXED_OPERANDS_SHIFT if instruction.name.startswith("v_") else 0
    for bit, role in enumerate(_INDEXABLE_ROLES):
        operand = instruction.operand(role)
        if roles >> bit & 1 and operand and operand.kind is Kind.VGPR:
            code.displace(operand, code.read(M0_OPERAND) & 0xFF)


@lowers(r"s_set_gpr_idx_(on|idx|mode)")
def set_index(code: Emitter, instruction: Instruction) -> None:
    m0 = code.read(M0_OPERAND)
    if not instruction.name.endswith("mode"):
        m0 = m0 & ~0xFF | read_source(code, instruction.operands[0], u32) & 0xFF
    if not instruction.name.endswith("idx"):
        m0 = m0 & ~0xF000 | (code.number(instruction.operands[-1].value, u32) & 0xF) << 12
    code.write(M0_OPERAND, m0)


def _distances(code: Emitter, name: str) -> tuple[u32 | None, u32 | None]:
    """What is added to the source's number, and to the destination's."""
    code.close_loop()
    m0, form = code.read(M0_OPERAND), name.split("_", 1)[1]
    if form.startswith(("movrelsd_2", "swaprel")):
        return m0 & 0x3FF, m0 >> 16 & 0x3FF
    sides = form.removeprefix("movrel").partition("_")[0]
    return m0 if "s" in sides else None, m0 if "d" in sides else None


@lowers(_RELATIVE_MOVES)
def move_vector(code: Emitter, instruction: Instruction) -> None:
    result, source = instruction.operands
    value = read_source(code, source, u32)
    if "swap" in instruction.name:
        code.write(source, code.read(result))
    code.write(result, value)


@lowers(r"s_movrel(s|d|sd_2)_b(32|64)")
def move_scalar(code: Emitter, instruction: Instruction) -> None:
    result, source = instruction.operands
    to_source, to_result = _distances(code, instruction.name)
    dwords = range(result.dwords)
    if to_source is None:
        bits = read_source(code, source, u64 if result.dwords == 2 else u32)
        values = [u32(bits >> 32 * dword) for dword in dwords]
    else:
        first, _ = _displaced(code, source, to_source)
        values = [first[dword] for dword in dwords]
    if to_result is None:
        for dword in dwords:
            code.write(result, values[dword], dword)
        return
    first, exists = _displaced(code, result, to_result)
    for dword in dwords:
        first[dword] = select(exists != 0, values[dword], first[dword])
    code.forget_scalars()


def _displaced(code: Emitter, operand: Operand, distance: u32) -> tuple[Pointer[u32], u32]:
    """The register, or s0 if there is none so far; and which of the two."""
    if operand.kind is not Kind.SGPR:
        raise Unsupported("M0 can only index a register")
    number = code.number(operand.value, u64) + u64(distance)
    exists = number + operand.dwords <= VCC + 2
    return code.wave.sgprs + select(exists, number, 0), u32(exists)

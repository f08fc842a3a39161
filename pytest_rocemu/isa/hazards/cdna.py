"""The wait states of CDNA outside its matrix instructions, from its ISA guides and from LLVM."""

import re

from pytest_rocemu.isa.hazards.operations import (
    EXEC_BITS,
    FIRST_SETTING,
    M0_BIT,
    SCALARS,
    VCC_BITS,
    VECTORS,
    Op,
)
from pytest_rocemu.isa.hazards.rule import Rule, written_by_valu
from pytest_rocemu.isa.instruction import Special

_WHOLE_DWORD = 6  # of SDWA's dst_sel
_LANE_ACCESSES = ("v_readlane_b32", "v_writelane_b32", "v_readfirstlane_b32")
_USES_M0_AT_ONCE = re.compile(
    r"s_movrel\w+|s_sendmsg|s_ttracedata|ds_\w+_addtid_\w+|\w+_load_lds_\w+"
)
_WRITES_A_PART = re.compile(r"v_cvt_(sr_(fp|bf)8|scalef32_(sr_(fp|bf)8|(sr_)?pk_fp4))_(f32|b?f16)")

_sgprs, _vgprs, _exec = map(written_by_valu, (SCALARS & ~EXEC_BITS, VECTORS, EXEC_BITS))


def _is_dpp(op: Op) -> bool:
    return "dpp_ctrl" in op.instruction.modifiers


def _setting(op: Op, *verbs: str) -> int:
    return 1 << FIRST_SETTING + (op.immediate & 63) if op.name.startswith(verbs) else 0


def _reads_m0(op: Op) -> int:
    modifiers = op.instruction.modifiers
    return (
        M0_BIT
        if "lds" in modifiers or "gds" in modifiers or _USES_M0_AT_ONCE.fullmatch(op.name)
        else 0
    )


def _wide_store_data(op: Op) -> int:
    """A buffer store with a scalar offset reads its data in time."""
    data = op.of("vdata") & op.reads if op.is_vmem and "soffset" not in op.roles else 0
    return data if data.bit_count() > 2 else 0


def _zero_flags(op: Op) -> int:
    sources = {operand.value for operand in op.instruction.operands} if op.is_valu else ()
    return VCC_BITS * (Special.VCCZ in sources) | EXEC_BITS * (Special.EXECZ in sources)


def _partly_written(op: Op) -> int:
    if not op.is_valu:
        return 0
    modifiers = op.instruction.modifiers
    is_high = op.instruction.encoding == "VOP3" and modifiers.get("op_sel", 0) & 0b1000
    is_byte = modifiers.get("op_sel", 0) & 0b0100 and _WRITES_A_PART.fullmatch(op.name)
    is_partial = is_high or is_byte or modifiers.get("dst_sel", _WHOLE_DWORD) != _WHOLE_DWORD
    return op.writes & VECTORS if is_partial else 0


def _used_by_valu(op: Op) -> int:
    return op.reads if op.is_valu else 0


def _wait_for_sgpr(first: Op, second: Op) -> int:
    """LLVM waits 2 for all. The guide asks none for a carry, and AMD's kernels give a mask 1."""
    if first.writes & second.of("src0", "src1") & SCALARS:
        return 2
    if second.name.startswith(("v_addc_", "v_subb")):
        return 0
    return 1 if second.name == "v_cndmask_b32" else 2


def _permuted(op: Op) -> int:
    return op.reads | EXEC_BITS if op.name.startswith("v_permlane") else 0


def rules_of(arch: str) -> list[Rule]:
    is_cdna3 = arch in ("gfx942", "gfx950")
    rules = [
        Rule("takes an address from an SGPR that the first, a VALU instruction, wrote",
             _sgprs, lambda op: op.reads if op.is_vmem else 0, 5),
        Rule("uses DPP on a register that the first wrote",
             _vgprs, lambda op: op.reads | op.writes if _is_dpp(op) else 0, 2),
        Rule("uses DPP, and the first wrote EXEC",
             _exec, lambda op: EXEC_BITS * _is_dpp(op), 5),
        Rule("scales by the VCC that the first wrote",
             _sgprs, lambda op: VCC_BITS * op.name.startswith("v_div_fmas"), 4),
        Rule("chooses its lane by an SGPR that the first wrote",
             _sgprs, lambda op: op.of("src1") if op.name in _LANE_ACCESSES else 0, 4),
        Rule("reads whether a mask is zero, and the first wrote that mask",
             written_by_valu(VCC_BITS | EXEC_BITS), _zero_flags, 5),
        Rule("uses the hardware register that the first set",
             lambda op: _setting(op, "s_setreg"),
             lambda op: _setting(op, "s_setreg", "s_getreg"), 2),
        Rule("uses the M0 that the first wrote",
             lambda op: op.writes & M0_BIT if op.is_salu else 0, _reads_m0, 1),
        Rule("overwrites data that the first, a wide store, has yet to read",
             _wide_store_data, lambda op: op.writes if op.is_valu else 0, 2 if is_cdna3 else 1),
    ]  # fmt: skip
    if is_cdna3:
        rules += [
            Rule("uses the result of the first, a transcendental",
                 lambda op: op.writes if op.is_transcendental else 0,
                 lambda op: 0 if op.is_transcendental else _used_by_valu(op), 1),
            Rule("uses a register of which the first wrote a part",
                 _partly_written, lambda op: op.reads | op.writes if op.is_valu else 0, 1),
            Rule("reads an SGPR that the first, a VALU instruction, wrote",
                 _sgprs, _used_by_valu, 2, _wait_for_sgpr),
            Rule("reads a lane of a register that the first wrote",
                 _vgprs, lambda op: op.of("src0") if op.name in _LANE_ACCESSES else 0, 1),
            Rule("works on one lane, and the first wrote EXEC",
                 _exec, lambda op: EXEC_BITS * (op.name in _LANE_ACCESSES), 4),
        ]  # fmt: skip
    if arch == "gfx950":
        rules += [
            Rule("permutes a register that the first wrote", _vgprs, _permuted, 2),
            Rule("permutes lanes, and the first wrote EXEC", _exec, _permuted, 4),
        ]
    return rules

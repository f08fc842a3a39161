"""The roles and raw values that the engine reads, which the assembler's text does not pin down."""

import subprocess
import sys

import pytest

from pytest_rocemu.isa.decoder import Decoder
from pytest_rocemu.isa.encodings.architectures import ARCHITECTURES, wave_sizes
from pytest_rocemu.isa.encodings.fields import Field
from pytest_rocemu.isa.instruction import M0, VCC, Kind, Operand
from pytest_rocemu.isa.opcodes import opcodes
from tests.support.llvm import assemble_lines


def decode(arch, text, wave_size=None):
    wave_size = wave_size or wave_sizes(arch)[0]
    (code,) = assemble_lines(arch, wave_size, [text])
    assert isinstance(code, bytes), code
    return Decoder(arch, wave_size).decode(code)


@pytest.mark.parametrize(
    ("arch", "text", "encoding", "roles"),
    [
        ("gfx950", "v_addc_co_u32 v0, vcc, v1, v2, vcc", "VOP2", "vdst sdst src0 src1 src2"),
        ("gfx950", "v_fmamk_f32 v0, v1, 0x1234, v2", "VOP2", "vdst src0 src1 src2"),
        ("gfx950", "v_readlane_b32 s0, v1, 3", "VOP3", "sdst src0 src1"),
        ("gfx950", "s_cmpk_eq_i32 s1, 5", "SOPK", "src0 simm16"),
        ("gfx950", "s_addk_i32 s1, 5", "SOPK", "sdst simm16"),
        ("gfx950", "s_setreg_imm32_b32 hwreg(1), 5", "SOPK", "simm16 src0"),
        ("gfx950", "s_load_dword s0, s[2:3], 8", "SMEM", "sdata sbase soffset"),
        ("gfx950", "ds_write2_b32 v0, v1, v2", "DS", "vaddr data0 data1"),
        ("gfx950", "buffer_load_dword off, s[0:3], 0 lds", "MUBUF", "vaddr srsrc soffset"),
        ("gfx1100", "v_cmpx_eq_u32 v0, v1", "VOPC", "src0 src1"),
        ("gfx1201", "buffer_load_b32 v0, off, s[0:3], s4", "MUBUF", "vdata vaddr srsrc soffset"),
        ("gfx1250", "flat_load_b32 v0, v1, s[2:3]", "FLAT", "vdst vaddr saddr"),
        ("gfx1250", "tensor_load_to_lds s[0:3], s[4:11]", "TENSOR", "src0 src1 src2 src3"),
    ],
)
def test_roles(arch, text, encoding, roles):
    instruction = decode(arch, text)
    assert instruction.encoding == encoding
    assert [operand.role for operand in instruction.operands] == roles.split()


@pytest.mark.parametrize(
    ("arch", "text", "modifiers"),
    [
        ("gfx950", "v_add_f32 v0, v1, v2", {}),
        ("gfx950", "v_add_f32 v0, v1, v2 clamp div:2", {"clamp": 1, "omod": 3}),
        ("gfx950", "v_add_i16 v0, v1, v2 op_sel:[0,1,1]", {"op_sel": 0b1010}),
        ("gfx950", "v_pk_add_f16 v0, v1, v2 op_sel_hi:[0,0]", {"op_sel_hi": 0}),
        ("gfx950", "v_bitop3_b32 v0, v1, v2, v3 bitop3:0xca", {"bitop3": 0xCA}),
        ("gfx950", "s_load_dword s0, s[2:3], -8", {"offset": -8}),
        ("gfx950", "s_load_dword s0, s[2:3], s5", {}),
        ("gfx950", "flat_load_dword v0, v[2:3] offset:4095 nt", {"offset": 4095, "nt": 1}),
        (
            "gfx950",
            "v_mov_b32_sdwa v0, v1 dst_sel:BYTE_0 dst_unused:UNUSED_PAD src0_sel:WORD_1",
            {"sdwa": 1, "dst_sel": 0, "dst_unused": 0, "src0_sel": 5},
        ),
        (
            "gfx950",
            "v_mov_b32_dpp v0, v1 quad_perm:[0,0,0,0] row_mask:0 bank_mask:3",
            {"dpp_ctrl": 0, "row_mask": 0, "bank_mask": 3},
        ),
        ("gfx1100", "v_mov_b32_dpp v0, v1 dpp8:[0,0,0,0,0,0,0,0] fi:1", {"dpp8": 0, "fi": 1}),
        ("gfx1201", "v_cvt_f32_fp8 v0, v1 byte_sel:1", {"byte_sel": 1}),
        ("gfx1201", "global_load_b32 v0, v[2:3], off offset:-4", {"offset": -4}),
    ],
)
def test_modifiers(arch, text, modifiers):
    assert decode(arch, text).modifiers == modifiers


@pytest.mark.parametrize(
    ("arch", "text", "operand"),
    [
        ("gfx950", "s_mov_b32 m0, 1", Operand("sdst", Kind.SGPR, M0)),
        ("gfx1100", "s_mov_b32 m0, 1", Operand("sdst", Kind.SGPR, M0)),
        ("gfx1100", "s_mov_b64 null, 1", Operand("sdst", Kind.NULL, 0, 2)),
        ("gfx950", "v_mov_b32 v0, -16", Operand("src0", Kind.INLINE, -16)),
        ("gfx950", "v_mov_b32 v0, -4.0", Operand("src0", Kind.INLINE, -4.0)),
        ("gfx950", "v_rcp_f64 v[0:1], 3.0", Operand("src0", Kind.LITERAL, 0x40080000, 2)),
        ("gfx950", "v_accvgpr_read_b32 v0, a7", Operand("src0", Kind.AGPR, 7)),
        ("gfx950", "s_branch -2", Operand("simm16", Kind.IMMEDIATE, 0xFFFE)),
        ("gfx1100", "v_mov_b16 v0.l, v5.h", Operand("src0", Kind.VGPR, 5, half="h")),
        ("gfx1100", "v_mov_b16_e64 v200.h, v5.l", Operand("vdst", Kind.VGPR, 200, half="h")),
        ("gfx1250", "s_mov_b64 vcc, 0x123456789", Operand("src0", Kind.LITERAL64, 0x123456789, 2)),
    ],
)
def test_operands(arch, text, operand):
    assert decode(arch, text).operand(operand.role) == operand


@pytest.mark.parametrize(("wave_size", "vcc", "dwords"), [(32, "vcc_lo", 1), (64, "vcc", 2)])
def test_an_implied_vcc_is_as_wide_as_the_wave(wave_size, vcc, dwords):
    instruction = decode("gfx1100", f"v_cmp_eq_u32 {vcc}, v0, v1", wave_size)
    assert instruction.operand("sdst") == Operand("sdst", Kind.SGPR, VCC, dwords)


def test_wave64_has_more_index_keys():
    text = "v_swmmac_f32_16x16x32_f16 v[0:3], v[4:5], v[8:11], v12 index_key:3"
    assert decode("gfx1201", text, 64).modifiers == {"index_key": 3}


def test_a_dual_issue_has_its_second_half_as_partner():
    x = decode("gfx1100", "v_dual_mov_b32 v0, v1 :: v_dual_add_f32 v3, 0x1234, v4")
    assert (x.name, x.encoding, x.size) == ("v_dual_mov_b32", "VOPD", 12)
    assert x.partner.name == "v_dual_add_f32"
    assert [operand.value for operand in x.partner.operands] == [3, 0x1234, 4]


def test_the_unused_source_of_a_scaled_wmma_may_be_an_inline_zero():
    """Triton's LLVM puts that there, where LLVM 22 puts v0."""
    text = "v_wmma_scale_f32_16x16x128_f8f6f4 v[0:7], v[8:23], v[24:39], 0, v1, v2"
    (code,) = assemble_lines("gfx1250", 32, [text])
    word = Field("58:50").write(int.from_bytes(code, "little"), 128)
    assert Decoder("gfx1250", 32).decode(word.to_bytes(16, "little")) == decode("gfx1250", text)


@pytest.mark.parametrize("arch", ARCHITECTURES)
def test_each_listed_opcode_is_one_that_the_assembler_has_for_the_architecture(arch):
    names = [opcode.name for opcode in opcodes(arch) if "VOPD" not in opcode.encodings]
    verdicts = assemble_lines(arch, wave_sizes(arch)[0], names)
    assert len(names) > 1000
    assert {v for v in verdicts if isinstance(v, str)} <= {"too few operands for instruction"}


@pytest.mark.parametrize("arch", ARCHITECTURES)
def test_the_tables_lack_no_variant_that_the_assembler_has(arch):
    lacking = [
        opcode.name + suffix
        for opcode in opcodes(arch)
        if opcode.name.startswith("v_") and not opcode.graphics and "VOPD" not in opcode.encodings
        for suffix, format in (("_e64", "VOP3"), ("_sdwa", ".sdwa"), ("_dpp", ".dpp"))
        if not any(format in form.format.name for form in opcode.forms)
        # LLVM knows gfx908's 64-bit DPP by name, but refuses every use of it.
        and not (arch == "gfx908" and (opcode.name + suffix).endswith("_f64_dpp"))
    ]
    verdicts = zip(lacking, assemble_lines(arch, wave_sizes(arch)[0], lacking), strict=True)
    assert [name for name, verdict in verdicts if "not supported" not in str(verdict)] == []


def test_decoding_imports_nothing_heavy():
    script = "import sys, pytest_rocemu.isa.decoder; sys.exit('numpy' in sys.modules)"
    subprocess.run([sys.executable, "-c", script], check=True)

"""The waits are those of AMD's ISA guides, and those that LLVM puts into its own code."""

import re
import subprocess

import numpy as np
import pytest

from pytest_rocemu import Device, KernelFault
from pytest_rocemu.plugin import require_program

MFMA = "v_mfma_f32_16x16x16f16 v[8:11], v[0:1], v[2:3], 0"
LARGE_MFMA = "v_mfma_f32_32x32x8f16 v[8:23], v[0:1], v[2:3], 0"
RDNA3_WMMA = "v_wmma_f32_16x16x16_f16 v[{}], v[{}], v[0:7], v[24:31]"
WMMA = "v_wmma_f32_16x16x32_f16 v[16:23], v[0:7], v[8:15], 0"
DPP = "v_mov_b32_dpp v2, v1 row_shr:1"
EXPERT = "s_setreg_imm32_b32 hwreg(26, 0, 2), 2\n"
STORE = "v_mov_b32 v1, 0\ns_wait_alu depctr_va_vdst(0)\nds_store_b32 v1, v2"

KERNEL = """
.text
.globl k
.p2align 8
.type k,@function
k:
{code}
s_endpgm
.rodata
.p2align 6
.amdhsa_kernel k
  .amdhsa_next_free_vgpr 32
  .amdhsa_next_free_sgpr 16
  .amdhsa_group_segment_fixed_size 64
  .amdhsa_private_segment_fixed_size 4
  {more}
.end_amdhsa_kernel
"""


def launch(target, code, **settings):
    more = ".amdhsa_accum_offset 32" if target in ("gfx90a", "gfx942", "gfx950") else ""
    with Device(target, **settings) as gpu:
        module = gpu.compile(KERNEL.format(code=code, more=more), language="assembly")
        module["k"].launch(1, 1)


@pytest.mark.parametrize(
    ("target", "first", "second", "states"),
    [
        ("gfx908", "v_mov_b32 v1, 0", DPP, 2),
        ("gfx908", "v_accvgpr_write_b32 a0, v1", "v_accvgpr_read_b32 v2, a0", 3),
        ("gfx90a", MFMA, "v_mov_b32 v4, v9", 11),
        ("gfx90a", "v_readfirstlane_b32 s4, v0", "v_readlane_b32 s5, v0, s4", 4),
        ("gfx90a", "s_setreg_imm32_b32 hwreg(1, 0, 2), 0", "s_getreg_b32 s4, hwreg(1)", 2),
        ("gfx942", MFMA, "v_mov_b32 v4, v9", 7),
        ("gfx942", LARGE_MFMA, "v_mov_b32 v23, 0", 11),
        ("gfx942", "v_cmp_eq_u32 vcc, 0, v0", "v_div_fmas_f32 v1, v0, v0, v0", 4),
        ("gfx942", "v_readfirstlane_b32 s4, v0", "v_add_u32 v1, s4, v0", 2),
        ("gfx950", MFMA, "v_mov_b32 v4, v9", 8),
        ("gfx950", "v_mov_b32 v1, 0", "v_permlane32_swap_b32 v1, v2", 2),
    ],
    ids=lambda each: str(each).split()[0],
)
def test_one_wait_state_too_few(target, first, second, states):
    launch(target, f"{first}\ns_nop {states - 1}\n{second}")
    with pytest.raises(KernelFault, match=f"needs {states} wait states") as raised:
        launch(target, f"{first}\ns_nop {states - 2}\n{second}")
    assert re.search(rf"(?s)instruction: {second[:8]}.*first: {first[:8]}", str(raised.value))


@pytest.mark.parametrize(
    ("target", "first", "wait", "second"),
    [
        ("gfx942", "v_exp_f32 v1, v0", "s_nop 0", "v_add_f32 v2, v1, v1"),
        ("gfx1100", "v_exp_f32 v1, v0", "s_waitcnt_depctr 0xfff", "v_add_f32 v2, v1, v1"),
        ("gfx1151", RDNA3_WMMA.format("8:15", "0:7"), "v_nop", RDNA3_WMMA.format("16:23", "8:15")),
        ("gfx1201", f"{EXPERT}v_mov_b32 v1, 0", "s_wait_alu 0xfff", "ds_load_b32 v2, v1"),
        ("gfx1250", EXPERT + STORE, "s_wait_alu depctr_vm_vsrc(0)", "v_mov_b32 v2, 6"),
        ("gfx1201", EXPERT + STORE, "s_wait_alu 0xffe3", "scratch_load_b32 v2, off, off"),
        ("gfx1250", WMMA, "v_nop\n" * 4, "v_mov_b32 v24, v16"),
    ],
    ids=lambda each: each.split()[0],
)
def test_a_missing_wait(target, first, wait, second):
    launch(target, f"{first}\n{wait}\n{second}")
    with pytest.raises(KernelFault, match=f"(?s)hazard.*{wait.split()[0]}"):
        launch(target, f"{first}\n{second}")


@pytest.mark.parametrize(
    ("target", "code"),
    [
        ("gfx942", "v_add_co_u32 v2, vcc, v0, v0\nv_addc_co_u32 v3, vcc, 0, v0, vcc"),
        ("gfx942", "v_cmp_u_f32 vcc, v0, v0\nv_mov_b32 v1, 0\nv_cndmask_b32 v2, v0, v1, vcc"),
        ("gfx1250", f"{WMMA}\n{WMMA.replace('16:23', '24:31')}\nv_mov_b32 v16, 0"),
    ],
    ids=["carry", "mask", "second-wmma"],
)
def test_what_amds_own_kernels_do_passes(target, code):
    launch(target, code)


def test_gfx12_waits_by_itself_once_expert_scheduling_is_off():
    launch("gfx1201", f"{EXPERT}{EXPERT.replace('), 2', '), 0')}{STORE}\nv_mov_b32 v2, 6")


@pytest.mark.parametrize("policy", ["never", "always"])
def test_a_branch_is_followed(monkeypatch, policy):
    monkeypatch.setenv("ROCEMU_FUSE", policy)
    with pytest.raises(KernelFault, match="needs 2 wait states between them, and has 1"):
        launch("gfx942", f"v_mov_b32 v1, 0\ns_branch .Lfar\ns_nop 7\n.Lfar:\n{DPP}")


@pytest.mark.parametrize("settings", [{"sanitize": "none"}, {"suppress": "hazard k"}])
def test_it_can_be_silenced(settings):
    code = f"v_mov_b32 v1, 0\n{DPP}"
    launch("gfx942", code, **settings)
    with pytest.raises(KernelFault, match=r"suppression file:\s+hazard k"):
        launch("gfx942", code)


SCORES = """
typedef _Float16 Halves __attribute__((ext_vector_type(4)));
typedef float Floats __attribute__((ext_vector_type(4)));
#define MULTIPLY(a, b) __builtin_amdgcn_mfma_f32_16x16x16f16(a, b, (Floats)0, 0, 0, 0)
__attribute__((amdgpu_kernel)) void k(Halves *in, Floats *out) {
  int lane = __builtin_amdgcn_workitem_id_x();
  Floats scores = MULTIPLY(in[lane], in[lane]);
  scores.x = __builtin_amdgcn_exp2f(scores.x) + scores.y;
  scores.y += __builtin_amdgcn_mov_dpp(scores.x, 0x111, 15, 15, 1);
  out[lane] = MULTIPLY(__builtin_convertvector(scores, Halves), in[lane]);
}
"""


@pytest.mark.parametrize("target", ["gfx908", "gfx90a", "gfx942", "gfx950"])
def test_each_nop_of_a_compiled_attention_step_is_missed(target):
    options = f"-xc - -o- -S -O2 -nogpulib --target=amdgcn-amd-amdhsa -mcpu={target}"
    command = [require_program("clang-22"), *options.split()]
    text = subprocess.check_output(command, input=SCORES, text=True)
    nops = list(re.finditer(r"\ts_nop \d+\n", text))
    assert len(nops) > 2
    with Device(target) as gpu:
        buffers = gpu.zeros(256, np.float16), gpu.zeros(256, np.float32)
        gpu.compile(text, language="assembly")["k"].launch(1, 64, buffers)
        for nop in nops:
            module = gpu.compile(text[: nop.start()] + text[nop.end() :], language="assembly")
            with pytest.raises(KernelFault, match="hazard"):
                module["k"].launch(1, 64, buffers)

"""Single results of a W7900 or an R9700, as recorded in ROCm/rocm-systems, emulation/rocjitsu."""

import numpy as np
import pytest

from tests.hardware.one_wave import run

KEEP, SATURATE = 0xF0, 1 << 23
RDNA3, RDNA4 = "gfx1100", "gfx1201"


@pytest.mark.parametrize(
    ("target", "code", "sources", "mode", "expected"),
    [
        (RDNA4, "v_rcp_f16 v6.l, v0.l", [0], SATURATE | KEEP, 0x7BFF),
        (RDNA3, "v_mul_f16_e64 v6.l, v0.l, v1.l div:2", [0x3E00, 0x7BFF], SATURATE, 0x77FF),
        (RDNA3, "v_rcp_f32_e64 v6, v0 mul:2", [0x3F800000], KEEP, 0x40000000),
        (RDNA4, "v_maximum_f32 v6, v0, v1", [1, 0], 0x10, 1),
        (RDNA4, "v_fract_f32 v6, v0", [0x40000000], KEEP | 2, 0),
        (RDNA4, "v_dot2_f32_f16 v6, v0, v0, v1", [0, 0x400000], KEEP, 0x400000),
        (RDNA4, "v_fma_f16 v6.l, v0.l, v1.l, v2.l", [0, 0x7C00, 0x7E01], KEEP, 0xFE00),
        (RDNA3, "v_rcp_f32 v6, v0", [0x7F800001], 0, 0x7F800001),
        (RDNA4, "v_cvt_f32_fp8 v6, v0", [0x7F], KEEP, 0xFFC00000),
        # These follow from the rules that were drawn from such results.
        (RDNA4, "v_fma_f32 v6, v0, v1, v2", [0, 0x7F800000, 0x7FC12345], KEEP, 0xFFC00000),
        (RDNA3, "v_fma_f32 v6, v0, v1, v2", [0, 0x7F812345, 0x7FC00001], KEEP, 0x7F812345),
        (RDNA4, "v_max_num_f32_e64 v6, v0, v0 div:2", [0x80800000], KEEP, 0x80000000),
        (RDNA4, "v_max_num_f32_e64 v6, v0, v0 mul:2", [0x80400000], KEEP, 0),
        (RDNA4, "v_fract_f32 v6, v0", [0x7F800000], KEEP, 0xFFC00000),
    ],
    ids=lambda each: each.split()[0] if isinstance(each, str) else "",
)
def test_result(target, code, sources, mode, expected):
    kind = np.uint16 if "v6.l" in code else np.uint32
    assert hex(run(target, code, *sources, mode=mode).v(6, kind)[0, 0]) == hex(expected)


UP, DOWN, INWARDS = KEEP | 5, KEEP | 10, KEEP | 15
FIXUP = "v_div_fixup_f16 v6.l, v0.l, v1.l, v2.l"


@pytest.mark.parametrize("target", [RDNA3, RDNA4])
@pytest.mark.parametrize(
    ("code", "sources", "mode", "expected"),
    [
        ("v_ldexp_f32 v6, v0, v1", [0x00800000, 2**32 - 24], UP, 1),
        ("v_ldexp_f32 v6, v0, v1", [0x80800000, 2**32 - 24], DOWN, 0x80000001),
        ("v_ldexp_f32 v6, v0, v1", [0x80800000, 2**32 - 24], KEEP, 0x80000000),
        ("v_ldexp_f32 v6, v0, v1", [0x7F7FFFFF, 1], DOWN, 0x7F7FFFFF),
        ("v_ldexp_f32 v6, v0, v1 mul:2", [0x7F7FFFFF, 0], 15, 0x7F7FFFFF),
        ("v_ldexp_f32 v6, v0, v1", [1, 23], 0, 0),
        ("v_ldexp_f32 v6, v0, v1", [0x3F800000, 0x7FFFFFFF], INWARDS, 0x7F7FFFFF),
        ("v_ldexp_f64 v[6:7], v[0:1], v2", [0, 0x3FF00000, 0x80000000], UP, 1),
        ("v_frexp_mant_f32 v6, v0", [1], KEEP, 0x3F000000),
        ("v_frexp_mant_f32 v6, v0", [0x80000001], 0, 0x80000000),
        ("v_frexp_exp_i32_f32 v6, v0", [1], KEEP, 2**32 - 148),
        ("v_frexp_exp_i32_f32 v6, v0", [1], 0, 0),
        ("v_frexp_exp_i32_f32 v6, v0", [0xFF80002A], KEEP, 0),
        (FIXUP, [0x7E2A, 0x3C00, 0x3C00], UP, 0x7C00),
        (FIXUP, [0x7E2A, 0x3C00, 0x3C00], DOWN, 0x7BFF),
        (FIXUP, [0x7C00, 0xBC00, 0x3C00], DOWN, 0xFC00),
        (FIXUP, [0x7C00, 0xBC00, 0x3C00], UP, 0xFBFF),
        (FIXUP, [0x7C00, 0xBC00, 0x3C00], INWARDS, 0xFBFF),
        (FIXUP, [0xC200, 0x3C00, 0x3C00], KEEP, 0x4200),
        (FIXUP, [0xC200, 0, 0], KEEP, 0xFE00),
        (FIXUP, [0x3C00, 1, 0x3C00], 0, 0x7C00),
        (FIXUP, [0x3C00, 0x3C00, 0x8001], 0, 0x8000),
        (FIXUP, [0x7E2A, 0xBC00, 0x3C00], KEEP, 0xFC00),
        (FIXUP, [0, 0x3C00, 0xFC2A], KEEP | 0x200, 0xFE2A),
    ],
    ids=lambda each: each.split()[0] if isinstance(each, str) else "",
)
def test_result_on_both(target, code, sources, mode, expected):
    test_result(target, code, sources, mode, expected)

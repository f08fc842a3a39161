"""Every matrix opcode, and each kind of modifier, against a NumPy model."""

import re

import numpy as np
import pytest

from pytest_rocemu import Device, KernelFault
from tests.support.assembly import MACHINES, PARTIAL_EXEC, Machine, Snippet, assemble, lane_bits
from tests.support.matrix_checks import (
    any_codes,
    assert_results,
    check,
    check_on,
    plain_registers,
    run,
)
from tests.support.matrix_model import (
    A_SCALES,
    B_SCALES,
    INDICES,
    VGPRS,
    A,
    B,
    C,
    D,
    Operation,
    encode,
    matrix_opcodes,
    put,
    width,
)
from tests.support.measured_sums import step_of

GFX908, GFX90A, GFX942, GFX950 = MACHINES[:4]
RDNA3, RDNA3_WAVE64 = Machine("gfx1100", 32), Machine("gfx1100", 64)
RDNA4, RDNA4_WAVE64 = Machine("gfx1201", 32), Machine("gfx1201", 64)
GFX1250 = Machine("gfx1250", 32)
SCALED_MFMA = "v_mfma_scale_f32_16x16x128_f8f6f4"
SCALED_WMMA = "v_wmma_scale_f32_16x16x128_f8f6f4"

# Each type and each kind of layout once. The others run after submission.
QUICK = {
    GFX908: r"32x32x2bf16|4x4x4i8",
    GFX90A: r"16x16x16f16|4x4x4f64",
    GFX942: r"16x16x8_xf32|f64_16x16x4|smfmac.*32x32x32_fp8_bf8",
    GFX950: r"32x32x16_f16|mfma_scale.*16x16|smfmac.*16x16x64_f16",
    RDNA3: r"f16_16x16x16_f16",
    RDNA3_WAVE64: r"iu4",
    RDNA4: r"swmmac_f32_16x16x32_f16",
    RDNA4_WAVE64: r"16x16x32_iu4",
    GFX1250: r"bf16f32_16x16x32|scale16_f32_32x16|swmmac.*128_iu8",
}

QUICK_SUMS = r"(mfma|wmma)_(f32_16x16x16_?f16|bf16_.*|f32_16x16x(16|32)_fp8_bf8)$"


@pytest.fixture(autouse=True)
def _nan_and_overflow_are_data():
    with np.errstate(all="ignore"):
        yield


def _opcode_cases():
    for machine in MACHINES:
        names = matrix_opcodes(machine.target)
        quick = [name for name in names if re.search(QUICK.get(machine, "$^"), name)]
        if quick:
            yield pytest.param(machine, quick, id=f"{machine}-quick")
        for prefix in ("v_mfma", "v_smfmac", "v_wmma", "v_swmmac"):
            if rest := [name for name in names if name.startswith(prefix) and name not in quick]:
                label = f"{machine}-{prefix}"
                yield pytest.param(machine, rest, id=label, marks=pytest.mark.postsubmit)


@pytest.mark.parametrize(("machine", "names"), list(_opcode_cases()))
def test_each_opcode(machine, names):
    check([Operation(machine, name) for name in names], edges=True)


def _measured_cases():
    for machine in GFX908, GFX90A, GFX942, RDNA3, RDNA4, RDNA4_WAVE64:
        for name in matrix_opcodes(machine.target):
            if step_of(machine.target, name, Operation(machine, name).a):
                is_quick = re.search(QUICK_SUMS, name) and machine != RDNA4_WAVE64
                marks = [] if is_quick else [pytest.mark.postsubmit]
                yield pytest.param(machine, name, id=f"{machine}-{name}", marks=marks)


@pytest.mark.parametrize(("machine", "name"), list(_measured_cases()))
def test_sums_round_by_their_familys_rule(machine, name):
    """Each wave has numbers of another spread, up to any bits at all."""
    op, random = Operation(machine, name), np.random.default_rng(2)
    before = plain_registers(op, waves=10)
    spreads = np.array([0, 0, 1, 2, 3, 4, 8, 20, 0, 0]).reshape(-1, 1, 1, 1)
    matrices = (A, op.a_place(), op.a), (B, op.b_place(), op.b)
    for first, place, kind in (*matrices, (op.c_at, op.result_place(op.c), op.c)):
        shape = 10, *place[0].shape
        values = random.normal(size=shape) * 2.0 ** (spreads * random.normal(size=shape))
        values[-2] *= 2.0 ** (-64 if first in (A, B) else -128)
        codes = encode(values * (random.random(shape) < 0.9), kind)
        codes[-1] = any_codes(random, kind, shape[1:])
        put(before, first, place, width(kind), codes)
    check_on(op, before)


@pytest.mark.parametrize(
    "name", ["v_mfma_f32_4x4x4_16b_f16", "v_mfma_f32_16x16x1_4b_f32", "v_mfma_i32_32x32x4_2b_i8"]
)
def test_broadcasts(name):
    sizes = range(1, Operation(GFX942, name).blocks.bit_length())
    choices = [{"cbsz": size, "abid": abid} for size in sizes for abid in (2**size - 1, size - 1)]
    choices += [{"blgp": pattern} for pattern in range(1, 8)]
    choices.append({"cbsz": 1, "abid": 1, "blgp": 3})
    check([Operation(GFX942, name, **each) for each in choices])


@pytest.mark.parametrize(
    ("machine", "name", "fields"),
    [
        (GFX950, "v_mfma_f32_32x32x64_f8f6f4", ("cbsz", "blgp")),
        (GFX1250, SCALED_WMMA, ("matrix_a_fmt", "matrix_b_fmt")),
    ],
    ids=str,
)
def test_selected_formats(machine, name, fields):
    pairs = [(0, 4), (1, 2), (2, 3), (3, 0), (4, 1)]
    choices = [dict(zip(fields, pair, strict=True)) for pair in pairs]
    check([Operation(machine, name, **each) for each in choices], edges=True)


def test_each_byte_of_a_scale_register():
    choices = [([1, 0, 0], [0, 1, 0]), ([1, 0, 0], [1, 0, 0]), ([0, 1, 0], [1, 1, 0])]
    check([Operation(GFX950, SCALED_MFMA, op_sel=low, op_sel_hi=high) for low, high in choices])


def test_scale_lanes_and_formats():
    wide = "v_wmma_scale16_f32_16x16x128_f8f6f4"
    fp4 = {"matrix_a_fmt": 4, "matrix_b_fmt": 4}
    check([
        Operation(GFX1250, SCALED_WMMA, matrix_a_scale=1),
        Operation(GFX1250, wide, **fp4, matrix_b_scale=1, matrix_a_scale_fmt=1),
        Operation(GFX1250, wide, **fp4, matrix_a_scale_fmt=2, matrix_b_scale_fmt=2),
        Operation(GFX1250, "v_wmma_scale_f32_32x16x128_f4", matrix_b_scale=1),
    ])  # fmt: skip


@pytest.mark.parametrize(
    ("a_scale", "b_scale"), [(254, 0), (0, 254), (254, 254), (0, 120), (255, 127)]
)
def test_extreme_scales(a_scale, b_scale):
    op = Operation(GFX950, SCALED_MFMA, c="0")
    before = plain_registers(op)
    only_first_block = np.arange(op.k) < op.scale_block
    put(before, A, op.a_place(), 8, encode(np.broadcast_to(only_first_block * 6, (16, 128)), "fp8"))
    put(before, A_SCALES, op.scale_place(0), 8, a_scale)
    put(before, B_SCALES, op.scale_place(1), 8, b_scale)
    check_on(op, before)


@pytest.mark.parametrize(("source", "scale"), [("2.0", 128), ("s0", 125)])
def test_gfx950_takes_a_scalar_scale_from_the_exponent(source, scale):
    op = Operation(GFX950, SCALED_MFMA)
    before = plain_registers(op)
    put(before, B_SCALES, op.scale_place(1), 8, scale)
    # LLVM 22 assembles only VGPRs here, unless the two halves are written apart.
    scales = f"v_mfma_ld_scale_b32 v{A_SCALES}, {source} op_sel_hi:[0,0]"
    product = f".long {0xD3AD0800 | D}, {256 + A | 256 + B << 9 | 256 + C << 18}"
    (program,) = assemble(GFX950, [Snippet(f"{scales}\n{product}", vgprs=VGPRS)])
    assert_results(op, before, run(program, before, s={0: np.float32(0.25)}), op.expected(before))


@pytest.mark.parametrize(("scalar", "scale"), [("s0", 129), ("0", 127)])
def test_a_scalar_scale_serves_the_whole_matrix(scalar, scale):
    op = Operation(GFX1250, SCALED_WMMA)
    before = plain_registers(op)
    put(before, B_SCALES, op.scale_place(1), 8, scale)
    (program,) = assemble(
        GFX1250, [Operation(GFX1250, SCALED_WMMA, scales=(A_SCALES, scalar)).snippet()]
    )
    assert_results(op, before, run(program, before, s={0: 129}), op.expected(before))


def test_negated_f64():
    signs = ([1, 0, 0], [0, 1, 0], [0, 0, 1], [1, 1, 1])
    check([Operation(GFX942, "v_mfma_f64_16x16x4_f64", neg=each) for each in signs])


@pytest.mark.parametrize(
    ("machine", "name"),
    [(RDNA3, "v_wmma_f16_16x16x16_f16"), (GFX1250, "v_wmma_f32_16x16x32_bf16")],
    ids=str,
)
def test_negated_halves_and_absolute_addend(machine, name):
    signs = [([1, 0, 0], [0, 1, 1]), ([0, 0, 1], [1, 0, 0]), ([1, 1, 1], [1, 1, 1])]
    check([Operation(machine, name, neg_lo=low, neg_hi=high) for low, high in signs])


@pytest.mark.parametrize("name", ["v_wmma_i32_16x16x16_iu8", "v_wmma_i32_16x16x16_iu4"])
def test_signed_integers(name):
    check([Operation(RDNA3, name, neg_lo=signs) for signs in ([1, 0, 0], [0, 1, 0], [1, 1, 0])])


@pytest.mark.parametrize("modifiers", [{}, {"clamp": True}], ids=["wraps", "saturates"])
def test_integer_overflow(modifiers):
    op = Operation(RDNA3, "v_wmma_i32_16x16x16_iu8", neg_lo=[1, 0, 0], **modifiers)
    before = plain_registers(op)
    limits = np.resize([2**31 - 9, 9 - 2**31, 0], (16, 16))
    put(before, C, op.result_place("i32"), 32, encode(limits, "i32"))
    check_on(op, before)


def test_the_largest_integer_sums_are_exact():
    op = Operation(GFX1250, "v_swmmac_i32_16x16x128_iu8")
    before = plain_registers(op)
    put(before, A, op.a_place(), 8, 255)
    put(before, B, op.b_place(), 8, 255)
    check_on(op, before)


def test_rdna3_keeps_results_in_either_half():
    check([Operation(RDNA3, "v_wmma_f16_16x16x16_f16", op_sel=[0, 0, 1])])


@pytest.mark.parametrize(
    ("machine", "name", "choices"),
    [
        (GFX942, "v_smfmac_f32_16x16x32_f16", [{"abid": 1}, {"abid": 3}, {"cbsz": 1, "abid": 2}]),
        (GFX942, "v_smfmac_f32_32x32x32_fp8_bf8", [{"abid": 1}]),
        (GFX950, "v_smfmac_f32_16x16x64_f16", [{"abid": 1}]),
        (RDNA4, "v_swmmac_f32_16x16x32_f16", [{"index_key": 1}]),
        (RDNA4_WAVE64, "v_swmmac_i32_16x16x32_iu4", [{"index_key": 1}]),
        (RDNA4_WAVE64, "v_swmmac_i32_16x16x64_iu4", [{"index_key": 1}]),
        (RDNA4_WAVE64, "v_swmmac_i32_16x16x32_iu8", [{"index_key": key} for key in (1, 2, 3)]),
    ],
    ids=lambda value: "" if isinstance(value, list) else str(value),
)
def test_index_sets(machine, name, choices):
    check([Operation(machine, name, **each) for each in choices])


@pytest.mark.parametrize("name", ["v_swmmac_f32_16x16x64_f16", "v_swmmac_i32_16x16x128_iu8"])
def test_gfx1250_index_key_takes_the_upper_half(name):
    op = Operation(GFX1250, name)
    before = plain_registers(op)
    shifted, start, half = before.copy(), 32 * INDICES, op.products // 2
    shifted[..., start : start + half] = before[..., start + half : start + 2 * half]
    shifted[..., start + half : start + 2 * half] = 0
    (program,) = assemble(GFX1250, [Operation(GFX1250, name, index_key=1).snippet()])
    assert_results(op, before, run(program, before), op.expected(shifted))


@pytest.mark.parametrize(
    ("machine", "name", "constants"),
    [
        (GFX950, "v_mfma_f32_32x32x16_f16", ("0", "-4.0")),
        (GFX942, "v_mfma_f64_16x16x4_f64", ("0.5",)),
        (GFX942, "v_mfma_i32_32x32x4_2b_i8", ("-3", "64")),
        (RDNA3, "v_wmma_f16_16x16x16_f16", ("2.0",)),
        (RDNA4, "v_wmma_bf16_16x16x16_bf16", ("1.0",)),
    ],
    ids=str,
)
def test_constant_addends(machine, name, constants):
    check([Operation(machine, name, c=constant) for constant in constants])


@pytest.mark.parametrize(
    ("machine", "name"),
    [
        (GFX942, "v_mfma_f32_16x16x8_xf32"),
        (GFX1250, "v_wmma_bf16f32_16x16x32_bf16"),
        (GFX1250, "v_wmma_scale16_f32_32x16x128_f4"),
    ],
    ids=str,
)
def test_results_may_overwrite_any_source(machine, name):
    check([Operation(machine, name, d=first) for first in (A, B, C, C - 2, C + 2)])


@pytest.mark.parametrize("name", ["v_wmma_f32_16x16x16_f16", "v_wmma_f16_16x16x16_f16"])
def test_fused_neighbours_obey_exec_while_the_matrix_instruction_does_not(name, monkeypatch):
    op = Operation(RDNA4, name)
    before = plain_registers(op, waves=1)
    clears = "".join(f"v_mov_b32 v{register}, 0\n" for register in (A, C, D))
    code = f"{clears}{op.text()}\nv_mov_b32 v{B}, v{D}"
    monkeypatch.setenv("ROCEMU_FUSE", "always")
    with Device(RDNA4.target) as device:
        (program,) = assemble(RDNA4, [Snippet(code, vgprs=VGPRS)], device)
        after, active = run(program, before), lane_bits(PARTIAL_EXEC, 32)
    for register in (A, C):
        before[:, active, 32 * register : 32 * register + 32] = 0
    expected = op.expected(before)
    before[:, active, 32 * B : 32 * B + 32] = after[:, active, 32 * D : 32 * D + 32]
    assert_results(op, before, after, expected)


@pytest.mark.parametrize("name", ["v_mfma_f32_16x16x4_f32", "v_mfma_f64_16x16x4_f64"])
def test_full_precision_products_are_added_in_turn(name):
    op = Operation(GFX942, name)
    bits, huge = int(op.a[1:]), 2.0**60
    before = plain_registers(op, waves=1)
    put(before, A, op.a_place(), bits, encode([1, -huge, 1, 2], op.a))
    put(before, B, op.b_place(), bits, encode(1, op.a))
    put(before, C, op.result_place(op.c), bits, encode(huge, op.a))
    (program,) = assemble(GFX942, [op.snippet()])
    assert_results(op, before, run(program, before), 3)  # only the first 1 is lost


@pytest.mark.parametrize(
    ("name", "kind", "tiny", "expected"),
    [
        ("v_mfma_f32_16x16x4_f32", "f32", 2.0**-130, 0),
        ("v_mfma_f32_16x16x16_f16", "f16", 2.0**-20, 2.0**-16),
    ],
)
def test_only_f32_factors_obey_the_denormal_mode(name, kind, tiny, expected):
    op = Operation(GFX942, name, c="0")
    before = plain_registers(op, waves=1)
    put(before, A, op.a_place(), int(kind[1:]), encode(tiny, kind))
    put(before, B, op.b_place(), int(kind[1:]), encode(1, kind))
    (program,) = assemble(GFX942, [op.snippet(float_denorm_mode_32=0, float_denorm_mode_16_64=0)])
    assert_results(op, before, run(program, before), expected)


@pytest.mark.parametrize(("saturates", "expected"), [(0, np.inf), (1, 65504)])
def test_gfx1250_can_saturate_f16_results(saturates, expected):
    op = Operation(GFX1250, "v_wmma_f16_16x16x32_f16", c="0")
    before = plain_registers(op, waves=1)
    signs = np.resize([1, -1], (16, 1))
    put(before, A, op.a_place(), 16, encode(300 * signs, "f16"))
    put(before, B, op.b_place(), 16, encode(300, "f16"))
    (program,) = assemble(GFX1250, [op.snippet(fp16_overflow=saturates)])
    results = np.broadcast_to(expected * signs, (1, 1, 16, 16))
    assert_results(op, before, run(program, before), results)


@pytest.mark.parametrize(
    ("machine", "name", "modifiers", "complaint"),
    [
        (GFX942, "v_mfma_f32_16x16x16_f16", {"cbsz": 1}, "cbsz must be at most 0"),
        (GFX942, "v_mfma_f32_16x16x1_4b_f32", {"cbsz": 1, "abid": 2}, "abid less than"),
        (GFX90A, "v_mfma_f64_16x16x4f64", {"blgp": 1}, "blgp is undefined"),
        (RDNA3, "v_wmma_i32_16x16x16_iu8", {"neg_hi": [1, 0, 0]}, "cannot be negated"),
    ],
)
def test_undefined_modifiers_fault(machine, name, modifiers, complaint):
    (program,) = assemble(machine, [Operation(machine, name, **modifiers).snippet()])
    with pytest.raises(KernelFault, match=complaint):
        program.run()

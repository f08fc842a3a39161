"""GEMMs that Triton compiles, so that the layouts are checked by code that is not ours."""

import re
from typing import NamedTuple

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from pytest_rocemu.plugin import require_module
from tests.support.assembly import device
from tests.support.matrix_model import FLOATS, decode, encode, width

triton = require_module("triton", extra="triton")
gluon = require_module("triton.experimental.gluon")
tl, gl = triton.language, require_module("triton.experimental.gluon.language")

SIZE, DEPTH = 64, 256
POINTEES = {"f64": "fp64", "f32": "fp32", "xf32": "fp32", "f16": "fp16", "bf16": "bf16"}
POINTEES |= {"fp8": "fp8e4nv", "bf8": "fp8e5", "fp8uz": "fp8e4b8", "bf8uz": "fp8e5b16"}
POINTEES |= {"i8": "i8", "i32": "i32"}
MX_FORMATS = {"fp8": "e4m3", "bf8": "e5m2", "fp4": "e2m1"}


@triton.jit
def tile(matrix, first, ROWS: tl.constexpr, COLUMNS: tl.constexpr, STRIDE: tl.constexpr):
    return matrix + first + tl.arange(0, ROWS)[:, None] * STRIDE + tl.arange(0, COLUMNS)[None, :]


@triton.jit
def gemm(
    a, b, d, M: tl.constexpr, N: tl.constexpr, K: tl.constexpr, STEP: tl.constexpr,
    PRECISION: tl.constexpr,
):  # fmt: skip
    total = tl.zeros((M, N), d.dtype.element_ty)
    for k in range(0, K, STEP):
        left, right = tl.load(tile(a, k, M, STEP, K)), tl.load(tile(b, k * N, STEP, N, N))
        total = tl.dot(left, right, total, PRECISION, out_dtype=d.dtype.element_ty)
    tl.store(tile(d, 0, M, N, N), total)


@triton.jit
def scaled_gemm(
    a, b, d, a_scales, b_scales, N: tl.constexpr, K: tl.constexpr, BLOCK: tl.constexpr,
    A: tl.constexpr, B: tl.constexpr,
):  # fmt: skip
    A_BYTES: tl.constexpr = K // 2 if A == "e2m1" else K
    B_BYTES: tl.constexpr = K // 2 if B == "e2m1" else K
    left = tl.load(tile(a, 0, N, A_BYTES, A_BYTES))
    right = tl.load(tile(b, 0, N, B_BYTES, B_BYTES)).T
    left_scales = tl.load(tile(a_scales, 0, N, K // BLOCK, K // BLOCK))
    right_scales = None
    if b_scales is not None:
        right_scales = tl.load(tile(b_scales, 0, N, K // BLOCK, K // BLOCK))
    tl.store(tile(d, 0, N, N, N), tl.dot_scaled(left, left_scales, A, right, right_scales, B))


@gluon.jit
def laid_out(
    matrix, ROWS: gl.constexpr, COLUMNS: gl.constexpr, LAYOUT: gl.constexpr, ROW_STEP, STEP
):
    rows = gl.arange(0, ROWS, gl.SliceLayout(1, LAYOUT))[:, None]
    return (
        matrix + rows * ROW_STEP + gl.arange(0, COLUMNS, gl.SliceLayout(0, LAYOUT))[None, :] * STEP
    )


@gluon.jit
def tall_scaled_gemm(
    a, b, d, a_scales, b_scales, N: gl.constexpr, K: gl.constexpr, BLOCK: gl.constexpr,
    A: gl.constexpr, B: gl.constexpr,
):  # fmt: skip
    """Only Gluon, in which layouts are explicit, can ask for the WMMA with 32 rows."""
    WARPS: gl.constexpr = [[0, 1], [1, 0]]
    RESULT: gl.constexpr = gl.amd.AMDWMMALayout(3, False, WARPS, instr_shape=[32, 16, 128])
    BYTES: gl.constexpr = gl.amd.AMDWMMALayout(3, False, WARPS, instr_shape=[32, 16, 64])
    LEFT: gl.constexpr = gl.DotOperandLayout(0, BYTES, 16)
    RIGHT: gl.constexpr = gl.DotOperandLayout(1, BYTES, 16)
    COUNT: gl.constexpr = K // BLOCK
    LEFT_SCALES: gl.constexpr = gl.amd.cdna5.get_wmma_scale_layout(LEFT, [N, COUNT], BLOCK)
    RIGHT_SCALES: gl.constexpr = gl.amd.cdna5.get_wmma_scale_layout(RIGHT, [N, COUNT], BLOCK)
    total = gl.amd.cdna5.wmma_scaled(
        gl.load(laid_out(a, N, K // 2, LEFT, K // 2, 1)),
        gl.load(laid_out(a_scales, N, COUNT, LEFT_SCALES, COUNT, 1)),
        A,
        gl.load(laid_out(b, K // 2, N, RIGHT, 1, K // 2)),
        gl.load(laid_out(b_scales, N, COUNT, RIGHT_SCALES, COUNT, 1)),
        B,
        gl.zeros([N, N], gl.float32, RESULT),
    )
    gl.store(laid_out(d, N, N, RESULT, N, 1), total)


class Case(NamedTuple):
    target: str
    opcode: str  # that Triton must choose
    a: str
    b: str
    d: str = "f32"
    tile: int = 0  # Triton's matrix_instr_nonkdim
    step: int = 64
    rows: int = SIZE

    def __str__(self):
        return f"{self.target}-{self.opcode}-{self.a}-{self.b}"


def compile_kernel(case, function, pointees, constants):
    signature = {name: f"*{pointee}" for name, pointee in pointees.items()}
    aligned = {(index,): [["tt.divisibility", 16]] for index in range(len(pointees))}
    signature |= dict.fromkeys(constants, "constexpr")
    source = gluon._runtime.GluonASTSource if function.is_gluon() else triton.compiler.ASTSource
    wave_size = 64 if case.target.startswith("gfx9") else 32
    return triton.compile(
        source(function, signature, constants, aligned),
        triton.backends.compiler.GPUTarget("hip", case.target, wave_size),
        {"matrix_instr_nonkdim": case.tile, "num_warps": 1 if case.rows < 16 else 4},
    )


def launch(case, compiled, arrays):
    """The contents of the third array afterwards."""
    assert re.search(rf"^\s*v_{case.opcode} ", compiled.asm["amdgcn"], re.MULTILINE)
    gpu, facts = device(case.target), compiled.metadata
    buffers = [gpu.to_device(array) for array in arrays]
    no_scratch = [np.uint64(0)] * 2
    gpu.load(compiled.asm["hsaco"])[facts.name].launch(
        grid=1,
        block=facts.num_warps * facts.warp_size,
        args=(*buffers, *no_scratch),
        shared=facts.shared,
    )
    return buffers[2].numpy()


def random_matrix(random, kind, shape):
    """Its values, which are whole so that no sum is rounded, and its bytes."""
    codes = encode(random.integers(-6, 7, shape), kind)
    packed = codes[:, ::2] | codes[:, 1::2] << 4 if kind == "fp4" else codes
    return decode(codes, kind), packed.astype(f"u{max(width(kind) // 8, 1)}")


def cases(text, quick):
    """A line has targets, an opcode, and those fields of a `Case` that its mnemonic leaves open."""
    for line in text.strip().splitlines():
        targets, opcode, kinds, *rest = line.split()
        a, _, b = kinds.partition("*")
        fields = {name: int(value) for name, value in (each.split("=") for each in rest)}
        d, tile_size = re.search(r"_([a-z]+\d+)_(\d+)x", opcode).groups()
        fields.setdefault("tile", int(tile_size) if "mfma" in opcode else 0)
        for target in targets.split(","):
            case = Case(f"gfx{target}", opcode, a, b or a, d, **fields)
            marks = () if re.search(quick, str(case)) else pytest.mark.postsubmit
            yield pytest.param(case, id=str(case), marks=marks)


PLAIN = """
908,90a    mfma_f32_32x32x2f32        f32
908,90a    mfma_f32_16x16x4f32        f32
908,90a    mfma_f32_32x32x8f16        f16
908,90a    mfma_f32_16x16x16f16       f16
908        mfma_f32_32x32x4bf16       bf16
908        mfma_f32_16x16x8bf16       bf16
90a        mfma_f32_32x32x8bf16_1k    bf16
90a        mfma_f32_16x16x16bf16_1k   bf16
908,90a    mfma_i32_32x32x8i8         i8
908,90a    mfma_i32_16x16x16i8        i8
90a        mfma_f64_16x16x4f64        f64
908,90a    mfma_f32_4x4x4f16          f16    rows=4 tile=0
942,950    mfma_f32_4x4x4_16b_f16     f16    rows=4 tile=0
942        mfma_f32_4x4x4_16b_bf16    bf16   rows=4 tile=0
942        mfma_f32_4x4x1_16b_f32     f32    rows=4 tile=0
942        mfma_i32_4x4x4_16b_i8      i8     rows=4 tile=0
942,950    mfma_f64_16x16x4_f64       f64
942,950    mfma_f32_32x32x2_f32       f32
942,950    mfma_f32_16x16x4_f32       f32
942        mfma_f32_32x32x4_xf32      xf32
942        mfma_f32_16x16x8_xf32      xf32
942        mfma_f32_32x32x8_f16       f16
942        mfma_f32_16x16x16_f16      f16
942        mfma_f32_32x32x8_bf16      bf16
942        mfma_f32_16x16x16_bf16     bf16
942        mfma_i32_32x32x16_i8       i8
942        mfma_i32_16x16x32_i8       i8
942        mfma_f32_32x32x16_fp8_fp8  fp8uz
942        mfma_f32_32x32x16_bf8_fp8  fp8uz*bf8uz
942        mfma_f32_16x16x32_fp8_bf8  bf8uz*fp8uz
942        mfma_f32_16x16x32_bf8_bf8  bf8uz
950        mfma_f32_32x32x16_f16      f16
950        mfma_f32_16x16x32_f16      f16
950        mfma_f32_32x32x16_bf16     bf16
950        mfma_f32_16x16x32_bf16     bf16
950        mfma_i32_32x32x32_i8       i8
950        mfma_i32_16x16x64_i8       i8
950        mfma_f32_32x32x16_bf8_fp8  fp8*bf8  step=32
950        mfma_f32_16x16x32_fp8_fp8  fp8      step=32
950        mfma_f32_32x32x64_f8f6f4   fp8
950        mfma_f32_16x16x128_f8f6f4  fp8*bf8  step=128
1100,1151,1201  wmma_f32_16x16x16_f16   f16
1100,1151,1201  wmma_f32_16x16x16_bf16  bf16
1100,1151,1201  wmma_i32_16x16x16_iu8   i8
1201       wmma_f32_16x16x16_fp8_fp8  fp8
1201       wmma_f32_16x16x16_bf8_fp8  fp8*bf8
1201       wmma_f32_16x16x16_fp8_bf8  bf8*fp8
1201       wmma_f32_16x16x16_bf8_bf8  bf8
1250       wmma_f32_16x16x4_f32       f32
1250       wmma_f32_16x16x32_f16      f16
1250       wmma_f32_16x16x32_bf16     bf16
1250       wmma_i32_16x16x64_iu8      i8
1250       wmma_f32_16x16x64_fp8_fp8  fp8
1250       wmma_f32_16x16x64_bf8_fp8  fp8*bf8
1250       wmma_f32_16x16x128_fp8_bf8 bf8*fp8  step=128
1250       wmma_f32_16x16x128_bf8_bf8 bf8      step=128
"""
SCALED = """
950   mfma_scale_f32_16x16x128_f8f6f4  fp8
950   mfma_scale_f32_16x16x128_f8f6f4  fp4
950   mfma_scale_f32_16x16x128_f8f6f4  fp8*fp4
950   mfma_scale_f32_32x32x64_f8f6f4   fp4*bf8
950   mfma_scale_f32_32x32x64_f8f6f4   bf8*fp8
950   mfma_scale_f32_32x32x64_f8f6f4   fp4
1250  wmma_scale_f32_16x16x128_f8f6f4  fp8*bf8
1250  wmma_scale_f32_16x16x128_f8f6f4  fp8*fp4
1250  wmma_scale_f32_16x16x128_f8f6f4  fp4*bf8
1250  wmma_scale_f32_16x16x128_f8f6f4  fp4
"""
QUICK = (
    "908.*32x32x4bf16|90a.*f64|942.*32x32x16_bf8_fp8|950.*16x16x32_f16|1100.*f32.*_f16|1201.*iu8"
)


@pytest.mark.parametrize("case", list(cases(PLAIN, quick=QUICK)))
def test_gemm(case):
    random = np.random.default_rng(0)
    a, a_bytes = random_matrix(random, case.a, (case.rows, DEPTH))
    b, b_bytes = random_matrix(random, case.b, (DEPTH, SIZE))
    pointees = {"a": POINTEES[case.a], "b": POINTEES[case.b], "d": POINTEES[case.d]}
    sizes = {"M": case.rows, "N": SIZE, "K": DEPTH, "STEP": case.step}
    precision = "tf32" if case.a == "xf32" else "ieee"
    compiled = compile_kernel(case, gemm, pointees, sizes | {"PRECISION": precision})
    d = np.zeros((case.rows, SIZE), FLOATS.get(case.d, np.int32))
    d = launch(case, compiled, [a_bytes, b_bytes, d])
    # RDNA3 is inexact even for small integers.
    assert_array_equal(d.round() if case.target.startswith("gfx11") else d, a @ b)


def check_scaled_gemm(case, block=32, scale_type="ue8", scaled_sides=2, kernel=scaled_gemm):
    random = np.random.default_rng(0)
    values, arrays, scale_arrays = [], [], []
    for side, kind in enumerate((case.a, case.b)):
        matrix, data = random_matrix(random, kind, (SIZE, DEPTH))
        if side < scaled_sides:
            scales = random.choice([0.5, 1, 2, 4], (SIZE, DEPTH // block))
            scale_arrays.append(encode(scales, scale_type).astype(np.uint8))
            matrix = matrix * scales.repeat(block, axis=1)
        values.append(matrix)
        arrays.append(data)
    scale_names = ["a_scales", "b_scales"]
    pointees = {"a": "u8", "b": "u8", "d": "fp32"}
    pointees |= dict.fromkeys(scale_names[:scaled_sides], POINTEES.get(scale_type, "u8"))
    constants = dict.fromkeys(scale_names[scaled_sides:]) | {"N": SIZE, "K": DEPTH, "BLOCK": block}
    constants |= {"A": MX_FORMATS[case.a], "B": MX_FORMATS[case.b]}
    compiled = compile_kernel(case, kernel, pointees, constants)
    d = launch(case, compiled, [*arrays, np.zeros((SIZE, SIZE), np.float32), *scale_arrays])
    assert_array_equal(d, values[0] @ values[1].T)


@pytest.mark.parametrize("case", list(cases(SCALED, quick=r"fp8-fp4")))
def test_block_scaled_gemm(case):
    check_scaled_gemm(case)


@pytest.mark.postsubmit
@pytest.mark.parametrize("case", [each for each in cases(SCALED, "") if "fp8-fp4" in each.id])
def test_gemm_with_one_side_scaled(case):
    check_scaled_gemm(case, scaled_sides=1)


@pytest.mark.postsubmit
@pytest.mark.parametrize("scale_type", ["ue8", "fp8"])
def test_gemm_with_a_scale_for_every_16(scale_type):
    case = Case("gfx1250", "wmma_scale16_f32_16x16x128_f8f6f4", "fp4", "fp4")
    check_scaled_gemm(case, block=16, scale_type=scale_type)


@pytest.mark.postsubmit
@pytest.mark.parametrize(("block", "prefix"), [(32, "wmma_scale"), (16, "wmma_scale16")])
def test_gemm_in_tiles_of_32_rows(block, prefix):
    case = Case("gfx1250", f"{prefix}_f32_32x16x128_f4", "fp4", "fp4")
    check_scaled_gemm(case, block, kernel=tall_scaled_gemm)

"""IREE's matmuls for the layouts that Triton never uses: sparse ones, and those of many blocks.

Its sparse matmuls for gfx950 are left out: see "Matrix instructions" in docs/fidelity.md.
"""

import re

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from pytest_rocemu.plugin import require_module
from tests.support.assembly import device
from tests.support.matrix_model import FLOATS, decode, encode, width

compiler = require_module("iree.compiler", extra="iree")

IREE_TYPES = {"fp8uz": "f8E4M3FNUZ"}
MATMUL = """
#info = #iree_codegen.compilation_info<
  lowering_config = #iree_gpu.lowering_config<{{
    mma_kind = #iree_gpu.{layout}<{intrinsic}>, promote_operands = [0, 1],
    workgroup = {workgroup}, subgroup = {subgroup}, reduction = {reduction}}}>,
  translation_info = #iree_codegen.translation_info<
    pipeline = #iree_gpu.pipeline<TileAndFuse> workgroup_size = [64, 1, 1] subgroup_size = 64>>
func.func @matmul(%a: {a}, %b: {b}) -> {d} {{
  %zeros = arith.constant dense<{zero}> : {d}
  %d = linalg.{operation} {{compilation_info = #info}}
    ins(%a, %b : {a}, {b}) outs(%zeros : {d}) -> {d}
  return %d : {d}
}}
"""


def tensor(shape, kind):
    return f"tensor<{'x'.join(map(str, shape))}x{IREE_TYPES.get(kind, kind)}>"


def slow(*values):
    return pytest.param(*values, marks=pytest.mark.postsubmit)


@pytest.mark.parametrize(
    ("target", "intrinsic", "kind", "opcode"),
    [
        ("gfx942", "VDMFMA_F32_8x16x64x2_BF16", "bf16", "smfmac_f32_16x16x32_bf16"),
        slow("gfx942", "VDMFMA_I32_8x16x128x2_I8", "i8", "smfmac_i32_16x16x64_i8"),
        slow("gfx942", "VDMFMA_F32_8x16x128x2_F8E4M3FNUZ", "fp8uz", "smfmac_f32_16x16x64_fp8_fp8"),
        slow("gfx942", "MFMA_F32_32x32x4x2B_F16", "f16", "mfma_f32_32x32x4_2b_f16"),
        slow("gfx942", "MFMA_I32_16x16x4x4B_I8", "i8", "mfma_i32_16x16x4_4b_i8"),
        slow("gfx90a", "MFMA_F32_4x4x1x16B_F32", "f32", "mfma_f32_4x4x1f32"),
        slow("gfx942", "MFMA_F64_4x4x4x4B_F64", "f64", "mfma_f64_4x4x4_4b_f64"),
    ],
)
def test_matmul(tmp_path, target, intrinsic, kind, opcode):
    m, n, k, blocks = map(int, re.search(r"(\d+)x(\d+)x(\d+)x(\d+)", intrinsic).groups())
    is_sparse, result = intrinsic.startswith("V"), intrinsic.split("_")[1].lower()
    batch, depth = [] if is_sparse else [blocks], 4 * k
    shapes = (*batch, m, depth), (*batch, depth, n), (*batch, m, n)
    source = MATMUL.format(
        layout="virtual_mma_layout" if is_sparse else "mma_layout",
        intrinsic=intrinsic,
        operation="batch_matmul" if batch else "matmul",
        workgroup=[*shapes[2], 0],
        subgroup=[1] * len(shapes[2]) + [0],
        reduction=[0] * len(shapes[2]) + [1],
        a=tensor(shapes[0], kind),
        b=tensor(shapes[1], kind),
        d=tensor(shapes[2], result),
        zero=0 if result == "i32" else 0.0,
    )
    flags = ["--iree-hal-target-device=hip", f"--iree-rocm-target={target}"]
    flags += [
        "--iree-input-demote-f64-to-f32=false",
        f"--iree-hal-dump-executable-files-to={tmp_path}",
    ]
    compiler.compile_str(source, extra_args=flags)
    (listing,), (code_object,) = tmp_path.glob("*.rocmasm"), tmp_path.glob("*.hsaco")
    assert f"v_{opcode} " in listing.read_text()

    random, gpu = np.random.default_rng(0), device(target)
    a, b = (encode(random.integers(-6, 7, shape), kind) for shape in shapes[:2])
    sources = [gpu.to_device(codes.astype(f"u{width(kind) // 8}")) for codes in (a, b)]
    d = gpu.zeros(shapes[2], FLOATS.get(result, np.int32))
    name = re.search(r"\.amdhsa_kernel (\S+)", listing.read_text())[1]
    gpu.load(code_object)[name].launch(grid=1, block=64, args=(*sources, d))
    assert_array_equal(d.numpy(), decode(a, kind) @ decode(b, kind))

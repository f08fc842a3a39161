"""Matrix products, convolutions and attention. Aligned sizes reach the matrix cores."""

import ml_dtypes
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import DTypeLike

from pytest_rocemu.workloads.iree.elementwise import KEEP_F64
from pytest_rocemu.workloads.iree.reductions import softmax_of
from pytest_rocemu.workloads.iree.workload import (
    BF16,
    Array,
    Gpu,
    Shape,
    element,
    variants,
    wide,
    workload,
)

ACCUMULATED = 1e-4
"""The tolerance for a few hundred products, summed in f32 in any order."""


def _contract(gpu: Gpu, operation: str, a: Array, b: Array, exact: Array) -> None:
    """Check a named linalg operation that accumulates onto zeros."""
    kind = {"int8": np.int32, "float64": np.float64}.get(a.dtype.name, np.float32)
    is_integer = kind is np.int32
    body = f"""
        %zero = arith.constant {"0" if is_integer else "0.0"} : {element(kind)}
        %empty = tensor.empty() : $r
        %zeros = linalg.fill ins(%zero : {element(kind)}) outs(%empty : $r) -> $r
        %r = linalg.{operation} ins(%a, %b : $a, $b) outs(%zeros : $r) -> $r"""
    tolerance = ACCUMULATED if kind is np.float32 else None
    gpu.check(body, exact.astype(kind), a=a, b=b, tolerance=tolerance, flags=KEEP_F64)


def _operand(gpu: Gpu, shape: Shape, dtype: DTypeLike) -> Array:
    return gpu.integers(shape, -128, 128, dtype) if dtype is np.int8 else gpu.normal(shape, dtype)


@variants(
    f64=(np.float64, 64, 64, 64),
    f32=(np.float32, 64, 96, 128),
    f16=(np.float16, 128, 128, 256),
    bf16=(BF16, 64, 128, 128),
    i8=(np.int8, 128, 64, 256),
    f8e4m3=(ml_dtypes.float8_e4m3fn, 64, 64, 256),
    f8e5m2=(ml_dtypes.float8_e5m2, 64, 64, 256),
    f8e4m3fnuz=(ml_dtypes.float8_e4m3fnuz, 64, 64, 256),
    f8e5m2fnuz=(ml_dtypes.float8_e5m2fnuz, 64, 64, 256),
    ragged_f32=(np.float32, 33, 47, 29),
    ragged_f16=(np.float16, 50, 70, 90),
    ragged_i8=(np.int8, 21, 35, 67),
    skinny_f16=(np.float16, 1, 96, 512),
)
def matmul(gpu: Gpu, dtype: DTypeLike, m: int, n: int, k: int) -> None:
    a, b = _operand(gpu, (m, k), dtype), _operand(gpu, (k, n), dtype)
    _contract(gpu, "matmul", a, b, wide(a) @ wide(b))


@workload
def matmul_transposed_f16(gpu: Gpu) -> None:
    a, b = gpu.normal((64, 256), np.float16), gpu.normal((128, 256), np.float16)
    operation = """matmul indexing_maps = [affine_map<(m, n, k) -> (m, k)>,
        affine_map<(m, n, k) -> (n, k)>, affine_map<(m, n, k) -> (m, n)>]"""
    _contract(gpu, operation, a, b, wide(a) @ wide(b).T)


@workload
def batch_matmul_f16(gpu: Gpu) -> None:
    a, b = gpu.normal((3, 32, 64), np.float16), gpu.normal((3, 64, 48), np.float16)
    _contract(gpu, "batch_matmul", a, b, wide(a) @ wide(b))


@workload
def matvec_f32(gpu: Gpu) -> None:
    a, b = gpu.normal((48, 512)), gpu.normal(512)
    _contract(gpu, "matvec", a, b, wide(a) @ wide(b))


@workload
def dynamic_matmul(gpu: Gpu) -> None:
    body = "%r = linalg.matmul ins(%a, %b : $a, $b) outs(%c : $c) -> $r"
    for m, n, k in ((1, 1, 1), (19, 70, 45)):
        a, b, c = gpu.normal((m, k)), gpu.normal((k, n)), gpu.normal((m, n))
        gpu.check(body, a @ b + c, a=a, b=b, c=c, dynamic=True, tolerance=ACCUMULATED)


@workload
def matvec_grouped_i4(gpu: Gpu) -> None:
    weights = gpu.integers((32, 4, 64), -8, 8, ml_dtypes.int4)
    scales, x = gpu.normal((32, 4)), gpu.normal((4, 64))
    body = """
        %zeros = arith.constant dense<0.0> : $r
        %r = linalg.generic {
            indexing_maps = [affine_map<(n, g, k) -> (n, g, k)>, affine_map<(n, g, k) -> (n, g)>,
                             affine_map<(n, g, k) -> (g, k)>, affine_map<(n, g, k) -> (n)>],
            iterator_types = ["parallel", "reduction", "reduction"]}
            ins(%weights, %scales, %x : $weights, $scales, $x) outs(%zeros : $r) {
        ^bb0(%packed: i4, %scale: f32, %value: f32, %sum: f32):
          %level = arith.sitofp %packed : i4 to f32
          %weight = arith.mulf %level, %scale : f32
          %product = arith.mulf %weight, %value : f32
          %total = arith.addf %sum, %product : f32
          linalg.yield %total : f32
        } -> $r"""
    exact = np.einsum("ngk,ng,gk->n", wide(weights), scales, x).astype(np.float32)
    gpu.check(body, exact, weights=weights, scales=scales, x=x, tolerance=ACCUMULATED)


@variants(
    f32=(np.float32, 5, 7, 1),
    f16=(np.float16, 32, 32, 1),
    i8=(np.int8, 32, 16, 1),
    strided=(np.float32, 3, 16, 2),
)
def convolution(gpu: Gpu, dtype: DTypeLike, channels: int, filters: int, stride: int) -> None:
    side = 15 * stride + 3
    a = _operand(gpu, (1, side, side, channels), dtype)
    b = _operand(gpu, (3, 3, channels, filters), dtype)
    windows = sliding_window_view(wide(a), (3, 3), (1, 2))[:, ::stride, ::stride]
    operation = f"conv_2d_nhwc_hwcf {{strides = dense<{stride}> : tensor<2xi64>}}"
    _contract(gpu, operation, a, b, np.einsum("nyxchw,hwcf->nyxf", windows, wide(b)))


@workload
def convolution_nchw(gpu: Gpu) -> None:
    a, b = gpu.normal((2, 4, 10, 10)), gpu.normal((6, 4, 3, 3))
    windows = sliding_window_view(wide(a), (3, 3), (2, 3))
    _contract(gpu, "conv_2d_nchw_fchw", a, b, np.einsum("ncyxhw,fchw->nfyx", windows, b))


@workload
def convolution_depthwise(gpu: Gpu) -> None:
    a, b = gpu.normal((1, 10, 10, 16)), gpu.normal((3, 3, 16))
    windows = sliding_window_view(wide(a), (3, 3), (1, 2))
    _contract(gpu, "depthwise_conv_2d_nhwc_hwc", a, b, np.einsum("nyxchw,hwc->nyxc", windows, b))


@variants(
    f16=(np.float16, 64, False),
    f32=(np.float32, 32, False),
    causal_f16=(np.float16, 64, True),
    decode_f16=(np.float16, 1, False),
)
def attention(gpu: Gpu, dtype: DTypeLike, queries: int, causal: bool) -> None:
    q, k, v = (gpu.normal((2, rows, 64), dtype) for rows in (queries, 64, 64))
    scores = wide(q) @ wide(k).swapaxes(1, 2) / 8
    inputs, indices = {"q": q, "k": k, "v": v}, ["b, m, d", "b, n, d", "b, n, e", "", "b, m, e"]
    if causal:
        inputs["mask"] = np.triu(np.full(scores.shape, -1e4, dtype), 1)
        scores += inputs["mask"]
        indices.insert(-1, "b, m, n")
    maps = ", ".join(f"affine_map<(b, m, d, n, e) -> ({names})>" for names in indices)
    body = f"""
        %scale = arith.constant 0.125 : {element(dtype)}
        %empty = tensor.empty() : $r
        %r = "iree_linalg_ext.attention"(%q, %k, %v, %scale, {"%mask, " * causal}%empty)
            <{{indexing_maps = [{maps}]}}> ({{
        ^bb0(%score: f32):
          iree_linalg_ext.yield %score : f32
        }}) : ($q, $k, $v, {element(dtype)}, {"$mask, " * causal}$r) -> $r"""
    expected = (softmax_of(scores) @ wide(v)).astype(dtype)
    tolerance = ACCUMULATED if dtype is np.float32 else 5e-3
    gpu.check(body, expected, tolerance=tolerance, dynamic=False, flags=(), **inputs)

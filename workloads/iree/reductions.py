"""Reductions, and what is built from them: softmax, norms, pooling, scans and sorts."""

import numpy as np
from numpy.typing import DTypeLike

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


def softmax_of(values: Array) -> Array:
    weights = np.exp(values - values.max(-1, keepdims=True))
    return weights / weights.sum(-1, keepdims=True)


def _reduce(operation: str, start: str, axes: tuple[int, ...], dtype: DTypeLike) -> str:
    scalar = f"tensor<{element(dtype)}>"
    return f"""
        %start = stablehlo.constant dense<{start}> : {scalar}
        %r = stablehlo.reduce(%a init: %start) applies stablehlo.{operation}
            across dimensions = {list(axes)} : ($a, {scalar}) -> $r"""


@variants(
    rows=((24, 1024), (1,)),
    columns=((200, 96), (0,)),
    ragged=((7, 333), (1,)),
    everything=((64, 256), (0, 1)),
)
def sum(gpu: Gpu, shape: Shape, axes: tuple[int, ...]) -> None:
    a = gpu.integers(shape, -100, 100, np.float32)  # Whole numbers add exactly in any order.
    gpu.check(_reduce("add", "0.0", axes, a.dtype), a.sum(axes), a=a, tolerance=0)


@variants(f16=(np.float16, "-100.0"), i32=(np.int32, "-1000"), i64=(np.int64, "-1000"))
def maximum(gpu: Gpu, dtype: DTypeLike, start: str) -> None:
    a = (gpu.normal((16, 512)) * 20).astype(dtype)
    gpu.check(_reduce("maximum", start, (1,), dtype), a.max(1), a=a, tolerance=0)


@workload
def dynamic_sum(gpu: Gpu) -> None:
    for shape in ((1, 1), (5, 700), (70, 9)):
        a = gpu.integers(shape, -1000, 1000)
        gpu.check(_reduce("add", "0", (1,), a.dtype), a.sum(1, np.int32), a=a, dynamic=True)


@workload
def argmax(gpu: Gpu) -> None:
    a = gpu.normal((6, 512))
    body = """
        %low = arith.constant dense<0xFF800000> : $r
        %none = arith.constant dense<0> : $s
        %r, %s = linalg.generic {
            indexing_maps = [affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (i)>,
                             affine_map<(i, j) -> (i)>],
            iterator_types = ["parallel", "reduction"]} ins(%a : $a) outs(%low, %none : $r, $s) {
        ^bb0(%x: f32, %best: f32, %place: i32):
          %j = linalg.index 1 : index
          %here = arith.index_cast %j : index to i32
          %larger = arith.maximumf %x, %best : f32
          %wins = arith.cmpf ogt, %x, %best : f32
          %chosen = arith.select %wins, %here, %place : i32
          linalg.yield %larger, %chosen : f32, i32
        } -> ($r, $s)"""
    gpu.check(body, a.max(1), a.argmax(1).astype(np.int32), a=a, tolerance=0)


_SOFTMAX = "%r = linalg.softmax dimension(1) ins(%a : $a) outs(%empty : $a) -> $a"


@variants(
    f32=(np.float32, (12, 1024)),
    f16=(np.float16, (8, 256)),
    bf16=(BF16, (8, 64)),
    ragged=(np.float32, (5, 77)),
)
def softmax(gpu: Gpu, dtype: DTypeLike, shape: Shape) -> None:
    a = (gpu.normal(shape) * 3).astype(dtype)
    gpu.check(f"%empty = tensor.empty() : $a {_SOFTMAX}", softmax_of(wide(a)).astype(dtype), a=a)


@workload
def dynamic_softmax(gpu: Gpu) -> None:
    body = f"""
        %first = arith.constant 0 : index
        %second = arith.constant 1 : index
        %rows = tensor.dim %a, %first : $a
        %columns = tensor.dim %a, %second : $a
        %empty = tensor.empty(%rows, %columns) : $a
        {_SOFTMAX}"""
    for shape in ((2, 3), (9, 300)):
        a = gpu.normal(shape)
        gpu.check(body, softmax_of(a), a=a, dynamic=True)


@workload
def rms_norm(gpu: Gpu) -> None:
    a = gpu.normal((10, 768))
    body = """
        %zero = stablehlo.constant dense<0.0> : tensor<f32>
        %width = stablehlo.constant dense<768.0> : tensor<10xf32>
        %squares = stablehlo.multiply %a, %a : $a
        %sums = stablehlo.reduce(%squares init: %zero) applies stablehlo.add
            across dimensions = [1] : ($a, tensor<f32>) -> tensor<10xf32>
        %means = stablehlo.divide %sums, %width : tensor<10xf32>
        %scales = stablehlo.rsqrt %means : tensor<10xf32>
        %spread = stablehlo.broadcast_in_dim %scales, dims = [0] : (tensor<10xf32>) -> $a
        %r = stablehlo.multiply %a, %spread : $a"""
    gpu.check(body, a / np.sqrt((a * a).mean(1, keepdims=True)), a=a)


@workload
def max_pool(gpu: Gpu) -> None:
    a = gpu.normal((2, 12, 12, 8))
    body = """
        %window = tensor.empty() : tensor<2x2xf32>
        %low = arith.constant dense<-1000.0> : $r
        %r = linalg.pooling_nhwc_max {strides = dense<2> : tensor<2xi64>}
            ins(%a, %window : $a, tensor<2x2xf32>) outs(%low : $r) -> $r"""
    gpu.check(body, a.reshape(2, 6, 2, 6, 2, 8).max((2, 4)), a=a, tolerance=0)


@variants(f32=(np.float32, "addf", 1), i32=(np.int32, "addi", 1), columns=(np.int32, "addi", 0))
def scan(gpu: Gpu, dtype: DTypeLike, add: str, axis: int) -> None:
    a, scalar = gpu.integers((20, 128), -50, 50, dtype), element(dtype)
    body = f"""
        %sums = tensor.empty() : $r
        %r, %s = iree_linalg_ext.scan dimension({axis}) inclusive(true)
            ins(%a : $a) outs(%sums, %zeros : $r, $s) {{
        ^bb0(%x: {scalar}, %y: {scalar}):
          %sum = arith.{add} %x, %y : {scalar}
          iree_linalg_ext.yield %sum : {scalar}
        }} -> $r, $s"""
    totals = a.sum(axis, dtype)
    gpu.check(body, a.cumsum(axis, dtype), totals, a=a, zeros=np.zeros_like(totals), tolerance=0)


@variants(f32=(np.float32,), i32=(np.int32,))
def sort_with_payload(gpu: Gpu, dtype: DTypeLike) -> None:
    keys = gpu.rng.permutation(6 * 40).reshape(6, 40).astype(dtype)
    payload, key = gpu.integers(keys.shape, 0, 1000), f"tensor<{element(dtype)}>"
    body = f"""
        %r, %s = "stablehlo.sort"(%keys, %payload) ({{
        ^bb0(%x: {key}, %y: {key}, %p: tensor<i32>, %q: tensor<i32>):
          %before = stablehlo.compare LT, %x, %y : ({key}, {key}) -> tensor<i1>
          stablehlo.return %before : tensor<i1>
        }}) {{dimension = 1 : i64}} : ($keys, $payload) -> ($r, $s)"""
    moved = np.take_along_axis(payload, keys.argsort(1), 1)
    gpu.check(body, np.sort(keys, 1), moved, keys=keys, payload=payload, tolerance=0)

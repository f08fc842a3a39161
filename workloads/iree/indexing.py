"""Operations that only move elements, so their results are exact."""

import numpy as np
from numpy.typing import DTypeLike

from pytest_rocemu.workloads.iree.workload import Gpu, element, variants, workload


@variants(f32=(np.float32, (96, 64)), f16=(np.float16, (64, 128)), ragged_i8=(np.int8, (37, 21)))
def transpose(gpu: Gpu, dtype: DTypeLike, shape: tuple[int, int]) -> None:
    a = gpu.integers(shape, -128, 128, dtype)
    gpu.check("%r = stablehlo.transpose %a, dims = [1, 0] : ($a) -> $r", a.T, a=a, tolerance=0)


@workload
def reverse_and_stride(gpu: Gpu) -> None:
    a = gpu.integers((30, 50), 0, 1 << 30)
    body = """
        %r = stablehlo.reverse %a, dims = [1] : $a
        %s = stablehlo.slice %a [1:30:2, 3:50:5] : ($a) -> $s"""
    gpu.check(body, a[:, ::-1], a[1::2, 3::5], a=a)


@workload
def pad_and_concatenate(gpu: Gpu) -> None:
    a, b = gpu.integers((9, 13), 1, 100), gpu.integers((9, 6), 1, 100)
    body = """
        %fill = stablehlo.constant dense<-1> : tensor<i32>
        %r = stablehlo.pad %a, %fill, low = [1, 2], high = [3, 4], interior = [0, 0]
            : ($a, tensor<i32>) -> $r
        %s = stablehlo.concatenate %a, %b, dim = 1 : ($a, $b) -> $s"""
    gpu.check(body, np.pad(a, ((1, 3), (2, 4)), constant_values=-1), np.hstack([a, b]), a=a, b=b)


@workload
def pack_tiles(gpu: Gpu) -> None:
    a = gpu.integers((32, 48), 0, 1 << 30)
    body = """
        %empty = tensor.empty() : $r
        %r = linalg.pack %a inner_dims_pos = [0, 1] inner_tiles = [8, 4] into %empty : $a -> $r"""
    gpu.check(body, a.reshape(4, 8, 12, 4).swapaxes(1, 2), a=a)


@variants(f32=(np.float32,), f16=(np.float16,))
def gather_rows(gpu: Gpu, dtype: DTypeLike) -> None:
    table, rows = gpu.normal((100, 48), dtype), gpu.integers(33, 0, 100)
    body = """
        %empty = tensor.empty() : $r
        %r = iree_linalg_ext.gather dimension_map = [0]
            ins(%table, %rows : $table, $rows) outs(%empty : $r) -> $r"""
    gpu.check(body, table[rows], table=table, rows=rows, tolerance=0)


@workload
def dynamic_gather(gpu: Gpu) -> None:
    body = """
        %r = linalg.map ins(%places : $places) outs(%places : $places) (%place: i32, %old: i32) {
          %index = arith.index_cast %place : i32 to index
          %value = tensor.extract %table[%index] : $table
          linalg.yield %value : i32
        }"""
    for size, count in ((1, 3), (500, 131)):
        table, places = gpu.integers(size, 0, 1 << 30), gpu.integers(count, 0, size)
        gpu.check(body, table[places], table=table, places=places, dynamic=True)


@variants(distinct_rows=(np.float32, "addf", True), repeated_rows=(np.int32, "addi", False))
def scatter_add(gpu: Gpu, dtype: DTypeLike, add: str, unique: bool) -> None:
    table, updates = gpu.integers((40, 24), -99, 99, dtype), gpu.integers((30, 24), -99, 99, dtype)
    rows, scalar = gpu.rng.choice(40, 30, replace=not unique).astype(np.int32), element(dtype)
    body = f"""
        %r = iree_linalg_ext.scatter dimension_map = [0] unique_indices({str(unique).lower()})
            ins(%updates, %rows : $updates, $rows) outs(%table : $table) {{
        ^bb0(%new: {scalar}, %old: {scalar}):
          %sum = arith.{add} %new, %old : {scalar}
          iree_linalg_ext.yield %sum : {scalar}
        }} -> $r"""
    expected = table.copy()
    np.add.at(expected, rows, updates)
    gpu.check(body, expected, table=table, updates=updates, rows=rows, tolerance=0)

"""Matrix products through pointers: plain, split along K, and block-scaled."""

from typing import Any

import numpy as np
import triton
import triton.language as tl

from pytest_rocemu import Device

Tile = tuple[int, int, int]
SCALE_BLOCK = tl.constexpr(32)


@triton.jit
def matmul_kernel(
    a, b, c, M, N, K, TILE_M: tl.constexpr, TILE_N: tl.constexpr, TILE_K: tl.constexpr,
    SPLITS: tl.constexpr,
):  # fmt: skip
    rows = tl.program_id(0) * TILE_M + tl.arange(0, TILE_M)[:, None]
    columns = tl.program_id(1) * TILE_N + tl.arange(0, TILE_N)[None, :]
    total = tl.zeros((TILE_M, TILE_N), tl.float32)
    for start in range(tl.program_id(2) * TILE_K, K, SPLITS * TILE_K):
        k = start + tl.arange(0, TILE_K)
        left = tl.load(a + rows * K + k[None, :], (rows < M) & (k[None, :] < K), 0.0)
        right = tl.load(b + k[:, None] * N + columns, (k[:, None] < K) & (columns < N), 0.0)
        total = tl.dot(left, right, total)
    inside = (rows < M) & (columns < N)
    if SPLITS == 1:
        tl.store(c + rows * N + columns, total, inside)
    else:
        tl.atomic_add(c + rows * N + columns, total, inside)


@triton.jit
def load_strip(matrix, rows, width, step, STEP: tl.constexpr):
    return tl.load(matrix + rows[:, None] * width + step * STEP + tl.arange(0, STEP)[None, :])


@triton.jit
def scaled_matmul_kernel(
    a, a_scales, b, b_scales, c, N, K, FORMAT: tl.constexpr, TILE: tl.constexpr,
    TILE_K: tl.constexpr,
):  # fmt: skip
    PER_BYTE: tl.constexpr = 2 if FORMAT == "e2m1" else 1
    rows = tl.program_id(0) * TILE + tl.arange(0, TILE)
    columns = tl.program_id(1) * TILE + tl.arange(0, TILE)
    total = tl.zeros((TILE, TILE), tl.float32)
    for step in range(K // TILE_K):
        total = tl.dot_scaled(
            load_strip(a, rows, K // PER_BYTE, step, TILE_K // PER_BYTE),
            load_strip(a_scales, rows, K // SCALE_BLOCK, step, TILE_K // SCALE_BLOCK),
            FORMAT,
            load_strip(b, columns, K // PER_BYTE, step, TILE_K // PER_BYTE).T,
            load_strip(b_scales, columns, K // SCALE_BLOCK, step, TILE_K // SCALE_BLOCK),
            FORMAT,
            total,
        )
    tl.store(c + rows[:, None] * N + columns[None, :], total)


def launch_matmul(a: Any, b: Any, c: Any, tile: Tile, splits: int = 1, **options: Any) -> None:
    """On buffers or tensors. With several `splits`, the product is added to `c`."""
    (m, k), (_, n) = a.shape, b.shape
    grid = (triton.cdiv(m, tile[0]), triton.cdiv(n, tile[1]), splits)
    matmul_kernel[grid](a, b, c, m, n, k, *tile, splits, **options)


def matmul(
    device: Device, a: np.ndarray, b: np.ndarray, tile: Tile = (64, 64, 32), splits: int = 1
) -> np.ndarray:
    c = device.zeros((len(a), b.shape[1]))
    launch_matmul(device.to_device(a), device.to_device(b), c, tile, splits)
    return c.numpy()


def scaled_matmul(
    device: Device, a: np.ndarray, a_scales: np.ndarray, b: np.ndarray, b_scales: np.ndarray,
    element_format: str,
) -> np.ndarray:  # fmt: skip
    """`a` times the transpose of `b`, in an MX format. All four arrays are of bytes."""
    tile, tile_k = 32, 128
    m, n, k = len(a), len(b), a_scales.shape[1] * SCALE_BLOCK.value
    c = device.empty((m, n))
    inputs = map(device.to_device, (a, a_scales, b, b_scales))
    scaled_matmul_kernel[m // tile, n // tile](*inputs, c, n, k, element_format, tile, tile_k)
    return c.numpy()

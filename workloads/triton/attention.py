"""Flash attention: the softmax is kept up to date as tiles of keys and values stream past."""

import math

import numpy as np
import triton
import triton.language as tl

from pytest_rocemu import Device

TILE_QUERIES, TILE_KEYS = 64, 32


@triton.jit
def attention_kernel(
    q, k, v, out, length, scale, WIDTH: tl.constexpr, CAUSAL: tl.constexpr,
    TILE_QUERIES: tl.constexpr, TILE_KEYS: tl.constexpr,
):  # fmt: skip
    first = tl.program_id(0) * TILE_QUERIES
    head = tl.program_id(1) * length * WIDTH + tl.arange(0, WIDTH)[None, :]
    rows = first + tl.arange(0, TILE_QUERIES)[:, None]
    queries = tl.load(q + head + rows * WIDTH, rows < length, 0.0)
    highest = tl.full((TILE_QUERIES,), float("-inf"), tl.float32)
    weight_sum = tl.zeros((TILE_QUERIES,), tl.float32)
    total = tl.zeros((TILE_QUERIES, WIDTH), tl.float32)
    end = tl.minimum(first + TILE_QUERIES, length) if CAUSAL else length
    for start in range(0, end, TILE_KEYS):
        places = start + tl.arange(0, TILE_KEYS)
        offsets, exists = head + places[:, None] * WIDTH, places[:, None] < length
        scores = tl.dot(queries, tl.load(k + offsets, exists, 0.0).T) * scale
        visible = places[None, :] < length
        if CAUSAL:
            visible = visible & (places[None, :] <= rows)
        scores = tl.where(visible, scores, float("-inf"))
        new_highest = tl.maximum(highest, tl.max(scores, 1))
        weights = tl.exp2(scores - new_highest[:, None])
        decay = tl.exp2(highest - new_highest)
        values = tl.load(v + offsets, exists, 0.0)
        total = tl.dot(weights.to(values.dtype), values, total * decay[:, None])
        weight_sum = weight_sum * decay + tl.sum(weights, 1)
        highest = new_highest
    tl.store(out + head + rows * WIDTH, total / weight_sum[:, None], rows < length)


def attention(
    device: Device, q: np.ndarray, k: np.ndarray, v: np.ndarray, *, causal: bool
) -> np.ndarray:
    """Each array's shape is (heads, length, width)."""
    heads, length, width = q.shape
    out = device.empty(q.shape, q.dtype)
    scale = math.log2(math.e) / math.sqrt(width)
    attention_kernel[triton.cdiv(length, TILE_QUERIES), heads](
        *map(device.to_device, (q, k, v)),
        out,
        length,
        scale,
        width,
        causal,
        TILE_QUERIES,
        TILE_KEYS,
    )
    return out.numpy()

"""An attention kernel that had no say in which handlers come with the package."""

import triton
import triton.language as tl


@triton.jit
def sloped_attention(q, k, v, out, slope, LENGTH: tl.constexpr, WIDTH: tl.constexpr):
    rows = tl.program_id(0) * 64 + tl.arange(0, 64)
    columns = tl.arange(0, WIDTH)
    queries = tl.load(q + rows[:, None] * WIDTH + columns)
    peak, mass = tl.full((64,), -1e30, tl.float32), tl.zeros((64,), tl.float32)
    mixed = tl.zeros((64, WIDTH), tl.float32)
    for first in range(0, LENGTH, 64):
        places = first + tl.arange(0, 64)
        keys = tl.load(k + places * WIDTH + columns[:, None])
        scores = tl.dot(queries, keys) / 8 - slope * tl.abs(rows[:, None] - places)
        new_peak = tl.maximum(peak, tl.max(scores, 1))
        weights, fade = tl.exp(scores - new_peak[:, None]), tl.exp(peak - new_peak)
        values = tl.load(v + places[:, None] * WIDTH + columns)
        mixed = mixed * fade[:, None] + tl.dot(weights.to(tl.float16), values)
        peak, mass = new_peak, mass * fade + tl.sum(weights, 1)
    tl.store(out + rows[:, None] * WIDTH + columns, mixed / mass[:, None])

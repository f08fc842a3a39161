"""Kernels in which every element stands alone."""

import numpy as np
import triton
import triton.language as tl

from pytest_rocemu import Device

BLOCK = 1024


@triton.jit
def add_kernel(x, y, out, count, BLOCK: tl.constexpr):
    index = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    inside = index < count
    tl.store(out + index, tl.load(x + index, inside) + tl.load(y + index, inside), inside)


@triton.jit
def silu_kernel(x, out, count, BLOCK: tl.constexpr):
    index = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    inside = index < count
    value = tl.load(x + index, inside).to(tl.float32)
    tl.store(out + index, value * tl.sigmoid(value), inside)


def add(device: Device, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    out = device.empty(x.shape, x.dtype)
    grid = (triton.cdiv(x.size, BLOCK),)
    add_kernel[grid](device.to_device(x), device.to_device(y), out, x.size, BLOCK)
    return out.numpy()


def silu(device: Device, x: np.ndarray) -> np.ndarray:
    out = device.empty(x.shape, x.dtype)
    silu_kernel[(triton.cdiv(x.size, BLOCK),)](device.to_device(x), out, x.size, BLOCK)
    return out.numpy()

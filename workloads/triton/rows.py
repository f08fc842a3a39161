"""Kernels that reduce or scan the rows of a matrix, with one program for each row."""

from typing import Any

import numpy as np
import triton
import triton.language as tl

from pytest_rocemu import Device

EPSILON = tl.constexpr(1e-5)


@triton.jit
def load_row(matrix, width, BLOCK: tl.constexpr, other):
    column = tl.arange(0, BLOCK)
    return tl.load(matrix + tl.program_id(0) * width + column, column < width, other).to(tl.float32)


@triton.jit
def load_vector(vector, width, BLOCK: tl.constexpr):
    column = tl.arange(0, BLOCK)
    return tl.load(vector + column, column < width).to(tl.float32)


@triton.jit
def store_row(matrix, width, row):
    column = tl.arange(0, row.shape[0])
    tl.store(matrix + tl.program_id(0) * width + column, row, column < width)


@triton.jit
def softmax_kernel(x, out, width, BLOCK: tl.constexpr):
    row = load_row(x, width, BLOCK, float("-inf"))
    weights = tl.exp(row - tl.max(row))
    store_row(out, width, weights / tl.sum(weights))


@triton.jit
def layer_norm_kernel(x, gain, bias, out, width, BLOCK: tl.constexpr):
    row = load_row(x, width, BLOCK, 0.0)
    centred = tl.where(tl.arange(0, BLOCK) < width, row - tl.sum(row) / width, 0.0)
    normed = centred / tl.sqrt(tl.sum(centred * centred) / width + EPSILON)
    store_row(
        out, width, normed * load_vector(gain, width, BLOCK) + load_vector(bias, width, BLOCK)
    )


@triton.jit
def rms_norm_kernel(x, gain, out, width, BLOCK: tl.constexpr):
    row = load_row(x, width, BLOCK, 0.0)
    normed = row * tl.rsqrt(tl.sum(row * row) / width + EPSILON)
    store_row(out, width, normed * load_vector(gain, width, BLOCK))


@triton.jit
def cumulative_sum_kernel(x, out, width, BLOCK: tl.constexpr):
    store_row(out, width, tl.cumsum(load_row(x, width, BLOCK, 0.0)))


@triton.jit
def compose(earlier_factor, earlier_term, factor, term):
    return earlier_factor * factor, earlier_term * factor + term


@triton.jit
def recurrence_kernel(factors, terms, out, width, BLOCK: tl.constexpr):
    steps = load_row(factors, width, BLOCK, 1.0), load_row(terms, width, BLOCK, 0.0)
    store_row(out, width, tl.associative_scan(steps, 0, compose)[1])


def softmax(device: Device, x: np.ndarray) -> np.ndarray:
    return _by_rows(device, softmax_kernel, x)


def layer_norm(device: Device, x: np.ndarray, gain: np.ndarray, bias: np.ndarray) -> np.ndarray:
    return _by_rows(device, layer_norm_kernel, x, gain, bias)


def rms_norm(device: Device, x: np.ndarray, gain: np.ndarray) -> np.ndarray:
    return _by_rows(device, rms_norm_kernel, x, gain)


def cumulative_sum(device: Device, x: np.ndarray) -> np.ndarray:
    return _by_rows(device, cumulative_sum_kernel, x)


def recurrence(device: Device, factors: np.ndarray, terms: np.ndarray) -> np.ndarray:
    """`out[i] = out[i - 1] * factors[i] + terms[i]` along each row."""
    return _by_rows(device, recurrence_kernel, factors, terms)


def _by_rows(device: Device, kernel: Any, x: np.ndarray, *others: np.ndarray) -> np.ndarray:
    height, width = x.shape
    out = device.empty(x.shape, x.dtype)
    inputs = map(device.to_device, (x, *others))
    kernel[(height,)](*inputs, out, width, triton.next_power_of_2(width))
    return out.numpy()

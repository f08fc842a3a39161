"""Inputs and references for `numerics.hip`. The references compute in double precision."""

import math
from typing import Any

import numpy as np
from ml_dtypes import bfloat16
from numpy.testing import assert_allclose, assert_array_equal
from numpy.typing import DTypeLike, NDArray

from pytest_rocemu.workloads.kernels.workload import Gpu, Source, blocks

HIP = Source("numerics.hip")


def _gemm(gpu: Gpu, name: str, element: DTypeLike, result: DTypeLike, tolerance: float) -> None:
    m, n, k = 37, 51, 43
    a, b = (gpu.rng.uniform(-128, 127, shape).astype(element) for shape in [(m, k), (k, n)])
    c = np.zeros((m, n), result)
    gpu.launch(name, (blocks(n, 16), blocks(m, 16)), (16, 16), a, b, c, m, n, k)
    expected = a.astype(np.float64) @ b.astype(np.float64)
    assert_allclose(c, expected, rtol=0, atol=tolerance * np.abs(expected).max())


def _softmax(scores: NDArray[Any]) -> NDArray[Any]:
    weights = np.exp(scores.astype(np.float64) - scores.max(axis=-1, keepdims=True))
    return weights / weights.sum(axis=-1, keepdims=True)


@HIP.workload
def gemm_f64(gpu: Gpu) -> None:
    _gemm(gpu, "gemm_f64", np.float64, np.float64, tolerance=1e-14)


@HIP.workload
def gemm_f32(gpu: Gpu) -> None:
    _gemm(gpu, "gemm_f32", np.float32, np.float32, tolerance=1e-6)


@HIP.workload
def gemm_f16(gpu: Gpu) -> None:
    _gemm(gpu, "gemm_f16", np.float16, np.float32, tolerance=1e-6)


@HIP.workload
def gemm_bf16(gpu: Gpu) -> None:
    _gemm(gpu, "gemm_bf16", bfloat16, np.float32, tolerance=1e-6)


@HIP.workload
def gemm_i8(gpu: Gpu) -> None:
    _gemm(gpu, "gemm_i8", np.int8, np.int32, tolerance=0)


@HIP.workload
def spmv(gpu: Gpu) -> None:
    rows, width = 41, 157
    density = np.linspace(0, 0.9, rows)[:, None]
    matrix = gpu.normal((rows, width), np.float64) * (gpu.rng.random((rows, width)) < density)
    starts = np.append(0, np.count_nonzero(matrix, axis=1).cumsum()).astype(np.int32)
    columns, values = matrix.nonzero()[1].astype(np.int32), matrix[matrix != 0]
    x, y = gpu.normal(width, np.float64), np.ones(rows)
    gpu.launch("spmv", blocks(rows * gpu.wave_size, 256), 256, starts, columns, values, x, y, rows)
    assert_allclose(y, matrix @ x, atol=1e-13, rtol=0)


@HIP.workload
def cholesky(gpu: Gpu) -> None:
    count, n = 2, 70
    factors = gpu.normal((count, n, n), np.float64)
    matrices = factors @ factors.mT + n * np.eye(n)
    expected = np.linalg.cholesky(matrices)
    gpu.launch("cholesky", count, n, matrices)
    assert_allclose(np.tril(matrices), expected, atol=1e-13, rtol=0)


@HIP.workload
def fft(gpu: Gpu) -> None:
    signals = gpu.normal((3, 512)).view(np.complex64)
    expected = np.fft.fft(signals.astype(np.complex128))
    gpu.launch("fft", 3, 128, signals, 8, shared=signals[0].nbytes)
    assert_allclose(signals, expected, atol=1e-4)


@HIP.workload
def softmax(gpu: Gpu) -> None:
    rows = 5 * gpu.normal((7, 333))
    expected = _softmax(rows)
    gpu.launch("softmax", 7, 128, rows, 333)
    assert_allclose(rows, expected, rtol=1e-5)


@HIP.workload
def layer_norm(gpu: Gpu) -> None:
    rows, gain = gpu.normal((5, 301), bfloat16), gpu.normal(301, bfloat16)
    x = rows.astype(np.float64)
    scale = gain.astype(np.float64) / np.sqrt(x.var(axis=1, keepdims=True) + 1e-3)
    expected = (x - x.mean(axis=1, keepdims=True)) * scale
    gpu.launch("layer_norm", 5, 128, rows, gain, 301, 1e-3)
    assert_allclose(rows.astype(np.float64), expected, rtol=2**-8, atol=1e-6)


@HIP.workload
def packed_relu(gpu: Gpu) -> None:
    x, weight, bias = gpu.normal((3, 2 * 333), np.float16)
    expected = np.maximum(x.astype(np.float64) * weight + bias, 0).astype(np.float16)
    gpu.launch("packed_relu", blocks(333, 128), 128, x, weight, bias, 333)
    assert_array_equal(x, expected)


@HIP.workload
def attention(gpu: Gpu) -> None:
    heads, length, width = shape = 3, 45, 8
    q, k, v = gpu.normal((3, *shape), np.float16)
    out = np.zeros(shape, np.float32)
    gpu.launch("attention", heads, length, q, k, v, out)
    scores = q.astype(np.float64) @ k.mT / math.sqrt(width)
    assert_allclose(out, _softmax(np.where(np.tri(length), scores, -np.inf)) @ v, atol=1e-5)


@HIP.workload
def nbody(gpu: Gpu) -> None:
    n, softening = 150, 0.01
    bodies = gpu.rng.random((n, 4), np.float32)
    accelerations = np.zeros((n, 3), np.float32)
    gpu.launch("nbody", blocks(n, 64), 64, bodies, accelerations, n, softening)
    offsets = bodies[None, :, :3].astype(np.float64) - bodies[:, None, :3]
    pull = bodies[:, 3] * ((offsets**2).sum(axis=2) + softening) ** -1.5
    assert_allclose(accelerations, np.einsum("ij,ijk->ik", pull, offsets), atol=1e-3)


@HIP.workload
def black_scholes(gpu: Gpu) -> None:
    n, rate, volatility = 777, 0.02, 0.3
    spot, strike, years = gpu.rng.uniform(0.25, 10, (3, n)).astype(np.float32)
    call = np.zeros(n, np.float32)
    gpu.launch("black_scholes", blocks(n, 256), 256, spot, strike, years, call, rate, volatility, n)
    cdf = np.vectorize(lambda x: math.erfc(-x / math.sqrt(2)) / 2)
    term = years.astype(np.float64)
    spread, discounted = volatility * np.sqrt(term), strike * np.exp(-rate * term)
    d = np.log(spot / discounted) / spread + spread / 2
    assert_allclose(call, spot * cdf(d) - discounted * cdf(d - spread), atol=1e-5)

"""Inputs and references for `memory.hip`."""

import numpy as np
from ml_dtypes import bfloat16
from numpy.lib.stride_tricks import sliding_window_view
from numpy.testing import assert_allclose, assert_array_equal

from pytest_rocemu.workloads.kernels.workload import Gpu, Source, blocks

HIP = Source("memory.hip")


@HIP.workload
def copy(gpu: Gpu) -> None:
    x = gpu.normal(10_003)
    out = np.zeros_like(x)
    gpu.launch("copy", 3, 256, x, out, x.size)
    assert_array_equal(out, x)


@HIP.workload
def daxpy(gpu: Gpu) -> None:
    x, y = gpu.normal((2, 1001), np.float64)
    expected = 0.3 * x + y
    gpu.launch("daxpy", blocks(x.size, 100), 100, 0.3, x, y, x.size)
    assert_allclose(y, expected, rtol=0, atol=1e-15)


@HIP.workload
def transpose(gpu: Gpu) -> None:
    x = gpu.integers((67, 45), np.int16)
    out = np.zeros((45, 67), np.int16)
    gpu.launch("transpose", (2, 3), (32, 8), x, out, *x.shape)
    assert_array_equal(out, x.T)


@HIP.workload
def embedding(gpu: Gpu) -> None:
    table = gpu.normal((50, 77), np.float16)
    tokens = gpu.integers(19, np.int64, below=50)
    out = np.zeros((19, 77), np.float16)
    gpu.launch("embedding", 19, 48, table, tokens, out, 77)
    assert_array_equal(out, table[tokens])


@HIP.workload
def grayscale(gpu: Gpu) -> None:
    rgb = gpu.integers((999, 3), np.uint8)
    gray = np.zeros(999, np.uint8)
    gpu.launch("grayscale", 1, 1024, rgb, gray, 999)
    assert_array_equal(gray, rgb @ np.array([77, 150, 29]) >> 8)


@HIP.workload
def laplacian(gpu: Gpu) -> None:
    x = gpu.normal((11, 13, 23))
    out = np.zeros_like(x)
    gpu.launch("laplacian", (3, 3, 3), (7, 5, 3), x, out, *reversed(x.shape))
    around = sum(np.roll(x, step, axis) for step in (-1, 1) for axis in range(3))
    assert_allclose(out, np.pad((around - 6 * x)[1:-1, 1:-1, 1:-1], 1), atol=1e-5)


@HIP.workload
def convolution(gpu: Gpu) -> None:
    image, weights = gpu.normal((29, 43)), gpu.normal((5, 5))
    out = np.zeros_like(image)
    gpu.module.variable("filter", np.float32, (5, 5)).copy_from(weights)
    gpu.launch("convolution", (3, 5), (16, 6), image, out, *image.shape, shared=20 * 10 * 4)
    windows = sliding_window_view(np.pad(image, 2), (5, 5))
    assert_allclose(out, np.einsum("yxij,ij->yx", windows, weights), atol=1e-5)


@HIP.workload
def life(gpu: Gpu) -> None:
    cells = gpu.integers((21, 37), np.uint8, below=2)
    for _ in range(3):
        out = np.zeros_like(cells)
        gpu.launch("life", (3, 3), (13, 7), cells, out, *cells.shape)
        around = sliding_window_view(np.pad(cells, 1, "wrap"), (3, 3)).sum((2, 3)) - cells
        assert_array_equal(out, (around == 3) | ((around == 2) & (cells == 1)))
        cells = out


@HIP.workload
def split_records(gpu: Gpu) -> None:
    n = 131
    fields = [("position", "f4", 3), ("charge", "i2"), ("spin", "i1"), ("mass", "f8")]
    particles = np.zeros(n, np.dtype(fields, align=True))
    particles["position"], particles["mass"] = gpu.normal((n, 3)), gpu.normal(n, np.float64)
    particles["charge"], particles["spin"] = gpu.integers(n, np.int16), gpu.integers(n, np.int8)
    x, moment, mass = np.zeros((3, n), np.float32), np.zeros(n, np.int32), np.zeros(n)
    gpu.launch("split_records", blocks(n, 64), 64, particles, x, moment, mass, n)
    assert_array_equal(x, particles["position"].T)
    assert_array_equal(moment, particles["charge"].astype(np.int32) * particles["spin"])
    assert_array_equal(mass, particles["mass"])


@HIP.workload
def quantize(gpu: Gpu) -> None:
    scale = np.float32(3 / 256)
    ties = (np.arange(-130, 130, dtype=np.float32) + 0.5) * scale
    x = np.concatenate([gpu.normal(501), ties])
    out = np.zeros(x.size, np.int8)
    gpu.launch("quantize", blocks(x.size, 128), 128, x, out, scale, x.size)
    assert_array_equal(out, np.rint(x / scale).clip(-128, 127))


@HIP.workload
def narrow(gpu: Gpu) -> None:
    edges = [0.0, -0.0, np.inf, -np.inf, 65504, 65520, 2**-24, 2**-25, 1 + 2**-11, 1 + 2**-8, 1e-40]
    spread = np.ldexp(gpu.normal(500), gpu.rng.integers(-28, 18, 500))
    x = np.concatenate([edges, spread]).astype(np.float32)
    outs = [np.zeros(x.size, dtype) for dtype in (np.float16, bfloat16, np.float64)]
    gpu.launch("narrow", blocks(x.size, 96), 96, x, *outs, x.size)
    with np.errstate(over="ignore"):
        for out in outs:
            bits = f"u{out.itemsize}"
            assert_array_equal(out.view(bits), x.astype(out.dtype).view(bits))

"""Inputs and references for `control.hip`."""

import zlib

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.testing import assert_array_equal

from pytest_rocemu.workloads.kernels.workload import Gpu, Source, blocks

HIP = Source("control.hip")


@HIP.workload
def mandelbrot(gpu: Gpu) -> None:
    height, width, pitch, limit = 35, 45, np.float32(0.06), 60
    steps = np.zeros((height, width), np.int32)
    gpu.launch("mandelbrot", (3, 4), (16, 9), steps, width, height, pitch, limit)
    rows, columns = np.indices(steps.shape, np.float32)
    re, im = columns * pitch - 2, rows * pitch - 1
    x, y, expected = np.zeros_like(re), np.zeros_like(im), np.zeros_like(steps)
    for _ in range(limit):
        inside = x * x + y * y <= 4
        expected += inside
        x, y = np.where(inside, [x * x - y * y + re, 2 * x * y + im], [x, y])
    assert_array_equal(steps, expected)


@HIP.workload
def modular_power(gpu: Gpu) -> None:
    n = 150
    bases, moduli = gpu.integers((2, n), np.uint32)
    exponents = gpu.integers(n, np.uint64) >> gpu.integers(n, np.uint64, below=64)
    expected = list(map(pow, bases.tolist(), exponents.tolist(), moduli.tolist()))
    gpu.launch("modular_power", blocks(n, 64), 64, bases, exponents, moduli, n)
    assert_array_equal(moduli, expected)


@HIP.workload
def lower_bound(gpu: Gpu) -> None:
    values = np.sort(gpu.integers(1237, np.int64))
    queries = np.concatenate([gpu.integers(300, np.int64), values[::12]])
    n = queries.size
    places = np.zeros(n, np.int32)
    gpu.launch("lower_bound", blocks(n, 128), 128, values, values.size, queries, places, n)
    assert_array_equal(places, np.searchsorted(values, queries))


@HIP.workload
def median_filter(gpu: Gpu) -> None:
    n, window = 203, 21
    x, out = gpu.normal(n + window - 1), np.zeros(n, np.float32)
    gpu.launch("median_filter", blocks(n, 128), 128, x, out, window, n)
    assert_array_equal(out, np.median(sliding_window_view(x, window), axis=1))


@HIP.workload
def recursive_sort(gpu: Gpu) -> None:
    rows, lengths = gpu.integers((2 * 70, 16), np.int32), gpu.integers(2 * 70, np.int32, below=17)
    expected = rows.copy()
    for row, length in zip(expected, lengths, strict=True):
        row[:length].sort()
    gpu.launch("recursive_sort", 2, 70, rows, lengths)
    assert_array_equal(rows, expected)


@HIP.workload
def interpreter(gpu: Gpu) -> None:
    shape = length, n = 12, 90
    opcodes, operands = gpu.integers(shape, np.uint8, below=4), gpu.integers(shape, np.uint32)
    values = gpu.integers(n, np.uint32)
    a = values.copy()
    for opcode, b in zip(opcodes, operands, strict=True):
        a = np.choose(opcode, [a + b, a * b, a << b % 32 | a >> -b % 32, a // (b % 7 + 1)])
    gpu.launch("interpreter", 1, n, opcodes, operands, values, length)
    assert_array_equal(values, a)


@HIP.workload
def crc32(gpu: Gpu) -> None:
    n = 99
    starts = np.append(0, gpu.integers(n, np.int32, below=60).cumsum()).astype(np.int32)
    text, checksums = gpu.integers(int(starts[-1]), np.uint8), np.zeros(n, np.uint32)
    gpu.launch("crc32", 3, n // 3, text, starts, checksums)
    expected = [zlib.crc32(message.tobytes()) for message in np.split(text, starts[1:-1])]
    assert_array_equal(checksums, expected)


@HIP.workload
def hamming_nearest(gpu: Gpu) -> None:
    codes, queries = gpu.integers(53, np.uint64), gpu.integers(130, np.uint64)
    nearest = np.zeros(130, np.int32)
    gpu.launch("hamming_nearest", 2, 65, codes, codes.size, queries, nearest)
    assert_array_equal(nearest, np.bitwise_count(queries[:, None] ^ codes).argmin(axis=1))


@HIP.workload
def allocate_ids(gpu: Gpu) -> None:
    batches = np.zeros((3, 150), np.int32)
    for ids in batches:
        gpu.launch("allocate_ids", 2, 75, ids)
    assert_array_equal(np.sort(batches).ravel(), 1000 + np.arange(batches.size))
    assert_array_equal(gpu.module.variable("launches", np.uint32, 1).numpy(), [3])

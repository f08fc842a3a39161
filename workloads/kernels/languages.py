"""Inputs and references for the kernels in OpenCL C, plain C and assembly."""

import functools

import numpy as np
from numpy.testing import assert_allclose, assert_array_equal

from pytest_rocemu.workloads.kernels.workload import Gpu, Source, blocks

SOURCES = OPENCL, C, ASSEMBLY = Source("opencl.cl"), Source("plain.c"), Source("horner.S")


@OPENCL.workload
def opencl_matvec(gpu: Gpu) -> None:
    matrix, x, y = gpu.normal((101, 36)), gpu.normal(36), np.zeros(101, np.float32)
    gpu.launch("matvec", blocks(101, 48), 48, matrix, x, y, 101, 36 // 4)
    assert_allclose(y, matrix.astype(np.float64) @ x, atol=1e-5)


@OPENCL.workload
def opencl_shortest_paths(gpu: Gpu) -> None:
    n = 23
    distances = gpu.integers((n, n), np.int32, below=1000)
    np.fill_diagonal(distances, 0)
    expected = distances.copy()
    for _ in range(n.bit_length()):
        expected = (expected[:, :, None] + expected).min(axis=1)
    for via in range(n):
        gpu.launch("relax_paths", (2, 3), (12, 9), distances, n, via)
    assert_array_equal(distances, expected)


@OPENCL.workload
def opencl_dot_product(gpu: Gpu) -> None:
    a, b = gpu.integers((2, 4099), np.int16)
    partial = np.zeros(5, np.int64)
    gpu.launch("dot_product", 5, 128, a, b, partial, a.size)
    assert_array_equal(partial.sum(), a.astype(np.int64) @ b)


@C.workload
def c_monte_carlo(gpu: Gpu) -> None:
    samples = 50
    states, hits = gpu.integers(3 * 50, np.uint64), np.zeros(3 * 50, np.uint32)
    state, expected = states.copy(), hits.copy()
    for _ in range(samples):
        state ^= state << 13
        state ^= state >> 7
        state ^= state << 17
        expected += (state >> 33) ** 2 + (state & 0x7FFFFFFF) ** 2 < 2**62
    gpu.launch("monte_carlo", 3, 50, states, hits, samples)
    assert_array_equal(states, state)
    assert_array_equal(hits, expected)


@C.workload
def c_edit_distance(gpu: Gpu) -> None:
    @functools.cache
    def distance(a: bytes, b: bytes) -> int:
        if not (a and b):
            return len(a + b)
        replaced = distance(a[1:], b[1:]) + (a[0] != b[0])
        return min(replaced, distance(a[1:], b) + 1, distance(a, b[1:]) + 1)

    query = b"GATTACACAT"
    words = [bytes(gpu.rng.choice(list(b"ACGT"), i % 16).tolist()) for i in range(90)]
    table, text = np.array(words, "S16").view(np.uint8), np.array([*query, 0], np.uint8)
    distances = np.zeros(90, np.uint8)
    gpu.launch("edit_distance", 1, 90, table, text, distances)
    assert_array_equal(distances, [distance(word, query) for word in words])


@ASSEMBLY.workload
def assembly_horner(gpu: Gpu) -> None:
    x, coefficients = gpu.rng.uniform(-1, 1, 209).astype(np.float32), gpu.normal(7)
    expected = np.polyval(coefficients.astype(np.float64), x.astype(np.float64))
    gpu.launch("horner", blocks(x.size, 64), 64, x, coefficients, coefficients.size, x.size)
    assert_allclose(x, expected, atol=1e-6)

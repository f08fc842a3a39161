"""Inputs and references for `cooperation.hip`."""

import numpy as np
from numpy.testing import assert_allclose, assert_array_equal

from pytest_rocemu.workloads.kernels.workload import Gpu, Source, blocks

HIP = Source("cooperation.hip")


@HIP.workload
def reduce_sum(gpu: Gpu) -> None:
    # Whole numbers make the sum exact in any order.
    x = gpu.integers(20_011, np.int32, below=500).astype(np.float32)
    total = np.zeros(1, np.float32)
    gpu.launch("reduce_sum", 7, 192, x, total, x.size)
    assert_array_equal(total, x.sum(dtype=np.float64))


@HIP.workload
def argmax(gpu: Gpu) -> None:
    x = gpu.integers(3001, np.uint32)
    best = np.zeros(1, np.uint64)
    gpu.launch("argmax", blocks(x.size, 256), 256, x, best, x.size)
    assert_array_equal(best.view(np.uint32), [x.argmax(), x.max()])


@HIP.workload
def tree_scan(gpu: Gpu) -> None:
    rows = gpu.integers((3, 512), np.int32, below=1000) - 500
    expected = rows.cumsum(axis=1) - rows
    gpu.launch("tree_scan", 3, 256, rows, shared=rows[0].nbytes)
    assert_array_equal(rows, expected)


@HIP.workload
def chained_scan(gpu: Gpu) -> None:
    x = gpu.integers(5003, np.uint32)
    expected = x.cumsum(dtype=np.uint32)
    grid = blocks(x.size, 128)
    published, tickets = np.zeros(grid, np.uint64), np.zeros(1, np.uint32)
    gpu.launch("chained_scan", grid, 128, x, published, tickets, x.size)
    assert_array_equal(x, expected)


@HIP.workload
def histogram(gpu: Gpu) -> None:
    x = gpu.rng.binomial(255, 0.4, 9001).astype(np.uint8)
    bins = np.zeros(256, np.uint32)
    gpu.launch("histogram", 5, 200, x, bins, x.size)
    assert_array_equal(bins, np.bincount(x, minlength=256))


@HIP.workload
def group_by(gpu: Gpu) -> None:
    n, groups = 1501, 13
    keys, values = gpu.integers(n, np.int32, below=groups), gpu.integers(n, np.int32)
    lows, highs = np.full(groups, 2**31 - 1, np.int32), np.full(groups, -(2**31), np.int32)
    sums = np.zeros(groups)
    gpu.launch("group_by", blocks(n, 128), 128, keys, values, lows, highs, sums, n)
    assert_array_equal(lows, [values[keys == key].min() for key in range(groups)])
    assert_array_equal(highs, [values[keys == key].max() for key in range(groups)])
    assert_array_equal(sums, np.bincount(keys, values))


@HIP.workload
def compact(gpu: Gpu) -> None:
    x = gpu.normal(2005)
    out, count = np.zeros_like(x), np.zeros(1, np.int32)
    gpu.launch("compact", blocks(x.size, 100), 100, x, out, count, x.size)
    assert_array_equal(np.sort(out[: count[0]]), np.sort(x[x > 0]))


@HIP.workload
def bitonic_sort(gpu: Gpu) -> None:
    rows = gpu.normal((3, 512))
    expected = np.sort(rows)
    gpu.launch("bitonic_sort", 3, 512, rows, shared=rows[0].nbytes)
    assert_array_equal(rows, expected)


@HIP.workload
def hash_set(gpu: Gpu) -> None:
    keys = gpu.rng.choice(gpu.integers(400, np.uint64), 1001)
    slots = np.zeros(509, np.uint64)
    gpu.launch("hash_set", blocks(keys.size, 64), 64, keys, slots, slots.size, keys.size)
    assert_array_equal(np.sort(slots[slots != 0]), np.unique(keys))


@HIP.workload
def locked_sum(gpu: Gpu) -> None:
    x = gpu.integers((9, 256), np.int32, below=10_000)
    lock, total = np.zeros((2, 1), np.int32)
    gpu.launch("locked_sum", *x.shape, x, lock, total)
    assert_array_equal([lock, total], [[0], [x.sum()]])


@HIP.workload
def persistent_heat(gpu: Gpu) -> None:
    grid, block, steps = 6, 96, 8
    heat = gpu.normal(grid * block)
    expected = heat.astype(np.float64)
    for _ in range(steps):
        expected = 0.5 * expected + 0.25 * (np.roll(expected, 1) + np.roll(expected, -1))
    spare, arrivals = np.zeros_like(heat), np.zeros(1, np.uint32)
    gpu.launch("persistent_heat", grid, block, heat, spare, arrivals, steps)
    assert_allclose(heat, expected, atol=1e-6)


@HIP.workload
def breadth_first_search(gpu: Gpu) -> None:
    n, degree = 701, 3
    edges = gpu.integers((n, degree), np.int32, below=n)
    depths = np.full(n, -1, np.int32)
    depths[0] = 0
    expected = depths.copy()
    frontier, depth = np.zeros(1, np.int32), 0
    while size := frontier.size:
        reached = edges[expected == depth].ravel()
        depth += 1
        expected[reached[expected[reached] < 0]] = depth
        found, count = np.zeros(n, np.int32), np.zeros(1, np.int32)
        arguments = (edges, degree, depths, frontier, size, found, count, depth)
        gpu.launch("expand_frontier", blocks(size, 64), 64, *arguments)
        frontier = found[: count[0]]
        assert_array_equal(np.sort(frontier), np.flatnonzero(expected == depth))
    assert_array_equal(depths, expected)

"""Gluon kernels that reach what Triton's own lowering does not."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from pytest_rocemu.plugin import require_module
from pytest_rocemu.workloads.triton import references

require_module("triton", extra="triton")

# ruff: noqa: E402
from triton.experimental import gluon
from triton.experimental.gluon import language as gl
from triton.experimental.gluon.language.amd import cdna4
from triton.experimental.gluon.language.amd.gfx1250 import async_copy, cluster, mbarrier, tdm

from pytest_rocemu.triton import activate

SIZE = gl.constexpr(32)
PLAIN = gl.constexpr(gl.SwizzledSharedLayout(1, 1, 1, [1, 0]))
BLOCKED = gl.constexpr(gl.BlockedLayout([1, 4], [4, 8], [4, 1], [1, 0]))
X = references.normal(0, (32, 32))


@gluon.jit
def square(LAYOUT: gl.constexpr):
    rows = gl.arange(0, SIZE, gl.SliceLayout(1, LAYOUT))[:, None]
    return rows * SIZE + gl.arange(0, SIZE, gl.SliceLayout(0, LAYOUT))[None, :]


@gluon.jit
def describe(matrix, LAYOUT: gl.constexpr = PLAIN):
    return tdm.make_tensor_descriptor(matrix, [SIZE, SIZE], [SIZE, 1], [SIZE, SIZE], LAYOUT)


def run(target, kernel, x, *others, **options):
    with activate(target) as device:
        out = device.zeros(X.shape)
        compiled = kernel[(1,)](*map(device.to_device, (x, *others)), out, **options)
        return out.numpy(), compiled.asm["amdgcn"]


@gluon.jit
def square_through_lds(x, out):
    RESULT: gl.constexpr = gl.amd.AMDMFMALayout(4, [16, 16, 32], True, [2, 2])
    tile = gl.allocate_shared_memory(gl.float16, [SIZE, SIZE], PLAIN)
    LOADING: gl.constexpr = gl.BlockedLayout([1, 2], [4, 16], [4, 1], [1, 0])
    cdna4.async_copy.buffer_load_to_shared(tile, x, square(LOADING))
    cdna4.async_copy.commit_group()
    cdna4.async_copy.wait_group(0)
    left = tile.load(gl.DotOperandLayout(0, RESULT, 8))
    right = tile.load(gl.DotOperandLayout(1, RESULT, 8))
    product = cdna4.mfma(left, right, gl.zeros([SIZE, SIZE], gl.float32, RESULT))
    cdna4.buffer_store(product, out, square(RESULT))


def test_direct_loads_and_mfma():
    x = X.astype(np.float16)
    out, _ = run("gfx950", square_through_lds, x)
    assert_allclose(out, references.matmul(x, x), atol=1e-4)


@gluon.jit
def multicast(x, out):
    """Pairs of workgroups want the same half of the matrix."""
    SHARING: gl.constexpr = [[1, 0], [0, 0]]
    REGISTERS: gl.constexpr = gl.BlockedLayout([1, 4], [4, 8], [4, 1], [1, 0], SHARING)
    LDS: gl.constexpr = gl.SwizzledSharedLayout(1, 1, 1, [1, 0], SHARING)
    tiles = [gl.allocate_shared_memory(gl.float32, [SIZE, SIZE], LDS) for _ in (0, 1)]
    cluster.arrive()
    cluster.wait()
    tdm.async_load(describe(x, LDS), [0, 0], tiles[0])
    async_copy.global_to_shared(tiles[1], x + square(REGISTERS))
    async_copy.commit_group()
    async_copy.wait_group(0)
    tdm.async_wait(0)
    total = tiles[0].load(REGISTERS) + tiles[1].load(REGISTERS) + gl.load(x + square(REGISTERS))
    gl.store(out + square(REGISTERS), total)


def test_multicast_in_a_cluster():
    out, code = run("gfx1250", multicast, X, num_ctas=4)
    assert_array_equal(out, X + X + X)
    assert "cluster_load_async_to_lds" in code


@gluon.jit
def permute_rows(x, sources, destinations, out):
    INDICES: gl.constexpr = gl.SliceLayout(0, gl.BlockedLayout([1, SIZE], [32, 1], [4, 1], [1, 0]))
    tile = gl.allocate_shared_memory(gl.float32, [SIZE, SIZE], PLAIN)
    tdm.async_gather(describe(x), gl.load(sources + gl.arange(0, SIZE, INDICES)), tile)
    tdm.async_wait(0)
    tdm.async_scatter(describe(out), gl.load(destinations + gl.arange(0, SIZE, INDICES)), tile)
    tdm.async_wait(0)


@pytest.mark.postsubmit
@pytest.mark.parametrize("index_type", [np.int16, np.int32])
def test_gather_and_scatter(index_type):
    orders = [np.random.default_rng(seed).permutation(32).astype(index_type) for seed in (0, 1)]
    out, _ = run("gfx1250", permute_rows, X, *orders)
    assert_array_equal(out[orders[1]], X[orders[0]])


@gluon.jit
def produce(x, tile, ready):
    tile.store(gl.load(x + square(BLOCKED)) * 2)
    mbarrier.arrive(ready)


@gluon.jit
def consume(out, tile, ready):
    mbarrier.wait(ready, 0)
    gl.store(out + square(BLOCKED), tile.permute([1, 0]).load(BLOCKED))


@gluon.jit
def hand_over(x, out):
    tile = gl.allocate_shared_memory(gl.float32, [SIZE, SIZE], PLAIN)
    ready = gl.allocate_shared_memory(gl.int64, [1], mbarrier.MBarrierLayout())
    mbarrier.init(ready, 4 * 32)
    gl.warp_specialize([(consume, (out, tile, ready)), (produce, (x, tile, ready))], [4])


@pytest.mark.postsubmit
def test_specialised_warps():
    out, _ = run("gfx1250", hand_over, X)
    assert_array_equal(out, 2 * X.T)

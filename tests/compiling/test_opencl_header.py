"""Our OpenCL built-ins, run on every target against NumPy."""

from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal


@pytest.fixture
def module(rocemu):
    return rocemu.compile(Path(__file__).with_name("kernels") / "vocabulary.cl")


def test_work_items(rocemu, module):
    out = rocemu.zeros((6, 12, 4), np.uint32)
    module["items"].launch(grid=(3, 2), block=(4, 3), args=(out,))
    y, x = np.indices((6, 12))
    assert_array_equal(out.numpy(), np.stack([x, y, y % 3, np.full_like(x, 3)], axis=-1))


def test_atomics(rocemu, module):
    totals, counter = rocemu.zeros(6, np.int32), rocemu.zeros(1, np.int32)
    module["atomics"].launch(grid=2, block=100, args=(totals, counter))
    assert_array_equal(totals.numpy(), [sum(range(200)), 199, 199, 1, 9, 1])
    assert_array_equal(counter.numpy(), [200])


def test_maths(rocemu, module):
    v = np.random.default_rng(0).normal(0, 2, (64, 4)).astype(np.float32)
    out = rocemu.zeros((6, 64, 4), np.float32)
    module["maths"].launch(grid=1, block=64, args=(out, rocemu.to_device(v)))
    norms = [(v * v).sum(axis=1), np.linalg.norm(v[:, :3], axis=1)]
    expected = [
        np.sqrt(np.exp(v)) + abs(v) ** 1.5,
        np.clip(0.75 * v + 0.25 * v[:, ::-1], -1, 1),
        np.where(v < 0, v * v + v, v),
        np.column_stack([*norms, np.sin(v[:, 0]), (v > 2).any(axis=1)]),
        np.column_stack([np.cross(v[:, :3], v[:, 1:]), v[:, 0] >= 0.5]),
        np.trunc(v),
    ]
    assert_allclose(out.numpy(), expected, rtol=1e-6, atol=2e-6)


def test_integers(rocemu, module):
    x = np.random.default_rng(0).integers(-(2**31), 2**31, 64)
    x[0] = 0
    out = rocemu.zeros((64, 8), np.int32)
    module["integers"].launch(grid=1, block=64, args=(out, rocemu.to_device(x.astype(np.int32))))
    bits = x % 2**32
    expected = [32 - np.frexp(bits)[1], np.bitwise_count(bits), bits << 8 | bits >> 24, x * x >> 32]
    expected += [abs(x), np.minimum(x, 5), np.clip(x >> 22, 0, 255), bits ^ 2**31]
    assert_array_equal(out.numpy(), np.column_stack(expected).astype(np.int32))


def test_printf(module, capfd):
    module["prints"].launch(grid=1, block=1, args=(7,))
    assert capfd.readouterr().out == "7 and 0.5\n"

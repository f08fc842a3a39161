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


def rows_of(device, kernel, values, expected, dtype, *others):
    out = device.zeros(np.shape(expected), dtype)
    kernel.launch(grid=1, block=len(values), args=(out, *others, device.to_device(values)))
    return out.numpy()


def quarters():
    """Ties and whole numbers among them, and beyond a byte's range."""
    return np.random.default_rng(0).integers(-1200, 1200, (64, 4)).astype(np.float32) / 4


def test_parts_of_floats(rocemu, module):
    v = quarters()
    t = np.clip((v + 100) / 200, 0, 1)
    expected = [*np.frexp(v), *np.modf(v), v % 1, np.minimum(v, 0)]
    expected += [v[:, [3, 0, 0, 1]] * [1, 2, 4, 8], t * t * (3 - 2 * t)]
    assert_allclose(rows_of(rocemu, module["parts"], v, expected, np.float32), expected, rtol=1e-6)


def test_conversions(rocemu, module):
    v, halves = quarters(), rocemu.zeros((64, 4), np.float16)
    expected = [np.rint(v).clip(0, 255), np.floor(v), np.ceil(v).clip(-128, 127), v.view(np.int32)]
    actual = rows_of(rocemu, module["conversions"], v, expected, np.int32, halves)
    assert_array_equal(actual, expected)
    assert_array_equal(halves.numpy(), v)


def test_vectors_of_bytes(rocemu, module):
    a = np.random.default_rng(0).permutation(256).reshape(64, 4) - 128
    b = a[:, ::-1]
    expected = [abs(a), abs(a - b), (a + b).clip(-128, 127), a * b >> 8]
    expected += [a + np.maximum(b, 3) + 1 >> 1, a * 256 + b % 256, 8 - np.frexp(a % 256)[1]]
    actual = rows_of(rocemu, module["bytes"], a.astype(np.int8), expected, np.int16)
    assert_array_equal(actual, expected)


def test_sub_groups_and_copies(rocemu, module):
    values = np.random.default_rng(0).integers(-(2**50), 2**50, 100)
    size = rocemu.target.wave_size
    waves = np.split(values[::-1], range(size, 100, size))
    expected = [
        [x.sum(), x.min(), total, x[2], x is waves[-1], x is not waves[-1], len(x), len(waves)]
        for x in waves
        for total in x.cumsum()
    ]
    assert_array_equal(rows_of(rocemu, module["together"], values, expected, np.int64), expected)


def test_printf(module, capfd):
    module["prints"].launch(grid=1, block=1, args=(7,))
    assert capfd.readouterr().out == "7 and 0.5\n"

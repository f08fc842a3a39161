"""Our HIP header's functions, run on every target and wave size against NumPy."""

from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_array_equal

from pytest_rocemu import KernelFault

SOURCE = Path(__file__).with_name("kernels") / "vocabulary.hip"
THREADS = 128


@pytest.fixture
def module(rocemu):
    return rocemu.compile(SOURCE)


@pytest.fixture
def by_wave_size(rocemu):
    return {size: rocemu.compile(SOURCE, wave_size=size) for size in rocemu.target.wave_sizes}


def rows_of(device, kernel, values, expected, dtype):
    out = device.zeros((len(expected), THREADS), dtype)
    kernel.launch(grid=1, block=THREADS, args=(out, device.to_device(values)))
    return out.numpy()


def random_integers(low, high, dtype):
    return np.random.default_rng(0).integers(low, high, THREADS, dtype)


def test_coordinates(rocemu, module):
    out = rocemu.zeros((2, 3, 5, 2, 3, 4, 3, 3), np.uint32)
    module["coordinates"].launch(grid=(5, 3, 2), block=(4, 3, 2), args=(out,))
    xyz = np.moveaxis(np.indices(out.shape[:6])[::-1], 0, -1)
    assert_array_equal(out.numpy()[..., :2, :].reshape(xyz.shape), xyz)
    assert (out.numpy()[..., 2, :] == (5, 3, 2)).all()


def test_shuffles(rocemu, by_wave_size):
    values, thread = random_integers(-(2**62), 2**62, np.int64), np.arange(THREADS)
    for size, module in by_wave_size.items():
        lane = thread % size
        expected = [
            np.full(THREADS, size),
            values[thread - lane + lane * 7 % size],
            values[thread // 8 * 8 + 3].astype(np.int16),
            values[np.where(lane < 3, thread, thread - 3)],
            values[np.where(thread % 16 + 5 < 16, thread + 5, thread)],
            values[thread ^ (size // 2 + 1)],
            values.reshape(-1, size).max(axis=1).repeat(size),
        ]
        actual = rows_of(rocemu, module["shuffles"], values, expected, np.int64)
        assert_array_equal(actual, expected)


def test_votes(rocemu, by_wave_size):
    values = random_integers(0, 7, np.int32)
    values[100] = 7
    for size, module in by_wave_size.items():
        waves = values.reshape(-1, size).repeat(size, axis=0)  # each thread's wave
        lane_bits = np.uint64(1) << np.arange(size, dtype=np.uint64)
        results = [
            (waves % 2 == 1) @ lane_bits,
            (waves == values[:, None]) @ lane_bits,
            (waves == 7).any(axis=1),
            (waves < 7).all(axis=1),
            *((values == 2).sum(), 1, 0),
        ]
        expected = [np.full(THREADS, result, np.uint64) for result in results]
        assert_array_equal(rows_of(rocemu, module["votes"], values, expected, np.uint64), expected)


def test_bits(rocemu, module):
    def signed(x):
        return x - (x >> 31 << 32)

    def results(a, b):
        joined = (b << 32 | a).to_bytes(8, "little")
        return [
            *(a.bit_count(), 32 - a.bit_length(), (a & -a).bit_length(), int(f"{a:032b}"[::-1], 2)),
            *(a * b >> 32, signed(a) * signed(b) >> 32, (b << 5 | a >> 27) % 2**32),
            int.from_bytes([joined[index] for index in (0, 5, 2, 7)], "little"),
            *(min(a, b), max(signed(a), 0), round(a % 64 * -0.5)),
        ]

    values = random_integers(0, 2**32, np.uint32)
    values[:3] = 0, 1, 2**32 - 1
    expected = np.transpose(list(map(results, values.tolist(), values[::-1].tolist())))
    assert_array_equal(rows_of(rocemu, module["bits"], values, expected, np.int64), expected)


def test_atomics(rocemu, module):
    types = {"int": np.int32, "unsigned long": np.uint64, "float": np.float32, "double": np.float64}
    for name, dtype in types.items():
        values = random_integers(3, 1000, np.int32).astype(dtype)
        totals = rocemu.to_device(np.array([0, 10**6, 500, 500, 0, 0, 0], dtype))
        arguments = (totals, rocemu.to_device(values))
        module[f"atomics<{name}>"].launch(grid=2, block=THREADS // 2, args=arguments, shared=8)
        total, extremes = values.sum(), (values.min(), values.max())
        assert_array_equal(totals.numpy(), [total, 10**6 - total, *extremes, 127, 1, 128])

    totals = rocemu.to_device(np.array([0, 0, 0xFFF, 0, 0], np.uint32))
    module["bitwise_atomics"].launch(grid=1, block=10, args=(totals,))
    assert_array_equal(totals.numpy(), [0x3FF, 1, 0xC00, 10 % 8, -10 % 8])


def test_vectors(rocemu, module):
    values = np.arange(32, dtype=np.float32).reshape(8, 4)
    out = rocemu.zeros((8, 4), np.float32)
    module["vectors"].launch(grid=1, block=8, args=(out, rocemu.to_device(values)))
    weights = np.tile([2, 3], 4)[:, None]
    assert_array_equal(out.numpy(), -(values + weights * values - [1, 2, 3, 4]) / 2)


def test_16_bit_floats(rocemu, module):
    types = {"__half, __half2": np.float16, "__hip_bfloat16, __hip_bfloat162": ml_dtypes.bfloat16}
    for names, dtype in types.items():
        values = np.random.default_rng(0).normal(0, 9, 100).astype(dtype)
        out, totals = rocemu.zeros((9, 100), dtype), rocemu.zeros(4, dtype)
        arguments = (out, totals, rocemu.to_device(values), 3)
        module[f"halves<{names}>"].launch(grid=1, block=100, args=arguments)
        a, b = values.astype(np.float32), values[::-1].astype(np.float32)
        exact = [a + b, a * 3, a / b, np.fmax(a, b), np.sqrt(abs(a)), a * 0.1, a < b, a * 3, b * a]
        assert out.numpy().tolist() == np.array(exact).astype(dtype).tolist()
        assert totals.numpy().tolist() == [100, 0, 100, 200]


def test_pairs_of_halves_compare_as_in_rocm(rocemu):
    module = rocemu.compile("""#include <hip/hip_fp16.h>
        __global__ void compare(bool *out, __half2 *pairs) {
          __half2 a = pairs[0], b = pairs[1];
          out[0] = a < b, out[1] = a > b, out[2] = a <= b, out[3] = a >= b;
        }""")
    out, pairs = rocemu.zeros(4, bool), rocemu.to_device(np.float16([5, 8, 2, 10]))
    module["compare"].launch(grid=1, block=1, args=(out, pairs))
    assert out.numpy().tolist() == [False, False, True, True]


def test_named_roundings(rocemu, module):
    def directed(x, dtype):
        near = x.astype(dtype)
        down = np.where(near > x, np.nextafter(near, dtype(-np.inf)), near)
        up = np.where(near < x, np.nextafter(near, dtype(np.inf)), near)
        return down, up, np.where(x < 0, up, down)

    x = np.random.default_rng(0).normal(size=THREADS) * np.logspace(-10, 6, THREADS)
    x[:2] = 0, -3
    floats = x.astype(np.float32)
    chopped = (floats.view(np.uint32) & 0xFFFF0000).view(np.float32)
    with np.errstate(over="ignore"):
        expected = [*directed(x, np.float32), *directed(floats, np.float16), chopped, chopped]
    expected.append(np.trunc(np.fmod(x, 99).astype(np.float16)))  # As ROCm's __half2int_rd does.
    assert_array_equal(rows_of(rocemu, module["roundings"], x, expected, np.float64), expected)


def test_cooperative_groups(rocemu, module):
    i = np.arange(5 * 96)
    rotated = [i - i % size + (i + step) % size for size, step in ((i.size, 2), (96, 1), (8, 1))]
    for _ in range(2):
        out, places = rocemu.zeros((i.size, 4), np.int32), rocemu.zeros(i.size, np.int32)
        module["groups"].launch(grid=5, block=96, args=(out, places))
        assert_array_equal(out.numpy().T, [*rotated, np.where(i % 4 == 1, i ^ 4, 0)])


def test_a_failed_assertion_faults(module):
    module["asserts"].launch(grid=1, block=8, args=(8,))
    with pytest.raises(KernelFault, match="asserts"):
        module["asserts"].launch(grid=1, block=8, args=(7,))


def test_printf(module, capfd):
    module["prints"].launch(grid=1, block=2, args=(1.5,))
    assert sorted(capfd.readouterr().out.splitlines()) == ["0: 1.5 done", "1: 1.5 done"]


def small_types(target):
    index = np.arange(64)
    x = ((index - 30) * (index * index / 128)).astype(np.float32)
    formats = ("e4m3fnuz", "e5m2fnuz") if target.arch == "gfx942" else ("e4m3fn", "e5m2")
    types = [getattr(ml_dtypes, f"float8_{name}") for name in formats]
    limits = [float(ml_dtypes.finfo(each).max) for each in types]
    saturated = [x.clip(-top, top).astype(each) for each, top in zip(types, limits, strict=True)]
    z = (x + 2j) * (1 - 3j) / 2j
    return np.array([*saturated, z.real, z.imag, np.full(64, 5), np.full(64, np.pi)], np.float32)


def test_fp8_and_complex_numbers(rocemu):
    out = rocemu.zeros((6, 64), np.float32)
    rocemu.compile(SOURCE.with_name("small_types.hip"))["convert"].launch(1, 64, (out,))
    assert_array_equal(out.numpy(), small_types(rocemu.target))


@pytest.mark.plat_cdna3_rocm
@pytest.mark.plat_rdna4_rocm
def test_the_same_headers_serve_programs(rocemu_hipcc, rocemu_run, rocemu_target):
    result = rocemu_run(rocemu_hipcc("kernels/small_types.hip", flags=["-DPROGRAM"]))
    printed = np.array(result.stdout.split(), np.float32).reshape(6, 64)
    assert_array_equal(printed, small_types(rocemu_target))

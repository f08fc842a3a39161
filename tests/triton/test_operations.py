"""Triton's operations, each against NumPy: the code that unseen kernels are made of."""

import math

import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from pytest_rocemu import KernelFault
from pytest_rocemu.plugin import require_module
from pytest_rocemu.workloads.triton.references import normal

require_module("triton", extra="triton")

# ruff: noqa: E402
import triton
import triton.language as tl
from triton.language.extra import libdevice

pytestmark = pytest.mark.postsubmit

COUNT = tl.constexpr(512)
N = COUNT.value
INTEGERS = ["int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "uint64"]
FLOATS = ["float16", "bfloat16", "float32", "float64"]
FP8 = ["float8_e4m3fn", "float8_e5m2", "float8_e4m3fnuz", "float8_e5m2fnuz"]


def sample(seed, dtype, shape=N):
    """Integers over their whole range, or floats of a few units."""
    if dtype not in INTEGERS:
        return (normal(seed, shape, np.float64) * 4).astype(dtype)
    limits = np.iinfo(dtype)
    return np.random.default_rng(seed).integers(limits.min, limits.max, shape, dtype)


@triton.jit
def add_to_each(sums, count):
    index = tl.arange(0, 64)
    tl.atomic_add(sums + index, tl.full([64], 1, sums.dtype.element_ty), index < count)


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_atomics_on_an_odd_number_of_halves(rocemu_triton, dtype):
    sums = rocemu_triton.zeros(33, dtype)
    add_to_each[(5,)](sums, 33)
    assert_array_equal(sums.numpy(), 5)


@triton.jit
def normalise(small):
    few = tl.arange(0, 8)
    values = tl.load(small + few)
    tl.store(small + few, libdevice.tanh(values) + values / tl.sum(values))


@triton.jit
def count_and_use(step, large):
    few, many = tl.arange(0, 8), tl.arange(0, COUNT)
    old = tl.load(step + few)
    tl.store(step + few, old + 1)
    tl.store(large + many, many + tl.sum(old))


@triton.jit
def count_and_fill(step, large):
    few, many = tl.arange(0, 8), tl.arange(0, COUNT)
    tl.store(step + few, tl.load(step + few) + 1)
    tl.store(large + many, many)


def test_waves_that_load_a_small_tensor_in_vain_do_not_race(rocemu_triton):
    step, large = rocemu_triton.zeros(8, "int32"), rocemu_triton.zeros(N, "int32")
    count_and_fill[(1,)](step, large)
    assert_array_equal(step.numpy(), 1)
    assert_array_equal(large.numpy(), np.arange(N))
    values = sample(0, "float32", 8)
    small = rocemu_triton.to_device(values)
    normalise[(1,)](small)
    assert_allclose(small.numpy(), np.tanh(values) + values / values.sum(), rtol=1e-4)
    with pytest.raises(KernelFault, match="race"):
        count_and_use[(1,)](step, large)


@triton.jit
def apply(FUNCTION: tl.constexpr, inputs, outputs):
    index = tl.arange(0, COUNT)
    results = FUNCTION(*[tl.load(pointer + index) for pointer in inputs])
    for n in tl.static_range(len(outputs)):
        flat = tl.ravel(results[n])
        tl.store(outputs[n] + tl.arange(0, flat.shape[0]), flat)


def check(device, function, inputs, expected, **tolerance):
    """One kernel computes all the results, since compiling it is most of the cost."""
    outputs = tuple(device.zeros(array.shape, array.dtype) for array in expected)
    apply[(1,)](function, tuple(map(device.to_device, inputs)), outputs, enable_fp_fusion=False)
    for position, (output, array) in enumerate(zip(outputs, expected, strict=True)):
        actual, label = output.numpy(), f"result {position}, {array.dtype}"
        if array.dtype.kind not in "iub":
            actual, array = actual.astype(np.float64), array.astype(np.float64)
        if tolerance:
            assert_allclose(actual, array, err_msg=label, **tolerance)
        else:
            assert_array_equal(actual, array, label)


@triton.jit
def integer_arithmetic(a, b):
    shift = b & (a.dtype.primitive_bitwidth - 1)
    return (
        a + b, a - b, a * b, a // (b | 1), a % (b | 1), a & b, a ^ ~b, a << shift, a >> shift,
        tl.minimum(a, b), tl.maximum(a, b), tl.abs(a), a < b, tl.where(a >= b, a, 7),
    )  # fmt: skip


@pytest.mark.filterwarnings("ignore:overflow encountered")
@pytest.mark.parametrize("dtype", INTEGERS)
def test_integer_arithmetic(rocemu_triton, dtype):
    a, b = sample(0, dtype), sample(1, dtype) >> np.arange(N).astype(dtype) % 7
    shift, remainder = b & (8 * a.itemsize - 1), np.fmod(a, b | 1)
    expected = [a + b, a - b, a * b, (a - remainder) // (b | 1), remainder, a & b, a ^ ~b]
    expected += [a << shift, a >> shift, np.minimum(a, b), np.maximum(a, b), abs(a), a < b]
    check(rocemu_triton, integer_arithmetic, (a, b), [*expected, np.where(a >= b, a, 7)])


@triton.jit
def float_arithmetic(a, b):
    return (
        a + b, a - b, a * b, a / b, -a, tl.abs(a), tl.minimum(a, b),
        tl.maximum(a, b, tl.PropagateNan.ALL), tl.clamp(b, -1.0, 2.0), a < b, a != b,
    )  # fmt: skip


@pytest.mark.parametrize("dtype", FLOATS)
def test_float_arithmetic(rocemu_triton, dtype):
    a, b = sample(0, dtype), sample(1, dtype)
    a[:4] = np.inf, -np.inf, np.nan, 0
    with np.errstate(invalid="ignore"):
        expected = [a + b, a - b, a * b, a / b, -a, abs(a), np.fmin(a, b), np.maximum(a, b)]
        expected += [np.clip(b, -1, 2), a < b, a != b]
    check(rocemu_triton, float_arithmetic, (a, b), expected)


@triton.jit
def copies(x):
    return (x,) * 12


@pytest.mark.parametrize("dtype", INTEGERS + FLOATS)
def test_conversions(rocemu_triton, dtype):
    x = sample(0, dtype) if dtype in INTEGERS else abs(sample(0, dtype) * 7).astype(dtype)
    with np.errstate(over="ignore"):
        check(rocemu_triton, copies, [x], [x.astype(other) for other in INTEGERS + FLOATS])


@triton.jit
def fp8_both_ways(small, wide):
    narrowed = (wide, wide.to(tl.float16), wide.to(tl.bfloat16))
    return [small.to(x.dtype) for x in narrowed] + [x.to(small.dtype) for x in narrowed]


@pytest.mark.parametrize("dtype", FP8)
def test_fp8_conversions(rocemu_triton, dtype):
    small = np.arange(N).astype(np.uint8).view(dtype)
    small[~np.isfinite(small)] = 0
    wide = sample(0, "float32") * np.exp2(-np.arange(N) % 16 - 12, dtype=np.float32)
    types = (np.float32, np.float16, ml_dtypes.bfloat16)
    expected = [small.astype(np.float32).astype(each) for each in types]
    expected += [wide.astype(each).astype(np.float32).astype(dtype) for each in types]
    check(rocemu_triton, fp8_both_ways, (small, wide), expected)


@triton.jit
def maths(x):
    positive, unit = tl.abs(x), x / 32
    return (
        tl.exp(x), tl.exp2(x), tl.log(positive), tl.log2(positive), tl.sqrt(positive),
        tl.rsqrt(positive), tl.sin(x * 1024), tl.cos(x), tl.erf(x), tl.floor(x), tl.ceil(x),
        libdevice.tanh(x), libdevice.tan(x), libdevice.atan(x), libdevice.asin(unit),
        libdevice.acos(unit), libdevice.log1p(positive), libdevice.expm1(x), libdevice.cosh(x),
        libdevice.pow(positive, unit), libdevice.atan2(x, positive + 1), libdevice.rint(x),
        libdevice.fmod(x, unit + 1), libdevice.lgamma(positive),
    )  # fmt: skip


@pytest.mark.parametrize(("dtype", "error"), [("float32", 2e-6), ("float64", 1e-14)])
def test_maths(rocemu_triton, dtype, error):
    given = sample(0, dtype)
    x = given.astype(np.float64)
    positive, unit = abs(x), x / 32
    expected = [
        np.exp(x), np.exp2(x), np.log(positive), np.log2(positive), positive**0.5,
        positive**-0.5, np.sin(x * 1024), np.cos(x), np.vectorize(math.erf)(x), np.floor(x),
        np.ceil(x), np.tanh(x), np.tan(x), np.arctan(x), np.arcsin(unit), np.arccos(unit),
        np.log1p(positive), np.expm1(x), np.cosh(x), positive**unit, np.arctan2(x, positive + 1),
        np.rint(x), np.fmod(given, given / 32 + 1), np.vectorize(math.lgamma)(positive),
    ]  # fmt: skip
    check(rocemu_triton, maths, [given], expected, rtol=error, atol=error / 4)


@triton.jit
def reductions(x):
    x = tl.reshape(x, (16, 32))
    return (
        tl.sum(x, 0), tl.sum(x, 1), tl.max(x, 0), tl.min(x, 1), tl.argmax(x, 0), tl.argmin(x, 1),
        tl.max(tl.ravel(x), 0, keep_dims=True), tl.cumsum(x, 0), tl.cumsum(x, 1, reverse=True),
    )  # fmt: skip


@pytest.mark.parametrize("dtype", ["int8", "uint16", "int32", "int64", *FLOATS])
def test_reductions_and_scans(rocemu_triton, dtype):
    x = np.random.default_rng(0).integers(-7, 8, (16, 32)).astype(dtype)
    expected = [x.sum(0), x.sum(1), x.max(0), x.min(1), x.argmax(0), x.argmin(1)]
    expected += [x.max(keepdims=True), x.cumsum(0), x[:, ::-1].cumsum(1)[:, ::-1]]
    check(rocemu_triton, reductions, [x], expected)


@triton.jit
def rearrangements(x, places):
    square = tl.reshape(x, (16, 32))
    even, odd = tl.split(tl.reshape(x, (COUNT // 2, 2)))
    return (
        tl.sort(square), tl.topk(x, 8), tl.flip(square, 0), square.T, tl.join(odd, even),
        tl.permute(tl.reshape(x, (4, 8, 16)), (2, 0, 1)), tl.gather(x, places, 0),
        tl.histogram(places % 64, 64),
    )  # fmt: skip


@pytest.mark.parametrize("dtype", ["int8", "float16", "float32", "int64"])
def test_sorting_and_rearranging(rocemu_triton, dtype):
    x, places = sample(0, dtype), sample(1, "int32") % N
    square = x.reshape(16, 32)
    expected = [np.sort(square), np.sort(x)[:-9:-1], square[::-1], square.T]
    expected += [x.reshape(-1, 2)[:, ::-1], x.reshape(4, 8, 16).transpose(2, 0, 1), x[places]]
    check(rocemu_triton, rearrangements, (x, places), [*expected, np.bincount(places % 64)])


@triton.jit
def philox(counter):
    return (tl.randint(0x123456789, counter),)


def test_random_numbers(rocemu_triton):
    counter = sample(0, "uint32")
    state, keys = [counter.astype(np.uint64), 0, 0, 0], [0x23456789, 0x1]
    for _ in range(10):  # Philox 4x32
        first, second = state[0] * 0xD2511F53, state[2] * 0xCD9E8D57
        state = [second >> 32 ^ state[1] ^ keys[0], second, first >> 32 ^ state[3] ^ keys[1], first]
        state = [word & 0xFFFFFFFF for word in state]
        keys = [keys[0] + 0x9E3779B9, keys[1] + 0xBB67AE85]
    check(rocemu_triton, philox, [counter], [state[0].astype(np.uint32)])


@triton.jit
def atomics(x, cells):
    index = tl.arange(0, COUNT)
    value, cell = tl.load(x + tl.program_id(0) * COUNT + index), cells + index // 2 % 8
    tl.atomic_add(cell, value)
    tl.atomic_add(cells + 40 + index, value)
    if value.dtype.primitive_bitwidth >= 32:
        tl.atomic_max(cell + 8, value)
        tl.atomic_min(cell + 16, value)
    if value.dtype.is_int():
        tl.atomic_xor(cell + 24, value)
        tl.atomic_or(cell + 32, value)


@pytest.mark.parametrize("dtype", ["int32", "uint32", "int64", *FLOATS])
def test_atomics(rocemu_triton, dtype):
    x = np.random.default_rng(0).integers(-2, 3, (3, N)).astype(dtype)
    operations = [np.add, np.maximum, np.minimum] if x.itemsize >= 4 else [np.add]
    if dtype in INTEGERS:
        x = abs(x)  # Triton 3.9 compares a wave's signed operands as unsigned, on some targets.
        operations += [np.bitwise_xor, np.bitwise_or]
    expected = np.ones(40 + N, dtype)
    atomics[(3,)](rocemu_triton.to_device(x), cells := rocemu_triton.to_device(expected))
    for row, operation in enumerate(operations):
        operation.at(expected, np.tile(8 * row + np.arange(N) // 2 % 8, 3), x.ravel())
    expected[40:] += x.sum(0)
    assert_array_equal(cells.numpy(), expected)


@triton.jit
def count_under_lock(lock, counts):
    while tl.atomic_cas(lock, 0, 1) == 1:
        pass
    places = counts + tl.arange(0, COUNT)
    tl.store(places, tl.load(places) + 1)
    tl.debug_barrier()
    tl.atomic_xchg(lock, 0)


def test_a_spin_lock(rocemu_triton):
    counts = rocemu_triton.zeros(N, np.int32)
    count_under_lock[(50,)](rocemu_triton.zeros(1, np.int32), counts)
    assert_array_equal(counts.numpy(), 50)


@triton.jit
def dots(a, b):
    wide, tall = tl.reshape(a, (16, 32)), tl.reshape(b, (32, 16))
    return (
        tl.dot(wide, tall), tl.dot(tall, wide), tl.dot(wide, tl.reshape(b, (16, 32)).T),
        tl.dot(tl.reshape(a, (2, 16, 16)), tl.reshape(b, (2, 16, 16))),
        tl.dot(tl.reshape(a, (4, 128)), tl.reshape(b, (128, 4))),
    )  # fmt: skip


@pytest.mark.filterwarnings("ignore:.*deprecated")
@pytest.mark.parametrize("dtype", ["int8", *FLOATS, *FP8])
def test_dots(rocemu_triton, dtype):
    given = [np.round(sample(seed, "float32")).astype(dtype) for seed in (0, 1)]
    a, b = (x.astype(np.float32) for x in given)
    wide, tall = a.reshape(16, 32), b.reshape(32, 16)
    expected = [wide @ tall, tall @ wide, wide @ b.reshape(16, 32).T]
    expected += [a.reshape(2, 16, 16) @ b.reshape(2, 16, 16), a.reshape(4, -1) @ b.reshape(-1, 4)]
    # RDNA 3's float sums can be off in the last bits even when every term is a small integer.
    is_exact = dtype == "int8" or rocemu_triton.target.generation != 11
    check(rocemu_triton, dots, given, expected, **({} if is_exact else {"atol": 1e-3}))


@triton.jit(noinline=True)
def collatz_steps(n):
    steps = 0
    while n != 1:
        n = n // 2 if n % 2 == 0 else 3 * n + 1
        steps += 1
    return steps


@triton.jit
def call(out):
    tl.store(out + tl.program_id(0), collatz_steps(tl.program_id(0) + 1))


def test_a_function_call(rocemu_triton):
    call[(9,)](out := rocemu_triton.zeros(9, np.int32))
    assert_array_equal(out.numpy(), [0, 1, 7, 2, 5, 8, 16, 3, 19])

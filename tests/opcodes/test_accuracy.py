"""Dense sweeps of the approximate operations, and of the sequences that compilers build on them."""

import functools

import numpy as np
import pytest

from pytest_rocemu import Device
from tests.support.assembly import Machine, assemble, device

SAMPLES = 2**18
SOURCE = """
#define KERNEL(name, type, expression)                                               \\
  __attribute__((amdgpu_kernel)) void name(const type *as, const type *bs, type *out) { \\
    int i = __builtin_amdgcn_workgroup_id_x() * 256 + __builtin_amdgcn_workitem_id_x(); \\
    type a = as[i], b = bs[i];                                                       \\
    out[i] = expression;                                                             \\
  }
KERNEL(divide_float16, _Float16, a / b)
KERNEL(divide_float32, float, a / b)
KERNEL(divide_float64, double, a / b)
KERNEL(divide_uint32, unsigned, a / b)
KERNEL(divide_uint64, unsigned long, a / b)
KERNEL(root_float32, float, __builtin_sqrtf(a))
KERNEL(root_float64, double, __builtin_sqrt(a))
KERNEL(v_rcp, float, __builtin_amdgcn_rcpf(a))
KERNEL(v_rsq, float, __builtin_amdgcn_rsqf(a))
KERNEL(v_exp, float, __builtin_amdgcn_exp2f(a))
KERNEL(v_log, float, __builtin_amdgcn_logf(a))
KERNEL(v_sin, float, __builtin_amdgcn_sinf(a))
KERNEL(v_cos, float, __builtin_amdgcn_cosf(a))
#ifdef __gfx1250__
KERNEL(v_tanh, float, __builtin_amdgcn_tanhf(a))
#endif
"""


@functools.cache
def module(gpu):
    return gpu.compile(SOURCE, language="c")


def run(target, name, a, b):
    gpu = device(target)
    out = gpu.empty(a.shape, a.dtype)
    module(gpu)[name].launch(len(a) // 256, 256, (gpu.to_device(a), gpu.to_device(b), out))
    return out.numpy()


def any_bits(dtype, seed):
    """Every exponent equally often. Half have few significant bits, which makes ties."""
    rng, size = np.random.default_rng(seed), np.dtype(dtype).itemsize
    bits = rng.integers(0, 2 ** (8 * size), SAMPLES, f"u{size}")
    cleared = rng.integers(0, 8 * size, SAMPLES, bits.dtype) * rng.integers(0, 2, SAMPLES, bool)
    return (bits >> cleared << cleared).view(dtype)


def assert_same_floats(got, expected):
    np.testing.assert_array_equal(got, expected)
    np.testing.assert_array_equal(*(np.signbit(x[~np.isnan(x)]) for x in (got, expected)))


@pytest.mark.parametrize("target", ["gfx950", "gfx1201"])
@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_division_is_correctly_rounded(target, dtype):
    a, b = any_bits(dtype, 1), any_bits(dtype, 2)
    with np.errstate(all="ignore"):
        # These quotients lie next to the ties between two denormals.
        halves = np.arange(1, SAMPLES // 2, 2) % 4096 / 2
        a[: len(halves)] = b[: len(halves)] * halves * np.finfo(dtype).smallest_subnormal
        assert_same_floats(run(target, f"divide_{dtype}", a, b), a / b)


@pytest.mark.parametrize("dtype", ["uint32", "uint64"])
def test_integer_division_through_the_reciprocal_is_exact(dtype):
    a, b = any_bits(dtype, 1), any_bits(dtype, 2)
    b = np.maximum(b >> np.arange(SAMPLES, dtype=dtype) % (8 * b.itemsize), 1)
    np.testing.assert_array_equal(run("gfx950", f"divide_{dtype}", a, b), a // b)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_square_roots_are_correctly_rounded(dtype):
    a = any_bits(dtype, 3)
    with np.errstate(invalid="ignore"):
        assert_same_floats(run("gfx950", f"root_{dtype}", a, a), np.sqrt(a))


def sine_of_turns(x):
    half_turns = np.round(2 * x)
    return np.sin(2 * np.pi * (x - half_turns / 2)) * (1 - 2 * (half_turns % 2))


def cosine_of_turns(x):
    return sine_of_turns(0.25 - np.abs(x - np.round(x)))


@pytest.mark.parametrize(
    ("name", "exact", "ulps"),
    [
        ("rcp", np.reciprocal, 1),
        ("rsq", lambda x: 1 / np.sqrt(x), 1),
        ("exp", np.exp2, 1),
        ("log", np.log2, 1),
        ("tanh", np.tanh, 0.52),
    ],
)
def test_approximations_stay_within_their_error(name, exact, ulps):
    x = any_bits("float32", 4)
    x[::2] = np.random.default_rng(5).uniform(-4, 4, SAMPLES // 2)
    limits = np.finfo(np.float32)
    with np.errstate(all="ignore"):
        expected = exact(x.astype(np.float64))
        is_normal = [
            (limits.tiny <= abs(each)) & (abs(each) < limits.max) for each in (x, expected)
        ]
        unit = 2.0 ** (np.frexp(expected)[1] - 24)
        errors = abs(run("gfx1250", f"v_{name}", x, x) - expected) / unit
    assert errors[np.logical_and(*is_normal)].max() <= ulps


@pytest.mark.parametrize(("name", "exact"), [("sin", sine_of_turns), ("cos", cosine_of_turns)])
def test_sines_are_within_three_units_of_a_result_near_one(name, exact):
    x = np.random.default_rng(5).uniform(-4, 4, SAMPLES).astype(np.float32)
    x[::2] **= 9
    assert abs(run("gfx942", f"v_{name}", x, x) - exact(x.astype(np.float64))).max() <= 3 * 2.0**-24


@pytest.mark.parametrize("policy", ["never", "always"])
@pytest.mark.parametrize("code", ["v_mul_f32 v0, 1.0, v1", "v_add_f32 v0, 0x80000000, v1"])
def test_neutral_arithmetic_quiets_a_signalling_nan(monkeypatch, policy, code):
    monkeypatch.setenv("ROCEMU_FUSE", policy)
    with Device("gfx950") as gpu:
        (program,) = assemble(Machine("gfx950", 64), [code], gpu)
        assert (program.run(v={1: 0x7F800001}).v(0) == 0x7FC00001).all()

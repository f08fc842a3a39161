"""Fusing leaves a NaN's sign and payload alone, though LLVM does not promise that."""

import random

import numpy as np
import pytest

from pytest_rocemu import Device

LANES, INPUTS, STEPS = 512, 6, 60
TYPES = {"_Float16": (np.float16, "f16"), "float": (np.float32, "f"), "double": (np.float64, "")}
CONSTANTS = ["0.0", "-0.0", "1.0", "-1.0", "2.0", "0.5", "__builtin_inf()", '__builtin_nan("")']
UNARY = ["sqrt", "floor", "ceil", "trunc", "rint"]
BINARY = ["fmin", "fmax", "copysign"]


def chain(kind, seed):
    """A kernel that stores each of a run of float operations, which feed one another."""
    rng, suffix, lines = random.Random(seed), TYPES[kind][1], []

    def operand(known):
        if rng.random() < 0.15:
            return f"(T){rng.choice(CONSTANTS)}"
        value = f"v{rng.randrange(known) if rng.random() < 0.7 else known - 1}"
        return rng.choice([value, value, f"(-{value})", f"__builtin_fabs{suffix}({value})"])

    for step in range(INPUTS, INPUTS + STEPS):
        a, b, c = (operand(step) for _ in range(3))
        expression = rng.choice([
            f"{a} + {b}", f"{a} - {b}", f"{a} * {b}", f"{a} / {b}",
            f"__builtin_fma{suffix}({a}, {b}, {c})",
            f"__builtin_{rng.choice(UNARY)}{suffix}({a})",
            f"__builtin_{rng.choice(BINARY)}{suffix}({a}, {b})",
            f"__builtin_ldexp{suffix}({a}, {rng.randint(-2, 2)})",
            f"(T)kept(({rng.choice(list(TYPES))}){a})",
        ])  # fmt: skip
        lines.append(f"T v{step} = kept((T)({expression}));")
    loads = "".join(f"T v{n} = in[{n * LANES} + i];" for n in range(INPUTS))
    stores = "".join(f"out[{n * LANES} + i] = v{INPUTS + n};" for n in range(STEPS))
    return f"""
    typedef {kind} T;
    // The GPU's compiler must not fold what the emulator's might.
    #define kept(x) ({{ __auto_type y = x; __asm__("" : "+v"(y)); y; }})
    __attribute__((amdgpu_kernel)) void chain(const T *in, T *out) {{
      unsigned i = __builtin_amdgcn_workitem_id_x();
      {loads} {"".join(lines)} {stores}
    }}"""


def awkward_numbers(dtype, seed):
    """A third are NaNs of all kinds, and a third make NaNs."""
    rng, shape = np.random.default_rng(seed), (INPUTS, LANES)
    unsigned = np.dtype(f"u{np.dtype(dtype).itemsize}")
    any_bits = rng.integers(0, np.iinfo(unsigned).max, shape, unsigned)
    nans = any_bits | dtype(np.inf).view(unsigned)
    edges = rng.choice(np.array([0.0, -0.0, np.inf, -np.inf, -1], dtype), shape).view(unsigned)
    return np.choose(rng.integers(0, 3, shape), [any_bits, nans, edges]).view(dtype)


@pytest.mark.parametrize("kind", TYPES)
@pytest.mark.parametrize("arch", ["gfx950", "gfx1100", "gfx1250"])
@pytest.mark.parametrize(
    "seed", [0, *(pytest.param(seed, marks=pytest.mark.postsubmit) for seed in range(1, 12))]
)
def test_nans_have_the_same_bits(monkeypatch, seed, arch, kind):
    inputs = awkward_numbers(TYPES[kind][0], seed)

    def results(policy):
        monkeypatch.setenv("ROCEMU_FUSE", policy)
        with Device(arch, threads=1) as device:
            out = device.zeros((STEPS, LANES), inputs.dtype)
            kernel = device.compile(chain(kind, seed), language="c")["chain"]
            kernel.launch(1, LANES, (device.to_device(inputs), out))
            return out.numpy()

    unfused, fused, bits = results("never"), results("always"), f"u{inputs.itemsize}"
    assert np.isnan(unfused).any()
    np.testing.assert_array_equal(fused.view(bits), unfused.view(bits))

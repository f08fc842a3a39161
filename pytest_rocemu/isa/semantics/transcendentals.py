"""Roots, reciprocals and elementary functions.

Those that go through `cubics` have a GPU's own bits. So have the f16 logarithm and power, which a
GPU rounds correctly. The rest have not been measured, and are as exact as we can make them.
"""

from collections.abc import Callable
from functools import partial
from math import factorial, inf, log, nan

from pytest_rocemu.isa.semantics import cubics
from pytest_rocemu.isa.semantics.arithmetic import frexp
from pytest_rocemu.isa.semantics.floats import (
    at_least_f32,
    is_finite,
    polynomial,
    power_of_two,
    quieted,
)
from pytest_rocemu.isa.semantics.operation import F, operation
from pytest_rocemu.native import (
    bitcast,
    copy_sign,
    f32,
    f64,
    fma,
    i32,
    is_nan,
    maximum,
    minimum,
    select,
    sqrt,
)

# Taylor series, cut where the rest is far below an f32's precision.
_EXP2 = tuple(log(2) ** n / factorial(n) for n in range(9))
_EXP2_LESS_ONE = _EXP2[1:]  # divided by x
_LOG2 = tuple(2 / log(2) / n for n in range(1, 12, 2))  # of (1 + s) / (1 - s), in s * s
_ROOT_OF_HALF = 0.5**0.5
_TWICE_LOG2_E = 2 / log(2)
_ROUNDER = 1.5 * 2**23  # adding it leaves the nearest integer in an f32's low bits


def by_cubics(x: F, *, of_f32: Callable[[f32], f32]) -> F:
    return select(is_nan(x), quieted(x), type(x)(of_f32(f32(x))))


for _mnemonics, _function, _flushes in (
    ("v_rcp_{f16,f32,iflag_f32}", cubics.reciprocal, (f32,)),
    ("v_rsq_{f16,f32}", cubics.reciprocal_root, (f32,)),
    ("v_sqrt_{f16,f32}", cubics.root, (f32,)),
    ("v_exp_{f32,legacy_f32}", cubics.power, (f32,)),
    ("v_log_{f32,legacy_f32}", cubics.logarithm, (f32,)),
    ("v_sin_{f16,bf16,f32}", partial(cubics.sine, is_cosine=False), ()),
    ("v_cos_{f16,bf16,f32}", partial(cubics.sine, is_cosine=True), ()),
):
    _traits = {"flushes": _flushes, "is_branchless": True, "is_transcendental": True}
    operation(_mnemonics, of_f32=_function, **_traits)(by_cubics)


@operation("v_rcp_{bf16,f64}", is_transcendental=True)
def reciprocal(x: F) -> F:
    return 1 / x


@operation("v_sqrt_{bf16,f64}", is_transcendental=True)
def square_root(x: F) -> F:
    return sqrt(x)


@operation("v_rsq_{bf16,f64}", is_transcendental=True)
def reciprocal_square_root(x: F) -> F:
    wide = at_least_f32(x)
    estimate = 1 / sqrt(wide)
    root = wide * estimate
    error = fma(-fma(wide, estimate, -root), estimate, fma(-root, estimate, 1))
    return type(x)(estimate if is_nan(error) else fma(0.5 * estimate, error, estimate))


def _split(x: f32) -> tuple[i32, f32]:
    """The nearest integer, and what remains."""
    shifted = x + _ROUNDER
    return bitcast(shifted, i32) - bitcast(f32(_ROUNDER), i32), x - (shifted - _ROUNDER)


@operation("v_exp_{f16,bf16}", is_transcendental=True)
def exp2(x: F) -> F:
    whole, rest = _split(minimum(200, maximum(-200, f32(x))))
    return (
        quieted(x)
        if is_nan(x)
        else type(x)(polynomial(f64(rest), _EXP2) * power_of_two(f64, whole))
    )


@operation("v_log_{f16,bf16}", is_transcendental=True)
def log2(x: F) -> F:
    mantissa, exponent = frexp(f32(x))
    if mantissa < _ROOT_OF_HALF:
        mantissa, exponent = 2 * mantissa, exponent - 1
    s = (f64(mantissa) - 1) / (f64(mantissa) + 1)
    result = type(x)(fma(s, polynomial(s * s, _LOG2), f64(exponent)))
    if x <= 0:
        return type(x)(-inf) if x == 0 else -type(x)(nan)
    return result if is_finite(x) else quieted(x)


@operation("v_tanh_{f16,bf16,f32}", is_transcendental=True)
def hyperbolic_tangent(x: F) -> F:
    exponent = f64(minimum(16, abs(f32(x)))) * _TWICE_LOG2_E
    whole = _split(f32(exponent))[0]
    rest, power = exponent - f64(whole), power_of_two(f64, whole)
    growth = fma(rest * polynomial(rest, _EXP2_LESS_ONE), power, power - 1)  # exp(2|x|) - 1
    return type(x)(copy_sign(f32(growth / (growth + 2)), f32(x)))

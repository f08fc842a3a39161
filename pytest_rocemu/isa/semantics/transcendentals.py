"""Roots, reciprocals and elementary functions, each within one unit in the last place."""

from math import factorial, inf, log, nan, pi

from pytest_rocemu.isa.semantics.arithmetic import frexp
from pytest_rocemu.isa.semantics.floats import at_least_f32, is_finite, polynomial, power_of_two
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
    round_even,
    sqrt,
)

# Taylor series, cut where the rest is far below an f32's precision.
_EXP2 = tuple(log(2) ** n / factorial(n) for n in range(9))
_EXP2_LESS_ONE = _EXP2[1:]  # divided by x
_LOG2 = tuple(2 / log(2) / n for n in range(1, 12, 2))  # of (1 + s) / (1 - s), in s * s
_SINE = tuple((-1) ** (n // 2) * (2 * pi) ** n / factorial(n) for n in range(1, 14, 2))
_ROOT_OF_HALF = 0.5**0.5
_TWICE_LOG2_E = 2 / log(2)
_ROUNDER = 1.5 * 2**23  # adding it leaves the nearest integer in an f32's low bits


@operation("v_rcp_{f16,bf16,f32,iflag_f32,f64}", flushes=(f32,))
def reciprocal(x: F) -> F:
    return 1 / x


@operation("v_sqrt_{f16,bf16,f32,f64}", flushes=(f32,))
def square_root(x: F) -> F:
    return sqrt(x)


@operation("v_rsq_{f16,bf16,f32,f64}", flushes=(f32,))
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


@operation("v_exp_{f16,bf16,f32,legacy_f32}", flushes=(f32,))
def exp2(x: F) -> F:
    whole, rest = _split(minimum(200, maximum(-200, f32(x))))
    half = whole >> 1
    power = polynomial(rest, _EXP2) * power_of_two(f32, half)
    return type(x)(power * power_of_two(f32, whole - half))


@operation("v_log_{f16,bf16,f32,legacy_f32}", flushes=(f32,))
def log2(x: F) -> F:
    mantissa, exponent = frexp(f32(x))
    if mantissa < _ROOT_OF_HALF:
        mantissa, exponent = 2 * mantissa, exponent - 1
    s = (f64(mantissa) - 1) / (f64(mantissa) + 1)
    result = f32(fma(s, polynomial(s * s, _LOG2), f64(exponent)))
    if x <= 0:
        result = f32(-inf) if x == 0 else -f32(nan)
    elif not is_finite(x):
        result = f32(x) + f32(x)
    return type(x)(result)


def _sine_within_quarter(turns: f64) -> f32:
    return f32(turns * polynomial(turns * turns, _SINE))


@operation("v_sin_{f16,bf16,f32}")
def sine(turns: F) -> F:
    rest = f32(turns) - round_even(f32(turns))
    if abs(rest) > 0.25:
        rest = copy_sign(0.5, rest) - rest
    return turns if turns == 0 else type(turns)(_sine_within_quarter(f64(rest)))


@operation("v_cos_{f16,bf16,f32}")
def cosine(turns: F) -> F:
    rest = f32(turns) - round_even(f32(turns))
    return type(turns)(_sine_within_quarter(0.25 - f64(abs(rest))))


@operation("v_tanh_{f16,bf16,f32}")
def hyperbolic_tangent(x: F) -> F:
    exponent = f64(minimum(16, abs(f32(x)))) * _TWICE_LOG2_E
    whole = _split(f32(exponent))[0]
    rest, power = exponent - f64(whole), power_of_two(f64, whole)
    growth = fma(rest * polynomial(rest, _EXP2_LESS_ONE), power, power - 1)  # exp(2|x|) - 1
    return type(x)(copy_sign(f32(growth / (growth + 2)), f32(x)))

"""Floating-point arithmetic, vector and scalar."""

import functools
import math
from fractions import Fraction

import numpy as np

from tests.opcodes.oracle import exact
from tests.opcodes.oracle.cases import op, reverse
from tests.opcodes.oracle.exact import add, fma, is_nan, mul, sub
from tests.opcodes.oracle.formats import ANY, ANY_ZERO, FLUSH, TYPES, Near, OneOf

FLOATS = ("f16", "f32", "f64")
CONSTANT = {"f16": "f16=0xc248", "f32": "f32=0xc0490fdb", "f64": "f64=0xc00921fb54442d18"}
# Each family of minimum and maximum: how it spells them, and how it treats NaN.
EXTREMES = (
    ("min", "max", "", exact.signalling),
    ("min", "max", "_num", exact.numeric),
    ("minimum", "maximum", "", exact.propagating),
)
F32 = TYPES["f32"]


def twice(first, second):
    return lambda a, b, c: second(first(a, b), c)


def _median(low):
    def median(a, b, c):
        if any(map(is_nan, (a, b, c))):
            return low(low(a, b), c)
        # The pseudocode confuses the two zeros; RDNA hardware has been seen to order them.
        return sorted((a, b, c), key=exact.order)[1]

    return median


def _unfused(kind, multiply=mul):
    return lambda a, b, c: add(kind.flush(kind.round(multiply(a, b))), c)


def mul_dx9(a, b):
    return mul(a, b) if a and b else 0.0


def _fma_dx9(a, b, c):
    return fma(a, b, c) if a and b else c or OneOf(c, 0.0)


def _lighting(a, b, c):
    if not (b > -F32.largest and c > 0):
        return -F32.largest
    return mul(a, b) if a and b else OneOf(mul(a, b), 0.0)  # prose and pseudocode differ


def _fract(kind):
    below_one = 1 - float(kind.info.epsneg)
    return lambda a: min(Fraction(a) % 1, below_one) if math.isfinite(a) else math.nan


def _cube(x, y, z):
    """The face's number, the two coordinates on it, and twice the major axis."""
    if abs(z) >= abs(x) and abs(z) >= abs(y):
        return 4.0 + (z < 0), -x if z < 0 else x, -y, 2 * z
    if abs(y) >= abs(x):
        return 2.0 + (y < 0), x, -z if y < 0 else z, 2 * y
    return 0.0 + (x < 0), z if x < 0 else -z, -y, 2 * x


def _approximately(function, ulps=1):
    """NumPy's extended precision is far more exact than any of these instructions."""

    def expect(a):
        with np.errstate(all="ignore"):
            value = function(np.longdouble(a))
        if not value or not np.isfinite(value):
            return float(value)
        return Near(Fraction(*value.as_integer_ratio()), ulps)

    return expect


def _of_turns(function, kind):
    def expect(a):
        if not math.isfinite(a):
            return math.nan
        value = function(2 * math.pi * math.remainder(a, 1))
        return value if a == 0 else Near(value, 1, float(kind.info.eps) / 2)

    return expect


@functools.cache
def _two_over_pi(bits):
    """The first bits of 2/pi, by the series of Bailey, Borwein and Plouffe."""
    one, terms = 1 << bits + 64, {1: 4, 4: -2, 5: -1, 6: -1}
    pi = sum(
        (top * one >> 4 * n) // (8 * n + bottom)
        for n in range(bits // 4 + 16)
        for bottom, top in terms.items()
    )
    return (2 * one << bits) // pi


def _trig_preop(bits, segment):
    exponent = bits >> 52 & 0x7FF
    end = 53 * (segment % 32 + 1) + max(0, exponent - 1077)
    if exponent == 0x7FF or end > 1201:  # past the hardware's table
        return ANY
    digits = (_two_over_pi(1201) >> 1201 - end) % 2**53
    value = exact.ldexp(digits, 128 * (exponent >= 1968) - end)
    return Near(value) if TYPES["f64"].is_subnormal(value) else value


def _arithmetic(t):
    kind, k = TYPES[t], CONSTANT[t]
    one, two, three = f"{t} <- {t}", f"{t} <- {t} {t}", f"{t} <- {t} {t} {t}"
    for name, function in (("add", add), ("sub", sub), ("subrev", reverse(sub)), ("mul", mul)):
        yield op(f"v_{name}_{t} s_{name}_{t}", two, function)
    yield op(f"v_fma_{t} v_fma_legacy_f16" if t == "f16" else f"v_fma_{t}", three, fma)
    yield op(f"v_fmac_{t} s_fmac_{t}", f"{two} dst", fma)
    yield op(f"v_fmaak_{t} s_fmaak_{t}", f"{two} {k}", fma)
    yield op(f"v_fmamk_{t} s_fmamk_{t}", f"{one} {k} {t}", fma)
    # The unfused forms are only used, and only well documented, with subnormals flushed.
    yield op(
        f"v_mad_{t} v_mad_legacy_f16" if t == "f16" else f"v_mad_{t}",
        three,
        _unfused(kind),
        mode=FLUSH,
    )
    yield op(f"v_mac_{t}", f"{two} dst", _unfused(kind), mode=FLUSH)
    yield op(f"v_madak_{t}", f"{two} {k}", _unfused(kind), mode=FLUSH)
    yield op(f"v_madmk_{t}", f"{one} {k} {t}", _unfused(kind), mode=FLUSH)

    for name, rounder in (
        ("floor", math.floor),
        ("ceil", math.ceil),
        ("trunc", math.trunc),
        ("rndne", round),
    ):
        yield op(f"v_{name}_{t} s_{name}_{t}", one, exact.integral(rounder))
    width = 16 if t == "f16" else 32
    yield op(f"v_fract_{t}", one, _fract(kind))
    yield op(f"v_ldexp_{t}", f"{one} exponent{width}", exact.ldexp)
    yield op(f"v_frexp_mant_{t}", one, lambda a: math.frexp(a)[0])
    yield op(f"v_frexp_exp_i{width}_{t}", f"i{width} <- {t}", lambda a: math.frexp(a)[1])

    for least, most, family, rule in EXTREMES:
        low, high, tail = rule(min), rule(max), f"{family}_{t}"
        for name, function in ((least, low), (most, high)):
            yield op(f"v_{name}{tail} s_{name}{tail}", two, function)
            yield op(f"v_{name}3{tail}", three, twice(function, function))
        yield op(f"v_{least}{most}{tail}", three, twice(low, high))
        yield op(f"v_{most}{least}{tail}", three, twice(high, low))
        if least == "min":
            yield op(f"v_med3{tail}", three, _median(low))


def _transcendentals(t):
    operand = "f32ftz" if t == "f32" else t
    ulps = 2**29 if t == "f64" else 1  # the manuals' bounds
    for name, function in (
        ("rcp", np.reciprocal),
        ("rcp_iflag", np.reciprocal),
        ("sqrt", np.sqrt),
        ("rsq", lambda a: 1 / np.sqrt(a)),
        ("exp", lambda a: np.exp2(np.clip(a, -2000, 2000))),
        ("exp_legacy", lambda a: np.exp2(np.clip(a, -2000, 2000))),
        ("log", np.log2),
        ("log_legacy", np.log2),
    ):
        names = f"v_{name}_{t} v_s_{name}_{t}"
        yield op(names, f"{operand} <- {operand}", _approximately(function, ulps))
    yield op(f"v_tanh_{t}", f"{t} <- {t}", _approximately(np.tanh))
    yield op(f"v_sin_{t}", f"{t} <- {t}", _of_turns(math.sin, TYPES[t]))
    yield op(f"v_cos_{t}", f"{t} <- {t}", _of_turns(math.cos, TYPES[t]))


def cases(machine):
    for t in FLOATS:
        yield from _arithmetic(t)
    for t in (*FLOATS, "bf16"):
        yield from _transcendentals(t)
    two, three = "f32 <- f32 f32", "f32 <- f32 f32 f32"
    flushed = "f32ftz <- f32ftz f32ftz f32ftz"
    yield op("v_mad_f32", flushed, _unfused(F32))
    yield op("v_mad_legacy_f32", flushed, _unfused(F32, mul_dx9))
    yield op("v_mul_legacy_f32 v_mul_dx9_zero_f32", two, mul_dx9)
    yield op("v_fma_dx9_zero_f32", three, _fma_dx9)
    yield op("v_fmac_dx9_zero_f32", f"{two} dst", _fma_dx9)
    yield op("v_mullit_f32", three, _lighting)
    for index, name in enumerate(("id", "sc", "tc", "ma")):
        yield op(f"v_cube{name}_f32", three, lambda *xyz, n=index: _cube(*xyz)[n] or ANY_ZERO)
    yield op("v_trig_preop_f64", "f64 <- u64 u32", _trig_preop)

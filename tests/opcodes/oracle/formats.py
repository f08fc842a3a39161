"""The types of operands: how bits become Python numbers, and which results are right.

An expectation returns the exact result: an int, a Fraction or a float. Its type then wraps or
rounds it. Where the hardware is allowed a choice, it returns `Near`, `OneOf` or `ANY`.
"""

import functools
import math
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import NamedTuple

import ml_dtypes
import numpy as np

NEAREST_EVEN, UP, DOWN, TOWARD_ZERO = range(4)
KEEP_INPUTS, KEEP_RESULTS = 1, 2  # the bits of a denormal mode


class Mode(NamedTuple):
    """The MODE register. Its fields for f64 serve f16 too."""

    round32: int = NEAREST_EVEN
    round64: int = NEAREST_EVEN
    denormals32: int = KEEP_INPUTS | KEEP_RESULTS
    denormals64: int = KEEP_INPUTS | KEEP_RESULTS
    ieee: bool = True
    saturate16: bool = False


FLUSH = Mode(denormals32=0, denormals64=0)


class Near(NamedTuple):
    value: Fraction | float
    ulps: int = 1
    slack: Fraction | float = 0  # an absolute error, on top


class OneOf:
    def __init__(self, *choices):
        self.choices = choices

    def __repr__(self):
        return " or ".join(map(repr, self.choices))


class Signalling(float):
    """A NaN whose quiet bit is clear."""


ANY = object()
ANY_ZERO = OneOf(0.0, -0.0)
SIGNALLING_NAN = Signalling("nan")


@dataclass(frozen=True)
class Int:
    bits: int
    signed: bool = False
    chosen_edges: tuple[int, ...] = ()

    @property
    def lowest(self):
        return -(1 << self.bits - 1) if self.signed else 0

    @property
    def highest(self):
        return self.lowest + (1 << self.bits) - 1

    def wrap(self, value):
        return (value - self.lowest) % (1 << self.bits) + self.lowest

    def saturate(self, value):
        return min(max(value, self.lowest), self.highest)

    def under(self, mode):
        return self

    def decode(self, codes):
        return [self.wrap(code) for code in codes.tolist()] if self.signed else codes.tolist()

    def accepts(self, got, expected):
        return got == self.wrap(int(expected))

    def edges(self):
        """Codes worth trying, the most telling first."""
        half = 1 << self.bits - 1
        values = [0, 1, -1, half, half - 1, self.bits - 1, self.bits, -2, 31, 32, 63, 64]
        values += [0xFF, 0x8000, 0xFFFF, 0x80_0000, 0xFF_FFFF, 0x8000_0000, 0xFFFF_FFFF]
        codes = (value % (2 * half) for value in self.chosen_edges or values)
        return np.array(list(dict.fromkeys(codes)), np.uint64)

    def random(self, rng, count):
        codes = rng.integers(0, 1 << self.bits, count, np.uint64)
        shorter = codes >> rng.integers(0, self.bits, count, np.uint64)
        negative = ~shorter & np.uint64((1 << self.bits) - 1)
        return np.choose(rng.integers(0, 4, count), [codes, codes, shorter, negative])


@dataclass(frozen=True)
class Scale(Int):
    """The exponent field of an f32, as a power of two. The other bits do not count."""

    def decode(self, codes):
        return [Fraction(2) ** ((code >> 23 & 0xFF) - 127) for code in codes.tolist()]

    def edges(self):
        return np.array([127, 126, 130, 0, 254], np.uint64) << np.uint64(23)

    def random(self, rng, count):
        return rng.integers(120 << 23, 134 << 23, count, np.uint64)


@dataclass(frozen=True)
class Float:
    dtype: type
    rounding: int | None = None  # None follows the MODE register
    denormals: int | None = None
    saturates: bool = False

    @functools.cached_property
    def info(self):
        return ml_dtypes.finfo(self.dtype)

    @functools.cached_property
    def largest(self):
        return float(self.info.max)

    @functools.cached_property
    def smallest_normal(self):
        return float(self.info.smallest_normal)

    @property
    def bits(self):
        return self.info.bits

    @property
    def _unsigned(self):
        return f"u{np.dtype(self.dtype).itemsize}"

    def under(self, mode):
        rounding, denormals = NEAREST_EVEN, KEEP_INPUTS | KEEP_RESULTS
        if self.dtype is np.float32:
            rounding, denormals = mode.round32, mode.denormals32
        elif self.dtype in (np.float16, np.float64):
            rounding, denormals = mode.round64, mode.denormals64
        return replace(
            self,
            rounding=rounding if self.rounding is None else self.rounding,
            denormals=denormals if self.denormals is None else self.denormals,
            saturates=mode.saturate16 and (self.dtype is np.float16 or self.bits == 8),
        )

    def decode(self, codes):
        with np.errstate(invalid="ignore"):
            values = codes.astype(self._unsigned).view(self.dtype).astype(np.float64)
        quiet = codes >> np.uint64(self.info.nmant - 1) & np.uint64(1)
        return [
            value if value == value or is_quiet else SIGNALLING_NAN
            for value, is_quiet in zip(values.tolist(), quiet.tolist(), strict=True)
        ]

    def encode(self, values):
        with np.errstate(over="ignore"):
            converted = np.asarray(values, np.float64).astype(self.dtype)
        return converted.view(self._unsigned).astype(np.uint64)

    def is_subnormal(self, value):
        return 0 < abs(value) < self.smallest_normal

    def flush(self, value):
        return math.copysign(0.0, value) if self.is_subnormal(value) else value

    def ulp_exponent(self, value):
        """The power of two that separates this format's numbers around a nonzero `value`."""
        top, bottom = abs(value).as_integer_ratio()
        exponent = top.bit_length() - bottom.bit_length()
        exponent -= top << max(0, -exponent) < bottom << max(0, exponent)
        return max(exponent, self.info.minexp) - self.info.nmant

    def round(self, value):
        """The number of this format that an exact value becomes, before any flushing."""
        if isinstance(value, float) and not math.isfinite(value):
            return value if math.isnan(value) else self._held(value)
        if value == 0:  # a Fraction is a sum that cancelled
            return self._held(
                -0.0 if isinstance(value, Fraction) and self.rounding == DOWN else value
            )
        exponent = self.ulp_exponent(value)
        top, bottom = abs(value).as_integer_ratio()
        top, bottom = top << max(0, -exponent), bottom << max(0, exponent)
        steps, rest = divmod(top, bottom)
        nearest, outward = not self.rounding, self.rounding == (DOWN if value < 0 else UP)
        steps += 2 * rest + steps % 2 > bottom if nearest else outward and rest > 0
        too_large = steps.bit_length() + exponent > 1024
        size = math.inf if too_large else math.ldexp(steps, exponent)
        if size > self.largest:
            size = math.inf if (nearest or outward) and not self.saturates else self.largest
        return self._held(-size if value < 0 else size)

    def _held(self, value):
        """Small formats lack infinities or negative zero; ml_dtypes knows what stands in."""
        if self.bits > 8 or 0 < abs(value) < math.inf:
            return float(value)
        return float(self.dtype(float(value)))

    def accepts(self, got, expected):
        flushes = not self.denormals & KEEP_RESULTS
        value = expected.value if isinstance(expected, Near) else expected
        rounded = self.round(value)
        if math.isnan(rounded):
            return math.isnan(got)
        if _identical(got, self.flush(rounded) if flushes else rounded):
            return True
        if flushes and self.is_subnormal(value):  # tiny before rounding, but not after
            return _identical(got, math.copysign(0.0, rounded))
        if not isinstance(expected, Near) or not (math.isfinite(got) and math.isfinite(rounded)):
            return False
        ulp = Fraction(2) ** self.ulp_exponent(value) if value else 0
        error = abs(Fraction(got) - Fraction(value))
        return 0 < error <= expected.ulps * ulp + expected.slack or (
            error == 0 and expected.slack > 0
        )

    def edges(self):
        """Codes worth trying, the most telling first."""
        if self.bits <= 8:
            return np.random.default_rng(0).permutation(1 << self.bits).astype(np.uint64)
        tiny, epsilon = float(self.info.smallest_subnormal), float(self.info.eps)
        normal, largest = self.smallest_normal, self.largest
        values = [0.0, -0.0, 1.0, math.inf, -math.inf, math.nan, -tiny, largest, -1.5, normal]
        values += [math.nan, normal - tiny, -largest, 1 + epsilon, epsilon / 2 - 1, -0.5, 2.5]
        values += [255.5, 464.0, 32768.0, -65520.0, 2.0**31, -(2.0**31), 2.0**32, 0.25, -128.0]
        values += [0.5 - epsilon / 4, 1 / epsilon + 1]  # adding a half to these is inexact
        codes = self.encode(values)
        codes[10] = codes[4] + 1  # signalling
        return codes

    def random(self, rng, count):
        """Any bits, and moderate numbers of every precision, which make ties."""
        codes = rng.integers(0, 1 << self.bits, count, np.uint64)
        if self.bits <= 8:
            return codes
        precision = rng.integers(1, self.info.nmant + 1, count)
        fraction = np.ldexp(np.rint(np.ldexp(rng.uniform(-2, 2, count), precision)), -precision)
        close, spread = (np.ldexp(fraction, rng.integers(-n, n, count)) for n in (3, 17))
        choices = [codes, self.encode(close), self.encode(spread)]
        return np.choose(rng.integers(0, 3, count), choices)


def _identical(a, b):
    return a == b and math.copysign(1, a) == math.copysign(1, b)


def accepts(element, got, expected):
    if isinstance(expected, OneOf):
        return any(accepts(element, got, choice) for choice in expected.choices)
    return expected is ANY or element.accepts(got, expected)


_EXPONENTS = (0, 1, -1, -14, -24, -25, 16, 127, -126, -149, -150, 277, 1023, -1074, 2098, -32768)
TYPES = {
    **{f"u{bits}": Int(bits) for bits in (1, 4, 6, 8, 16, 24, 32, 64)},
    **{f"i{bits}": Int(bits, signed=True) for bits in (4, 8, 16, 24, 32, 64)},
    "f16": Float(np.float16),
    "f32": Float(np.float32),
    "f64": Float(np.float64),
    "bf16": Float(ml_dtypes.bfloat16),
    "fp8": Float(ml_dtypes.float8_e4m3fn),
    "bf8": Float(ml_dtypes.float8_e5m2),
    "fp8fnuz": Float(ml_dtypes.float8_e4m3fnuz),
    "bf8fnuz": Float(ml_dtypes.float8_e5m2fnuz),
    "fp6": Float(ml_dtypes.float6_e2m3fn),
    "bf6": Float(ml_dtypes.float6_e3m2fn),
    "fp4": Float(ml_dtypes.float4_e2m1fn),
    # Whatever the mode says:
    "f32ftz": Float(np.float32, denormals=0),
    "f16rtz": Float(np.float16, rounding=TOWARD_ZERO),
    # Integers whose interesting values are not the usual ones:
    "exponent16": Int(16, signed=True, chosen_edges=_EXPONENTS),
    "exponent32": Int(32, signed=True, chosen_edges=(*_EXPONENTS, 2**31, 2**31 - 1)),
    "selector": Int(8, chosen_edges=(*range(15), 255)),
    "classes": Int(16, chosen_edges=(*(1 << n for n in range(11)), 0, 0x3FF)),
    "e8m0": Int(8, chosen_edges=(*range(120, 134), 0, 254, 255)),
    "scale": Scale(32),
}

"""Floating-point operations without rounding: Fractions, or floats for zero, infinity and NaN."""

import math
from fractions import Fraction

from tests.opcodes.oracle.formats import ANY_ZERO, Signalling


def is_finite(value):
    return not isinstance(value, float) or math.isfinite(value)


def is_nan(value):
    return value != value


def is_negative(value):
    return value < 0 or (value == 0 and math.copysign(1, value) < 0)


def _stand_in(value):
    """A float that behaves like `value` next to a zero, an infinity or a NaN."""
    return value if isinstance(value, float) else float((value > 0) - (value < 0))


def add(a, b):
    if not (is_finite(a) and is_finite(b)):
        return _stand_in(a) + _stand_in(b)
    if a == b == 0 and is_negative(a) == is_negative(b):
        return float(a)
    return Fraction(a) + Fraction(b)


def sub(a, b):
    return add(a, -b)


def mul(a, b):
    if a and b and is_finite(a) and is_finite(b):
        return Fraction(a) * Fraction(b)
    return _stand_in(a) * _stand_in(b)


def fma(a, b, c):
    return add(mul(a, b), c)


def ldexp(a, exponent):
    return mul(a, Fraction(2) ** min(max(exponent, -2200), 2200))


def integral(rounder):
    """`math.floor` and its kin, from float to float."""
    return lambda a: math.copysign(rounder(a), a) if math.isfinite(a) else a


def to_integer(kind, rounder=math.trunc):
    """A conversion that saturates, and makes zero of NaN."""
    return lambda a: 0 if is_nan(a) else kind.saturate(rounder(a) if is_finite(a) else a)


def clamp(value):
    if is_nan(value):
        return 0.0
    return ANY_ZERO if value == 0 else min(max(value, 0.0), 1.0)


def order(value):
    return value, not is_negative(value)


def propagating(choose):
    """IEEE 754-2019's minimum or maximum: any NaN wins."""
    return lambda a, b: math.nan if is_nan(a) or is_nan(b) else choose(a, b, key=order)


def numeric(choose):
    """minimumNumber or maximumNumber: a number beats any NaN."""
    return lambda a, b: b if is_nan(a) else a if is_nan(b) else choose(a, b, key=order)


def signalling(choose):
    """IEEE 754-2008's minNum or maxNum: only a signalling NaN wins."""
    return lambda a, b: math.nan if Signalling in (type(a), type(b)) else numeric(choose)(a, b)

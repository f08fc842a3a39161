"""Takes floats of any width apart. Nothing here branches, so vectors may call it directly."""

from collections.abc import Sequence
from math import inf
from typing import Any

from pytest_rocemu.isa.semantics.operation import F
from pytest_rocemu.native import (
    Float,
    bitcast,
    bits_of,
    boolean,
    f32,
    fma,
    i32,
    is_nan,
    primitive,
    select,
    u32,
)


@primitive
def at_least_f32(x: Float) -> Any:
    """The number in a type that the host computes in."""
    return f32(x) if x.bits < 32 else x


@primitive
def largest(kind: type[Float]) -> float:
    return (2 - 2.0**-kind.mantissa_bits) * 2.0**kind.exponent_bias


@primitive
def exponent_field(x: Float) -> i32:
    return i32(bits_of(x) >> x.mantissa_bits) & 2 * x.exponent_bias + 1


@primitive
def power_of_two(kind: type[F], exponent: i32) -> F:
    """The exponent must be that of a normal number."""
    return bitcast(kind.unsigned(u32(exponent + kind.exponent_bias)) << kind.mantissa_bits, kind)


@primitive
def is_finite(x: Float) -> boolean:
    return abs(x) < inf


@primitive
def is_signalling(x: Float) -> boolean:
    """Flipping the quiet bit puts these NaNs above all else, so one comparison finds them."""
    signed: Any = x.unsigned.signed
    quiet_bit = 1 << x.mantissa_bits - 1
    return signed(bits_of(abs(x))) ^ quiet_bit > signed.highest - quiet_bit + 1


@primitive
def quieted(x: F) -> F:
    """The same number, or the quiet kind of a NaN."""
    return select(is_nan(x), bitcast(bits_of(x) | 1 << x.mantissa_bits - 1, type(x)), x)


@primitive
def flush_denormal(x: F) -> F:
    bits, sign = bits_of(x), 1 << x.bits - 1
    is_tiny = bits & sign - (1 << x.mantissa_bits) == 0
    return bitcast(select(is_tiny, bits & sign, bits), type(x))


@primitive
def polynomial(x: F, coefficients: Sequence[float]) -> F:
    """The constant term comes first."""
    total = type(x)(coefficients[-1])
    for coefficient in reversed(coefficients[:-1]):
        total = fma(total, x, coefficient)
    return total

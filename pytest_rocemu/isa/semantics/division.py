"""The steps of the division sequence, and the table behind trigonometric range reduction."""

from math import inf, nan

from pytest_rocemu.isa.semantics.arithmetic import ldexp
from pytest_rocemu.isa.semantics.floats import exponent_field, is_finite, largest, quieted
from pytest_rocemu.isa.semantics.operation import F, operation
from pytest_rocemu.native import (
    boolean,
    choose,
    copy_sign,
    f64,
    fma,
    i32,
    i64,
    is_nan,
    maximum,
    minimum,
    sign_bit,
    u32,
    u64,
)


@operation("v_div_scale_f32", step=2.0**64, far=96)
@operation("v_div_scale_f64", step=2.0**128, far=768)
def scale_for_division(
    x: F, denominator: F, numerator: F, *, step: float, far: int
) -> tuple[F, boolean]:
    """Scale x, one of the other two, so that no step meets a denormal.

    The boolean says that only one of them is scaled, which `fused_multiply_add_and_scale` undoes.
    """
    up, down, same = type(x)(step), type(x)(1 / step), type(x)(1)
    gap = exponent_field(numerator) - exponent_field(denominator)
    is_denominator = x == denominator
    if denominator == 0 or numerator == 0:
        factor = type(x)(nan)
    elif gap >= far:
        factor = up if is_denominator else same
    elif exponent_field(denominator) == 0:
        factor = up
    elif exponent_field(denominator) >= 2 * x.exponent_bias - 1:  # its reciprocal is denormal
        factor = down if is_denominator or gap > -far else same
    elif gap <= -far:
        factor = same if is_denominator else up
    else:
        factor = up if exponent_field(numerator) <= x.mantissa_bits + 1 else same
    return x * factor, abs(gap) >= far


@operation("v_div_fmas_f32", step=2.0**64, rounds=True, reads_denormals=True)
@operation("v_div_fmas_f64", step=2.0**128, rounds=True, reads_denormals=True)
def fused_multiply_add_and_scale(a: F, b: F, c: F, scales: boolean, *, step: float) -> F:
    total = fma(a, b, c)
    if not scales:
        return total
    if abs(c) >= 2:
        return total * step
    if not is_finite(total):
        return fma(a * (1 / step), b, c) if abs(a) >= 1 else total
    # A denormal result rounds a second time, and what the first rounding lost breaks a tie. An
    # inexact quotient is never as near to a tie as `noise`: that little is the reciprocal's error.
    half_unit = step * 2.0 ** -(a.exponent_bias - 1) * 2.0 ** -(a.mantissa_bits + 1)
    noise = half_unit * 2.0 ** -(a.mantissa_bits + 2)
    lost = fma(a, b, c - total)
    if abs(total - total * (1 / step) * step) == half_unit and abs(lost) > noise:
        total = copy_sign(total + copy_sign(half_unit, lost), total)
    return total * (1 / step)


@operation("v_div_fixup_{legacy_f16,f16,f32,f64}", rounds=True)
def finish_division(quotient: F, denominator: F, numerator: F) -> F:
    kind = type(quotient)
    if is_nan(numerator) | is_nan(denominator):
        return quieted(numerator if is_nan(numerator) else denominator)
    is_infinite = (denominator == 0) | ~is_finite(numerator)
    is_zero = (numerator == 0) | ~is_finite(denominator)
    if is_infinite & is_zero:
        return -kind(nan)
    gap = exponent_field(numerator) - exponent_field(denominator)
    underflows = (gap < -(kind.exponent_bias + kind.mantissa_bits)) & (kind.bits > 16)
    sign = kind(-1) if sign_bit(numerator) != sign_bit(denominator) else kind(1)
    if is_zero | is_infinite:
        return copy_sign(kind(0) if is_zero else kind(inf), sign)
    if underflows:  # This and an overflow round as MODE says.
        tiny = kind(2.0 ** (1 - kind.exponent_bias))
        return copy_sign(tiny, numerator) * copy_sign(tiny, denominator)
    if is_nan(quotient) | ~is_finite(quotient) & (kind.bits == 16):  # an earlier step overflowed
        return copy_sign(largest(kind), numerator) * copy_sign(kind(2), denominator)
    return copy_sign(quotient, sign)


def _two_over_pi(bits: int) -> int:
    """Its first binary digits, by Machin's formula."""
    one = 1 << bits + 64

    def arctan_of_reciprocal(n: int) -> int:
        total, power, divisor = 0, one // n, 1
        while power:
            total += power // divisor if divisor % 4 == 1 else -(power // divisor)
            power, divisor = power // (n * n), divisor + 2
        return total

    return (2 * one << bits) // (16 * arctan_of_reciprocal(5) - 4 * arctan_of_reciprocal(239))


_KNOWN_BITS = 1201
_DIGITS = _two_over_pi(_KNOWN_BITS) << 1280 - _KNOWN_BITS
_WORDS = tuple(_DIGITS >> shift & u64.highest for shift in range(1280 - 64, -1, -64))  # then zeros


@operation("v_trig_preop_f64")
def segment_of_two_over_pi(x: f64, segment: u32) -> f64:
    skipped = i32(segment & 31) * 53 + maximum(exponent_field(x) - 1077, 0)
    first, second = u64(choose(_WORDS, skipped >> 6)), u64(choose(_WORDS, (skipped >> 6) + 1))
    digits = (first << skipped | second >> 1 >> ~skipped) >> 11
    exponent = -53 - skipped + (i32(128) if exponent_field(x) >= 1968 else i32(0))
    too_small = minimum(maximum(-1074 - exponent, 0), 63)
    return ldexp(f64(i64(digits >> too_small << too_small)), exponent)

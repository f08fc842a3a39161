"""The f32 functions of a GPU's transcendental unit, bit for bit.

The unit splits an argument into an interval and a place `x` within it, and evaluates
`c0 + c1 x + (c2 + c3 x) x^2` with that interval's coefficients. It has multipliers of 24 bits, and
drops bits at each stage. Nothing here branches, and no argument is a NaN or a subnormal.
"""

from collections.abc import Sequence
from math import inf, nan

from pytest_rocemu.isa.semantics import cubic_tables as tables
from pytest_rocemu.isa.semantics.floats import exponent_field, power_of_two
from pytest_rocemu.native import (
    bitcast,
    boolean,
    ceil,
    copy_sign,
    f32,
    f64,
    floor,
    fma,
    i32,
    i64,
    maximum,
    minimum,
    round_even,
    select,
    trunc,
)
from pytest_rocemu.native.tables import Row, look_up
from pytest_rocemu.native.values import cast

_ONE, _MANTISSA = 0x3F800000, (1 << 23) - 1
_WHOLE = 2.0**23  # from here on, an f32 has no fraction
_TURN = 0xC90FD5 / 2**21  # 2 pi, as the unit has it
_TINY_TURN = 1.5 * 2.0**-12  # below it, a sine is its argument times that
_FLAT_COSINE = 46592  # below this phase, of 2^31 to a turn, a cosine is 1
_BELOW_F32 = (1 << 29) - 1  # the bits of an f64 that an f32 lacks


def _integer(x: f32 | f64) -> i32:
    return cast("fptosi", x, i32)


def _multiplier(a: f32, b: f32, c: f32 | float = 0.0) -> f32:
    """`a * b + c` to the nearest integer that has at most 24 bits."""
    result = fma(a, b, c)
    return select(result >= _WHOLE, result, fma(a, b, f32(c) + _WHOLE) - _WHOLE)


def _square(x: i32, half_shift: int) -> f32:
    """The high bits of x * x, which would not fit in 32 bits."""
    low = x & (1 << half_shift) - 1
    high = x >> half_shift
    return f32(high * high + ((2 * x - low) * low >> 2 * half_shift))


def _rounded(total: i32, small_term: i32, extra_bits: int) -> i32:
    """The nearest mantissa. `total` has five bits more than that, and the other term more again."""
    total = total + (small_term >> extra_bits) | i32(small_term & (1 << extra_bits) - 1 != 0)
    return total + 15 + (total >> 5 & 1) >> 5


def _root_terms(
    table: Sequence[Row], place: i32, bits: int, scales: tuple[float, float, float]
) -> tuple[i32, i32, i32]:
    """The constant term in 32nds of a last place, and the magnitudes of the two products."""
    c0, c1, c2, c3 = look_up(table, place >> bits)
    x = (place & (1 << bits) - 1) << 24 - bits
    linear = _multiplier(f32(c1) * scales[0], f32(x))
    inner = _multiplier(f32(c3) * -scales[2], f32(x & -32 | 16), f32(c2) * scales[1])
    square = _multiplier(inner * 2.0**-23, _square(x >> 7, 5))
    return c0 << 3, _integer(linear), _integer(square)


def reciprocal(x: f32) -> f32:
    bits, exponent = bitcast(x, i32), exponent_field(x)
    scales = 2.0**-20, 2.0**8, 2.0**-16
    constant, linear, square = _root_terms(tables.RECIPROCAL, bits & _MANTISSA, 18, scales)
    result = (252 - exponent << 23) + _rounded(constant + (-linear >> 1), square, 6)
    return copy_sign(select(exponent == 0, inf, bitcast(maximum(result, 0), f32)), x)


def _by_parity(x: f32) -> tuple[i32, i32]:
    """Its place between 1 and 4, and the power of four that brings it there."""
    shifted = bitcast(x, i32) - _ONE
    return shifted & (1 << 24) - 1, shifted >> 24


def reciprocal_root(x: f32) -> f32:
    (place, power), scales = _by_parity(x), (2.0**-19, 2.0**9, 2.0**-15)
    constant, linear, square = _root_terms(tables.RECIPROCAL_ROOT, place, 18, scales)
    result = bitcast((125 - power << 23) + _rounded(constant + (-linear >> 2), square, 7), f32)
    result = select(x < 0, -nan, select(x == inf, 0.0, result))
    return select(x == 0, copy_sign(inf, x), result)


def root(x: f32) -> f32:
    (place, power), scales = _by_parity(x), (2.0**-21, 2.0**8, 2.0**-15)
    constant, linear, square = _root_terms(tables.ROOT, place, 19, scales)
    result = bitcast((127 + power << 23) + _rounded(constant + (linear >> 1), -square, 7), f32)
    return select((x == 0) | (x == inf), x, select(x < 0, -nan, result))


def power(x: f32) -> f32:
    """A negative argument is complemented, so it counts as a little less than it is."""
    size, flip = minimum(abs(x), 256.0), bitcast(x, i32) >> 31
    whole = _integer(size) ^ flip
    fraction = _integer((size - trunc(size)) * 2.0**29) ^ flip
    c0, c1, c2, c3 = look_up(tables.POWER, fraction >> 24 & 31)
    place = fraction & (1 << 24) - 1
    linear = _integer(_multiplier(f32(c1) * 2.0**-23, f32(place))) >> 1
    inner = _multiplier(f32(c3) * 2.0**-7, f32(place >> 6), f32(c2))
    square = _integer(_multiplier(inner * 2.0**-23, _square(place >> 6, 6)))
    result = bitcast((whole + 126 << 23) + _rounded(c0 + linear, square, 8), f32)
    result = select(x >= 128, inf, select(x < -126, 0.0, result))
    return select(size < 2.0**-24, 1.0, result)


def _two_to(exponent: i32) -> f64:
    return power_of_two(f64, exponent)


def _spare_nibbles(x: i32, bits: int) -> i32:
    """How far x can move up, four places at a time, and still have at most `bits`."""
    return maximum(bits + 126 - exponent_field(f32(x | 1)), 0) & -4


def _floored(x: f64) -> f32:
    bits = bitcast(x, i64)
    return f32(bitcast(bits + select(x < 0, i64(_BELOW_F32), 0) & ~_BELOW_F32, f64))


def logarithm(x: f32) -> f32:
    """Near 1, where the result is small, the products keep more bits."""
    bits = bitcast(x, i32)
    above, below = bits - _ONE, _ONE - bits
    is_above, is_below = (above > 0) & (above < 1 << 18), (below > 0) & (below <= 1 << 18)
    interval = select(bits >> 17 & 63 == 3, 32, bits >> 18 & 31)
    interval = select(is_above, 33 + minimum(above >> 16, 2), interval)
    row = look_up(tables.LOGARITHM, select(is_below, 36 + i32(below >= 1 << 17), interval))
    place = select(is_below, below, bits & (1 << 18) - 1)
    spare = select(is_above | is_below, _spare_nibbles(place, 18), 0)
    middle = select(is_below, 2 * place - 2, -2 * place - 1)
    inner = _multiplier(
        f32(row[3]) * select(is_below, f32(2.0**-23), 2.0**-22), f32(middle), f32(row[2])
    )
    c0, c1, wide = f64(row[0]), f64(row[1]), f64(place)
    raised = wide * _two_to(spare)
    square = floor(raised * wide * 2.0**-12)

    unit = select(is_above, f64(4.0), 32.0)
    linear = floor(c1 * raised * select(is_above, f64(2.0**-13), 2.0**-16))
    rising = (c0 + linear) * unit - f64(_multiplier(inner * 2.0**-23, f32(square)))
    rising = rising * 2.0**-35 * _two_to(-spare) + f64(exponent_field(x) - 127)

    linear, square = floor(c1 * raised * 2.0**-13), ceil(f64(inner) * square * 2.0**-26)
    falling = (c0 - linear - square) * 2.0**-34 * _two_to(-spare)

    result = bitcast(bitcast(_floored(select(is_below, falling, rising)), i32) + i32(is_above), f32)
    result = select(x == 1, 0.0, select(x == inf, x, result))
    return select(x == 0, -inf, select(x < 0, -nan, result))


def _coarse(start: i32, dropped: int) -> f64:
    """Rounded, but never into the next block of twenty bits."""
    nearest = start + (1 << dropped - 1) >> dropped
    return f64(minimum(nearest, start >> dropped | (1 << 20) - 1) << dropped)


def _small_sine(row: Sequence[f64], place: i32, start: i32, inner: f64, is_first: boolean) -> f64:
    """The first two intervals, whose products keep more bits."""
    spare, raised = select(is_first, _spare_nibbles(place, 24), 0), _spare_nibbles(place, 25)
    is_on_edge = (start != place) & (place << spare & (1 << 20) - 1 == 0)
    x = f64((place << raised) - i32(is_on_edge)) * _two_to(-raised)
    x, kept = select(is_first, x, _coarse(start, 2)), select(is_first, 32 + spare, 30)
    linear = floor(row[1] * x * _two_to(kept - 50)) * _two_to(-kept)
    square = floor(f64(start >> 7) * f64(start >> 7) * _two_to(spare - 10))
    curve = round_even(inner * square * 2.0**-23) * _two_to(-34 - spare)
    return row[0] * 2.0**-26 + linear - curve


def _large_sine(row: Sequence[f64], start: i32, inner: f64) -> f64:
    product = row[1] * _coarse(start, 4) * 2.0**-21
    linear = select(abs(product) >= 2.0**24, 2 * round_even(0.5 * product), round_even(product))
    curve = inner * f64(_square(start >> 7, 5))
    curve = ceil((curve - select(curve >= 2.0**47, f64(2.0**23), 2.0**22)) * 2.0**-29)
    return (8 * row[0] + linear - 2 * curve) * 2.0**-29


def sine(turns: f32, is_cosine: bool) -> f32:
    """It reads subnormals. The argument is reflected into an eighth of a turn."""
    size = minimum(abs(turns), _WHOLE)
    phase = _integer(f64(size - trunc(size)) * 2.0**31)
    quadrant, is_reflected = (phase >> 29) + int(is_cosine), phase & 1 << 28 != 0
    reduced = select(is_reflected, -phase, phase) & (1 << 29) - 1
    is_near_peak = (quadrant & 1 != 0) ^ is_reflected
    interval = reduced - i32(is_reflected) >> 24
    place = reduced - (interval << 24)
    row = list(map(f64, look_up(tables.SINE_AND_COSINE, interval + 16 * i32(is_near_peak))))
    start = place - i32(is_reflected)  # A reflection comes at its place from below.
    inner = round_even(
        row[2] * -(2.0**7) - row[3] * f64((start >> 6) + i32(is_near_peak)) * 2.0**-11
    )
    small, large = (
        _small_sine(row, place, start, inner, interval == 0),
        _large_sine(row, start, inner),
    )
    result = _floored(select(~is_near_peak & (interval < 2), small, large))
    result = select(is_near_peak & (reduced - i32(is_reflected) < _FLAT_COSINE), 1.0, result)
    is_negative = quadrant & 2 != 0
    if not is_cosine:
        is_negative ^= turns < 0
    result = select(result == 0, 0.0, select(is_negative, -result, result))
    if not is_cosine:
        result = select(size < _TINY_TURN, turns * _TURN, result)
    return select(abs(turns) == inf, -nan, result)

"""Converts between a formatted buffer's elements and one row of lanes for each component.

A format is in GFX9's code: the layout, and above its four bits the kind of number. Selectors are
three bits a component: 0, 1, or 4 and up for a channel.
"""

from math import inf

from pytest_rocemu.isa.buffer_formats import LAYOUTS, NUMBERS, UNIFIED, channel_widths
from pytest_rocemu.isa.semantics.floats import exponent_field, power_of_two
from pytest_rocemu.native import (
    Pointer,
    bitcast,
    bits_of,
    boolean,
    choose,
    f16,
    f32,
    f64,
    i16,
    i32,
    i64,
    is_nan,
    round_even,
    routine,
    sign_bit,
    trunc,
    u16,
    u32,
    u64,
)

IDENTITY = 0o7654
# How an instruction converts.
HALVES = 1  # components have 16 bits
IS_RDNA = 2
WRAPS_CHANNELS = 4  # a channel that the format lacks is one that it has, and not 0
_UNORM, _SNORM, _USCALED, _SSCALED, _UINT, _SINT, _RESERVED, _FLOAT = range(len(NUMBERS))
_WIDTHS = tuple(int.from_bytes(channel_widths(layout), "little") for layout in LAYOUTS)
_LAST_LAYOUT = len(LAYOUTS) - 2


def from_unified(number: u32) -> u32:
    """The code of one of RDNA's formats."""
    return u32(choose((*UNIFIED, _LAST_LAYOUT + 1), number))


def _width(format: u32, channel: u32) -> u32:
    return u32(_WIDTHS[format & 15]) >> 8 * channel & 0xFF


def _channels(format: u32) -> u32:
    count = u32(0)
    while count < 4 and _width(format, count):
        count += 1
    return count


@routine
def element_size(format: u32) -> u32:
    return u32(_WIDTHS[format & 15]) * 0x01010101 >> 24 >> 3  # the sum of the bytes, in bytes


@routine
def is_supported(format: u32, selectors: u32, stores: boolean) -> boolean:
    """Stores must keep the channels in their order."""
    number, supported = format >> 4, format & 15 <= _LAST_LAYOUT
    for position in range(4):
        width, selector = _width(format, u32(position)), selectors >> 3 * position & 7
        supported &= (selector >> 1 != 1) & ((number != _FLOAT) | (width == 0) | (width > 8))
        if stores and width:
            supported &= selector == position + 4
    return supported & (number != _RESERVED)


def _is_integer(number: u32) -> boolean:
    return (number == _UINT) | (number == _SINT)


def _is_signed(number: u32) -> boolean:
    return number & 1 != 0


def _highest(width: u32, number: u32) -> i64:
    return (i64(1) << width - u32(_is_signed(number))) - 1


def _small_float(x: f32, mantissa_bits: u32, truncates: boolean) -> u32:
    """The magnitude with a five-bit exponent. Finite numbers stay finite."""
    infinity = 31 << mantissa_bits
    if is_nan(x) or abs(x) == inf:
        return infinity | u32(is_nan(x)) << mantissa_bits - 1
    exponent = max(exponent_field(x) - 127, i32(-14))
    scaled = f64(abs(x)) * power_of_two(f64, i32(mantissa_bits) - exponent)
    significand = u32(trunc(scaled) if truncates else round_even(scaled))
    return min((u32(exponent + 14) << mantissa_bits) + significand, infinity - 1)


def _truncated_half(x: f32) -> u32:
    return u32(sign_bit(x)) << 15 | _small_float(x, u32(10), boolean(True))


def _from_float(x: f32, how: u32) -> u32:
    return u32(bits_of(f16(x))) if how & HALVES else bits_of(x)


def _decode(bits: u32, width: u32, number: u32, how: u32) -> u32:
    if number == _FLOAT and width == 32:
        return _truncated_half(bitcast(bits, f32)) if how & HALVES else bits
    if number == _FLOAT:
        half = bits if width == 16 else bits << 15 - width
        return half if how & HALVES else bits_of(f32(bitcast(u16(half), f16)))
    value = i64(bits) << 64 - width >> 64 - width if _is_signed(number) else i64(bits)
    if _is_integer(number):
        return u32(value)
    if number >= _USCALED:
        return _from_float(f32(value), how)
    return _from_float(f32(max(f64(value) / f64(_highest(width, number)), f64(-1))), how)


def _encode(bits: u32, width: u32, number: u32, how: u32) -> u32:
    is_rdna, highest = boolean(how & IS_RDNA), _highest(width, number)
    lowest = ~highest * i64(_is_signed(number))
    if _is_integer(number):
        if how & HALVES:
            bits = u32(i16(bits)) if number == _SINT else u32(u16(bits))
        value = i64(i32(bits)) if number == _SINT else i64(bits)
        return u32(min(max(value, lowest), highest)) if is_rdna else bits
    x = f32(bitcast(u16(bits), f16)) if how & HALVES else bitcast(bits, f32)
    if number != _FLOAT:
        if number >= _USCALED and not is_rdna:  # RDNA stores these as if they were normalised
            return u32(min(max(i64(x), lowest), highest))
        return u32(min(max(i64(round_even(f64(x) * f64(highest))), max(lowest, -highest)), highest))
    if width == 32:
        return bits_of(x)
    if width == 16:
        return _truncated_half(x) if is_rdna else u32(bits_of(f16(x)))
    return u32(0) if x < 0 else _small_float(x, width - 5, boolean(False))


@routine
def unpack(
    components: Pointer[u32],
    elements: Pointer[u32],
    format: u32,
    selectors: u32,
    how: u32,
    lanes: u32,
) -> None:
    number, channels = format >> 4, _channels(format)
    one = u32(1) if _is_integer(number) else _from_float(f32(1), how)
    for position in range(4):
        selector = selectors >> 3 * position & 7
        channel, first = selector - 4, u32(0)
        if selector >= 4 and channels and how & WRAPS_CHANNELS:
            channel %= channels
        for earlier in range(min(channel, channels)):
            first += _width(format, u32(earlier))
        for lane in range(lanes):
            value = one if selector == 1 else u32(0)
            if channel < channels:
                width = _width(format, channel)
                bits = elements[first // 32 * lanes + lane] >> first & ~u32(0) >> 32 - width
                value = _decode(bits, width, number, how)
            components[position * lanes + lane] = value


@routine
def pack(
    elements: Pointer[u32], components: Pointer[u32], format: u32, how: u32, lanes: u32
) -> None:
    """`elements` must be 0."""
    first, channels = u32(0), _channels(format)
    for channel in range(channels):
        width = _width(format, u32(channel))
        for lane in range(lanes):
            bits = _encode(components[channel * lanes + lane], width, format >> 4, how)
            elements[first // 32 * lanes + lane] |= u32(u64(bits) & (1 << u64(width)) - 1) << first
        first += width

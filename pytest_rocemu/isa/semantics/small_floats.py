"""Floats of 8 bits and fewer: their formats, and conversion from and to f32."""

from enum import Enum
from math import inf, nan
from typing import NamedTuple

from pytest_rocemu.native import (
    bitcast,
    bits_of,
    boolean,
    f32,
    i32,
    maximum,
    minimum,
    primitive,
    select,
    u32,
)


class Specials(Enum):
    """Which codes of a format are no finite numbers."""

    NONE = "none"
    IEEE = "the highest exponent"
    ALL_ONES = "the highest magnitude, a NaN"
    NEGATIVE_ZERO = "minus zero, a NaN"


class SmallFloat(NamedTuple):
    bits: int
    exponent_bits: int
    mantissa_bits: int
    bias: int
    specials: Specials

    @property
    def magnitude_mask(self) -> int:
        return (1 << self.exponent_bits + self.mantissa_bits) - 1

    @property
    def sign_mask(self) -> int:
        """Zero in an unsigned format."""
        return (1 << self.bits) - 1 - self.magnitude_mask

    @property
    def largest(self) -> int:
        """The code of the largest finite number."""
        reserved = {Specials.IEEE: 1 << self.mantissa_bits, Specials.ALL_ONES: 1}
        return self.magnitude_mask - reserved.get(self.specials, 0)

    @property
    def overflow(self) -> int:
        """Infinity, or else NaN, or else the largest number."""
        return self.largest + (self.specials is not Specials.NONE)

    @property
    def nan(self) -> int:
        """The code that a NaN is converted to."""
        if self.specials is Specials.NEGATIVE_ZERO:
            return self.sign_mask
        if self.specials is Specials.IEEE:
            return self.sign_mask | self.overflow | 1 << self.mantissa_bits - 1
        return self.sign_mask | self.magnitude_mask


FP8 = SmallFloat(8, 4, 3, 7, Specials.ALL_ONES)
BF8 = SmallFloat(8, 5, 2, 15, Specials.IEEE)
FP8_FNUZ = SmallFloat(8, 4, 3, 8, Specials.NEGATIVE_ZERO)
BF8_FNUZ = SmallFloat(8, 5, 2, 16, Specials.NEGATIVE_ZERO)
FP6 = SmallFloat(6, 2, 3, 1, Specials.NONE)
BF6 = SmallFloat(6, 3, 2, 3, Specials.NONE)
FP4 = SmallFloat(4, 2, 1, 1, Specials.NONE)
E8M0 = SmallFloat(8, 8, 0, 127, Specials.ALL_ONES)
E5M3 = SmallFloat(8, 5, 3, 15, Specials.ALL_ONES)
# For stochastic rounding, which the host lacks.
F16 = SmallFloat(16, 5, 10, 15, Specials.IEEE)
BF16 = SmallFloat(16, 8, 7, 127, Specials.IEEE)

_NAMED = {"fp8": FP8, "bf8": BF8, "fp6": FP6, "bf6": BF6, "fp4": FP4, "f16": F16, "bf16": BF16}
_NAMED_ON_GFX942 = _NAMED | {"fp8": FP8_FNUZ, "bf8": BF8_FNUZ}


def format_named(name: str, arch: str) -> SmallFloat:
    """What `fp8`, `bf8`, `fp6`, `bf6` or `fp4` means in a mnemonic of `arch`."""
    return (_NAMED_ON_GFX942 if arch == "gfx942" else _NAMED)[name]


@primitive
def decode(bits: u32, format: SmallFloat) -> f32:
    """The number in the low bits, exactly. It has no branch, so vectors may call it directly."""
    magnitude = bits & format.magnitude_mask
    normal = bitcast((magnitude << 23 - format.mantissa_bits) + (127 - format.bias << 23), f32)
    if format.mantissa_bits:
        subnormal = f32(i32(magnitude)) * 2.0 ** (1 - format.bias - format.mantissa_bits)
    else:
        subnormal = f32(2.0**-format.bias)  # a format of bare exponents has no zero
    value: f32 = select(i32(magnitude) < 1 << format.mantissa_bits, subnormal, normal)
    if format.specials is Specials.NEGATIVE_ZERO:
        value = select(bits & (1 << format.bits) - 1 == format.nan, -nan, value)
    elif format.specials is not Specials.NONE:
        value = select(i32(magnitude) > format.largest, -nan, value)
    if format.specials is Specials.IEEE:
        value = select(magnitude == format.overflow, inf, value)
    return bitcast(bits_of(value) | (bits & format.sign_mask) << 32 - format.bits, f32)


def encode(x: f32, format: SmallFloat, saturate: boolean, random: u32, stochastic: bool) -> u32:
    """Round to nearest even; or add the high bits of `random` to what is dropped, and truncate."""
    field = i32(bits_of(x) >> 23 & 0xFF)
    significand = bits_of(x) & 0x7FFFFF | u32(field > 0) << 23
    exponent = maximum(field, 1) - 127 + format.bias
    denormal_shift = minimum(maximum(1 - exponent, 0), 31)
    aligned, dropped = significand >> denormal_shift, 23 - format.mantissa_bits
    if stochastic:
        aligned += random >> 32 - dropped
    else:
        is_inexact = aligned << denormal_shift != significand
        aligned += (1 << dropped - 1) - 1 + (aligned >> dropped & 1 | u32(is_inexact))
    code = u32(maximum(exponent, 1) - 1 << format.mantissa_bits) + (aligned >> dropped)
    if x != x:
        return u32(format.nan)
    if code > format.largest:
        code = u32(format.largest) if saturate else u32(format.overflow)
    is_negative: boolean = i32(bits_of(x)) < 0
    if code == 0 and format.specials == Specials.NEGATIVE_ZERO:
        return code
    return code | format.sign_mask if is_negative else code

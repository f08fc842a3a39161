"""Converts the bits of matrix elements to the numbers that the micro-GEMM works with."""

from typing import Any, NamedTuple

from pytest_rocemu.isa.semantics.floats import flush_denormal
from pytest_rocemu.isa.semantics.small_floats import F16, SmallFloat, Specials, decode
from pytest_rocemu.native import Number, bitcast, f16, f32, i16, i32, select, u16, u32

_XF32_BITS = 0xFFFFE000  # the sign, the exponent and ten bits of the mantissa


class Integers(NamedTuple):
    bits: int
    signed: bool
    kind: type[Number] = f32  # of its value

    def value(self, field: u32) -> Any:
        """`field` has the element in its low bits, and anything above them."""
        spare = 32 - self.bits
        top = field << spare
        return self.kind(i32((i32(top) if self.signed else top) >> spare))


class Floats(NamedTuple):
    """Of 16 bits or more."""

    stored: Any
    kind: type[Number] = f32
    flushes: bool = False
    is_xf32: bool = False

    @property
    def bits(self) -> int:
        return int(self.stored.bits)

    def value(self, field: Any) -> Any:
        bits = self.stored.unsigned(field & _XF32_BITS if self.is_xf32 else field)
        stored = bitcast(bits, self.stored)
        return self.kind(flush_denormal(stored) if self.flushes else stored)


class SmallFloats(NamedTuple):
    format: SmallFloat
    kind: type[Number] = f32

    @property
    def bits(self) -> int:
        return self.format.bits

    def value(self, field: u32) -> Any:
        format = self.format
        fits_f16 = format.exponent_bits < F16.exponent_bits or format.specials is Specials.IEEE
        return self.kind(_through_f16(field, format) if fits_f16 else decode(field, format))


Element = Integers | Floats | SmallFloats


def _through_f16(field: u32, format: SmallFloat) -> f32:
    """A faster `decode`: on twice the lanes at once, and the host sees to subnormals."""
    spare, gap = 16 - format.bits, F16.exponent_bits - format.exponent_bits
    top = u16(field) << spare
    half = u16(i16(top) >> gap) & (F16.sign_mask | F16.magnitude_mask >> gap)
    if format.specials is Specials.ALL_ONES:
        half = select(top & F16.magnitude_mask == format.magnitude_mask << spare, F16.nan, half)
    elif format.specials is Specials.NEGATIVE_ZERO:
        half = select(top == F16.sign_mask, F16.nan, half)
    return f32(bitcast(half, f16)) * 2.0 ** (F16.bias - format.bias)

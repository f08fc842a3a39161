"""Conversions between types. Floats become integers by truncating and saturating; NaN is 0."""

from math import inf
from typing import NamedTuple

from pytest_rocemu.isa.semantics.floats import is_finite, quieted
from pytest_rocemu.isa.semantics.integers import fit
from pytest_rocemu.isa.semantics.operation import F, I, N, operation
from pytest_rocemu.isa.semantics.small_floats import E8M0, SmallFloat, decode, encode
from pytest_rocemu.native import (
    Float,
    Integer,
    Number,
    bitcast,
    bits_of,
    copy_sign,
    f16,
    f32,
    f64,
    floor,
    fma,
    i8,
    i16,
    i32,
    is_nan,
    maximum,
    minimum,
    round_even,
    u8,
    u16,
    u32,
)


@operation("{v,s}_cvt_f32_i32", "v_cvt_f16_{i16,u16}", rounds=True)
@operation("{v,s}_cvt_f16_f32", "v_cvt_f32_f64", rounds=True)
@operation("{v,s}_cvt_f32_{f16,bf16}", "v_cvt_f64_{f32,i32,u32}", "v_cvt_i32_i16", "v_cvt_u32_u16")
@operation("{v,s}_cvt_{i32,u32}_{f32,f64}", "v_cvt_{i16,u16}_f16")
@operation("v_cvt_pk_{f16,bf16,i16,u16}_f32", packs=True)
def convert(x: N, *, to: type[Number]) -> Number:
    return to(x)


@operation("{v,s}_cvt_f32_u32", rounds=True)
def convert_unsigned(x: u32) -> f32:
    """The host's own way subtracts, and so makes -0 of 0 when it rounds down."""
    return fma(f32(i32(x >> 16)), 2.0**16, f32(i32(x & 0xFFFF)))


@operation("v_pack_b32_f16", packs=True)
def quiet(x: f16) -> f16:
    return quieted(x)


@operation("s_cvt_hi_f32_f16")
def convert_high_half(halves: tuple[f16, f16]) -> f32:
    return f32(halves[1])


@operation("v_cvt_pkrtz_f16_f32", "{v,s}_cvt_pk_rtz_f16_f32", packs=True)
def narrow_towards_zero(x: f32) -> f16:
    nearest = f16(x)
    return bitcast(bits_of(nearest) - u16(abs(f32(nearest)) > abs(x)), f16)


def _whole_to_integer(whole: f32, x: f32) -> i32:
    """Unlike other conversions, these saturate a NaN, by its sign."""
    return i32(copy_sign(inf, x) if is_nan(x) else whole)


@operation("v_cvt_{flr,floor}_i32_f32")
def floor_to_integer(x: f32) -> i32:
    return _whole_to_integer(floor(x), x)


@operation("v_cvt_{rpi,nearest}_i32_f32")
def round_half_up_to_integer(x: f32) -> i32:
    below = floor(x)  # x + 0.5 would round
    return _whole_to_integer(below + 1 if x - below >= 0.5 else below, x)


@operation("v_cvt_norm_{i16,u16}_f16")
@operation("v_cvt_{pknorm,pk_norm}_{i16,u16}_{f16,f32}", packs=True)
def normalise(x: F, *, to: type[Integer]) -> Integer:
    return to(round_even(maximum(-1, f64(x)) * to.highest))


def byte_to_float(bits: u32, *, byte: int) -> f32:
    return f32(i32(bits >> 8 * byte & 0xFF))


for _byte in range(4):
    operation(f"v_cvt_f32_ubyte{_byte}", byte=_byte)(byte_to_float)


@operation("v_cvt_off_f32_i4")
def sixteenths(bits: i32) -> f32:
    return f32(bits << 28 >> 28) / 16


@operation("v_cvt_pk_u8_f32", rounds=True)
@operation("v_cvt_pkaccum_u8_f32", rounds=True, accumulates=True)
def insert_as_byte(x: f32, byte: u32, bits: u32) -> u32:
    rounded = bits_of(minimum(maximum(x, 0), 255) + 2.0**23) & 0xFF
    return bits & ~(u32(0xFF) << 8 * byte) | rounded << 8 * byte


@operation("v_cvt_pk_i16_i32", "v_cvt_pk_u16_u32", packs=True)
def saturate(x: I, *, to: type[Integer]) -> Integer:
    return fit(x, to, True)


@operation("v_sat_pk_u8_i16")
def saturate_halves(bits: u32) -> tuple[u8, u8]:
    return fit(i16(bits), u8, True), fit(i16(bits >> 16), u8, True)


@operation("v_sat_pk4_i4_i8", kind=i8, lowest=-8)
@operation("v_sat_pk4_u4_u8", kind=u8, lowest=0)
def saturate_bytes(bits: u32, *, kind: type[Integer], lowest: int) -> u16:
    nibbles = u16(0)
    for index in range(4):
        nibble = minimum(maximum(kind(bits >> 8 * index), lowest), lowest + 15)
        nibbles |= u16(nibble & 15) << 4 * index
    return nibbles


@operation("v_ashr_pk_i8_i32", kind=i8)
@operation("v_ashr_pk_u8_i32", kind=u8)
def shift_and_saturate(a: i32, b: i32, amount: u32, *, kind: type[I]) -> tuple[I, I]:
    return fit(a >> amount, kind, True), fit(b >> amount, kind, True)


# One element of the conversions from and to small floats. A scale is a biased exponent.


class Narrowing(NamedTuple):
    stochastic: bool
    saturates: bool  # an overflow gives the largest number
    keeps_infinity: bool  # an infinite source does not count as an overflow


def expand(bits: u32, scale: u32, format: SmallFloat, to: type[Float]) -> Float:
    return to(decode(bits, format) * decode(scale, E8M0))


def compress(x: F, scale: u32, random: u32, format: SmallFloat, narrowing: Narrowing) -> u32:
    saturates = (is_finite(x) | (not narrowing.keeps_infinity)) & narrowing.saturates
    return encode(f32(x) / decode(scale, E8M0), format, saturates, random, narrowing.stochastic)

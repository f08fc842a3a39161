"""Conversions among integers and floats of 16 bits and more."""

import math
from fractions import Fraction

from tests.opcodes.oracle.cases import both, each, op, same
from tests.opcodes.oracle.exact import is_nan, mul, to_integer
from tests.opcodes.oracle.formats import ANY, TYPES

I32, U8 = TYPES["i32"], TYPES["u8"]


def _normalised(kind):
    lowest = -1.0 if kind.signed else 0.0
    return lambda a: 0 if is_nan(a) else round(mul(min(max(a, lowest), 1.0), kind.highest))


def _rounded_to_i32(rounder):
    """The manuals make zero of NaN, but gfx1201 has been seen to saturate it."""
    return lambda a: ANY if is_nan(a) else to_integer(I32, rounder)(a)


def _insert_byte(value, index, old):
    return [to_integer(U8, round)(value) if n == index % 4 else old[n] for n in range(4)]


def _shifted_pair(kind):
    return lambda a, b, n: [kind.saturate(a >> n % 32), kind.saturate(b >> n % 32)]


def _integer_pairs(s):
    half, byte = TYPES[f"{s}16"], TYPES[f"{s}8"]
    yield op(f"v_cvt_pk_{s}16_{s}32", f"{s}16x2 <- {s}32 {s}32", both(half.saturate))
    yield op(f"v_cvt_pk_{s}16_f32", f"{s}16x2 <- f32 f32", both(to_integer(half)))
    yield op(f"v_cvt_norm_{s}16_f16", f"{s}16 <- f16", _normalised(half))
    for t in ("f16", "f32"):
        names = f"v_cvt_pknorm_{s}16_{t} v_cvt_pk_norm_{s}16_{t}"
        yield op(names, f"{s}16x2 <- {t} {t}", both(_normalised(half)))
    yield op(f"v_ashr_pk_{s}8_i32", f"{s}8x2 <- i32 i32 u32", _shifted_pair(byte))
    yield op(f"v_sat_pk4_{s}4_{s}8", f"{s}4x4 <- {s}8x4", each(TYPES[f"{s}4"].saturate))
    yield op(f"v_cvt_{s}32_{s}16", f"{s}32 <- {s}16", same)


def cases(machine):
    for real, whole in (("f16", "16"), ("f32", "32"), ("f64", "32")):
        for t in (f"i{whole}", f"u{whole}"):
            yield op(f"v_cvt_{real}_{t} s_cvt_{real}_{t}", f"{real} <- {t}", same)
            yield op(f"v_cvt_{t}_{real} s_cvt_{t}_{real}", f"{t} <- {real}", to_integer(TYPES[t]))
    for t in ("f16", "bf16", "f64"):
        yield op(f"v_cvt_f32_{t} s_cvt_f32_{t}", f"f32 <- {t}", same)
        yield op(f"v_cvt_{t}_f32 s_cvt_{t}_f32", f"{t} <- f32", same)
        yield op(f"v_cvt_pk_{t}_f32", f"{t}x2 <- f32 f32", both(same))
    yield op("s_cvt_hi_f32_f16", "f32 <- f16@16", same)
    yield op("v_pack_b32_f16", "f16x2 <- f16 f16", both(same))
    toward_zero = "v_cvt_pkrtz_f16_f32 v_cvt_pk_rtz_f16_f32 s_cvt_pk_rtz_f16_f32"
    yield op(toward_zero, "f16rtzx2 <- f32 f32", both(same))

    for n in range(4):
        yield op(f"v_cvt_f32_ubyte{n}", f"f32 <- u8@{8 * n}", same)
    yield op("v_cvt_off_f32_i4", "f32 <- i4", lambda a: a / 16)
    yield op("v_cvt_flr_i32_f32 v_cvt_floor_i32_f32", "i32 <- f32", _rounded_to_i32(math.floor))
    half_up = _rounded_to_i32(lambda a: math.floor(Fraction(a) + Fraction(1, 2)))
    yield op("v_cvt_rpi_i32_f32 v_cvt_nearest_i32_f32", "i32 <- f32", half_up)
    yield op("v_cvt_pk_u8_f32", "u8x4 <- f32 u32 u8x4", _insert_byte)
    yield op("v_cvt_pkaccum_u8_f32", "u8x4 <- f32 u32 dst", _insert_byte)
    yield op("v_sat_pk_u8_i16", "u8x2 <- i16x2", each(U8.saturate))
    yield from _integer_pairs("i")
    yield from _integer_pairs("u")

"""neg and abs, clamp, omod, op_sel, the halves of true16 registers, and SDWA."""

import itertools
import math

from tests.opcodes.oracle.cases import Case, each, op, same
from tests.opcodes.oracle.exact import add, clamp, fma, integral, is_nan, mul, sub
from tests.opcodes.oracle.formats import ANY_ZERO, FLUSH, TYPES, OneOf
from tests.support.kernel_text import register_range

SDWA_SELECTS = {
    **{f"BYTE_{n}": (8, 8 * n) for n in range(4)},
    "WORD_0": (16, 0),
    "WORD_1": (16, 16),
    "DWORD": (32, 0),
}
SIGN = 1 << 31


def _signs():
    for t in ("f16", "f32", "f64"):
        a, b, c, d = (register_range("v", 2 * n, 2 if t == "f64" else 1) for n in range(4))
        signature = f"v6:{t} <- v0:{t} v2:{t} v4:{t}"
        yield Case(
            f"v_fma_{t} {d}, -{a}, |{b}|, -|{c}|",
            signature,
            lambda a, b, c: fma(-a, abs(b), -abs(c)),
        )
        yield Case(
            f"v_fma_{t} {d}, |{a}|, -{b}, neg(0.5)",
            signature,
            lambda a, b, c: fma(abs(a), -b, -0.5),
        )
        yield Case(
            f"v_cmp_lt_{t} VCC, -|{a}|, -{b}",
            f"vcc:lane <- v0:{t} v2:{t}",
            lambda a, b: -abs(a) < -b,
        )
        yield Case(f"v_cmp_class_{t} VCC, -{a}, 4", f"vcc:lane <- v0:{t}", lambda a: a == math.inf)
    # Here the modifiers are bit operations, which leave a NaN's payload alone.
    yield Case(
        "v_cndmask_b32 v2, -v0, |v1|, VCC",
        "v2:u32 <- v0:u32 v1:u32 vcc:lane",
        lambda a, b, chosen: b & ~SIGN if chosen else a ^ SIGN,
    )
    yield Case("v_cvt_f32_f16 v2, -|v0|", "v2:f32 <- v0:f16", lambda a: -abs(a))
    yield Case("v_cvt_f64_f32 v[2:3], -v0", "v2:f64 <- v0:f32", lambda a: -a)
    yield Case("v_ldexp_f32 v2, -v0, -1", "v2:f32 <- v0:f32", lambda a: mul(a, -0.5))
    yield Case(
        "v_fmac_f32 v2, -v0, |v1|",
        "v2:f32 <- v0:f32 v1:f32 v2:f32",
        lambda a, b, c: fma(-a, abs(b), c),
    )
    yield Case(
        "v_fma_mix_f32 v3, -v0, |v1|, -|v2| op_sel:[1,0,0] op_sel_hi:[1,0,1]",
        "v3:f32 <- v0:f16@16 v1:f32 v2:f16",
        lambda a, b, c: fma(-a, abs(b), -abs(c)),
    )


def _scaled(kind, factor):
    """The manuals leave open whether omod comes before the rounding or after it."""

    def expect(a, b):
        value = mul(kind.flush(kind.round(mul(a, b))), factor)
        if not value or kind.is_subnormal(value):
            return OneOf(ANY_ZERO, mul(mul(a, b), factor))
        return OneOf(value, mul(mul(a, b), factor))

    return expect


def _output_modifiers(machine):
    relaxed = FLUSH._replace(ieee=False)  # the only mode in which all families apply omod
    for t in ("f16", "f32", "f64"):
        signature = f"{t} <- {t} {t}"
        yield op(f"v_add_{t}", signature, lambda a, b: clamp(add(a, b)), "clamp")
        for text, factor in (("mul:2", 2.0), ("mul:4", 4.0), ("div:2", 0.5)):
            yield op(f"v_mul_{t}", signature, _scaled(TYPES[t], factor), text, mode=relaxed)
    yield op("v_cvt_f32_i32", "f32 <- i32", lambda a: clamp(a / 2), "clamp div:2", mode=relaxed)
    yield op("v_cvt_f16_f32", "f16 <- f32", clamp, "clamp")
    yield op("v_fma_mix_f32", "f32 <- f32 f32 f32", lambda *abc: clamp(fma(*abc)), "clamp")
    for t in ("f16", "f32"):
        yield op(
            f"v_pk_mul_{t}", f"{t}x2 <- {t}x2 {t}x2", each(lambda a, b: clamp(mul(a, b))), "clamp"
        )
    if machine.generation < 12:
        yield op("v_mul_f32", "f32 <- f32 f32", mul, "mul:2", mode=FLUSH)
        yield op("v_mul_f32", "f32 <- f32 f32", mul, "mul:4", mode=relaxed._replace(denormals32=3))
        yield op("v_trunc_f32", "f32 <- f32", _clamp_or_nan, "clamp", descriptor={"dx10_clamp": 0})


def _clamp_or_nan(a):
    return a if is_nan(a) else clamp(integral(math.trunc)(a))


def _packed_selects():
    for t in ("f16", "f32"):
        for low, high, neg_low, neg_high in (
            ([1, 0, 0], [0, 1, 1], [0, 1, 0], [0, 0, 1]),
            ([0, 1, 1], [1, 0, 0], [1, 0, 1], [1, 0, 0]),
        ):

            def expect(*sources, halves=((low, neg_low), (high, neg_high))):
                return [
                    fma(*(-s[i] if n else s[i] for s, i, n in zip(sources, *half, strict=True)))
                    for half in halves
                ]

            text = f"op_sel:{low} op_sel_hi:{high} neg_lo:{neg_low} neg_hi:{neg_high}"
            yield op(f"v_pk_fma_{t}", f"{t}x2 <- {t}x2 {t}x2 {t}x2", expect, text)


def _halves():
    """op_sel in VOP3, which is also how true16 encodes its halves there."""
    for selects in ([1, 0, 0, 0], [0, 1, 0, 1], [0, 0, 1, 1]):
        a, b, c, d = (f"@{16 * bit}" for bit in selects)
        text = f"op_sel:{selects}"
        yield op("v_fma_f16", f"f16{d} <- f16{a} f16{b} f16{c}", fma, text)
        yield op("v_mad_i16", f"i16{d} <- i16{a} i16{b} i16{c}", lambda x, y, z: x * y + z, text)
    yield op("v_sub_i16 v_sub_nc_i16", "i16@16 <- i16 i16@16", int.__sub__, "op_sel:[0,1,1]")
    yield op("v_pack_b32_f16", "f16x2 <- f16@16 f16", lambda a, b: [a, b], "op_sel:[1,0,0]")
    yield op(
        "v_mad_u32_u16", "u32 <- u16 u16@16 u32", lambda a, b, c: a * b + c, "op_sel:[0,1,0,0]"
    )
    yield op(
        "v_ashr_pk_u8_i32",
        "u8x2@16 <- i32 i32 u32=0",
        lambda a, b, _: [TYPES["u8"].saturate(x) for x in (a, b)],
        "op_sel:[0,0,0,1]",
    )
    yield Case(
        "v_fma_f16 v2, s0, v0, v1 op_sel:[1,0,0,0]", "v2:f16 <- s0:f16@16 v0:f16 v1:f16", fma
    )


def _true16():
    for suffix in ("_e32", "_e64"):
        yield Case(f"v_sub_f16{suffix} v1.h, v0.l, v0.h", "v1:f16@16 <- v0:f16 v0:f16@16", sub)
        yield Case(f"v_sub_f16{suffix} v0.l, v0.h, v0.l", "v0:f16 <- v0:f16@16 v0:f16", sub)
        yield Case(
            f"v_fmac_f16{suffix} v1.h, v0.h, v1.l", "v1:f16@16 <- v0:f16@16 v1:f16 v1:f16@16", fma
        )
        yield Case(f"v_mov_b16{suffix} v1.h, v0.l", "v1:u16@16 <- v0:u16", same)
        yield Case(f"v_mov_b16{suffix} v1.l, v0.h", "v1:u16 <- v0:u16@16", same)
        yield Case(f"v_cvt_f32_f16{suffix} v1, v0.h", "v1:f32 <- v0:f16@16", same)
        yield Case(f"v_cvt_f16_f32{suffix} v1.h, v0", "v1:f16@16 <- v0:f32", same)
        yield Case(
            f"v_cmp_lt_i16{suffix} VCC, v0.h, v1.l", "vcc:lane <- v0:i16@16 v1:i16", int.__lt__
        )
    yield Case("v_mov_b16 v1.h, 0x1234", "v1:u16@16 <-", lambda: 0x1234)
    yield Case("v_mov_b16 v1.h, s0", "v1:u16@16 <- s0:u16", same)
    yield Case("v_swap_b16 v0.h, v1.l", "v0:u16@16 v1:u16 <- v1:u16 v0:u16@16", lambda a, b: (a, b))
    yield Case("v_swap_b16 v0.l, v0.h", "v0:u16x2 <- v0:u16x2", lambda a: a[::-1])
    yield Case(
        "v_lshlrev_b16 v2.h, v0.h, v1.h",
        "v2:u16@16 <- v0:u16@16 v1:u16@16",
        lambda n, a: a << n % 16,
    )
    yield Case(
        "v_cndmask_b16 v2.h, v0.h, v1.l, VCC",
        "v2:u16@16 <- v0:u16@16 v1:u16 vcc:lane",
        lambda a, b, chosen: b if chosen else a,
    )


def _sdwa_destination(select, unused):
    bits, offset = SDWA_SELECTS[select]
    field = (1 << bits) - 1 << offset

    def place(a, b, old):
        value = TYPES[f"{'i' if unused == 'SEXT' else 'u'}{bits}"].wrap(a + b) << offset
        return value | old & ~field if unused == "PRESERVE" else value

    code = f"v_add_u32_sdwa v2, v0, v1 dst_sel:{select} dst_unused:UNUSED_{unused}"
    return Case(code, "v2:u32 <- v0:u32 v1:u32 v2:u32", place)


def _sdwa():
    selects = list(SDWA_SELECTS)
    for first, second in zip(selects, selects[3:] + selects[:3], strict=True):
        a, b = ("{}@{}".format(*SDWA_SELECTS[select]) for select in (first, second))
        text = f"src0_sel:{first} src1_sel:{second}"
        yield Case(
            f"v_sub_u32_sdwa v2, v0, sext(v1) {text}", f"v2:u32 <- v0:u{a} v1:i{b}", int.__sub__
        )
        yield Case(
            f"v_cmp_lt_i32_sdwa s[2:3], sext(v0), v1 {text}",
            f"s2:lane <- v0:i{a} v1:u{b}",
            lambda a, b: a < TYPES["i32"].wrap(b),
        )
    for select, unused in itertools.product(selects, ("PAD", "SEXT", "PRESERVE")):
        yield _sdwa_destination(select, unused)
    yield Case(
        "v_add_f16_sdwa v2, -v0, |v1| clamp dst_sel:WORD_1 dst_unused:UNUSED_PRESERVE"
        " src0_sel:WORD_1 src1_sel:WORD_0",
        "v2:f16@16 <- v0:f16@16 v1:f16",
        lambda a, b: clamp(add(-a, abs(b))),
    )
    yield Case(
        "v_cvt_f16_f32_sdwa v2, v0 dst_sel:WORD_1 dst_unused:UNUSED_PAD",
        "v2:f16@16 <- v0:f32",
        same,
        cleared="v2:u16",
    )
    yield Case(
        "v_cvt_f32_f16_sdwa v2, -|v0| src0_sel:WORD_1", "v2:f32 <- v0:f16@16", lambda a: -abs(a)
    )
    yield Case("v_cvt_f32_i32_sdwa v2, sext(v0) src0_sel:BYTE_2", "v2:f32 <- v0:i8@16", same)
    yield Case(
        "v_mul_u32_u24_sdwa v2, s1, v0 src0_sel:BYTE_3 src1_sel:WORD_1",
        "v2:u32 <- s1:u8@24 v0:u16@16",
        int.__mul__,
    )
    yield Case(
        "v_lshlrev_b32_sdwa v2, 3, v0 src1_sel:BYTE_1", "v2:u32 <- v0:u8@8", lambda a: a << 3
    )
    yield Case(
        "v_add_u16_sdwa v2, sext(v0), v1 dst_sel:DWORD src0_sel:BYTE_1",
        "v2:u32 <- v0:i8@8 v1:u16",
        lambda a, b: (a + b) % 2**16,
    )
    yield Case(
        "v_cndmask_b32_sdwa v2, v0, v1, vcc src0_sel:WORD_1 src1_sel:BYTE_0",
        "v2:u32 <- v0:u16@16 v1:u8 vcc:lane",
        lambda a, b, chosen: b if chosen else a,
    )
    yield Case(
        "v_add_co_u32_sdwa v2, vcc, v0, sext(v1) src1_sel:WORD_1",
        "v2:u32 vcc:lane <- v0:u32 v1:i16@16",
        lambda a, b: divmod(a + b % 2**32, 2**32)[::-1],
    )


def cases(machine):
    yield from _signs()
    yield from _output_modifiers(machine)
    yield from _packed_selects()
    yield from _halves()
    yield from _sdwa() if machine.generation == 9 else _true16()

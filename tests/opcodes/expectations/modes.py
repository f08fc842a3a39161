"""Rounding and denormal modes, from the kernel descriptor and from instructions."""

import dataclasses
import math

from tests.opcodes.expectations.floating import EXTREMES
from tests.opcodes.oracle import exact
from tests.opcodes.oracle.cases import Case, each, op, same
from tests.opcodes.oracle.exact import add, fma, mul
from tests.opcodes.oracle.formats import (
    DOWN,
    FLUSH,
    KEEP_INPUTS,
    KEEP_RESULTS,
    TOWARD_ZERO,
    UP,
    Mode,
)


def _arithmetic(mode):
    for t in ("f16", "f32", "f64"):
        yield op(f"v_add_{t} s_add_{t}", f"{t} <- {t} {t}", add, mode=mode)
        yield op(f"v_mul_{t}", f"{t} <- {t} {t}", mul, mode=mode)
        yield op(f"v_fma_{t}", f"{t} <- {t} {t} {t}", fma, mode=mode)
    yield op("v_pk_fma_f16", "f16x2 <- f16x2 f16x2 f16x2", each(fma), mode=mode)
    yield op("v_ldexp_f32", "f32 <- f32 exponent32", exact.ldexp, mode=mode)
    yield op("v_cvt_f32_f64", "f32 <- f64", same, mode=mode)


def _rounding(rounding):
    # The two fields differ, so that reading the wrong one shows.
    yield from _arithmetic(Mode(round32=rounding, round64=rounding % 3 + 1))
    mode = Mode(round32=rounding, round64=rounding)
    yield op("v_cvt_f32_i32", "f32 <- i32", same, mode=mode)
    yield op("v_cvt_f32_u32", "f32 <- u32", same, mode=mode)
    yield op("v_cvt_f16_u16", "f16 <- u16", same, mode=mode)
    yield op("v_cvt_f16_f32", "f16 <- f32", same, mode=mode)
    yield op("v_rndne_f32", "f32 <- f32", exact.integral(round), mode=mode)
    yield op("v_cvt_pk_bf16_f32", "bf16x2 <- f32 f32", lambda a, b: [a, b], mode=mode)


def _flushed():
    for t in ("f16", "f32", "f64"):
        yield op(f"v_cmp_eq_{t}", f"lane <- {t} {t}", lambda a, b: a == b, mode=FLUSH)
        yield op(f"v_floor_{t}", f"{t} <- {t}", exact.integral(math.floor), mode=FLUSH)
        for _, _, family, rule in EXTREMES[:2]:
            yield op(f"v_max{family}_{t}", f"{t} <- {t} {t}", rule(max), mode=FLUSH)
    yield op("v_cvt_f64_f32", "f64 <- f32", same, mode=FLUSH)
    yield op("v_cvt_f16_f32", "f16 <- f32", same, mode=FLUSH)
    yield op("v_cvt_f32_f16", "f32 <- f16", same, mode=FLUSH)
    yield op("v_pk_mul_f32", "f32x2 <- f32x2 f32x2", each(mul), mode=FLUSH)
    # These look at the bits.
    yield op("v_mov_b32", "u32 <- u32", same, mode=FLUSH)
    yield op("v_cmp_class_f32", "lane <- u32 u32=64", lambda bits, _: bits == 0, mode=FLUSH)


def _set_by_code():
    work = Case(
        "v_mul_f32 v4, v0, v1\nv_mul_f64 v[6:7], v[2:3], v[2:3]",
        "v4:f32 v6:f64 <- v0:f32 v1:f32 v2:f64",
        lambda a, b, c: (mul(a, b), mul(c, c)),
        mode_set_by_code=True,
    )
    for code, mode in (
        ("s_round_mode 0x9", Mode(round32=UP, round64=DOWN)),
        ("s_denorm_mode 0xc", Mode(denormals32=0)),
        ("s_denorm_mode 0x3", Mode(denormals64=0)),
        ("s_setreg_imm32_b32 hwreg(1, 4, 2), 0", Mode(denormals32=0)),
        ("s_setreg_imm32_b32 hwreg(1, 0, 8), 0x37", Mode(TOWARD_ZERO, UP, denormals64=0)),
        ("s_mov_b32 s9, 0xfe\ns_setreg_b32 hwreg(1, 2, 2), s9", Mode(round64=DOWN)),
    ):
        yield dataclasses.replace(work, code=f"{code}\n{work.code}", mode=mode)
    mode = Mode(UP, DOWN, KEEP_RESULTS, KEEP_INPUTS)
    yield Case("s_getreg_b32 s0, hwreg(1, 0, 8)", "s0:u32 <-", lambda: 0b01_10_10_01, mode=mode)
    yield Case(
        "s_setreg_b32 hwreg(1, 1, 6), s1\ns_getreg_b32 s0, hwreg(1, 0, 8)",
        "s0:u32 <- s1:u6",
        lambda bits: 0x80 | bits << 1,
    )


def cases(machine):
    for rounding in (UP, DOWN, TOWARD_ZERO):
        yield from _rounding(rounding)
    for denormals32, denormals64 in (
        (0, 3),
        (3, 0),
        (KEEP_INPUTS, KEEP_RESULTS),
        (KEEP_RESULTS, KEEP_INPUTS),
    ):
        yield from _arithmetic(Mode(denormals32=denormals32, denormals64=denormals64))
    yield from _flushed()
    yield from _set_by_code()
    yield op("v_min_f32", "f32 <- f32 f32", exact.numeric(min), mode=Mode(ieee=False))
    yield op("v_add_f16", "f16 <- f16 f16", add, mode=Mode(saturate16=True))
    yield op("v_cvt_f16_f32", "f16 <- f32", same, mode=Mode(saturate16=True))

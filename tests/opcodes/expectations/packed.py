"""Packed arithmetic, mixed precision and dot products."""

import functools
import operator
from fractions import Fraction

from tests.opcodes.expectations import integer
from tests.opcodes.expectations.floating import EXTREMES, twice
from tests.opcodes.oracle import exact
from tests.opcodes.oracle.cases import each, op, reverse
from tests.opcodes.oracle.formats import ANY, TYPES, Near, OneOf

F32 = TYPES["f32"]


def _packed(name, t, sources, function, modifiers=""):
    return op(f"v_pk_{name}", f"{t}x2 <-" + f" {t}x2" * sources, each(function), modifiers)


def _integers(t):
    for name, sources, function in (
        ("add", 2, operator.add),
        ("sub", 2, operator.sub),
        ("mad", 3, integer.multiply_add),
    ):
        yield _packed(f"{name}_{t}", t, sources, function)
        yield _packed(f"{name}_{t}", t, sources, integer.saturating(t, function), "clamp")
    yield _packed(f"mul_lo_{t}", t, 2, operator.mul)
    for choose in (min, max):
        yield _packed(f"{choose.__name__}_{t}", t, 2, choose)
        yield _packed(f"{choose.__name__}3_{t}", t, 3, choose)
        yield _packed(f"add_{choose.__name__}_{t}", t, 3, integer.add_then(choose, t))


def _floats(t):
    yield _packed(f"add_{t}", t, 2, exact.add)
    yield _packed(f"mul_{t}", t, 2, exact.mul)
    yield _packed(f"fma_{t}", t, 3, exact.fma)
    yield op(f"v_pk_fmac_{t}", f"{t}x2 <- {t}x2 {t}x2 dst", each(exact.fma))
    for least, most, family, rule in EXTREMES:
        for name, function in ((least, rule(min)), (most, rule(max))):
            yield _packed(f"{name}{family}_{t}", t, 2, function)
            yield _packed(f"{name}3{family}_{t}", t, 3, twice(function, function))


def _mixed_to_half(a, b, c):
    """The pseudocode rounds to f32 on the way; the prose has one rounding."""
    value = exact.fma(a, b, c)
    return OneOf(value, F32.round(value))


def _mixed(t, to_f32):
    for sources, modifiers in (
        ("f32 f32 f32", ""),
        (f"{t} {t}@16 f32", "op_sel:[0,1,0] op_sel_hi:[1,1,0]"),
        (f"{t}@16 f32 {t}", "op_sel:[1,0,0] op_sel_hi:[1,0,1]"),
    ):
        yield op(to_f32, f"f32 <- {sources}", exact.fma, modifiers)
        yield op(f"v_fma_mixlo_{t}", f"{t} <- {sources}", _mixed_to_half, modifiers)
        yield op(f"v_fma_mixhi_{t}", f"{t}@16 <- {sources}", _mixed_to_half, modifiers)


def _integer_dot(a, b, total):
    return total + sum(map(operator.mul, a, b))


def float_dot(result, source):
    """The order of the sum, its intermediate roundings and its subnormals are the hardware's."""
    result, source = TYPES[result], TYPES[source]

    def dot(a, b, total):
        terms = [*map(exact.mul, a, b), total]
        size = sum(abs(Fraction(term)) for term in terms if exact.is_finite(term))
        tiny = [
            source.bits > 8 and any(map(source.is_subnormal, pair))
            for pair in zip(a, b, strict=True)
        ]
        doubtful = [term for term, is_tiny in zip(terms, tiny, strict=False) if is_tiny]
        if size > result.largest or not all(map(exact.is_finite, doubtful)):
            return ANY
        slack = size * Fraction(float(result.info.eps)) + len(terms) * Fraction(
            result.smallest_normal
        )
        slack += sum(abs(Fraction(term)) for term in doubtful)
        return Near(functools.reduce(exact.add, terms), 1, slack)

    return dot


def _dots():
    for count, bits in ((2, 16), (4, 8), (8, 4)):
        name = f"v_dot{count}"
        for s in "iu":
            t, vector = f"{s}32", f"{s}{bits}x{count}"
            signature = f"{t} <- {vector} {vector}"
            yield op(f"{name}_{t}_{s}{bits}", f"{signature} {t}", _integer_dot)
            yield op(
                f"{name}_{t}_{s}{bits}",
                f"{signature} {t}",
                integer.saturating(t, _integer_dot),
                "clamp",
            )
            yield op(f"{name}c_{t}_{s}{bits}", f"{signature} dst", _integer_dot)
        for signs in ((0, 0), (0, 1), (1, 0), (1, 1)):
            a, b = (f"{'ui'[signed]}{bits}x{count}" for signed in signs)
            name_and_signature = f"{name}_i32_iu{bits}", f"i32 <- {a} {b} i32"
            yield op(*name_and_signature, _integer_dot, f"neg_lo:{[*signs, 0]}")
        yield op(
            *name_and_signature, integer.saturating("i32", _integer_dot), "neg_lo:[1,1,0] clamp"
        )
    for t in ("f16", "bf16"):
        pairs = f"{t}x2 {t}x2"
        yield op(f"v_dot2_f32_{t}", f"f32 <- {pairs} f32", float_dot("f32", t))
        yield op(f"v_dot2c_f32_{t} v_dot2acc_f32_{t}", f"f32 <- {pairs} dst", float_dot("f32", t))
        yield op(f"v_dot2_{t}_{t}", f"{t} <- {pairs} {t}", float_dot(t, t))
    for a in ("fp8", "bf8"):
        for b in ("fp8", "bf8"):
            yield op(f"v_dot4_f32_{a}_{b}", f"f32 <- {a}x4 {b}x4 f32", float_dot("f32", a))


def cases(machine):
    yield from _integers("i16")
    yield from _integers("u16")
    yield _packed("lshlrev_b16", "u16", 2, reverse(integer.shift_left(16)))
    yield _packed("lshrrev_b16", "u16", 2, reverse(integer.shift_right(16)))
    yield _packed("ashrrev_i16", "i16", 2, reverse(integer.shift_right(16)))
    for t in ("f16", "bf16", "f32"):
        yield from _floats(t)
    for i, j in ((0, 0), (0, 1), (1, 0), (1, 1)):
        yield op(
            "v_pk_mov_b32",
            "u32x2 <- u32x2 u32x2",
            lambda a, b, i=i, j=j: [a[i], b[j]],
            f"op_sel:{[i, j]}",
        )
    yield from _mixed("f16", "v_fma_mix_f32")
    yield from _mixed("bf16", "v_fma_mix_f32_bf16")
    yield from _dots()

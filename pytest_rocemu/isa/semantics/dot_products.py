"""Dot products of the fields of two registers, added to a third."""

import functools
import itertools
from collections.abc import Sequence

from pytest_rocemu.isa.matrix.summing import Rule, dot_rule
from pytest_rocemu.isa.semantics.floats import flush_denormal
from pytest_rocemu.isa.semantics.integers import fit
from pytest_rocemu.isa.semantics.operation import F, I, operation
from pytest_rocemu.isa.semantics.small_floats import BF8, FP8, SmallFloat, decode
from pytest_rocemu.isa.semantics.sums import Factor, Result, add_products, factor_of
from pytest_rocemu.native import Float, Integer, bf16, f16, f32, f64, fma, i32, i64, primitive, u32

_BOTH_SIGNED = 0b11
_EVERY_FLOAT = (f16, bf16, f32)


@primitive
def _fields(bits: u32, width: int, signed: int) -> list[i64]:
    kind = i32 if signed else u32
    return [i64(kind(bits) << unused >> 32 - width) for unused in range(0, 32, width)]


@primitive
def _sum_of_products(a: u32, b: u32, width: int, signs: int) -> i64:
    pairs = zip(_fields(a, width, signs & 1), _fields(b, width, signs & 2), strict=True)
    return sum((x * y for x, y in pairs), i64(0))


@operation("v_dot4_i32_iu8", width=8, ignores=("neg_hi",))
@operation("v_dot4_i32_i8", width=8, signs=_BOTH_SIGNED)
@operation("v_dot4c_i32_i8", width=8, signs=_BOTH_SIGNED, accumulates=True)
@operation("v_dot4_u32_u8", width=8, signs=0)
@operation("v_dot8_i32_iu4", width=4, ignores=("neg_hi",))
@operation("v_dot8_i32_i4", width=4, signs=_BOTH_SIGNED)
@operation("v_dot8c_i32_i4", width=4, signs=_BOTH_SIGNED, accumulates=True)
@operation("v_dot8_u32_u4", width=4, signs=0)
def dot_of_small_integers(a: u32, b: u32, c: I, *, width: int, signs: int, clamp: bool) -> I:
    return fit(_sum_of_products(a, b, width, signs) + i64(c), type(c), clamp)


@operation("v_dot2_i32_i16", "v_dot2_u32_u16")
@operation("v_dot2c_i32_i16", accumulates=True)
def dot_of_integers(
    a: tuple[I, I], b: tuple[I, I], c: u32, *, to: type[Integer], clamp: bool
) -> Integer:
    return fit(i64(a[0]) * i64(b[0]) + i64(a[1]) * i64(b[1]) + i64(to(c)), to, clamp)


@operation("v_dot2_f32_{f16,bf16}", flushes=(f32,), ignores=("clamp",))
@operation("v_dot2{c,acc}_f32_{f16,bf16}", flushes=(f32,), accumulates=True)
@operation("v_dot2_f32_f16@gfx90a", flushes=_EVERY_FLOAT, ignores=("clamp",))
@operation("v_dot2c_f32_f16@gfx90a", flushes=_EVERY_FLOAT, accumulates=True)
def dot_of_floats(a: tuple[F, F], b: tuple[F, F], c: f32) -> f32:
    return fma(f32(a[1]), f32(b[1]), fma(f32(a[0]), f32(b[0]), c))


def measured_dot(a: tuple[F, F], b: tuple[F, F], c: f32, *, rule: Rule) -> f32:
    return _by_rule(a, b, c, rule, Result())


def measured_narrow_dot(a: tuple[F, F], b: tuple[F, F], c: F, *, rule: Rule, saturates: bool) -> F:
    return type(c)(_by_rule(a, b, f32(c), rule, Result(type(c), saturates)))


def _by_rule(a: Sequence[Float], b: Sequence[Float], c: f32, rule: Rule, result: Result) -> f32:
    def factor(x: Float) -> Factor:
        flushes = rule.flushes_source(type(x).__name__)
        return factor_of(f32(flush_denormal(x) if flushes else x), 1 - x.exponent_bias)

    return add_products(
        list(zip(map(factor, a), map(factor, b), strict=True)), c, rule, result, f64
    )


def dot_of_small_floats(a: u32, b: u32, c: f32, *, left: SmallFloat, right: SmallFloat) -> f32:
    pairs = [
        (
            factor_of(decode(a >> at, left), 1 - left.bias),
            factor_of(decode(b >> at, right), 1 - right.bias),
        )
        for at in range(0, 32, 8)
    ]
    return add_products(pairs, c, dot_rule("gfx1201", 8), Result(), f64)


_measured = functools.partial(
    operation, is_branchless=True, reads_denormals=True, keeps_denormals=True
)
for _arch in ("gfx1100", "gfx1151", "gfx1201"):
    _rule = dot_rule(_arch, 16)
    _measured(f"v_dot2_f32_{{f16,bf16}}@{_arch}", rule=_rule, ignores=("clamp",))(measured_dot)
    _measured(f"v_dot2acc_f32_{{f16,bf16}}@{_arch}", rule=_rule, accumulates=True)(measured_dot)
    _measured(f"v_dot2_{{f16_f16,bf16_bf16}}@{_arch}", rule=_rule)(measured_narrow_dot)
for (_a, _left), (_b, _right) in itertools.product({"fp8": FP8, "bf8": BF8}.items(), repeat=2):
    _measured(f"v_dot4_f32_{_a}_{_b}", left=_left, right=_right)(dot_of_small_floats)

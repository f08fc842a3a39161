"""Dot products of the fields of two registers, added to a third."""

from pytest_rocemu.isa.semantics.integers import fit
from pytest_rocemu.isa.semantics.operation import F, I, operation
from pytest_rocemu.isa.semantics.small_floats import BF8, FP8, SmallFloat, decode
from pytest_rocemu.native import Integer, bf16, f16, f32, fma, i32, i64, primitive, u32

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


@operation("v_dot2_f32_{f16,bf16}", flushes=(f32,))
@operation("v_dot2{c,acc}_f32_{f16,bf16}", flushes=(f32,), accumulates=True)
@operation("v_dot2_f32_f16@gfx90a", flushes=_EVERY_FLOAT)
@operation("v_dot2c_f32_f16@gfx90a", flushes=_EVERY_FLOAT, accumulates=True)
def dot_of_floats(a: tuple[F, F], b: tuple[F, F], c: f32) -> f32:
    return fma(f32(a[1]), f32(b[1]), fma(f32(a[0]), f32(b[0]), c))


@operation("v_dot2_f16_f16", "v_dot2_bf16_bf16")
def narrow_dot_of_floats(a: tuple[F, F], b: tuple[F, F], c: F) -> F:
    return type(c)(dot_of_floats(a, b, f32(c)))


@operation("v_dot4_f32_fp8_fp8", left=FP8, right=FP8)
@operation("v_dot4_f32_fp8_bf8", left=FP8, right=BF8)
@operation("v_dot4_f32_bf8_fp8", left=BF8, right=FP8)
@operation("v_dot4_f32_bf8_bf8", left=BF8, right=BF8)
def dot_of_small_floats(a: u32, b: u32, c: f32, *, left: SmallFloat, right: SmallFloat) -> f32:
    c = fma(decode(a, left), decode(b, right), c)
    c = fma(decode(a >> 8, left), decode(b >> 8, right), c)
    c = fma(decode(a >> 16, left), decode(b >> 16, right), c)
    return fma(decode(a >> 24, left), decode(b >> 24, right), c)

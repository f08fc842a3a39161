"""Floating-point arithmetic."""

from math import inf

from pytest_rocemu.isa.semantics.floats import (
    at_least_f32,
    exponent_field,
    flush_denormal,
    is_finite,
    power_of_two,
)
from pytest_rocemu.isa.semantics.operation import F, operation
from pytest_rocemu.native import (
    Float,
    Integer,
    bf16,
    bitcast,
    bits_of,
    ceil,
    copy_sign,
    f16,
    f32,
    f64,
    floor,
    fma,
    i16,
    i32,
    is_nan,
    maximum,
    minimum,
    round_even,
    trunc,
)


@operation("{v,s}_add_{f16,f32,f64}", rounds=True)
@operation("v_add_bf16")
def add(a: F, b: F) -> F:
    return a + b


@operation("{v,s}_sub_{f16,f32}", rounds=True)
@operation("v_subrev_{f16,f32}", rounds=True, reverse=True)
def subtract(a: F, b: F) -> F:
    return a - b


@operation("{v,s}_mul_{f16,f32,f64}", rounds=True)
@operation("v_mul_bf16")
def multiply(a: F, b: F) -> F:
    return a * b


@operation("{v,s}_fma{,ak,mk,_legacy}_{f16,f32,f64}", rounds=True)
@operation("{v,s}_fmac_{f16,f32,f64}", rounds=True, accumulates=True)
@operation("v_fma_mix_f32{,_bf16}", rounds=True, mixed=True)
def fused_multiply_add(a: F, b: F, c: F) -> F:
    """The NaN of an invalid product comes before the addend's, which it would not on the host."""
    product = a * b
    return product if is_nan(product) else fma(a, b, c)


@operation("v_fma_bf16")
def fused_multiply_add_bf16(a: bf16, b: bf16, c: bf16) -> bf16:
    """An addend so small that an f64 sum would lose it can still break a tie."""
    product, addend = f64(a) * f64(b), f64(c)
    least = abs(product) * 2.0**-40
    if 0 < abs(addend) < least < inf:
        addend = copy_sign(least, addend)
    return bf16(product + addend)


@operation("v_fma_mix{lo,hi}_f16", rounds=True, mixed=True, kind=f16)
@operation("v_fma_mix{lo,hi}_bf16", rounds=True, mixed=True, kind=bf16)
def fused_multiply_add_and_narrow(a: f32, b: f32, c: f32, *, kind: type[Float]) -> Float:
    return kind(fused_multiply_add(a, b, c))


@operation("v_mad{,ak,mk}_{f16,f32}", "v_mad_legacy_f16", rounds=True, flushes=(f16, f32))
@operation("v_mac_{f16,f32}", rounds=True, flushes=(f16, f32), accumulates=True)
def multiply_add(a: F, b: F, c: F) -> F:
    return flush_denormal(a * b) + c


@operation("v_mul_{legacy,dx9_zero}_f32", rounds=True)
def multiply_where_zero_wins(a: f32, b: f32) -> f32:
    return f32(0) if a == 0 or b == 0 else a * b


@operation("v_mad_legacy_f32", rounds=True, flushes=(f32,))
def multiply_add_where_zero_wins(a: f32, b: f32, c: f32) -> f32:
    return flush_denormal(multiply_where_zero_wins(a, b)) + c


@operation("v_fma_dx9_zero_f32", rounds=True)
@operation("v_fmac_dx9_zero_f32", rounds=True, accumulates=True)
def fused_multiply_add_where_zero_wins(a: f32, b: f32, c: f32) -> f32:
    return c if a == 0 or b == 0 else fma(a, b, c)


@operation("{v,s}_floor_{f16,f32,f64}")
def round_down(x: F) -> F:
    return floor(x)


@operation("{v,s}_ceil_{f16,f32,f64}")
def round_up(x: F) -> F:
    return ceil(x)


@operation("{v,s}_trunc_{f16,f32,f64}")
def round_towards_zero(x: F) -> F:
    return trunc(x)


@operation("{v,s}_rndne_{f16,f32,f64}")
def round_to_nearest(x: F) -> F:
    return round_even(x)


@operation("v_fract_{f16,f32,f64}", rounds=True)
def fraction(x: F) -> F:
    """That of an integer is +0, in every rounding direction."""
    rest = x - floor(x)
    return type(x)(0) if rest == 0 else minimum(1 - 2.0 ** -(x.mantissa_bits + 1), rest)


@operation("v_ldexp_{f32,f64}", rounds=True)
def ldexp(x: F, exponent: i32) -> F:
    # The largest factor comes last, so that only the last product can round to a useful denormal.
    kind, lowest, highest = type(x), 1 - x.exponent_bias, x.exponent_bias
    third = minimum(maximum(exponent, lowest), highest)
    second = minimum(maximum(exponent - third, lowest), highest)
    first = minimum(maximum(exponent - third - second, lowest), highest)
    return x * power_of_two(kind, first) * power_of_two(kind, second) * power_of_two(kind, third)


@operation("v_ldexp_f16", rounds=True)
def ldexp_f16(x: f16, exponent: i16) -> f16:
    return f16(ldexp(f32(x), i32(exponent)))


def frexp(x: F) -> tuple[F, i32]:
    """A mantissa whose magnitude is in [0.5, 1), and an exponent. x is finite, and not zero."""
    is_denormal = exponent_field(x) == 0
    normal = x * (type(x)(2.0**64) if is_denormal else type(x)(1))
    exponent = exponent_field(normal) - (x.exponent_bias - 1)
    mantissa = bitcast(bits_of(normal) - (x.unsigned(exponent) << x.mantissa_bits), type(x))
    return mantissa, exponent - 64 if is_denormal else exponent


@operation("v_frexp_mant_{f16,f32,f64}")
def mantissa_of(x: F) -> F:
    return type(x)(frexp(at_least_f32(x))[0]) if is_finite(x) and x != 0 else x


@operation("v_frexp_exp_{i16_f16,i32_f32,i32_f64}")
def exponent_of(x: F, *, to: type[Integer]) -> Integer:
    return to(frexp(at_least_f32(x))[1]) if is_finite(x) and x != 0 else to(0)

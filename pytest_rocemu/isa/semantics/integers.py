"""Integer arithmetic."""

from pytest_rocemu.isa.semantics.operation import Dwords, I, operation
from pytest_rocemu.native import (
    SIGNED,
    UNSIGNED,
    Integer,
    bits_of,
    boolean,
    i32,
    i64,
    maximum,
    minimum,
    primitive,
    saturating_add,
    saturating_sub,
    sign_bit,
    u16,
    u32,
    u64,
)


@primitive
def widen(x: Integer) -> Integer:
    return (SIGNED if x.is_signed else UNSIGNED)[2 * x.bits](x)


@primitive
def fit(exact: Integer, kind: type[I], clamp: bool) -> I:
    """A wider number as `kind`: the nearest if `clamp`, and else its low bits."""
    if clamp:
        exact = minimum(exact, kind.highest)
        exact = maximum(exact, kind.lowest) if exact.is_signed else exact
    return kind(exact)


@operation("v_add_{,nc_}{u16,i16,u32,i32}")
@operation("s_add_nc_u64", clamp=False)
def add(a: I, b: I, *, clamp: bool) -> I:
    return saturating_add(a, b) if clamp else a + b


@operation("v_sub_{,nc_}{u16,i16,u32,i32}", "v_sub_nc_u64")
@operation("v_subrev_{,nc_}{u16,u32}", reverse=True)
@operation("s_sub_nc_u64", clamp=False)
def subtract(a: I, b: I, *, clamp: bool) -> I:
    return saturating_sub(a, b) if clamp else a - b


@operation("v_add_co_u32", "s_add_{,co_}u32")
def add_with_carry_out(a: u32, b: u32, *, clamp: bool) -> tuple[u32, boolean]:
    return add(a, b, clamp=clamp), a + b < a


@operation("v_sub_co_u32", "s_sub_{,co_}u32")
@operation("v_subrev_co_u32", reverse=True)
def subtract_with_borrow_out(a: u32, b: u32, *, clamp: bool) -> tuple[u32, boolean]:
    return subtract(a, b, clamp=clamp), a < b


@operation("v_addc_co_u32", "s_addc_u32", "{v,s}_add_co_ci_u32")
def add_with_carry(a: u32, b: u32, carry: boolean, *, clamp: bool) -> tuple[u32, boolean]:
    total = a + b + u32(carry)
    carries = sign_bit(a & b | (a | b) & ~total)
    return u32(u32.highest) if clamp and carries else total, carries


@operation("v_subb_co_u32", "s_subb_u32", "{v,s}_sub_co_ci_u32")
@operation("v_subbrev_co_u32", "v_subrev_co_ci_u32", reverse=True)
def subtract_with_borrow(a: u32, b: u32, borrow: boolean, *, clamp: bool) -> tuple[u32, boolean]:
    difference = a - b - u32(borrow)
    borrows = sign_bit(~a & b | (~a | b) & difference)
    return u32(0) if clamp and borrows else difference, borrows


@operation("s_add_{,co_}i32")
@operation("s_addk_{,co_}i32", accumulates=True)
def add_with_overflow(a: i32, b: i32) -> tuple[i32, boolean]:
    return a + b, (a + b ^ a) & (a + b ^ b) < 0


@operation("s_sub_{,co_}i32")
def subtract_with_overflow(a: i32, b: i32) -> tuple[i32, boolean]:
    return a - b, (a ^ b) & (a - b ^ a) < 0


@operation("v_add_nc_u64")
def add_dwords(a: Dwords, b: Dwords, *, clamp: bool) -> Dwords:
    low = a[0] + b[0]
    high, carries = add_with_carry(a[1], b[1], low < a[0], clamp=clamp)
    return u32(u32.highest) if clamp and carries else low, high


@operation("v_add3_u32")
def add_three(a: u32, b: u32, c: u32) -> u32:
    return a + b + c


@operation("v_xad_u32")
def xor_add(a: u32, b: u32, c: u32) -> u32:
    return (a ^ b) + c


@operation("v_add_lshl_u32")
def add_shift(a: u32, b: u32, amount: u32) -> u32:
    return a + b << amount


@operation("v_lshl_add_u32")
def shift_add(a: u32, amount: u32, b: u32) -> u32:
    return (a << amount) + b


@operation("v_lshl_add_u64")
def shift_add_dwords(a: Dwords, amount: u32, b: Dwords) -> Dwords:
    amount &= 7
    shifted = a[0] << amount, a[1] << amount | a[0] >> 1 >> 31 - amount
    return add_dwords(shifted, b, clamp=False)


def scale_add(a: u32, b: u32, *, shift: int) -> tuple[u32, boolean]:
    total = (u64(a) << shift) + u64(b)
    return u32(total), total > u32.highest


for _shift in (1, 2, 3, 4):
    operation(f"s_lshl{_shift}_add_u32", shift=_shift)(scale_add)


@operation("s_abs_i32", tests_result=True)
def absolute(a: i32) -> i32:
    return abs(a)


@operation("s_absdiff_i32", tests_result=True)
def absolute_difference(a: i32, b: i32) -> i32:
    return abs(a - b)


@operation("v_mul_lo_{u16,u32}", "{v,s}_mul_u64", "s_mul_i32")
@operation("s_mulk_i32", accumulates=True)
def multiply(a: I, b: I) -> I:
    return a * b


@operation("{v,s}_mul_hi_{u32,i32}")
def multiply_high(a: I, b: I) -> I:
    return type(a)(widen(a) * widen(b) >> a.bits)


@operation("v_mad_u32")
def multiply_add(a: u32, b: u32, c: u32) -> u32:
    return a * b + c


@operation("v_mad_{,legacy_}{u16,i16}")
def multiply_add_16(a: I, b: I, c: I, *, clamp: bool) -> I:
    return fit(widen(a) * widen(b) + widen(c), type(a), clamp)


@operation("v_mad_u32_u16", "v_mad_i32_i16")
def multiply_add_into_32(a: I, b: I, c: u32, *, to: type[Integer], clamp: bool) -> Integer:
    return add(to(a) * to(b), to(c), clamp=clamp)


def _product_24(a: I, b: I) -> i64:
    return i64(a << 8 >> 8) * i64(b << 8 >> 8)


@operation("v_mul_u32_u24", "v_mul_i32_i24")
def multiply_24(a: I, b: I, *, clamp: bool) -> I:
    return multiply_add_24(a, b, type(a)(0), clamp=clamp)


@operation("v_mul_hi_u32_u24", "v_mul_hi_i32_i24")
def multiply_high_24(a: I, b: I) -> I:
    return multiply_high(a << 8 >> 8, b << 8 >> 8)


@operation("v_mad_u32_u24", "v_mad_i32_i24")
def multiply_add_24(a: I, b: I, c: I, *, clamp: bool) -> I:
    if clamp:
        return fit(_product_24(a, b) + i64(c), type(a), clamp)
    return (a << 8 >> 8) * (b << 8 >> 8) + c


@operation("v_mad_{,co_,nc_}{u64_u32,i64_i32}")
def multiply_add_into_64(a: I, b: I, c: Dwords, *, clamp: bool) -> tuple[u32, u32, boolean]:
    """The boolean is bit 64 of the exact result."""
    product_high = bits_of(multiply_high(a, b))
    low = bits_of(a * b) + c[0]
    high, top = add_with_carry(product_high, c[1], low < c[0], clamp=False)
    if a.is_signed:
        top ^= sign_bit(product_high ^ c[1])
        if clamp and top != sign_bit(high):
            low, high = u32(top) - 1, u32(top) + i32.highest
    elif clamp and top:
        low = high = u32(u32.highest)
    return low, high, top


@operation("v_lerp_u8")
def average_bytes(a: u32, b: u32, rounding: u32) -> u32:
    return (a & b) + ((a ^ b) >> 1 & 0x7F7F7F7F) + ((a ^ b) & rounding & 0x01010101)


@primitive
def _distance(a: u32, b: u32, width: int, masked: bool) -> u32:
    """The sum of absolute differences of fields. If `masked`, b's zero fields do not count."""
    total = u32(0)
    for offset in range(0, 32, width):
        x, y = a >> offset & (1 << width) - 1, b >> offset & (1 << width) - 1
        total += (maximum(x, y) - minimum(x, y)) * (u32(y != 0) if masked else 1)
    return total


@operation("v_sad_u8", width=8)
@operation("v_sad_u16", width=16)
@operation("v_sad_u32", width=32)
@operation("v_msad_u8", width=8, masked=True)
@operation("v_sad_hi_u8", width=8, shift=16)
def add_distance(
    a: u32, b: u32, c: u32, *, clamp: bool, width: int, masked: bool = False, shift: int = 0
) -> u32:
    return add(_distance(a, b, width, masked) << shift, c, clamp=clamp)


@primitive
def _add_sliding_distances(
    window: u64, reference: u32, totals: tuple[I, ...], masked: bool, clamp: bool
) -> tuple[I, ...]:
    distances = [_distance(u32(window >> 8 * i), reference, 8, masked) for i in range(4)]
    return tuple(
        add(type(total)(distance), total, clamp=clamp)
        for distance, total in zip(distances, totals, strict=True)
    )


@operation("v_qsad_pk_u16_u8", masked=False)
@operation("v_mqsad_pk_u16_u8", masked=True)
def add_four_distances_16(
    window: u64, reference: u32, totals: tuple[u16, u16, u16, u16], *, masked: bool, clamp: bool
) -> tuple[u16, ...]:
    return _add_sliding_distances(window, reference, totals, masked, clamp)


@operation("v_mqsad_u32_u8")
def add_four_distances_32(
    window: u64, reference: u32, totals: tuple[u32, u32, u32, u32], *, clamp: bool
) -> tuple[u32, ...]:
    return _add_sliding_distances(window, reference, totals, True, clamp)

"""Moves, logic, shifts, bit fields and bit counts. Shifts use the low bits of their amount."""

from pytest_rocemu.isa.semantics.operation import Dwords, I, operation
from pytest_rocemu.native import (
    Integer,
    bits_of,
    boolean,
    choose,
    count_ones,
    i8,
    i16,
    i32,
    leading_zeros,
    maximum,
    minimum,
    primitive,
    reverse_bits,
    trailing_zeros,
    u16,
    u32,
    u64,
)


@operation("{v,s}_mov_{b16,b32,b64}", "s_movk_i32", "v_accvgpr_{read,write,mov}_b32")
def move(a: I) -> I:
    return a


@operation("s_cselect_{b32,b64}")
@operation("s_cmov_{b32,b64}", "s_cmovk_i32", accumulates=True)
@operation("v_cndmask_{b16,b32}", reverse=True)
def pick(yes: I, no: I, condition: boolean) -> I:
    return yes if condition else no


@operation("{v,s}_not_{b16,b32,b64}", tests_result=True)
def invert(a: I) -> I:
    return ~a


@operation("{v,s}_and_{b16,b32,b64}", tests_result=True)
def and_(a: I, b: I) -> I:
    return a & b


@operation("{v,s}_or_{b16,b32,b64}", tests_result=True)
def or_(a: I, b: I) -> I:
    return a | b


@operation("{v,s}_xor_{b16,b32,b64}", tests_result=True)
def xor(a: I, b: I) -> I:
    return a ^ b


@operation("s_nand_{b32,b64}", tests_result=True)
def nand(a: I, b: I) -> I:
    return ~(a & b)


@operation("s_nor_{b32,b64}", tests_result=True)
def nor(a: I, b: I) -> I:
    return ~(a | b)


@operation("{v,s}_xnor_{b32,b64}", tests_result=True)
def xnor(a: I, b: I) -> I:
    return ~(a ^ b)


@operation("s_{andn2,and_not1}_{b32,b64}", tests_result=True)
@operation("s_{andn1,and_not0}_{b32,b64}", tests_result=True, reverse=True)
def and_not(a: I, b: I) -> I:
    return a & ~b


@operation("s_{orn2,or_not1}_{b32,b64}", tests_result=True)
@operation("s_{orn1,or_not0}_{b32,b64}", tests_result=True, reverse=True)
def or_not(a: I, b: I) -> I:
    return a | ~b


@operation("v_or3_b32")
def or_three(a: u32, b: u32, c: u32) -> u32:
    return a | b | c


@operation("v_xor3_b32")
def xor_three(a: u32, b: u32, c: u32) -> u32:
    return a ^ b ^ c


@operation("v_and_or_b32")
def and_or(a: u32, b: u32, c: u32) -> u32:
    return a & b | c


@operation("v_lshl_or_b32")
def shift_or(a: u32, amount: u32, b: u32) -> u32:
    return a << amount | b


@operation("v_bfi_b32")
def blend(mask: I, ones: I, zeros: I) -> I:
    return mask & ones | ~mask & zeros


def _look_up(b: I, c: I, table: u32) -> I:
    kind = type(b)
    where_b = blend(c, -kind(table >> 3 & 1), -kind(table >> 2 & 1))
    return blend(b, where_b, blend(c, -kind(table >> 1 & 1), -kind(table & 1)))


@operation("v_bitop3_{b16,b32}")
def truth_table(a: I, b: I, c: I, *, table: u32) -> I:
    return blend(a, _look_up(b, c, table >> 4), _look_up(b, c, table))


@operation("v_bitop2_b32")
def truth_table_of_two(a: u32, b: u32, *, table: u32) -> u32:
    return truth_table(a, b, u32(0), table=table)


@operation("s_lshl_{b32,b64}", tests_result=True)
@operation("v_lshlrev_b32", reverse=True)
def shift_left(a: I, amount: u32) -> I:
    return a << amount


@operation("s_lshr_{b32,b64}", "s_ashr_{i32,i64}", tests_result=True)
@operation("v_lshrrev_b32", "v_ashrrev_i32", reverse=True)
def shift_right(a: I, amount: u32) -> I:
    return a >> amount


@operation("v_lshlrev_b16", ignores=("clamp",))
def shift_left_16(amount: I, a: I) -> I:
    return a << amount


@operation("v_lshrrev_b16", "v_ashrrev_i16", ignores=("clamp",))
def shift_right_16(amount: I, a: I) -> I:
    return a >> amount


@operation("v_lshlrev_b64")
def shift_dwords_left(amount: u32, a: Dwords) -> Dwords:
    low, high = a[0] << amount, a[1] << amount | a[0] >> 1 >> ~amount
    return (u32(0), low) if amount & 32 else (low, high)


@operation("v_lshrrev_b64", kind=u32)
@operation("v_ashrrev_i64", kind=i32)
def shift_dwords_right(amount: u32, a: Dwords, *, kind: type[Integer]) -> Dwords:
    low, high = a[0] >> amount | a[1] << 1 << ~amount, u32(kind(a[1]) >> amount)
    return (high, u32(kind(a[1]) >> 31 >> 1)) if amount & 32 else (low, high)


@operation("v_alignbit_b32", unit=1, ignores=("clamp",))
@operation("v_alignbyte_b32", unit=8, ignores=("clamp",))
def align(high: u32, low: u32, count: u16, *, unit: int) -> u32:
    amount = u32(count) * unit
    return low >> amount | high << 1 << ~amount


def _field(a: I, offset: u32, width: u32) -> I:
    unused = a.bits - width
    return a >> offset << unused >> unused if width else type(a)(0)


@operation("v_bfe_{u32,i32}")
def extract_field(a: I, offset: u32, width: u32) -> I:
    return _field(a, offset, width & 31)


@operation("s_bfe_{u32,i32,u64,i64}", tests_result=True)
def extract_described_field(a: I, description: u32) -> I:
    return _field(a, description, minimum(description >> 16 & 0x7F, a.bits))


@operation("{v,s}_bfm_b32", kind=u32)
@operation("s_bfm_b64", kind=u64)
def field_mask(width: u32, offset: u32, *, kind: type[I]) -> I:
    return (kind(1) << width) - 1 << offset


@operation("s_bitset0_{b32,b64}", accumulates=True)
def clear_bit(position: u32, a: I) -> I:
    return a & ~(type(a)(1) << position)


@operation("s_bitset1_{b32,b64}", accumulates=True)
def set_bit(position: u32, a: I) -> I:
    return a | type(a)(1) << position


@operation("s_bitcmp0_{b32,b64}", value=0)
@operation("s_bitcmp1_{b32,b64}", value=1)
def bit_equals(a: I, position: u32, *, value: int) -> boolean:
    return a >> position & 1 == value


@operation("s_sext_i32_i8", kind=i8)
@operation("s_sext_i32_i16", kind=i16)
def sign_extend(a: u32, *, kind: type[Integer]) -> i32:
    return i32(kind(a))


@operation("s_pack_ll_b32_b16", shifts=(0, 0))
@operation("s_pack_lh_b32_b16", shifts=(0, 16))
@operation("s_pack_hl_b32_b16", shifts=(16, 0))
@operation("s_pack_hh_b32_b16", shifts=(16, 16))
def pack_halves(a: u32, b: u32, *, shifts: tuple[int, int]) -> tuple[u16, u16]:
    return u16(a >> shifts[0]), u16(b >> shifts[1])


@operation("v_bfrev_b32", "s_brev_{b32,b64}")
def reverse(a: I) -> I:
    return reverse_bits(a)


@operation("s_bcnt1_i32_{b32,b64}", tests_result=True)
def ones(a: I) -> u32:
    return u32(count_ones(a))


@operation("s_bcnt0_i32_{b32,b64}", tests_result=True)
def zeros(a: I) -> u32:
    return ones(~a)


@operation("v_bcnt_u32_b32")
def add_ones(a: u32, total: u32) -> u32:
    return ones(a) + total


@operation("v_mbcnt_lo_u32_b32", first=0)
@operation("v_mbcnt_hi_u32_b32", first=32)
def add_ones_of_lower_lanes(mask: u32, total: u32, *, lane: u32, first: int) -> u32:
    below = maximum(i32(lane) - first, 0)
    return ones(mask if below >= 32 else mask & (u32(1) << below) - 1) + total


@operation("v_ffbl_b32", "s_ff1_i32_{b32,b64}", "{v,s}_ctz_i32_{b32,b64}")
def lowest_one(a: I) -> i32:
    return i32(trailing_zeros(a)) if a else i32(-1)


@operation("s_ff0_i32_{b32,b64}")
def lowest_zero(a: I) -> i32:
    return lowest_one(~a)


@operation("v_ffbh_u32", "s_flbit_i32_{b32,b64}", "{v,s}_clz_i32_{u32,u64}")
def highest_one(a: I) -> i32:
    return i32(leading_zeros(a)) if a else i32(-1)


@operation("v_ffbh_i32", "s_flbit_i32{,_i64}", "{v,s}_cls_i32{,_i64}")
def highest_bit_unlike_sign(a: I) -> i32:
    return highest_one(bits_of(a ^ a >> a.bits - 1))


def _first_of_used_quads(a: I) -> I:
    return (a | a >> 1 | a >> 2 | a >> 3) & a.highest // 15


@operation("s_wqm_{b32,b64}", tests_result=True)
def whole_quads(a: I) -> I:
    return _first_of_used_quads(a) * 15


@operation("s_quadmask_{b32,b64}", tests_result=True)
def bit_per_quad(a: I) -> I:
    used, mask = _first_of_used_quads(a), type(a)(0)
    for quad in range(a.bits // 4):
        mask |= (used >> 4 * quad & 1) << quad
    return mask


@operation("s_bitreplicate_b64_b32")
def double_each_bit(a: u32) -> u64:
    spread = u64(a)
    for step in range(5):
        distance = u64(16) >> step
        spread = (spread | spread << distance) & _ALTERNATING[step]
    return spread * 3


_ALTERNATING = tuple(u64.highest // ((1 << run) + 1) for run in (16, 8, 4, 2, 1))


def _permuted_byte(high: u32, low: u32, selector: u32, byte: int) -> u32:
    """Selectors 0 to 7 take a byte, 8 to 11 the sign of byte 1, 3, 5 or 7, and others a constant.

    The selector is usually the same in all lanes, so all that is done per lane is to shift.
    """
    is_sign, place = selector >= 8, u32(0xFF) << 8 * byte
    index = 2 * selector + 1 if is_sign else selector
    at_top = i32((high if index & 4 else low) << 8 * ~index)
    moved = u32(at_top >> (u32(31) if is_sign else u32(24 - 8 * byte)))
    return moved & (place if selector < 12 else u32(0)) | (place if selector > 12 else u32(0))


@operation("v_perm_b32")
def permute_bytes(high: u32, low: u32, selectors: u32) -> u32:
    result = u32(0)
    for byte in range(4):
        result |= _permuted_byte(high, low, selectors >> 8 * byte & 0xFF, byte)
    return result


@primitive
def field_of(dwords: tuple[u32, ...], offset: int, width: int) -> u32:
    """Bits of consecutive dwords."""
    dword, shift = divmod(offset, 32)
    bits = dwords[dword] >> shift
    if shift + width > 32:
        bits |= dwords[dword + 1] << 32 - shift
    return bits & (1 << width) - 1


@primitive
def pack_fields(fields: list[u32], width: int) -> tuple[u32, ...]:
    """The inverse of `field_of`."""
    dwords = [u32(0)] * -(-len(fields) * width // 32)
    for index, bits in enumerate(fields):
        dword, shift = divmod(index * width, 32)
        dwords[dword] |= bits << shift
        if shift + width > 32:
            dwords[dword + 1] |= bits >> 32 - shift
    return tuple(dwords)


@primitive
def _look_up_nibbles(table: tuple[u32, ...], indices: Dwords) -> tuple[u32, ...]:
    width = 2 * len(table)
    entries = [field_of(table, width * entry, width) for entry in range(16)]
    return pack_fields([choose(entries, field_of(indices, 4 * i, 4)) for i in range(16)], width)


@operation("v_perm_pk16_b4_u4")
def look_up_4_bits(high: u32, low: u32, indices: Dwords) -> tuple[u32, ...]:
    return _look_up_nibbles((low, high), indices)


@operation("v_perm_pk16_b6_u4")
def look_up_6_bits(high: u32, low: Dwords, indices: Dwords) -> tuple[u32, ...]:
    return _look_up_nibbles((low[0], low[1], high), indices)


@operation("v_perm_pk16_b8_u4")
def look_up_8_bits(high: Dwords, low: Dwords, indices: Dwords) -> tuple[u32, ...]:
    return _look_up_nibbles((low[0], low[1], high[0], high[1]), indices)


@operation("v_prng_b32")
def next_random(state: u32) -> u32:
    return state << 1 ^ 197 * (state >> 31)

"""Vector integer and bit operations. The scalar and packed tables reuse these functions."""

from operator import add, and_, mul, or_, sub, xor

from tests.opcodes.oracle.cases import Case, each, op, reverse, same
from tests.opcodes.oracle.formats import ANY, TYPES


def shift_left(bits):
    return lambda value, count: value << count % bits


def shift_right(bits):
    return lambda value, count: value >> count % bits


def extract(value, offset, width, signed):
    field = value >> offset & (1 << width) - 1
    return field - (1 << width) if signed and width and field >> width - 1 else field


def bit_mask(bits):
    return lambda width, offset: (1 << width % bits) - 1 << offset % bits


def reverse_bits(bits):
    return lambda a: int(f"{a:0{bits}b}"[::-1], 2)


def leading_zeros(bits):
    return lambda a: bits - a.bit_length() if a else -1


def leading_sign_bits(bits):
    return lambda a: leading_zeros(bits)(max(a, ~a))


def trailing_zeros(a):
    return (a & -a).bit_length() - 1


def multiply_add(a, b, c):
    return a * b + c


def multiply_high(a, b):
    return a * b >> 32


def median(*values):
    return sorted(values)[1]


def saturating(kind, function):
    return lambda *sources: TYPES[kind].saturate(function(*sources))


def with_carry(function, bits=32):
    """The result and the bit above it, which is a carry or a borrow."""
    return lambda *sources: (function(*sources), function(*sources) >> bits & 1)


def add_carry(a, b, carry):
    return a + b + carry


def sub_borrow(a, b, borrow):
    return a - b - borrow


def add_then(choose, kind):
    """LLVM selects these for a saturating sum only."""
    return lambda a, b, c: choose(TYPES[kind].saturate(a + b), c)


def truth_table(table, bits):
    def apply(a, b, c):
        rows = ((a >> n & 1) * 4 + (b >> n & 1) * 2 + (c >> n & 1) for n in range(bits))
        return sum((table >> row & 1) << n for n, row in enumerate(rows))

    return apply


def prng(a):
    return (a << 1 ^ 197 * (a >> 31)) % 2**32


def _permute(high, low, selectors):
    data = low + high
    choices = [*data, *(0xFF * (data[n] >> 7) for n in (1, 3, 5, 7)), 0]
    return [choices[selector] if selector <= 12 else 0xFF for selector in selectors]


def _sad(a, b, total):
    return total + sum(abs(x - y) for x, y in zip(a, b, strict=True))


def _masked_sad(a, reference, total):
    return total + sum(abs(x - y) for x, y in zip(a, reference, strict=True) if y)


def _sliding(sad):
    return lambda a, b, totals: [sad(a[n : n + 4], b, totals[n]) for n in range(4)]


def _count_below(first):
    return lambda mask, base, lane: base + (mask << first & (1 << lane) - 1).bit_count()


def _look_up(width, low_bits):
    def look_up(high, low, indices):
        table = high << low_bits | low
        return [extract(table, width * index, width, False) for index in indices]

    return look_up


def _arithmetic():
    for t in ("u16", "i16", "u32", "i32", "u64"):
        two = f"{t} <- {t} {t}"
        for name, function in (("add", add), ("sub", sub), ("subrev", reverse(sub))):
            names = f"v_{name}_{t} v_{name}_nc_{t}"
            yield op(names, two, function)
            yield op(names, two, saturating(t, function), "clamp")
    for t in ("u16", "i16", "u32", "i32", "u64", "i64"):
        three = f"{t} <- {t} {t} {t}"
        for choose in (min, max):
            yield op(f"v_{choose.__name__}_{t}", f"{t} <- {t} {t}", choose)
            yield op(f"v_{choose.__name__}3_{t}", three, choose)
            yield op(f"v_add_{choose.__name__}_{t}", three, add_then(choose, t))
        yield op(f"v_med3_{t}", three, median)
        yield op(f"v_minmax_{t}", three, lambda a, b, c: max(min(a, b), c))
        yield op(f"v_maxmin_{t}", three, lambda a, b, c: min(max(a, b), c))
        yield op(f"v_mad_{t} v_mad_legacy_{t}", three, multiply_add)
        yield op(f"v_mul_lo_{t} v_mul_{t}", f"{t} <- {t} {t}", mul)
        yield op(f"v_mul_hi_{t}", f"{t} <- {t} {t}", multiply_high)
    for s in "ui":
        yield op(
            f"v_mad_{s}16",
            f"{s}16 <- {s}16 {s}16 {s}16",
            saturating(f"{s}16", multiply_add),
            "clamp",
        )
        yield op(f"v_mul_{s}32_{s}24", f"{s}32 <- {s}24 {s}24", mul)
        yield op(f"v_mul_{s}32_{s}24", f"{s}32 <- {s}24 {s}24", saturating(f"{s}32", mul), "clamp")
        yield op(f"v_mul_hi_{s}32_{s}24", f"{s}32 <- {s}24 {s}24", multiply_high)
        for t in (f"{s}16", f"{s}24"):
            name, signature = f"v_mad_{s}32_{t}", f"{s}32 <- {t} {t} {s}32"
            yield op(name, signature, multiply_add)
            yield op(name, signature, saturating(f"{s}32", multiply_add), "clamp")
        wide, sources = f"{s}64_{s}32", f"{s}32 {s}32 {s}64"
        yield op(
            f"v_mad_{wide} v_mad_co_{wide}",
            f"{s}64 lane <- {sources}",
            with_carry(multiply_add, 64),
        )
        yield op(f"v_mad_nc_{wide}", f"{s}64 <- {sources}", multiply_add)

    carry_out, carry_in = "u32 lane <- u32 u32", "u32 lane <- u32 u32 lane"
    yield op("v_add_co_u32", carry_out, with_carry(add))
    yield op("v_sub_co_u32", carry_out, with_carry(sub))
    yield op("v_subrev_co_u32", carry_out, with_carry(reverse(sub)))
    yield op("v_addc_co_u32 v_add_co_ci_u32", carry_in, with_carry(add_carry))
    yield op("v_subb_co_u32 v_sub_co_ci_u32", carry_in, with_carry(sub_borrow))
    yield op("v_subbrev_co_u32 v_subrev_co_ci_u32", carry_in, with_carry(reverse(sub_borrow)))
    yield op("v_add_co_u32", carry_out, lambda a, b: (min(a + b, 2**32 - 1), a + b >> 32), "clamp")
    yield op("v_sub_co_u32", carry_out, lambda a, b: (max(a - b, 0), a < b), "clamp")


def _bits():
    for n in (16, 32, 64):
        t, signed = f"u{n}", f"i{n}"
        count = "u16" if n == 16 else "u32"
        yield op(f"v_not_b{n}", f"{t} <- {t}", lambda a: ~a)
        yield op(f"v_cndmask_b{n}", f"{t} <- {t} {t} lane", lambda a, b, chosen: b if chosen else a)
        for name, function in (("and", and_), ("or", or_), ("xor", xor)):
            yield op(f"v_{name}_b{n}", f"{t} <- {t} {t}", function)
        yield op(f"v_lshlrev_b{n}", f"{t} <- {count} {t}", reverse(shift_left(n)))
        yield op(f"v_lshrrev_b{n}", f"{t} <- {count} {t}", reverse(shift_right(n)))
        yield op(f"v_ashrrev_i{n}", f"{signed} <- {count} {signed}", reverse(shift_right(n)))
        for table in (0x1B, 0xCA, 0x72):
            yield op(
                f"v_bitop3_b{n}", f"{t} <- {t} {t} {t}", truth_table(table, n), f"bitop3:{table}"
            )
    yield op("v_mov_b32", "u32 <- u32", same)  # v_mov_b16 is among the true16 cases
    yield op("v_mov_b64", "u64 <- u64", same)
    yield Case("v_swap_b32 v0, v1", "v0:u32 v1:u32 <- v1:u32 v0:u32", lambda a, b: (a, b))

    one, two, three = "u32 <- u32", "u32 <- u32 u32", "u32 <- u32 u32 u32"
    left = shift_left(32)
    yield op("v_xnor_b32", two, lambda a, b: ~(a ^ b))
    yield op("v_bfm_b32", two, bit_mask(32))
    yield op("v_bcnt_u32_b32", two, lambda a, base: a.bit_count() + base)
    yield op("v_mbcnt_lo_u32_b32", f"{two} id", _count_below(0))
    yield op("v_mbcnt_hi_u32_b32", f"{two} id", _count_below(32))
    yield op("v_bfrev_b32", one, reverse_bits(32))
    yield op("v_ffbh_u32 v_clz_i32_u32", one, leading_zeros(32))
    yield op("v_ffbl_b32 v_ctz_i32_b32", one, trailing_zeros)
    yield op("v_ffbh_i32 v_cls_i32", "i32 <- i32", leading_sign_bits(32))
    yield op("v_prng_b32", one, prng)
    yield op("v_add3_u32", three, lambda a, b, c: a + b + c)
    yield op("v_or3_b32", three, lambda a, b, c: a | b | c)
    yield op("v_xor3_b32", three, lambda a, b, c: a ^ b ^ c)
    yield op("v_and_or_b32", three, lambda a, b, c: a & b | c)
    yield op("v_xad_u32", three, lambda a, b, c: (a ^ b) + c)
    yield op("v_bfi_b32", three, lambda mask, a, b: mask & a | ~mask & b)
    yield op("v_lshl_or_b32", three, lambda a, n, c: left(a, n) | c)
    yield op("v_lshl_add_u32", three, lambda a, n, c: left(a, n) + c)
    yield op("v_add_lshl_u32", three, lambda a, b, n: left(a + b, n))
    yield op("v_alignbit_b32", three, lambda high, low, n: (high << 32 | low) >> n % 32)
    yield op("v_alignbyte_b32", three, lambda high, low, n: (high << 32 | low) >> n % 4 * 8)
    yield op("v_bfe_u32", three, lambda a, at, n: extract(a, at % 32, n % 32, False))
    yield op("v_bfe_i32", "i32 <- i32 u32 u32", lambda a, at, n: extract(a, at % 32, n % 32, True))
    # The manuals support shifts up to 4 only.
    yield op(
        "v_lshl_add_u64",
        "u64 <- u64 u32 u64",
        lambda a, n, c: (a << n % 8) + c if n % 8 <= 4 else ANY,
    )


def _bytes():
    yield op("v_perm_b32", "u8x4 <- u8x4 u8x4 selectorx4", _permute)
    yield op("v_perm_pk16_b4_u4", "u4x16 <- u32 u32 u4x16", _look_up(4, 32))
    yield op("v_perm_pk16_b6_u4", "u6x16 <- u32 u64 u4x16", _look_up(6, 64))
    yield op("v_perm_pk16_b8_u4", "u8x16 <- u64 u64 u4x16", _look_up(8, 64))
    yield op("v_lerp_u8", "u8x4 <- u8x4 u8x4 u8x4", each(lambda a, b, c: a + b + c % 2 >> 1))
    for name, signature, function in (
        ("v_sad_u8", "u8x4 u8x4", _sad),
        ("v_sad_u16", "u16x2 u16x2", _sad),
        ("v_sad_u32", "u32x1 u32x1", _sad),
        ("v_msad_u8", "u8x4 u8x4", _masked_sad),
        ("v_sad_hi_u8", "u8x4 u8x4", lambda a, b, total: (_sad(a, b, 0) << 16) + total),
    ):
        yield op(name, f"u32 <- {signature} u32", function)
        yield op(name, f"u32 <- {signature} u32", saturating("u32", function), "clamp")
    yield op("v_qsad_pk_u16_u8", "u16x4 <- u8x8 u8x4 u16x4", _sliding(_sad))
    yield op("v_mqsad_pk_u16_u8", "u16x4 <- u8x8 u8x4 u16x4", _sliding(_masked_sad))
    yield op("v_mqsad_u32_u8", "u32x4 <- u8x8 u8x4 u32x4", _sliding(_masked_sad))


def cases(machine):
    yield from _arithmetic()
    yield from _bits()
    yield from _bytes()

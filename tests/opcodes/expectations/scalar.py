"""Scalar integer and bit operations. Each runs with SCC both set and clear."""

from operator import add, and_, mul, or_, sub, xor

from tests.opcodes.expectations import integer
from tests.opcodes.expectations.integer import shift_left, shift_right, with_carry
from tests.opcodes.oracle.cases import op, same
from tests.opcodes.oracle.formats import ANY, TYPES

I32 = TYPES["i32"]
LOGIC = {
    "and": and_,
    "or": or_,
    "xor": xor,
    "nand": lambda a, b: ~(a & b),
    "nor": lambda a, b: ~(a | b),
    "xnor": lambda a, b: ~(a ^ b),
    "andn1 and_not0": lambda a, b: ~a & b,
    "andn2 and_not1": lambda a, b: a & ~b,
    "orn1 or_not0": lambda a, b: ~a | b,
    "orn2 or_not1": lambda a, b: a | ~b,
}


def _tested(names, result, sources, function):
    """An opcode that sets SCC if its result is not zero."""

    def expect(*values):
        value = TYPES[result].wrap(function(*values))
        return value, value != 0

    return op(names, f"{result} scc <- {sources}", expect)


def _with_overflow(function):
    return lambda a, b: (function(a, b), I32.wrap(function(a, b)) != function(a, b))


def _field(bits, signed):
    return lambda a, spec: integer.extract(a, spec[0] % bits, spec[1] % 128, signed)


def _quads(bits, a):
    return [a >> n & 0xF != 0 for n in range(0, bits, 4)]


def _to_exec(bits, function, saves):
    def expect(source, old):
        new = function(source, old) % 2**bits
        return old if saves else new, new, new != 0

    return expect


def _lower_halves(expect):
    return lambda source, old: ([expect(source, old)[0], ANY], expect(source, old)[1])


def _bits(machine, n):
    t, signed = f"u{n}", f"i{n}"
    for spellings, function in LOGIC.items():
        names = [f"s_{spelling}" for spelling in spellings.split()]
        yield _tested(" ".join(f"{name}_b{n}" for name in names), t, f"{t} {t}", function)
        for form in ("saveexec", "wrexec"):
            writers = " ".join(f"{name}_{form}_b{n}" for name in names)
            expect = _to_exec(n, function, form == "saveexec")
            if n <= machine.lanes:
                yield op(writers, f"{t} exec:{t} scc <- {t} exec:{t}", expect)
            else:  # only the lower halves mean anything in wave32
                signature, options = "u32x2 exec:u32 <- u64 exec:u32", {"clobbered": "scc:u1"}
                yield op(writers, signature, _lower_halves(expect), **options)
    yield _tested(f"s_not_b{n}", t, t, lambda a: ~a)
    yield _tested(f"s_lshl_b{n}", t, f"{t} u32", shift_left(n))
    yield _tested(f"s_lshr_b{n}", t, f"{t} u32", shift_right(n))
    yield _tested(f"s_ashr_i{n}", signed, f"{signed} u32", shift_right(n))
    yield _tested(f"s_bfe_u{n}", t, f"{t} u16x2", _field(n, False))
    yield _tested(f"s_bfe_i{n}", signed, f"{signed} u16x2", _field(n, True))
    yield _tested(f"s_bcnt1_i32_b{n}", "u32", t, int.bit_count)
    yield _tested(f"s_bcnt0_i32_b{n}", "u32", t, lambda a: n - a.bit_count())
    yield _tested(
        f"s_quadmask_b{n}", t, t, lambda a: sum(on << i for i, on in enumerate(_quads(n, a)))
    )
    yield _tested(
        f"s_wqm_b{n}", t, t, lambda a: sum(15 * on << 4 * i for i, on in enumerate(_quads(n, a)))
    )
    yield op(f"s_mov_b{n}", f"{t} <- {t}", same)
    yield op(f"s_cmov_b{n}", f"{t} <- {t} dst scc", _select)
    yield op(f"s_cselect_b{n}", f"{t} <- {t} {t} scc", _select)
    yield op(f"s_bfm_b{n}", f"{t} <- u32 u32", integer.bit_mask(n))
    yield op(f"s_brev_b{n}", f"{t} <- {t}", integer.reverse_bits(n))
    yield op(f"s_bitset0_b{n}", f"{t} <- u32 dst", lambda bit, old: old & ~(1 << bit % n))
    yield op(f"s_bitset1_b{n}", f"{t} <- u32 dst", lambda bit, old: old | 1 << bit % n)
    yield op(f"s_ff0_i32_b{n}", f"i32 <- {t}", lambda a: integer.trailing_zeros(~a % 2**n))
    yield op(f"s_ff1_i32_b{n} s_ctz_i32_b{n}", f"i32 <- {t}", integer.trailing_zeros)
    yield op(f"s_flbit_i32_b{n} s_clz_i32_u{n}", f"i32 <- {t}", integer.leading_zeros(n))


def _select(a, b, scc):
    return a if scc else b


def _arithmetic():
    unsigned, signed = "u32 scc <- u32 u32", "i32 scc <- i32 i32"
    yield op("s_add_u32 s_add_co_u32", unsigned, with_carry(add))
    yield op("s_sub_u32 s_sub_co_u32", unsigned, with_carry(sub))
    yield op("s_addc_u32 s_add_co_ci_u32", f"{unsigned} scc", with_carry(integer.add_carry))
    yield op("s_subb_u32 s_sub_co_ci_u32", f"{unsigned} scc", with_carry(integer.sub_borrow))
    yield op("s_add_i32 s_add_co_i32", signed, _with_overflow(add))
    yield op("s_sub_i32 s_sub_co_i32", signed, _with_overflow(sub))
    for n in range(1, 5):
        yield op(
            f"s_lshl{n}_add_u32", unsigned, lambda a, b, n=n: ((a << n) + b, (a << n) + b >= 2**32)
        )
    for t, signature in (("u32", unsigned), ("i32", signed)):
        yield op(f"s_min_{t}", signature, lambda a, b: (min(a, b), a < b))
        yield op(f"s_max_{t}", signature, lambda a, b: (max(a, b), a >= b))
        yield op(f"s_mul_hi_{t}", f"{t} <- {t} {t}", integer.multiply_high)
    yield op("s_mul_i32", "i32 <- i32 i32", mul)
    for name, function in (("s_add_nc_u64", add), ("s_sub_nc_u64", sub), ("s_mul_u64", mul)):
        yield op(name, "u64 <- u64 u64", function)
    yield _tested("s_abs_i32", "i32", "i32", abs)
    yield _tested("s_absdiff_i32", "i32", "i32 i32", lambda a, b: abs(I32.wrap(a - b)))
    for k in ("i16=0x8001", "i16=0x7fff"):
        yield op("s_movk_i32", f"i32 <- {k}", same)
        yield op("s_cmovk_i32", f"i32 <- {k} dst scc", _select)
        yield op("s_mulk_i32", f"i32 <- {k} dst", mul)
        yield op("s_addk_i32 s_addk_co_i32", f"i32 scc <- {k} dst", _with_overflow(add))


def cases(machine):
    yield from _arithmetic()
    yield from _bits(machine, 32)
    yield from _bits(machine, 64)
    yield op("s_flbit_i32 s_cls_i32", "i32 <- i32", integer.leading_sign_bits(32))
    yield op("s_flbit_i32_i64 s_cls_i32_i64", "i32 <- i64", integer.leading_sign_bits(64))
    yield op("s_sext_i32_i8", "i32 <- i8", same)
    yield op("s_sext_i32_i16", "i32 <- i16", same)
    yield op("s_bitreplicate_b64_b32", "u64 <- u32", lambda a: 3 * int(f"{a:b}", 4))
    for halves in ("ll", "lh", "hl", "hh"):
        sources = " ".join("u16@16" if half == "h" else "u16" for half in halves)
        yield op(f"s_pack_{halves}_b32_b16", f"u16x2 <- {sources}", lambda a, b: [a, b])

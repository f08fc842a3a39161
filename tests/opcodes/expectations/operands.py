"""Where operands come from and go to: constants, scalar registers, AccVGPRs and high VGPRs."""

import math

from tests.opcodes.oracle.cases import Case, same
from tests.opcodes.oracle.exact import add, fma, mul
from tests.opcodes.oracle.formats import TYPES

INLINE_FLOATS = (0.5, -0.5, 1.0, -1.0, 2.0, -2.0, 4.0, -4.0)
# The hardware's 1/(2*pi) in f64 is one place below the nearest.
INVERSE_TWO_PI = {"f16": 0x3118, "f32": 0x3E22F983, "f64": 0x3FC45F306DC9C882}


def _bits(t, value):
    return int(TYPES[t].encode(value))


def _constant(code, signature, function, text, bits):
    """`K` stands for the constant's text in the code, and for its bits in the signature."""
    return Case(code.replace("K", str(text)), signature.replace("K", hex(bits)), function)


def _inline_constants(machine):
    upper = "v2:u16@16" if machine.generation == 9 else ""
    for value in INLINE_FLOATS:
        yield Case(
            f"v_mul_f16 v2, {value}, v0",
            "v2:f16 <- v0:f16",
            lambda a, k=value: mul(k, a),
            cleared=upper,
        )
    users = {
        "f32": [
            ("v_mul_f32 v2, K, v0", "v2:f32 <- f32=K v0:f32", mul),
            ("v_xor_b32 v2, K, v0", "v2:u32 <- u32=K v0:u32", int.__xor__),
            ("s_mov_b32 s0, K", "s0:u32 <- u32=K", same),
        ],
        "f64": [
            ("v_mul_f64 v[2:3], K, v[0:1]", "v2:f64 <- f64=K v0:f64", mul),
            ("s_mov_b64 s[0:1], K", "s0:u64 <- u64=K", same),
            ("v_lshrrev_b64 v[2:3], v0, K", "v2:u64 <- v0:u32 u64=K", lambda n, k: k >> n % 64),
        ],
    }
    for t, uses in users.items():
        constants = [(value, _bits(t, value)) for value in INLINE_FLOATS[::3]]
        constants += [(hex(INVERSE_TWO_PI[t]), INVERSE_TWO_PI[t])]
        constants += [(value, value % 2 ** TYPES[t].bits) for value in (0, 64, -16)]
        for use in uses:
            for text, bits in constants:
                yield _constant(*use, text, bits)
    for text, bits in (("0.15915494", INVERSE_TWO_PI["f16"]), (64, 64)):
        yield _constant("v_fma_f16 v2, K, v0, v1", "v2:f16 <- f16=K v0:f16 v1:f16", fma, text, bits)
    yield Case("v_cmp_lt_i16 VCC, -16, v0", "vcc:lane <- v0:i16", lambda a: a > -16)


def _packed_constants(machine):
    """An inline constant is not repeated in the upper half; op_sel_hi does that."""
    floats, integers = "v2:f16x2 <- v0:f16x2", "v2:u16x2 <- v0:u16x2"
    yield Case("v_pk_add_f16 v2, v0, 2.0", floats, lambda a: [add(a[0], 2.0), add(a[1], 0.0)])
    yield Case(
        "v_pk_add_f16 v2, v0, 2.0 op_sel_hi:[1,0]", floats, lambda a: [add(x, 2.0) for x in a]
    )
    yield Case("v_pk_add_u16 v2, v0, 5", integers, lambda a: [a[0] + 5, a[1]])
    yield Case("v_pk_add_u16 v2, v0, 5 op_sel_hi:[1,0]", integers, lambda a: [x + 5 for x in a])
    yield Case("v_pk_add_u16 v2, v0, -2", integers, lambda a: [a[0] - 2, a[1] - 1])
    yield Case("v_pk_add_u16 v2, v0, 1.0", integers, lambda a: [a[0], a[1] + 0x3F80])
    yield Case(
        "v_pk_mul_f32 v[2:3], v[0:1], 0.5 op_sel_hi:[1,0]",
        "v2:f32x2 <- v0:f32x2",
        lambda a: [mul(x, 0.5) for x in a],
    )
    if machine.generation > 9:
        yield Case(
            "v_pk_add_f16 v2, v0, 0x4200c500", floats, lambda a: [add(a[0], -5.0), add(a[1], 3.0)]
        )
        yield Case(
            "v_pk_add_u16 v2, v0, 0x12345678 op_sel:[0,1] op_sel_hi:[1,0]",
            integers,
            lambda a: [a[0] + 0x1234, a[1] + 0x5678],
        )


def _literals(machine):
    yield Case("v_add_f32 v2, 0x40400000, v0", "v2:f32 <- v0:f32", lambda a: add(3.0, a))
    yield Case("v_cmp_lt_f16 VCC, 0xc200, v0", "vcc:lane <- v0:f16", lambda a: a > -3)
    yield Case("v_cmp_lt_i16 VCC, 0xff00, v0", "vcc:lane <- v0:i16", lambda a: a > -256)
    yield Case(
        "s_xor_b32 s0, 0x87654321, s1", "s0:u32 scc:u1 <- s1:u32", lambda a: (a ^ 0x87654321, 1)
    )
    # 32 bits are an f64's upper half, and are extended for an integer as its sign demands.
    yield Case("v_cmp_lt_f64 VCC, -3.0, v[0:1]", "vcc:lane <- v0:f64", lambda a: a > -3)
    yield Case("v_trunc_f64 v[0:1], 0xc0934a45", "v0:f64 <-", lambda: -1234.0)
    yield Case("v_cmp_lt_i64 VCC, -100000, v[0:1]", "vcc:lane <- v0:i64", lambda a: a > -100000)
    yield Case("v_cmp_lt_u64 VCC, 0x80000000, v[0:1]", "vcc:lane <- v0:u64", lambda a: a > 2**31)
    yield Case("s_mov_b64 s[0:1], 0x87654321", "s0:u64 <-", lambda: 0x87654321)
    yield Case(
        "s_ashr_i64 s[0:1], -100000, s2", "s0:i64 scc:u1 <- s2:u6", lambda n: (-100000 >> n, 1)
    )
    if machine.generation > 9:
        yield Case(
            "v_fma_f32 v2, v0, 0x40400000, -|0x40400000|",
            "v2:f32 <- v0:f32",
            lambda a: fma(a, 3.0, -3.0),
        )
        yield Case("v_mul_f64 v[2:3], 3.0, v[0:1]", "v2:f64 <- v0:f64", lambda a: mul(3.0, a))
    if machine.target == "gfx1250":
        k = 0x8123_4567_89AB_CDEF
        yield Case(f"s_mov_b64 s[0:1], {k:#x}", "s0:u64 <-", lambda: k)
        yield Case(f"s_add_nc_u64 s[0:1], s[2:3], {k:#x}", "s0:u64 <- s2:u64", lambda a: a + k)
        yield Case(f"v_mov_b64 v[0:1], {k:#x}", "v0:u64 <-", lambda: k)
        yield Case(f"v_add_nc_u64 v[2:3], {k:#x}, v[0:1]", "v2:u64 <- v0:u64", lambda a: a + k)
        yield Case(
            f"v_add_f64 v[2:3], {math.pi}, v[0:1]", "v2:f64 <- v0:f64", lambda a: add(math.pi, a)
        )


def _scalar_sources(machine):
    yield Case("v_add_f32 v2, s1, v0", "v2:f32 <- s1:f32 v0:f32", add)
    yield Case("v_fma_f32 v2, v0, s1, -s1", "v2:f32 <- v0:f32 s1:f32", lambda a, s: fma(a, s, -s))
    yield Case("v_mul_f64 v[2:3], v[0:1], s[2:3]", "v2:f64 <- v0:f64 s2:f64", mul)
    yield Case("v_fma_f16 v2, v0, s1, v1", "v2:f16 <- v0:f16 s1:f16 v1:f16", fma)
    yield Case(
        "v_pk_mul_f16 v2, v0, s1",
        "v2:f16x2 <- v0:f16x2 s1:f16x2",
        lambda a, b: list(map(mul, a, b)),
    )
    yield Case("v_mov_b32 v0, vcc_hi", "v0:u32 <- vcc1:u32", same)
    yield Case("v_mov_b32 v0, src_scc", "v0:u32 <- scc:u1", same)
    yield Case("s_mov_b32 vcc_hi, exec_lo", "vcc1:u32 <- exec:u32", same)
    yield Case("s_mov_b32 m0, s1\ns_mov_b32 s0, m0", "s0:u32 <- s1:u32", same)
    if machine.generation == 9:
        yield Case("s_mov_b32 s0, src_vccz", "s0:u32 <- vcc:u64", lambda vcc: vcc == 0)
        yield Case("s_mov_b32 s0, src_execz", "s0:u32 <- exec:u64", lambda mask: mask == 0)
        # gfx1250 reads one SGPR for both halves instead.
        yield Case(
            "v_pk_add_f32 v[2:3], v[0:1], s[2:3]",
            "v2:f32x2 <- v0:f32x2 s2:f32x2",
            lambda a, b: list(map(add, a, b)),
        )
    else:
        yield Case("v_add_co_u32 v2, null, s0, s1", "v2:u32 <- s0:u32 s1:u32", int.__add__)
        yield Case("s_add_u32 null, s0, null", "scc:u1 <- s0:u32", lambda a: 0)


def _overlapping():
    """Results that overwrite their own sources."""
    yield Case("v_lshlrev_b64 v[0:1], v0, v[0:1]", "v0:u64 <- v0:u64", lambda a: a << a % 64)
    yield Case("v_cvt_f64_f32 v[0:1], v1", "v0:f64 <- v1:f32", same)
    yield Case(
        "v_pk_sub_u16 v0, v0, v0 op_sel:[1,0] op_sel_hi:[0,1]",
        "v0:u16x2 <- v0:u16x2",
        lambda a: [a[1] - a[0], a[0] - a[1]],
    )
    yield Case(
        "v_pk_mov_b32 v[0:1], v[0:1], v[0:1] op_sel:[1,0]",
        "v0:u32x2 <- v0:u32x2",
        lambda a: a[::-1],
    )
    yield Case("v_cmp_lt_u32 VCC, vcc_lo, v0", "vcc:lane <- vcc:u32 v0:u32", int.__lt__)


def _accumulators():
    write, read = "v_accvgpr_write_b32", "v_accvgpr_read_b32"
    signature = "v2:u32 v3:u32 <- v0:u32 v1:u32"
    yield Case(
        f"{write} a0, v1\n{write} a1, v0\n{read} v2, a0\n{read} v3, a1",
        signature,
        lambda a, b: (b, a),
    )
    yield Case(
        f"{write} a3, v0\nv_accvgpr_mov_b32 a255, a3\n{read} v2, a255", "v2:u32 <- v0:u32", same
    )
    yield Case(f"{write} a0, -2.0\n{read} v2, a0", "v2:f32 <-", lambda: -2.0)


def _high_vgprs():
    """s_set_vgpr_msb picks a bank of 256 VGPRs for each role."""

    def banks(dst=0, src0=0, src1=0, src2=0):
        return f"s_set_vgpr_msb {dst << 6 | src2 << 4 | src1 << 2 | src0}"

    def case(steps, signature, function):
        spread = [f"{banks(dst=n + 1)}\nv_mov_b32 v{m}, v{n}" for n in range(3) for m in (4, 5)]
        return Case(
            "\n".join([*spread, *steps, banks()]),
            signature,
            function,
            descriptor={"next_free_vgpr": 1024},
        )

    abc = "v0:f32 v1:f32 v2:f32"
    yield case(
        [banks(0, 3, 1, 2), "v_fma_f32 v7, v4, v4, v4"],
        f"v7:f32 <- {abc}",
        lambda a, b, c: fma(c, a, b),
    )
    yield case(
        [banks(3, 1, 2, 3), "v_fmac_f32 v4, v4, v4", banks(src0=3), "v_mov_b32 v7, v4"],
        f"v7:f32 <- {abc}",
        fma,
    )
    yield case(
        [banks(0, 1, 3, 2), "v_fmamk_f32 v7, v4, 0x40400000, v4"],
        f"v7:f32 <- {abc}",
        lambda a, b, c: fma(a, 3.0, b),
    )
    yield case(
        [banks(0, 2, 3), "v_cmp_lt_f32 vcc_lo, v4, v4"], f"vcc:lane <- {abc}", lambda a, b, c: b < c
    )
    yield case(
        [banks(0, 1, 2), "v_dual_mul_f32 v6, v4, v4 :: v_dual_add_f32 v7, v5, v5"],
        "v6:f32 v7:f32 <- v0:f32 v1:f32",
        lambda a, b: (mul(a, b), add(a, b)),
    )
    yield case(
        # From bit 12, MODE has two bits each for dst, src0, src1 and src2.
        ["s_setreg_imm32_b32 hwreg(1, 0, 20), 0x180f0", "v_sub_f32 v7, v4, v4"],
        "v7:f32 <- v0:f32 v1:f32",
        lambda a, b: add(b, -a),
    )


def cases(machine):
    yield from _inline_constants(machine)
    yield from _packed_constants(machine)
    yield from _literals(machine)
    yield from _scalar_sources(machine)
    yield from _overlapping()
    yield from _accumulators()
    yield from _high_vgprs()

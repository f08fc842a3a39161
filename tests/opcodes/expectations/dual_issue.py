"""VOPD and VOPD3: each opcode as the first half and as the second, where it may stand."""

import itertools
from operator import add, and_, sub

from tests.opcodes.expectations import integer
from tests.opcodes.expectations.floating import mul_dx9
from tests.opcodes.expectations.packed import float_dot
from tests.opcodes.oracle import exact
from tests.opcodes.oracle.cases import Case, parse_place, reverse, same
from tests.support.kernel_text import register_range

K = "f32=0xc0490fdb"
EITHER_HALF = {
    "add_f32": ("f32 f32 f32", exact.add),
    "sub_f32": ("f32 f32 f32", exact.sub),
    "subrev_f32": ("f32 f32 f32", reverse(exact.sub)),
    "mul_f32": ("f32 f32 f32", exact.mul),
    "mul_dx9_zero_f32": ("f32 f32 f32", mul_dx9),
    "fmac_f32": ("f32 f32 f32 dst", exact.fma),
    "mov_b32": ("u32 u32", same),
    "cndmask_b32": ("u32 u32 u32 vcc", lambda a, b, chosen: b if chosen else a),
    "min_f32": ("f32 f32 f32", exact.signalling(min)),
    "max_f32": ("f32 f32 f32", exact.signalling(max)),
    "min_num_f32": ("f32 f32 f32", exact.numeric(min)),
    "max_num_f32": ("f32 f32 f32", exact.numeric(max)),
    "dot2acc_f32_f16": ("f32 f16x2 f16x2 dst", float_dot("f32", "f16")),
    "dot2acc_f32_bf16": ("f32 bf16x2 bf16x2 dst", float_dot("f32", "bf16")),
    "fmaak_f32": (f"f32 f32 f32 {K}", exact.fma),
    "fmamk_f32": (f"f32 f32 {K} f32", exact.fma),
}
SECOND_HALF = {
    "add_nc_u32": ("u32 u32 u32", add),
    "and_b32": ("u32 u32 u32", and_),
    "lshlrev_b32": ("u32 u32 u32", reverse(integer.shift_left(32))),
}
VOPD3_FIRST_HALF = {
    "fma_f32": ("f32 f32 f32 f32", exact.fma),
    "fma_f64": ("f64 f64 f64 f64", exact.fma),
    "add_f64": ("f64 f64 f64", exact.add),
    "mul_f64": ("f64 f64 f64", exact.mul),
    "min_num_f64": ("f64 f64 f64", exact.numeric(min)),
    "max_num_f64": ("f64 f64 f64", exact.numeric(max)),
}
VOPD3_SECOND_HALF = {
    "fma_f32": VOPD3_FIRST_HALF["fma_f32"],
    "sub_nc_u32": ("u32 u32 u32", sub),
    "min_i32": ("i32 i32 i32", min),
    "max_i32": ("i32 i32 i32", max),
    "lshrrev_b32": ("u32 u32 u32", reverse(integer.shift_right(32))),
    "ashrrev_i32": ("i32 u32 i32", reverse(integer.shift_right(32))),
}


def _half(name, types, registers):
    """The text, and the places of the result and the sources."""
    operands, places = [], []
    for token in types.split():
        if token in ("dst", "vcc"):
            places.append(places[0] if token == "dst" else "vcc:lane")
        elif token == K:
            operands.append(K.partition("=")[2])
            places.append(K)
        else:
            first = registers.pop(0)
            operands.append(register_range("v", first, parse_place(token).dwords))
            places.append(f"v{first}:{token}")
    return f"v_dual_{name} {', '.join(operands)}", places


def _pair(x, y):
    (x_name, (x_types, x_function)), (y_name, (y_types, y_function)) = x, y
    # The halves must use different register banks.
    x_code, (x_result, *x_sources) = _half(x_name, x_types, [12, 0, 4, 8])
    y_code, (y_result, *y_sources) = _half(y_name, y_types, [15, 2, 6, 10])
    split = len(x_sources)
    return Case(
        f"{x_code} :: {y_code}",
        f"{x_result} {y_result} <- {' '.join(x_sources + y_sources)}",
        lambda *values: (x_function(*values[:split]), y_function(*values[split:])),
    )


def cases(machine):
    if machine.lanes == 64:
        return
    common = itertools.cycle(list(EITHER_HALF.items())[:8])
    for entry in EITHER_HALF.items():
        next(common)
        yield _pair(entry, next(common))
    for entry in (EITHER_HALF | SECOND_HALF).items():
        yield _pair(next(common), entry)
    yield Case(
        "v_dual_mov_b32 v0, v1 :: v_dual_mov_b32 v1, v0",
        "v0:u32 v1:u32 <- v1:u32 v0:u32",
        lambda a, b: (a, b),
    )
    yield Case(
        "v_dual_mul_f32 v0, s1, v1 :: v_dual_sub_f32 v1, 4.0, v0",
        "v0:f32 v1:f32 <- v0:f32 v1:f32 s1:f32",
        lambda a, b, s: (exact.mul(s, b), exact.sub(4.0, a)),
    )
    if machine.target != "gfx1250":
        return
    plain = itertools.cycle(list(EITHER_HALF.items())[:7])
    for entry in VOPD3_FIRST_HALF.items():
        yield _pair(entry, next(plain))
    for entry in VOPD3_SECOND_HALF.items():
        yield _pair(next(plain), entry)
    yield Case(
        "v_dual_fma_f32 v4, -v0, v1, -v2 :: v_dual_bitop2_b32 v6, v1, v2 bitop3:0x14",
        "v4:f32 v6:u32 <- v0:f32 v1:f32 v2:f32 v1:u32 v2:u32",
        lambda a, b, c, x, y: (exact.fma(-a, b, -c), x ^ y),  # the operands are a and c of bitop3
    )
    yield Case(
        "v_dual_add_nc_u32 v4, v0, v1 :: v_dual_cndmask_b32 v6, v1, v2, s3",
        "v4:u32 v6:u32 <- v0:u32 v1:u32 v2:u32 s3:lane",
        lambda a, b, c, chosen: (a + b, c if chosen else b),
    )

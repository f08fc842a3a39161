"""Conversions to and from fp8, bf8, fp6, bf6 and fp4: plain, scaled and stochastic."""

import math
from fractions import Fraction

from tests.opcodes.expectations.integer import prng
from tests.opcodes.oracle.cases import both, each, op, same
from tests.opcodes.oracle.exact import is_finite, is_nan, mul
from tests.opcodes.oracle.formats import ANY, TYPES, Mode, OneOf

WIDE = ("f16", "bf16", "f32")
# For each scale_sel: the half of the wave that holds the scales, and the byte that each half of
# the data lanes takes from there.
_SELECT_4_OR_6_BITS = [
    (0, 0, 1),
    (1, 0, 1),
    (0, 2, 3),
    (1, 2, 3),
    (0, 0, 2),
    (1, 0, 2),
    (0, 1, 3),
    (1, 1, 3),
]
_SELECT_8_BITS = [
    (0, 0, 0),
    (1, 0, 0),
    (0, 2, 2),
    (1, 2, 2),
    (0, 1, 1),
    (1, 1, 1),
    (0, 3, 3),
    (1, 3, 3),
    (0, 0, 1),
]


def stochastic(t):
    """The seed is a fraction of a last place. It is added to the magnitude, which is then cut."""
    kind = TYPES[t]
    seed_bits = 23 - kind.info.nmant

    def convert(value, seed):
        if not value or not is_finite(value):
            return value
        ulp = Fraction(2) ** kind.ulp_exponent(value)
        steps = math.floor(
            abs(Fraction(value)) / ulp + Fraction(seed >> 32 - seed_bits, 2**seed_bits)
        )
        return mul(steps * ulp, -1.0 if value < 0 else 1.0)

    return convert


def _either_neighbour(t):
    """The sources disagree on how one seed serves two values."""
    return lambda value: OneOf(stochastic(t)(value, 0), stochastic(t)(value, 2**32 - 1))


def _scaled_down(t, value, scale):
    return ANY if is_nan(value) and TYPES[t].bits < 8 else mul(value, 1 / scale)


def _narrow(t):
    return lambda values, scale: [_scaled_down(t, value, scale) for value in values]


def _narrow_stochastically(t):
    def convert(values, seed, scale):
        results = []
        for value in _narrow(t)(values, scale):
            results.append(value if value is ANY else stochastic(t)(value, seed))
            seed = prng(seed)
        return results

    return convert


def _widen(values, scale):
    return [mul(value, scale) for value in values]


def _widen_by_block(half, *bytes_by_half):
    def convert(vectors, scales):
        exponents = (scales[16 * half + n % 16][bytes_by_half[n // 16]] for n in range(32))
        factors = (math.nan if e == 255 else Fraction(2) ** (e - 127) for e in exponents)
        return list(map(_widen, vectors, factors))

    return convert


def _interleave(a, b):
    return [value for pair in zip(a, b, strict=True) for value in pair]


def _op_sel(*bits):
    return f"op_sel:{list(bits)}" if any(bits) else ""


def _bytes(machine, name):
    """The conversions without a scale."""
    t = f"{name}fnuz" if machine.target == "gfx942" else name
    for n in range(4):
        at, low, high = f"{t}@{8 * n}", n % 2, n // 2
        if machine.generation == 9:
            read, write = f"src0_sel:BYTE_{n}", _op_sel(0, 0, low, high)
        else:
            read = write = f"byte_sel:{n}"
        for wide in ("f16", "f32"):
            yield op(f"v_cvt_{wide}_{name}", f"{wide} <- {at}", same, read if n else "")
            yield op(
                f"v_cvt_sr_{name}_{wide}", f"{at} <- {wide} u32", stochastic(t), write if n else ""
            )
    for n in range(2):
        pair = f"{t}x2@{16 * n}"
        read = "src0_sel:WORD_1" * n if machine.generation == 9 else _op_sel(n, 0)
        for wide in ("f16", "f32"):
            yield op(f"v_cvt_pk_{wide}_{name}", f"{wide}x2 <- {pair}", each(same), read)
        yield op(f"v_cvt_pk_{name}_f32", f"{pair} <- f32 f32", both(same), _op_sel(0, 0, n))
        yield op(f"v_cvt_pk_{name}_f16", f"{pair} <- f16x2", each(same), _op_sel(0, n))
    finite = both(lambda a: ANY if math.isinf(a) else a)  # the sources disagree on infinity
    yield op(f"v_cvt_pk_{name}_f32", f"{t}x2 <- f32 f32", finite, mode=Mode(saturate16=True))


def _unsigned_e5m3():
    """On gfx1250, clamp selects a format for scales: no sign, and 255 is NaN."""
    values = [math.ldexp(n % 8 + 8 * (n >= 8), max(n // 8, 1) - 18) for n in range(255)]

    def nearest(a):
        if not 0 < a <= values[-1]:
            return ANY
        return min(range(255), key=lambda code: (abs(values[code] - a), code % 2))

    yield op("v_cvt_f32_fp8", "f32 <- u8", [*values, math.nan].__getitem__, "clamp")
    yield op("v_cvt_pk_fp8_f32", "u8x2 <- f32 f32", both(nearest), "clamp")


def _scaled_parts_of_a_register(t, wide):
    """gfx950's conversions of one or two values, which op_sel places in a register."""
    name, narrow, stochastically = "v_cvt_scalef32", _narrow(t), _narrow_stochastically(t)
    pair_bits = 2 * TYPES[t].bits
    for n in range(32 // pair_bits):
        pair, low, high = f"{t}x2@{pair_bits * n}", n % 2, n // 2
        written = (low, high) if t == "fp4" else (0, n)
        yield op(
            f"{name}_pk_{wide}_{t}", f"{wide}x2 <- {pair} scale", _widen, _op_sel(low, high, 0)
        )
        if wide == "f32":
            signature, select = f"{pair} <- f32 f32 scale", _op_sel(0, 0, *written)
            yield op(
                f"{name}_pk_{t}_f32", signature, lambda a, b, scale: narrow([a, b], scale), select
            )
        else:
            select = _op_sel(0, 0, *written) if t == "fp4" else _op_sel(0, 0, n)
            yield op(f"{name}_pk_{t}_{wide}", f"{pair} <- {wide}x2 scale", narrow, select)
        signature = f"{pair} <- {wide}x2 u32 scale"
        yield op(f"{name}_sr_pk_{t}_{wide}", signature, stochastically, _op_sel(0, 0, *written))
    for n in range(4):
        one, low, high = f"{t}x1@{8 * n}", n % 2, n // 2
        upper = low if wide == "f16" else 0
        signature = f"{wide}x1@{16 * upper} <- {one} scale"
        yield op(f"{name}_{wide}_{t}", signature, _widen, _op_sel(low, high, upper))
        signature = f"{one} <- {wide}x1 u32 scale"
        yield op(f"{name}_sr_{t}_{wide}", signature, stochastically, _op_sel(0, 0, low, high))


def _scaled_vectors(t, wide):
    for n in (8, 16, 32):
        small, large = f"{t}x{n}", f"{wide}x{n}"
        yield op(f"v_cvt_scalef32_pk{n}_{wide}_{t}", f"{large} <- {small} scale", _widen)
        yield op(f"v_cvt_scalef32_pk{n}_{t}_{wide}", f"{small} <- {large} scale", _narrow(t))
        signature = f"{small} <- {large} u32 scale"
        yield op(f"v_cvt_scalef32_sr_pk{n}_{t}_{wide}", signature, _narrow_stochastically(t))
        selections = _SELECT_8_BITS if TYPES[t].bits == 8 else _SELECT_4_OR_6_BITS
        for select in range(WIDE.index(wide), len(selections), len(WIDE)):
            yield op(
                f"v_cvt_scale_pk{n}_{wide}_{t}",
                f"{large} <- {small} e8m0x4",
                _widen_by_block(*selections[select]),
                f"scale_sel:{select}",
                whole_wave=True,
            )
    yield op(
        f"v_cvt_scalef32_2xpk16_{t}_{wide}",
        f"{t}x32 <- {wide}x16 {wide}x16 scale",
        lambda a, b, scale: _narrow(t)(_interleave(a, b), scale),
    )


def cases(machine):
    yield from _bytes(machine, "fp8")
    yield from _bytes(machine, "bf8")
    if machine.target == "gfx1250":
        yield from _unsigned_e5m3()
    for wide in WIDE:
        for t in ("fp8", "bf8", "fp4"):
            yield from _scaled_parts_of_a_register(t, wide)
        for t in ("fp8", "bf8", "fp6", "bf6", "fp4"):
            yield from _scaled_vectors(t, wide)
    for t in ("f16", "bf16"):
        for n in range(2):
            yield op(
                f"v_cvt_sr_{t}_f32", f"{t}@{16 * n} <- f32 u32", stochastic(t), _op_sel(0, 0, n)
            )
        pair = both(_either_neighbour(t))
        yield op(f"v_cvt_sr_pk_{t}_f32", f"{t}x2 <- f32 f32 u32", lambda a, b, _, f=pair: f(a, b))

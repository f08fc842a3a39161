"""The steps of a division, each alone and all in the sequence that LLVM emits.

AMD's pseudocode for the scaling steps does not divide correctly. The rules here are those that
rocjitsu reports from gfx1100 and gfx1201 hardware; the whole sequence must give IEEE's quotient.
"""

import math
from fractions import Fraction
from typing import NamedTuple

from tests.opcodes.oracle import exact
from tests.opcodes.oracle.cases import Case, op
from tests.opcodes.oracle.formats import TYPES
from tests.support.kernel_text import register_range


class Scaling(NamedTuple):
    step: int
    far_apart: int  # exponents that differ by this much need a scaled quotient
    small_numerator: int


SCALING = {"f32": Scaling(64, 96, 24), "f64": Scaling(128, 768, 53)}


def _biased_exponent(kind, value):
    if not math.isfinite(value):
        return 2 * kind.info.maxexp - 1
    return max(0, math.frexp(value)[1] + kind.info.maxexp - 2) if value else 0


def _scale(t, scales_denominator):
    kind, (step, far_apart, small_numerator) = TYPES[t], SCALING[t]

    def scale(denominator, numerator):
        below, above = (_biased_exponent(kind, each) for each in (denominator, numerator))
        if above - below >= far_apart:
            shifts = step, 0
        elif below == 0:
            shifts = step, step
        elif below >= 2 * kind.info.maxexp - 3:
            shifts = -step, 0 if below - above >= far_apart else -step
        elif below - above >= far_apart:
            shifts = 0, step
        else:
            shifts = (step, step) if above <= small_numerator else (0, 0)
        value, shift = (denominator, shifts[0]) if scales_denominator else (numerator, shifts[1])
        scaled = exact.ldexp(value, shift) if denominator and numerator else math.nan
        return scaled, shifts[0] != shifts[1]

    return scale


def _fmas(t):
    step = SCALING[t].step
    return lambda a, b, c, scaled: exact.ldexp(
        exact.fma(a, b, c), scaled * (-step if abs(c) < 2 else step)
    )


def _divide(numerator, denominator):
    if denominator and math.isfinite(denominator):
        return exact.mul(numerator, 1 / Fraction(denominator))
    inverse = 1 / denominator if denominator else math.copysign(math.inf, denominator)
    return numerator * inverse


def _fixup(t):
    kind = TYPES[t]

    def fixup(quotient, denominator, numerator):
        true = _divide(numerator, denominator)
        if isinstance(true, float):
            return true
        distance = _biased_exponent(kind, denominator) - _biased_exponent(kind, numerator)
        if t != "f16" and distance > kind.info.maxexp - 1 + kind.info.nmant:
            quotient = 0.0
        size = math.inf if math.isnan(quotient) else abs(quotient)
        return size if true > 0 else -size

    return fixup


def _sequence(machine, t):
    n, d, ds, ns, r, e, q, out = (register_range("v", 2 * i, TYPES[t].bits // 32) for i in range(8))
    refine = f"v_fma_{t} {e}, -{ds}, {r}, 1.0\nv_fma_{t} {r}, {e}, {r}, {r}"
    residual = f"v_fma_{t} {e}, -{ds}, {q}, {ns}"
    steps = [
        f"v_div_scale_{t} {ds}, {machine.vcc}, {d}, {d}, {n}",
        f"v_div_scale_{t} {ns}, {machine.vcc}, {n}, {d}, {n}",
        f"v_rcp_{t} {r}, {ds}",
        *[refine] * (1 if t == "f32" else 2),
        f"v_mul_{t} {q}, {ns}, {r}",
        *([residual, f"v_fma_{t} {q}, {e}, {r}, {q}"] if t == "f32" else []),
        residual,
        f"v_div_fmas_{t} {q}, {e}, {r}, {q}",
        f"v_div_fixup_{t} {out}, {q}, {d}, {n}",
    ]
    return Case(
        "\n".join(steps), f"v14:{t} <- v0:{t} v2:{t}", _divide, clobbered="v4:u32x10 vcc:lane"
    )


def cases(machine):
    for t in SCALING:
        d, n, out = (register_range("v", first, TYPES[t].bits // 32) for first in (0, 2, 4))
        for value in (d, n):
            code = f"v_div_scale_{t} {out}, {machine.mask(2)}, {value}, {d}, {n}"
            yield Case(code, f"v4:{t} s2:lane <- v0:{t} v2:{t}", _scale(t, value == d))
        yield op(f"v_div_fmas_{t}", f"{t} <- {t} {t} {t} vcc", _fmas(t))
        yield op(f"v_div_fixup_{t}", f"{t} <- {t} {t} {t}", _fixup(t))
        yield _sequence(machine, t)
    yield op("v_div_fixup_f16 v_div_fixup_legacy_f16", "f16 <- f16 f16 f16", _fixup("f16"))

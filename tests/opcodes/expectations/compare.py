"""Comparisons: into a lane mask, into EXEC, and into SCC."""

import math
from operator import eq, ge, gt, le, lt, ne

from tests.opcodes.oracle.cases import op
from tests.opcodes.oracle.formats import TYPES, Signalling


def _negated(predicate):
    return lambda a, b: not predicate(a, b)


_ORDERED = {"lt": lt, "eq": eq, "le": le, "gt": gt, "ge": ge, "lg": lambda a, b: a < b or a > b}
PREDICATES = {
    **_ORDERED,
    **{f"n{name}": _negated(predicate) for name, predicate in _ORDERED.items()},
    "ne": ne,
    "o": lambda a, b: a == a and b == b,
    "u": lambda a, b: a != a or b != b,
    "f": lambda a, b: False,
    "t": lambda a, b: True,
    "tru": lambda a, b: True,
}


def _in_class(kind):
    def in_class(a, classes):
        if math.isnan(a):
            return classes >> (not isinstance(a, Signalling)) & 1
        size = (a != 0) + (abs(a) >= kind.smallest_normal) + math.isinf(a)
        return classes >> (6 + size if math.copysign(1, a) > 0 else 5 - size) & 1

    return in_class


def _vector(machine, name, sources, predicate):
    yield op(f"v_cmp_{name}", f"lane <- {sources}", predicate)
    if machine.generation == 9:
        yield op(f"v_cmpx_{name}", f"lane exec <- {sources}", lambda a, b: (predicate(a, b),) * 2)
    else:
        yield op(f"v_cmpx_{name}", f"exec <- {sources}", predicate)


def cases(machine):
    for t in ("f16", "f32", "f64", "i16", "i32", "i64", "u16", "u32", "u64"):
        for name, predicate in PREDICATES.items():
            yield from _vector(machine, f"{name}_{t}", f"{t} {t}", predicate)
            yield op(f"s_cmp_{name}_{t}", f"scc <- {t} {t}", predicate)
            for constant in ("0xffff", "0x1f"):
                yield op(f"s_cmpk_{name}_{t}", f"scc <- {t} {t[0]}16={constant}", predicate)
        if t[0] == "f":
            yield from _vector(machine, f"class_{t}", f"{t} classes", _in_class(TYPES[t]))
    for n in (32, 64):
        yield op(f"s_bitcmp0_b{n}", f"scc <- u{n} u32", lambda a, bit, n=n: ~a >> bit % n & 1)
        yield op(f"s_bitcmp1_b{n}", f"scc <- u{n} u32", lambda a, bit, n=n: a >> bit % n & 1)

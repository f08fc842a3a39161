"""Comparisons, and tests of a float's class."""

from collections.abc import Callable
from typing import Any

from pytest_rocemu.isa.semantics.floats import exponent_field, is_finite, is_signalling
from pytest_rocemu.isa.semantics.operation import F, N, operation
from pytest_rocemu.native import bits_of, boolean, is_nan, sign_bit, u16, u32

_RELATIONS: dict[str, Callable[[Any, Any], boolean]] = {
    "f": lambda a, b: boolean(False),
    "lt": lambda a, b: a < b,
    "eq": lambda a, b: a == b,
    "le": lambda a, b: a <= b,
    "gt": lambda a, b: a > b,
    "{lg,ne}": lambda a, b: (a < b) | (a > b),
    "ge": lambda a, b: a >= b,
    "o": lambda a, b: ~is_nan(a) & ~is_nan(b),
    "u": lambda a, b: is_nan(a) | is_nan(b),
    "nge": lambda a, b: ~(a >= b),
    "nlg": lambda a, b: ~((a < b) | (a > b)),
    "ngt": lambda a, b: ~(a > b),
    "nle": lambda a, b: ~(a <= b),
    "neq": lambda a, b: a != b,
    "nlt": lambda a, b: ~(a < b),
    "{t,tru}": lambda a, b: boolean(True),
}


def compare(a: N, b: N, *, relation: Callable[[N, N], boolean]) -> boolean:
    return relation(a, b)


for _name, _relation in _RELATIONS.items():
    operation(f"{{v,s}}_cmp_{_name}_{{u,i,f}}{{16,32,64}}", relation=_relation)(compare)


@operation("v_cmp_class_{f16,f32,f64}", reads_denormals=True)
def is_in_classes(x: F, classes: u16) -> boolean:
    """The bits are the two kinds of NaN, then the numbers from -infinity to +infinity."""
    is_zero = bits_of(x) << 1 == 0
    size = u32(~is_zero) + u32(exponent_field(x) != 0) + u32(~is_finite(x))
    position = 5 - size if sign_bit(x) else 6 + size
    if is_nan(x):
        position = u32(~is_signalling(x))
    return u32(classes) >> position & 1 == 1

"""How each family adds up the products of sources that are narrower than f32.

These rules were worked out from measurements, which `docs/fidelity.md` credits.
"""

import enum
from typing import NamedTuple

from pytest_rocemu.isa.matrix.shapes import MatrixShape, bits_in

DEFAULT_NAN, FACTOR_NAN = 0xFFC00000, 0xFFC00A3D


class Method(enum.Enum):
    """What becomes of a product's low bits."""

    EXACT = enum.auto()  # all count
    PAIRWISE = enum.auto()  # f32 sums of pairs round them
    TRUNCATE = enum.auto()  # those below the grid of the largest go, towards zero
    FLOOR = enum.auto()  # the same, downwards
    COMPLEMENT = enum.auto()  # truncated; and one that opposes C's sign loses a further unit


class Rule(NamedTuple):
    """A step adds some products to C, and rounds to nearest even.

    A grid is given as the bits that it keeps below the largest exponent. Products always keep 24.
    """

    method: Method
    step: int
    groups: int = 1  # of products that share a grid
    interleaves: bool = False  # the groups are the even and the odd products
    addend_bits: int = 0  # below C's exponent, where that is the largest
    sum_bits: int = 0  # the products' sum keeps more than C does: these
    drops_far_addend: bool = False  # one that would leave only a sign on the grid
    flushes: bool = False
    factor_nan: int = DEFAULT_NAN
    invalid_nan: int = DEFAULT_NAN

    def flushes_source(self, name: str) -> bool:
        """RDNA3 keeps the subnormals of f16."""
        return self.flushes and (name != "f16" or self.method is Method.PAIRWISE)


_CDNA3 = Rule(Method.TRUNCATE, 8, addend_bits=24, sum_bits=32)
_RDNA3 = Rule(Method.COMPLEMENT, 2, addend_bits=26, flushes=True, factor_nan=FACTOR_NAN)
_RDNA4 = Rule(Method.FLOOR, 4, 2, addend_bits=26, drops_far_addend=True, factor_nan=FACTOR_NAN)

# By the bits of a source. gfx950 and gfx1250 have no published rule, and gfx1151 borrows one.
_RULES = {
    "gfx908": {16: Rule(Method.EXACT, 4)},
    "gfx90a": {16: Rule(Method.PAIRWISE, 4, flushes=True)},
    "gfx942": {
        32: _CDNA3._replace(step=4),
        16: _CDNA3,
        8: _CDNA3._replace(step=16, groups=2, interleaves=True, drops_far_addend=True),
    },
    "gfx1100": {16: _RDNA3},
    "gfx1151": {16: _RDNA3},
    "gfx1201": {16: _RDNA4, 8: _RDNA4._replace(step=8, invalid_nan=FACTOR_NAN)},
}


def dot_rule(arch: str, source_bits: int) -> Rule:
    """Of the RDNA instructions that multiply the fields of two registers."""
    return _RULES[arch][source_bits]._replace(step=32 // source_bits, groups=1)


def matrix_rule(shape: MatrixShape, mnemonic: str, arch: str) -> Rule | None:
    if shape.d == "i32" or shape.a in ("f32", "f64"):
        return None
    if rule := _RULES.get(arch, {}).get(bits_in(shape.a)):
        is_halved = arch in ("gfx908", "gfx90a") and mnemonic.endswith("bf16")  # no "_1k"
        return rule._replace(step=2 if is_halved else min(rule.step, shape.products))
    return None


def products_between_clamps(shape: MatrixShape, arch: str) -> int:
    """An integer sum that saturates does so after every so many."""
    if arch.startswith("gfx11"):
        return 16 // bits_in(shape.a)
    return shape.products // 2 if arch == "gfx1201" else shape.products

"""Reads a matrix instruction's sizes and types out of its mnemonic."""

import functools
import re
from collections.abc import Mapping
from typing import NamedTuple

# What the format fields of an f8f6f4 instruction select.
SELECTABLE_TYPES = ("fp8", "bf8", "fp6", "bf6", "fp4")
SELECTED = "f8f6f4"

_MNEMONIC = re.compile(
    r"v_(?P<family>mfma|smfmac|wmma|swmmac)(?P<scale>_scale(?:16)?)?_(?P<result>\w+?)"
    r"_(?P<m>\d+)x(?P<n>\d+)x(?P<k>\d+)(?:_(?P<blocks>\d+)b)?_?"
    r"(?P<a>[a-z][a-z\d]+)(?:_1k|_(?P<b>[a-z\d]+))?"
)
_SPELLINGS = {"f4": "fp4", "iu8": "u8", "iu4": "u4"}  # a modifier makes these integers signed
# Before gfx942, mnemonics do not give the number of blocks.
_UNSTATED_BLOCKS = {"4x4x4f64": 4} | {
    f"{m}x{m}x{rest}": 64 // m
    for m in (4, 16, 32)
    for rest in ("1f32", "4f16", "2bf16", "4bf16_1k", "4i8")
}


class MatrixShape(NamedTuple):
    """D = A x B + C, where A is m by k and B is k by n. Types go by the assembler's names."""

    family: str  # "mfma", "smfmac", "wmma" or "swmmac"
    m: int
    n: int
    k: int
    blocks: int  # independent products of this size
    a: str
    b: str
    c: str
    d: str
    scale_block: int  # how many consecutive k share a scale, or 0

    @property
    def is_cdna(self) -> bool:
        return self.family in ("mfma", "smfmac")

    @property
    def is_sparse(self) -> bool:
        """Whether A holds two of every four elements, and indices say which."""
        return self.family in ("smfmac", "swmmac")

    @property
    def products(self) -> int:
        """How many of them each result sums."""
        return self.k // 2 if self.is_sparse else self.k

    def with_selected_types(self, modifiers: Mapping[str, int]) -> "MatrixShape":
        """The shape with the types that an f8f6f4 instruction's modifiers give A and B."""
        if self.a != SELECTED:
            return self
        names = ("cbsz", "blgp") if self.is_cdna else ("matrix_a_fmt", "matrix_b_fmt")
        a, b = (SELECTABLE_TYPES[modifiers.get(name, 0)] for name in names)
        return self._replace(a=a, b=b)


def bits_in(element_type: str) -> int:
    return int(re.sub(r"\D", "", element_type))


@functools.cache
def shape_of(mnemonic: str) -> MatrixShape | None:
    match = _MNEMONIC.fullmatch(mnemonic)
    if match is None:
        return None
    a, b = (_SPELLINGS.get(name, name) for name in (match["a"], match["b"] or match["a"]))
    d, c = ("bf16", "f32") if match["result"] == "bf16f32" else (match["result"],) * 2
    m, n, k = (int(match[size]) for size in "mnk")
    scale_block = {None: 0, "_scale": 32, "_scale16": 16}[match["scale"]]
    blocks = int(match["blocks"] or _UNSTATED_BLOCKS.get(mnemonic[match.start("m") :], 1))
    return MatrixShape(match["family"], m, n, k, blocks, a, b, c, d, scale_block)

"""Transposing loads. Each lane reads a row of small elements, and receives a column."""

import re
from collections.abc import Callable
from typing import NamedTuple


def _sixteen_lanes(lane: int, n: int, count: int) -> int:
    return lane & ~15 | (lane & 15) // count + 16 // count * n


def _eight_lanes(lane: int, n: int, count: int) -> int:
    """In wave64, the upper lanes receive the second half of each column."""
    return (lane & 24) + n + lane // 32 * 4


def _alternate_quads(lane: int, n: int, count: int) -> int:
    return lane & ~(2 * count - 1) | lane // count % 2 * 4 + n % 4 + n // 4 * 8


def _alternate_octets(lane: int, n: int, count: int) -> int:
    return lane // 16 * 8 + n % 8 + n // 8 * 16


class Transpose(NamedTuple):
    bits: int  # of an element
    size: int  # the bytes that a lane reads
    source_lane: Callable[[int, int, int], int]

    def source(self, lane: int, n: int) -> tuple[int, int]:
        """The lane that read this lane's element `n`, and at which bit of its row that was."""
        count = 8 * self.size // self.bits
        return self.source_lane(lane, n, count), lane % count * self.bits


_TRANSPOSES = {
    "ds_read_b64_tr_b16": Transpose(16, 8, _sixteen_lanes),
    "ds_read_b64_tr_b8": Transpose(8, 8, _sixteen_lanes),
    "ds_read_b96_tr_b6": Transpose(6, 12, _sixteen_lanes),
    "ds_read_b64_tr_b4": Transpose(4, 8, _sixteen_lanes),
    "(ds|global)_load_tr(16)?_b128": Transpose(16, 16, _eight_lanes),
    "global_load_tr8?_b64": Transpose(8, 8, _eight_lanes),
    "ds_load_tr8_b64": Transpose(8, 8, _alternate_quads),
    "(ds|global)_load_tr6_b96": Transpose(6, 12, _alternate_quads),
    "(ds|global)_load_tr4_b64": Transpose(4, 8, _alternate_octets),
}


def transpose_named(mnemonic: str) -> Transpose | None:
    return next((each for key, each in _TRANSPOSES.items() if re.fullmatch(key, mnemonic)), None)

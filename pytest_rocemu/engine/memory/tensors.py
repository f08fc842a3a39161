"""Walks the tile that a gfx1250 tensor descriptor describes, in batches of one piece a lane.

A tile is rows of consecutive bytes. They lie densely in LDS, except for the padding that a load
may insert. What lies outside the tensor is loaded as 0, and is not stored.
"""

from __future__ import annotations

from pytest_rocemu.native import (
    Pointer,
    Record,
    array,
    boolean,
    primitive,
    routine,
    u16,
    u32,
    u64,
    zero_bytes,
)

PIECES = (16, 1)  # in bytes
LARGEST_TILE = 1 << 20  # in bytes: over three times the LDS
GATHERS = 31  # a bit of the first word
_LANES = 32
_DIMENSIONS = 5

# A field's first bit and width, counted through all four groups of SGPRs.
_SECOND, _THIRD, _FOURTH = 128, 384, 512
_COUNT, _WIDE_INDICES, _GATHER, _LDS, _BASE = (0, 2), (30, 1), (GATHERS, 1), (32, 32), (64, 57)
_SIZE_LOG2, _ARRIVES, _ITERATES = (_SECOND + 16, 2), (_SECOND + 18, 1), (_SECOND + 19, 1)
_PADS, _PAD_INTERVAL, _PAD_AMOUNT = (_SECOND + 20, 1), (_SECOND + 22, 3), (_SECOND + 25, 7)
_BARRIER = _SECOND + 32, 16
_EXTENT_BITS = _SECOND + 48, _SECOND + 80, _THIRD, _THIRD + 32, _FOURTH + 48
_TILE_BITS = _SECOND + 112, _SECOND + 128, _SECOND + 144, _THIRD + 112, _FOURTH + 80
_STRIDE_BITS = _SECOND + 160, _SECOND + 208, _THIRD + 64, _FOURTH
# Iteration takes over the fields of the fourth dimension.
_LDS_STEP, _MEMORY_STEP = (_EXTENT_BITS[3], 32), (_STRIDE_BITS[2], 48)
_MORE_ITERATIONS = _TILE_BITS[3], 16


class Walk(Record):
    descriptor: Pointer[u32] = array(20)
    # By dimension, in elements.
    extents: Pointer[u64] = array(_DIMENSIONS)
    tile: Pointer[u64] = array(_DIMENSIONS)
    strides: Pointer[u64] = array(_DIMENSIONS)
    rank: u64
    tile_rows: u64
    rows: u64  # of all iterations
    arrives: u32  # whether to arrive at `barrier` in the end
    barrier: u32
    # How far the walk has come.
    row: u64
    column: u64  # in bytes
    # The batch.
    filled: u64  # the lanes that have a piece
    inside: u64  # those of them that lie in the tensor
    low: Pointer[u32] = array(_LANES)
    high: Pointer[u32] = array(_LANES)
    lds_offsets: Pointer[u32] = array(_LANES)
    data: Pointer[u32] = array(4 * _LANES)


@primitive
def _field(walk: Walk, field: tuple[int, int]) -> u64:
    first, width = field
    word = Pointer[u64](walk.descriptor.plus_bytes(first // 8))[0]
    return word >> first % 8 & (1 << width) - 1


@primitive
def _read_shape(walk: Walk) -> None:
    for axis in range(_DIMENSIONS):
        walk.extents[axis] = _field(walk, (_EXTENT_BITS[axis], 32))
        walk.tile[axis] = _field(walk, (_TILE_BITS[axis], 16))
        walk.strides[axis] = _field(walk, (_STRIDE_BITS[axis - 1], 48)) if axis else u64(1)


@primitive
def _iterates(walk: Walk) -> boolean:
    return _field(walk, _ITERATES) > _field(walk, _GATHER)


@routine
def start(walk: Walk) -> boolean:
    """Read the descriptor, and say whether it is valid."""
    _read_shape(walk)
    count, gathers = _field(walk, _COUNT), _field(walk, _GATHER)
    walk.arrives = u32(count & _field(walk, _ARRIVES))
    walk.barrier = u32(_field(walk, _BARRIER) * 8)
    walk.row = walk.column = walk.rows = u64(0)
    if count == 0 or walk.tile[0] == 0 or (gathers and walk.tile[1] == 0):
        return count < 2
    most_axes = 2 if gathers else 3 if _iterates(walk) else _DIMENSIONS
    walk.rank = walk.tile_rows = u64(1)
    for axis in range(1, most_axes):
        if walk.tile[axis]:
            if walk.rank < axis:
                return boolean(False)
            walk.rank += 1
            walk.tile_rows *= walk.tile[axis]
    walk.rows = walk.tile_rows * (1 + _field(walk, _MORE_ITERATIONS) * u64(_iterates(walk)))
    most_rows = LARGEST_TILE // (walk.tile[0] << _field(walk, _SIZE_LOG2))
    if gathers:
        most_rows = 16 >> _field(walk, _WIDE_INDICES)
    return (count == 1) & (walk.tile_rows <= most_rows)


def _gathered_row(walk: Walk) -> u64:
    indices = walk.descriptor + _THIRD // 32
    if _field(walk, _WIDE_INDICES):
        return u64(indices[walk.row])
    return u64(Pointer[u16](indices)[walk.row])


def _locate_row(walk: Walk) -> tuple[u64, u64, u64]:
    """In elements: where the row starts in memory and in LDS, and how much is in the tensor."""
    iteration, row = walk.row // walk.tile_rows, walk.row % walk.tile_rows
    in_lds = iteration * _field(walk, _LDS_STEP) + row * walk.tile[0]
    in_memory = shift = iteration * _field(walk, _MEMORY_STEP)
    exists, rows_below, axis = boolean(True), walk.tile_rows, walk.rank - 1
    while axis:
        rows_below //= walk.tile[axis]
        place, stride = row // rows_below, walk.strides[axis]
        row %= rows_below
        if _field(walk, _GATHER):
            place = _gathered_row(walk)
        in_memory += place * stride
        if shift and stride and walk.extents[axis] > 1:  # an iteration moves the tile's origin
            place += shift // stride
            shift %= stride
        exists &= place < walk.extents[axis]
        axis -= 1
    width = walk.extents[0] - min(shift, walk.extents[0])
    return in_memory, in_lds, min(width, walk.tile[0]) * u64(exists)


@routine
def next_batch(walk: Walk, loads: u32) -> u32:
    """Lay out the next pieces that have one size, and return it; or 0 at the end."""
    scale = _field(walk, _SIZE_LOG2)
    interval_log2 = _field(walk, _PAD_INTERVAL) + 3
    padding = (_field(walk, _PAD_AMOUNT) + 1) * 4 * _field(walk, _PADS) * u64(loads)
    walk.filled = walk.inside = u64(0)
    zero_bytes(walk.data, 16 * _LANES)
    lane, size = u64(0), u64(0)
    while walk.row < walk.rows:
        in_memory, in_lds, width = _locate_row(walk)
        inside_end, end = width << scale, walk.tile[0] << scale
        while walk.column < end:
            is_inside, dense = walk.column < inside_end, (in_lds << scale) + walk.column
            left = (inside_end if is_inside else end) - walk.column
            if padding:
                left = min(left, (~dense & (1 << interval_log2) - 1) + 1)
            piece = u64(PIECES[0]) if left >= PIECES[0] else u64(PIECES[1])
            if lane == _LANES or (lane and piece != size):
                return u32(size)
            address = _field(walk, _BASE) + (in_memory << scale) + walk.column
            offset = _field(walk, _LDS) + dense + (dense >> interval_log2) * padding
            walk.low[lane], walk.high[lane] = u32(address), u32(address >> 32)
            walk.lds_offsets[lane] = u32(min(offset, u64(0xFFFFFFFF)))
            walk.filled |= 1 << lane
            walk.inside |= u64(is_inside) << lane
            walk.column += piece
            lane, size = lane + 1, piece
        walk.row += 1
        walk.column = u64(0)
    return u32(size)

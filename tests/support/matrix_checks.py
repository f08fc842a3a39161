"""Data on which matrix instructions have one right answer, and the check of that answer."""

import ml_dtypes
import numpy as np
from numpy.testing import assert_array_equal

from tests.support.assembly import ALL_LANES, PARTIAL_EXEC, assemble
from tests.support.matrix_model import (
    FLOATS,
    INDICES,
    VGPRS,
    A,
    B,
    decode,
    encode,
    get,
    put,
    to_bits,
    to_dwords,
    width,
)

_INDEX_PAIRS = np.array([(first, second) for second in range(4) for first in range(second)])
_SCALES_NEAR_ONE = {"ue8": (126, 127, 128), "um8": (112, 120, 124), "fp8": (48, 56, 60)}


def any_codes(random, kind, shape):
    return random.integers(2 ** width(kind), size=shape, dtype=np.uint64)


def plain_codes(random, kind, shape):
    """Any integers; or floats of so few digits that no sum of their products is rounded."""
    if kind not in FLOATS:
        return any_codes(random, kind, shape)
    return encode(random.integers(-48, 49, shape) / 8, kind)


def edge_codes(random, kind):
    """Every code of a small type. Of a wider one, its limits and some random codes."""
    if width(kind) <= 8:
        return np.arange(2 ** width(kind), dtype=np.uint64)
    if kind in FLOATS:
        info = ml_dtypes.finfo(FLOATS[kind])
        limits = np.array([0, info.smallest_subnormal, info.tiny, info.max, np.inf, np.nan], float)
    else:
        limits = np.array([0, 1, 2**31 - 1, 2**31])
    edges = encode(np.concatenate([limits, -limits]), kind)
    return np.concatenate([edges, any_codes(random, kind, 32 - len(edges))])


def plain_registers(op, waves=2):
    """Junk, except in the operands. Nothing about them is symmetric."""
    random = np.random.default_rng(0)
    registers = to_bits(random.integers(2**32, size=(waves, op.machine.lanes, VGPRS), dtype="u4"))
    matrices = [(A, op.a_place(), op.a), (B, op.b_place(), op.b)]
    if not isinstance(op.c_at, str):
        matrices.append((op.c_at, op.result_place(op.c), op.c))
    for first, place, kind in matrices:
        codes = plain_codes(random, kind, (waves, *place[0].shape))
        put(registers, first, place, width(kind), codes)
    if op.is_sparse:
        pairs = random.choice(_INDEX_PAIRS, (waves, op.m, op.products // 2))
        put(registers, INDICES, op.index_place(), 2, pairs.reshape(waves, op.m, -1))
    for source, count in enumerate((op.m, op.n) if op.scale_block else ()):
        shape = waves, count, op.k // op.scale_block
        codes = random.choice(_SCALES_NEAR_ONE[op.scale_type(source)], shape)
        put(registers, op.scales_at[source], op.scale_place(source), 8, codes)
    return registers


def edge_registers(op):
    """Waves in which each result has only one term that is not zero: an edge of A, B or C."""
    random = np.random.default_rng(1)
    a, b, c = (
        (A, op.a_place(), op.a),
        (B, op.b_place(), op.b),
        (op.c_at, op.result_place(op.c), op.c),
    )
    batches = []
    for subject in (a, b, c):
        edges, shape = edge_codes(random, subject[2]), subject[1][0].shape
        waves = -(-len(edges) // (shape[0] * shape[1]))
        registers = plain_registers(op, waves)
        for matrix in (a, b, c):
            first, place, kind = matrix
            codes = np.zeros((waves, *place[0].shape), np.uint64)
            if matrix is subject:
                chosen = random.integers(shape[2], size=(*codes.shape[:3], 1))
                np.put_along_axis(codes, chosen, np.resize(edges, chosen.shape), axis=-1)
            elif matrix is not c and subject is not c:
                codes = encode(random.choice([-1, 0, 1, 1], codes.shape), kind)
            put(registers, first, place, width(kind), codes)
        batches.append(registers)
    return np.concatenate(batches)


def run(program, registers, **state):
    """The registers afterwards. Waves take turns at all lanes being on, some, and none."""
    vgprs = dict(enumerate(np.moveaxis(to_dwords(registers), -1, 0)))
    masks = np.resize(np.array([PARTIAL_EXEC, ALL_LANES, 0], np.uint64), len(registers))
    return to_bits(program.run(vgprs, exec=masks, **state).vgprs)


def assert_results(op, before, after, expected):
    """D is as expected, and no other bit has changed."""
    place, bits = op.result_place(op.d), width(op.d)
    codes = get(after, op.d_at, place, bits)
    assert_array_equal(decode(codes, op.d), expected, err_msg=str(op))
    allowed = before.copy()
    put(allowed, op.d_at, place, bits, codes)
    assert np.array_equal(after, allowed), f"{op} wrote outside D"


def check_on(op, before):
    (program,) = assemble(op.machine, [op.snippet()])
    assert_results(op, before, run(program, before), op.expected(before))


def check(operations, *, edges=False):
    """Run operations of one machine, and compare each with the model."""
    programs = assemble(operations[0].machine, [op.snippet() for op in operations])
    for op, program in zip(operations, programs, strict=True):
        before = plain_registers(op, waves=3)
        if edges:
            before = np.concatenate([before, edge_registers(op)])
        assert_results(op, before, run(program, before), op.expected(before))
        program.record(only=[op.name])

"""The loads that transpose a tile on its way to the matrix cores."""

import functools
from collections.abc import Sequence

from pytest_rocemu.engine.emitter import Emitter
from pytest_rocemu.engine.lowering.memory.addressing import addresses_of, required
from pytest_rocemu.engine.lowering.registry import Lowering, finds_lowerings
from pytest_rocemu.engine.memory.moves import Transfer
from pytest_rocemu.isa.instruction import Instruction
from pytest_rocemu.isa.semantics.bits import pack_fields
from pytest_rocemu.isa.transposes import Transpose, transpose_named
from pytest_rocemu.native import Pointer, load, primitive, routine, shuffle, store, u32, u64, vector


@finds_lowerings
def _find(name: str, arch: str) -> Lowering | None:
    transpose = transpose_named(name)
    return transpose and functools.partial(_lower, transpose)


def _lower(transpose: Transpose, code: Emitter, instruction: Instruction) -> None:
    """Unless EXEC is empty, all lanes take part."""
    register, lanes = required(instruction, "vdst"), code.wave_size
    transfer = Transfer(transpose.size, False, lanes)
    addresses, rows = addresses_of(code, instruction, transpose.size), code.rows(transfer.dwords)
    # RDNA4's wave64 spreads what its first 32 lanes read over half as many registers.
    addresses.lanes = u64((1 << lanes * register.dwords // transfer.dwords) - 1)
    with code.only_if(code.mask_bits() != 0):
        addresses.transfer(rows, transfer)
        _transpose(code.address_of(register), rows, transpose, register.dwords, lanes)


@routine
def _transpose(
    results: Pointer[u32], rows: Pointer[u32], transpose: Transpose, dwords: int, lanes: int
) -> None:
    _move_elements(results, rows, transpose, dwords, lanes)


@primitive
def _move_elements(
    results: Pointer[u32], rows: Pointer[u32], transpose: Transpose, dwords: int, lanes: int
) -> None:
    width, loaded = transpose.bits, load(rows, transpose.size // 4 * lanes)
    elements = [
        _gather_bits(loaded, [transpose.source(lane, n) for lane in range(lanes)], width)
        for n in range(32 * dwords // width)
    ]
    for dword, column in enumerate(pack_fields(elements, width)):
        store(results + dword * lanes, column)


def _gather_bits(rows: u32, sources: Sequence[tuple[int, int]], width: int) -> u32:
    """For each source, a lane and a bit, the `width` bits from there. They may straddle dwords."""

    def dwords_at(distance: int) -> u32:
        return shuffle(rows, [(bit + distance) // 32 * len(sources) + n for n, bit in sources])

    shifts = vector(u32, [bit % 32 for _, bit in sources])
    bits = dwords_at(0) >> shifts
    if 32 % width:
        bits |= dwords_at(width - 1) << 1 << 31 - shifts
    return bits & (1 << width) - 1

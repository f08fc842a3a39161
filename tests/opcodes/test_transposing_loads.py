"""Transposing loads, against NumPy's transposes of the tiles that the lanes read."""

import re

import numpy as np

from tests.support.assembly import ALL_LANES, PARTIAL_EXEC
from tests.support.memory_cases import POINTER, Case, check, random_for, vgprs
from tests.support.opcode_matrix import on_machines, opcodes_matching


def columns(name, rows):
    """`rows` has the elements that each lane read, each as an array of bits."""
    lanes, count, bits = rows.shape
    if name.startswith("ds_read"):  # sixteen lanes hold a tile of sixteen columns
        tiles = rows.reshape(-1, count, 16, bits)
    elif name == "ds_load_tr8_b64":  # quads of lanes alternate between two tiles
        tiles = rows.reshape(2, 2, 2, 4, 8, bits).swapaxes(1, 2).reshape(4, 8, 8, bits)
    elif bits < 8:  # likewise, in runs of four or eight lanes
        run = 4 if bits == 6 else 8
        tiles = rows.reshape(-1, 2, run, 16, bits).swapaxes(0, 1).reshape(2, 16, 16, bits)
    else:
        tiles = rows[:32].reshape(4, 8, 8, bits)
        if lanes == 64:
            tiles = np.concatenate([tiles[:, :4], tiles[:, 4:]])
    return tiles.swapaxes(1, 2).reshape(lanes, -1)


def transposing(machine, name, exec):
    size = int(re.search(r"_b(64|96|128)", name)[1]) // 8
    width = re.search(r"tr(?:_b)?(16|8|6|4)(?:_|$)", name)
    bits = int(width[1]) if width else size
    in_lds = name.startswith("ds_")
    result = size if in_lds else size * 32 // machine.lanes
    offsets = random_for(name).permutation(200)[: machine.lanes].astype(np.uint32) * 16

    def expect(state):
        space = state.lds if in_lds else state.memory
        rows = np.unpackbits(space[offsets[:, None] + 32 + np.arange(size)], 1, bitorder="little")
        moved = columns(name, rows.reshape(machine.lanes, -1, bits))
        if state.active:
            state.v[:, : result // 4] = np.packbits(moved, 1, bitorder="little").view(np.uint32)

    code = f"{name} {vgprs(0, result)}, v0{'' if in_lds else f', {POINTER}'} offset:32"
    return Case(code, expect, v={0: offsets}, exec=exec)


@on_machines("gfx950|gfx12")
def test_all_lanes_take_part_unless_none_does(machine):
    names = opcodes_matching(machine, r"(ds|global)_\w*_tr\d*_b\d+")
    masks = ALL_LANES, PARTIAL_EXEC, 0
    check(machine, [transposing(machine, name, mask) for name in names for mask in masks])

"""Encodings that tinygrad's tests have run on RDNA3 GPUs, and that no assembler writes."""

import numpy as np

from tests.hardware.one_wave import run
from tests.support.assembly import Machine, Snippet, assemble


def test_an_lds_atomic_ignores_its_destination():
    add = ".long 0xd8000000, 0x03000201"  # ds_add_u32 v1, v2, with v3 in that field
    code = Snippet(f"ds_store_b32 v1, v2\n{add}\nds_load_b32 v4, v1", lds=128)
    (program,) = assemble(Machine("gfx1100", 32), [code])
    after = program.run(v={1: 4 * np.arange(32), 2: 21, 3: 77})
    assert (after.v(3) == 77).all() and (after.v(4) == 42).all()


def test_a_dual_move_ignores_its_second_source():
    moves = ".long 0xca100101 | 3 << 9, 0x04040102"  # v1 to v4, and v2 to v5
    after = run("gfx1100", moves, 0, 8, 9)
    assert (after.v(4) == 8).all() and (after.v(5) == 9).all()

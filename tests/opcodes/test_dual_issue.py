"""Both halves of a dual issue read their sources before either writes."""

import numpy as np

from tests.support.memory_cases import Case, check
from tests.support.opcode_matrix import on_machines


def moves(first_source, second_source):
    def expect(state):
        state.v[state.active, 4:6] = state.v[state.active][:, [first_source, second_source]]

    code = f"v_dual_mov_b32 v4, v{first_source} :: v_dual_mov_b32 v5, v{second_source}"
    return Case(code, expect, v={number: np.uint32(10 * number) for number in range(4, 8)})


@on_machines(".*wave32")
def test_a_half_may_read_what_the_other_writes(machine):
    check(machine, [moves(6, 7), moves(5, 7), moves(6, 4), moves(5, 4)])

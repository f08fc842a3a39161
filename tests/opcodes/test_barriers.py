"""Barriers of every kind. Waves run in their order, so here early ones need later ones."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from pytest_rocemu import KernelFault
from tests.support.assembly import Snippet, assemble
from tests.support.opcode_matrix import on_machines, opcodes_matching

WAVES = 4
SLOTS = np.arange(WAVES, dtype=np.uint32)[:, None] * 4
WRITE, READ = "ds_write_b32 v0, v2", "ds_read_b32 v2, v1"


def run(machine, code, waves=WAVES, **inputs):
    (program,) = assemble(machine, [Snippet(code, lds=64, waves_per_group=waves)])
    return program, program.run(**inputs)


def workgroup_barrier(machine):
    return "s_barrier" if machine.generation < 12 else "s_barrier_signal -1\ns_barrier_wait -1"


def record(machine, program):
    names = opcodes_matching(machine, r"\w*barrier\w*")
    program.record(name for name in names if name in program.snippet.code.split())


@on_machines()
def test_values_go_round_a_ring_of_waves(machine):
    barrier = workgroup_barrier(machine)
    code = f"1: {WRITE}\n{barrier}\n{READ}\n{barrier}\ns_sub_u32 s0, s0, 1\ns_cbranch_scc0 1b"
    program, after = run(machine, code, v={0: SLOTS, 1: (SLOTS + 4) % 16, 2: SLOTS}, s={0: 100})
    assert_array_equal(after.v(2)[:, :1], np.roll(SLOTS, -101))
    record(machine, program)


@on_machines()
@pytest.mark.parametrize("quitter", [0, 3])
def test_a_wave_that_has_ended_is_not_waited_for(machine, quitter):
    code = f"{WRITE}\ns_cbranch_scc0 1f\ns_endpgm\n1: {workgroup_barrier(machine)}\n{READ}"
    quits = np.arange(WAVES) == quitter
    _, after = run(machine, code, v={0: SLOTS, 1: 12, 2: SLOTS + 1}, scc=quits.astype(np.uint32))
    assert_array_equal(after.v(2)[~quits], 13)


@on_machines("gfx12")
def test_signalling_does_not_wait_and_tells_who_was_first(machine):
    code = """
        s_barrier_signal_isfirst -1
        s_cselect_b32 s0, 1, 0
        s_get_barrier_state s1, -1
        s_barrier_wait -1
    """
    program, after = run(machine, code)
    assert after.s(0).sum() == 1
    assert sorted(after.s(1)) == [arrived << 16 | WAVES << 4 | 1 for arrived in range(WAVES)]
    record(machine, program)


@on_machines("gfx12")
def test_barriers_that_a_wave_is_no_part_of_do_nothing(machine):
    lines = [f"s_barrier_signal {n}\ns_barrier_wait {n}" for n in (0, -2, -3, -4)]
    lines = ["s_cbranch_scc0 1f", *lines, f"1: {WRITE}", workgroup_barrier(machine), READ]
    _, after = run(machine, "\n".join(lines), v={0: SLOTS, 1: 12, 2: SLOTS + 1}, scc=[0, 0, 0, 1])
    assert_array_equal(after.v(2), 13)


@on_machines("gfx12")
@pytest.mark.parametrize("counts_when_signalling", [False, True])
def test_named_barriers_pair_waves(machine, counts_when_signalling):
    """Waves 0 and 2 meet at barrier 3 twice, and the others at barrier 16 five times."""
    meet = "s_barrier_signal m0\ns_barrier_wait 1"
    code = f"""
        s_barrier_init m0
        s_barrier_join m0
        {workgroup_barrier(machine)}
        s_mov_b32 m0, s1
    1:  {WRITE}
        {meet}
        {READ}
        {meet}
        s_sub_u32 s0, s0, 1
        s_cbranch_scc0 1b
    """
    names = np.array([3, 16, 3, 16], np.uint32)
    counts = (7, 2) if counts_when_signalling else (2, 0)
    program, after = run(
        machine,
        code,
        v={0: SLOTS, 1: SLOTS ^ 8, 2: SLOTS},
        s={0: [1, 4, 1, 4], 1: names | counts[1] << 16},
        m0=names | counts[0] << 16,
    )
    assert_array_equal(after.v(2)[:, 0], [0, 12, 8, 4])
    record(machine, program)


@on_machines("gfx12")
def test_leaving_a_named_barrier_releases_the_others(machine):
    code = f"""
        s_barrier_init m0
        s_barrier_join m0
        {workgroup_barrier(machine)}
        s_cbranch_scc1 1f
        s_barrier_signal 5
        s_barrier_wait 1
        {READ}
    1:  {WRITE}
        s_barrier_leave
    """
    inputs = {0: SLOTS, 1: 8, 2: SLOTS + 1}
    program, after = run(machine, code, v=inputs, scc=[0, 0, 1, 0], m0=WAVES << 16 | 5)
    assert_array_equal(after.v(2), 9)
    assert after.scc.sum() == 1  # for the last to leave
    record(machine, program)


@on_machines("gfx12")
def test_a_barrier_that_cannot_complete_is_reported(machine):
    code = "s_barrier_init m0\ns_barrier_join m0\ns_barrier_signal m0\ns_barrier_wait 1"
    with pytest.raises(KernelFault, match="deadlock: a named barrier"):
        run(machine, code, m0=9 << 16 | 1)


@on_machines("gfx9|gfx11")
def test_the_global_barrier_counts_waves(machine):
    code = f"ds_gws_init v4 gds\n{WRITE}\nds_gws_barrier v4 gds\n{READ}"
    program, after = run(machine, code, v={0: SLOTS, 1: 12, 2: SLOTS + 1, 4: WAVES - 1})
    assert_array_equal(after.v(2), 13)
    record(machine, program)

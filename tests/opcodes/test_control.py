"""Branches, calls, hardware registers, and what stops a wave."""

import itertools
import time

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from pytest_rocemu import KernelFault
from tests.support import coverage
from tests.support.assembly import ALL_LANES, PARTIAL_EXEC, Snippet, assemble, device
from tests.support.opcode_matrix import EACH_FAMILY, has_opcode, on_machines, opcodes_matching

SKIPPED = "s_mov_b32 s0, 0"


def run(machine, code, **inputs):
    (program,) = assemble(machine, [code])
    return program, program.run(**inputs)


@on_machines(presubmit=EACH_FAMILY)
def test_branches(machine):
    masks = 0, 1, 1 << 31, 1 << 63  # wave32 looks at the low half only
    scc, vcc, exec = np.array(list(itertools.product((0, 1), masks, masks)), np.uint64).T
    some_vcc, some_exec = (mask << np.uint64(64 - machine.lanes) != 0 for mask in (vcc, exec))
    taken = {"scc0": scc == 0, "scc1": scc == 1, "vccz": ~some_vcc, "vccnz": some_vcc}
    taken |= {"execz": ~some_exec, "execnz": some_exec, "branch": True}
    names = opcodes_matching(machine, r"s_branch|s_cbranch_(scc|vcc|exec|cdbg)\w+")
    programs = assemble(machine, [f"{name} 1f\n{SKIPPED}\n1:" for name in names])
    for name, program in zip(names, programs, strict=True):
        after = program.run(s={0: 1}, scc=scc.astype(np.uint32), vcc=vcc, exec=exec)
        assert_array_equal(after.s(0), taken.get(name.rpartition("_")[2], False), name)
        program.record([name])


@on_machines(presubmit=EACH_FAMILY)
def test_calls_and_returns(machine):
    get, jump, swap, call = (
        opcodes_matching(machine, f"s_{name}_[bi]64")[0]
        for name in ("get_?pc", "set_?pc", "swap_?pc", "call")
    )
    code = f"""
        {call} s[2:3], 2f
        {get} s[4:5]
    1:  s_add_u32 s4, s4, 2f - 1b
        s_addc_u32 s5, s5, 0
        s_mov_b64 s[2:3], s[4:5]
        {swap} s[2:3], s[2:3]
        s_branch 3f
    2:  s_mul_i32 s0, s0, 3
        {jump} s[2:3]
        {SKIPPED}
    3:
    """
    program, after = run(machine, code, s={0: 5})
    assert after.s(0) == 45
    assert after.s(4, np.uint64) - after.s(2, np.uint64) == 4
    program.record([get, jump, swap, call])


@on_machines("gfx1250")
def test_relative_jumps(machine):
    code = f"s_add_pc_i64 8\n{SKIPPED}\ns_branch 1f\ns_add_pc_i64 s[2:3]\n1:"
    program, after = run(machine, code, s={0: 7, 2: np.int64(-8)})
    assert after.s(0) == 7
    program.record(["s_add_pc_i64"])


@on_machines("gfx9")
@pytest.mark.parametrize("name", ["s_cbranch_i_fork", "s_cbranch_g_fork"])
def test_forks_run_both_sides_and_the_smaller_first(machine, name):
    code = f"""
        s_getpc_b64 s[10:11]
    0:  s_add_u32 s10, s10, 1f - 0b
        s_addc_u32 s11, s11, 0
        s_getreg_b32 s12, hwreg(HW_REG_MODE, 29, 3)
        {name} s[8:9], {"1f" if "_i_" in name else "s[10:11]"}
        v_mov_b32 v0, 2
        s_lshl1_add_u32 s13, s13, 0
        s_branch 2f
    1:  v_mov_b32 v0, 1
        s_lshl1_add_u32 s13, s13, 1
    2:  s_cbranch_join s12
    """
    masks = np.array([0, ALL_LANES, 0xFF, ALL_LANES - 0xFF], np.uint64)
    program, after = run(machine, Snippet(code, sgprs=16), s={8: masks, 13: 1}, exec=PARTIAL_EXEC)
    sides = 2 - (masks[:, None] >> np.arange(64, dtype=np.uint64) & 1)
    assert_array_equal(after.v(0), np.where(after.active, sides, after.before.v(0)))
    assert_array_equal(after.s(13), [0b10, 0b11, 0b110, 0b101])
    program.record([name, "s_cbranch_join"])


@on_machines("gfx11.*wave64", presubmit=EACH_FAMILY)
def test_subvector_loops_run_each_active_half(machine):
    code = """
        s_subvector_loop_begin s1, 2f
    1:  v_mov_b32 v0, s0
        s_add_u32 s0, s0, 1
        s_subvector_loop_end s1, 1b
    2:
    """
    masks = np.array([PARTIAL_EXEC, 0xF0, 0xF0 << 32, 0], np.uint64)
    program, after = run(machine, code, s={0: 0}, exec=masks)
    passes = np.array([[0, 1], [0, 0], [0, 0], [0, 0]]).repeat(32, axis=1)
    assert_array_equal(after.v(0), np.where(after.active, passes, after.before.v(0)))
    assert_array_equal(after.s(0), [2, 1, 1, 0])
    assert_array_equal(after.exec, masks)
    program.record(["s_subvector_loop_begin", "s_subvector_loop_end"])


@on_machines("gfx9")
def test_vskip_leaves_out_vector_instructions(machine):
    code = "s_setvskip s0, 3\nv_mov_b32 v0, 1\ns_mov_b32 s1, 1\ns_setvskip 0, 0\nv_mov_b32 v1, 1"
    program, after = run(machine, code, v={0: 0, 1: 0}, s={0: [8, 7], 1: 0})
    assert_array_equal([after.v(0)[:, 5], after.v(1)[:, 5], after.s(1)], [[0, 1], [1, 1], [1, 1]])
    program.record(["s_setvskip"])


HARMLESS = {  # opcodes, and operands for them; s[2:3] and v[0:1] point nowhere
    r"s_(nop|waitcnt|wait_(?!idle)\w+|waitcnt_depctr|clause|delay_alu|setprio\w*|sethalt)": "0",
    r"s_(setkill|ttracedata_imm|version|set_inst_prefetch_distance|(in|de)cperflevel)": "0",
    r"s_(sleep|sleep_var|monitor_sleep|wakeup_barrier)": "1",
    r"s_waitcnt_\w+cnt": "null, 0",
    r"s_trap": "3",
    r"s_sendmsg": "sendmsg(MSG_INTERRUPT)",
    r"s_(wakeup|ttracedata|wait_idle|[id]cache_(inv|wb)(_vol)?|gl1_inv)|ds_nop": "",
    r"v_(nop|pipeflush|clrexcp)": "",
    r"(buffer|global)_(wb\w*|inv\w*|gl\d_inv)": "",
    r"s_dcache_discard\w*": "s[2:3], 0",
    r"s_atc_probe": "7, s[2:3], 0",
    r"s_atc_probe_buffer": "7, s[4:7], 0",
    r"s_prefetch_(data|inst)": "s[2:3], 0, s1, 1",
    r"s_prefetch_\w+_pc_rel": "0, s1, 1",
    r"s_buffer_prefetch_data": "s[4:7], 0, s1, 1",
    r"flat_prefetch_b8": "v[0:1]",
    r"global_prefetch_b8": "v0, s[2:3] scale_offset",
}


@on_machines(presubmit=EACH_FAMILY)
def test_pacing_and_cache_control_change_no_register(machine):
    lines = [
        f"{name} {operands}"
        for pattern, operands in HARMLESS.items()
        for name in opcodes_matching(machine, pattern)
    ]
    program, after = run(machine, "\n".join([*lines, "s_not_b32 s0, s0"]), exec=PARTIAL_EXEC)
    after.before.sgprs[:, 0] ^= 0xFFFFFFFF
    for part in ("vgprs", "sgprs", "vcc", "exec", "m0"):
        assert_array_equal(getattr(after, part), getattr(after.before, part), part)
    program.record(line.split()[0] for line in lines)


@on_machines(presubmit=EACH_FAMILY)
def test_nothing_runs_after_the_end(machine):
    names = opcodes_matching(machine, r"s_endpgm\w*|s_setkill")
    codes = [f"v_mov_b32 v0, 0\n{name}{' 1' * ('kill' in name)}\ns_trap 2" for name in names]
    for name, program in zip(names, assemble(machine, codes), strict=True):
        after = program.run()
        assert_array_equal(after.vgprs, after.before.vgprs)
        program.record([name])


@on_machines(presubmit=EACH_FAMILY)
def test_what_stops_a_kernel_is_named(machine):
    reasons = {
        "s_trap 2": "trap",
        "s_sethalt 1": "halted itself",
        "v_illegal": "illegal instruction",
        "s_code_end": "illegal instruction",
        "s_sendmsghalt 1": "s_sendmsghalt is not implemented",
        "ds_gws_sema_v gds": "ds_gws_sema_v is not implemented",
        "s_sendmsg 2": "message 2 is for graphics",
        "s_getreg_b32 s0, hwreg(63)": "hardware register 63 is not modelled",
        "s_setreg_b32 hwreg(63), s0": "hardware register 63 cannot be written",
        "v_cndmask_b32 v0, v1, v2, src_scc": "must be a scalar register",
        "v_pk_add_u16 v0, v1, v2 neg_lo:[0,1]": "for floats only.*integer XOR",
    }
    if machine.generation == 11:
        reasons["ds_store_b32 v0, v1 gds"] = "not implemented with gds"
    codes = [code for code in reasons if has_opcode(machine, code.split()[0])]
    for code, program in zip(codes, assemble(machine, codes), strict=True):
        with pytest.raises(KernelFault, match=reasons[code]):
            program.run()
        if reasons[code] == "illegal instruction":
            coverage.record(machine.target, [code])


@on_machines(presubmit=EACH_FAMILY)
def test_the_mode_register_keeps_what_is_written(machine):
    lines = ["s_getreg_b32 s1, hwreg(1, 0, 8)"]
    lines += ["s_setreg_b32 hwreg(1, 1, 4), s0", "s_getreg_b32 s2, hwreg(1, 0, 8)"]
    lines += ["s_setreg_imm32_b32 hwreg(1, 4, 3), 0xa", "s_getreg_b32 s3, hwreg(1, 2, 5)"]
    if machine.generation > 9:
        lines += ["s_round_mode 9", "s_denorm_mode 6", "s_getreg_b32 s4, hwreg(1, 0, 8)"]
    snippet = Snippet("\n".join(lines), descriptor={"float_round_mode_32": 1})
    program, after = run(machine, snippet, s={0: [0xF6, 0x0B], 4: 0x69})
    assert_array_equal(after.sgprs[:, 1:5], [[0xF1, 0xED, 0x0B, 0x69], [0xF1, 0xF7, 0x09, 0x69]])
    program.record()


@on_machines("gfx9|gfx11", presubmit=EACH_FAMILY)
def test_status_and_apertures(machine):
    code = """
        s_getreg_b32 s0, hwreg(HW_REG_STATUS, 0, 11)
        s_getreg_b32 s1, hwreg(15, 16, 16)
        s_mov_b64 s[2:3], src_shared_base
    """
    _, after = run(machine, code, scc=[1, 0], exec=[1, 0], vcc=[0, 1])
    assert_array_equal(after.s(0), [0x401, 0x200])
    assert_array_equal(after.s(1) << 16, after.s(3))


@on_machines(presubmit=EACH_FAMILY)
def test_clocks_advance_no_faster_than_their_rates(machine):
    target = device(machine.target).target
    clocks = {
        "s_memtime s[{0}:{1}]": target.clock_mhz,
        "s_get_shader_cycles_u64 s[{0}:{1}]": target.clock_mhz,
        "s_memrealtime s[{0}:{1}]": target.wall_clock_mhz,
        "s_sendmsg_rtn_b64 s[{0}:{1}], sendmsg(MSG_RTN_GET_REALTIME)": target.wall_clock_mhz,
        "s_sendmsg_rtn_b32 s{0}, sendmsg(MSG_RTN_GET_REALTIME)": target.wall_clock_mhz,
    }
    delay = "1: s_sub_u32 s4, s4, 1\ns_cbranch_scc0 1b"
    for read, megahertz in clocks.items():
        if has_opcode(machine, name := read.split()[0]):
            code = f"{read.format(0, 1)}\n{delay}\n{read.format(2, 3)}"
            started = time.monotonic()
            program, after = run(machine, code, s={4: 500})
            assert (
                0 < (after.s(2) - after.s(0))[0] <= (time.monotonic() - started) * megahertz * 1e6
            )
            program.record([name])

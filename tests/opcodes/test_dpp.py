"""DPP in every control, and with every kind of operand."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from tests.support.assembly import ALL_LANES, PARTIAL_EXEC, Snippet, assemble, lane_bits
from tests.support.opcode_matrix import on_machines

NOWHERE = -1


def controls(machine, amounts):
    """Each control's text, and the lane that each lane reads."""
    lanes = np.arange(machine.lanes)
    rows = lanes.reshape(-1, 16)
    nothing = np.full_like(rows, NOWHERE)
    found = {
        "quad_perm:[2,0,3,3]": lanes.reshape(-1, 4)[:, [2, 0, 3, 3]],
        "row_mirror": rows[:, ::-1],
        "row_half_mirror": lanes.reshape(-1, 8)[:, ::-1],
    }
    for n in amounts:
        found[f"row_shl:{n}"] = np.hstack([rows[:, n:], nothing[:, :n]])
        found[f"row_shr:{n}"] = np.hstack([nothing[:, :n], rows[:, :-n]])
        found[f"row_ror:{n}"] = np.roll(rows, n, axis=1)
        if machine.target != "gfx908":
            found[f"{broadcast(machine)}:{n}"] = rows[:, [n] * 16]
        if machine.generation > 9:
            found[f"row_xmask:{n}"] = rows[:, np.arange(16) ^ n]
    if machine.generation == 9:
        found |= {
            "wave_shl:1": np.r_[lanes[1:], NOWHERE],
            "wave_shr:1": np.r_[NOWHERE, lanes[:-1]],
            "wave_rol:1": np.roll(lanes, -1),
            "wave_ror:1": np.roll(lanes, 1),
            "row_bcast:15": np.r_[rows[0], np.repeat([15, 31, 47], 16)],
            "row_bcast:31": np.r_[lanes[:32], [31] * 32],
        }
    else:
        found["dpp8:[7,0,0,5,2,1,6,3]"] = lanes.reshape(-1, 8)[:, [7, 0, 0, 5, 2, 1, 6, 3]]
    return {text: sources.ravel() for text, sources in found.items()}


def broadcast(machine):
    return "row_newbcast" if machine.generation == 9 else "row_share"


def permute(text, sources, active, values):
    """The source as each lane sees it, and whether the lane writes its result."""
    lanes = np.arange(len(sources))
    readable = (sources != NOWHERE) & (active[:, sources] | ("fi:1" in text))
    writes = active & (readable | ("bound_ctrl" in text) | ("dpp8" in text))
    if "row_mask:0xd bank_mask:0x7" in text:
        writes &= (lanes // 16 != 1) & (lanes % 16 < 12)
    return np.where(readable, values[:, sources], 0).astype(values.dtype), writes


def variants(machine, text):
    masks = ["", " row_mask:0xd bank_mask:0x7"]
    options = [""] if "dpp8" in text else [m + b for m in masks for b in ("", " bound_ctrl:1")]
    fetches = ["", " fi:1"] if machine.generation > 9 else [""]
    return [text + option + fetch for option in options for fetch in fetches]


def run(program, **inputs):
    return program.run(exec=np.array([ALL_LANES, PARTIAL_EXEC], np.uint64), **inputs)


def check_subtractions(machine, sources_by_text):
    name = "v_sub_u32" if machine.generation == 9 else "v_sub_nc_u32"
    programs = assemble(machine, [f"{name} v0, v0, v1 {text}" for text in sources_by_text])
    for program, (text, sources) in zip(programs, sources_by_text.items(), strict=True):
        after = run(program)
        old = after.before.v(0)
        moved, writes = permute(text, sources, after.active, old)
        assert_array_equal(after.v(0), np.where(writes, moved - after.before.v(1), old), text)


@on_machines()
def test_each_kind_of_control(machine):
    chosen = {}
    for turn, (text, sources) in enumerate(controls(machine, [5]).items()):
        options = variants(machine, text)
        chosen[options[3 * turn % len(options)]] = sources
    check_subtractions(machine, chosen)


@pytest.mark.postsubmit
@on_machines("gfx90a|gfx1201")
def test_every_control_with_every_option(machine):
    every = controls(machine, range(1, 16))
    check_subtractions(machine, every)
    some = controls(machine, [3]).items()
    check_subtractions(machine, {v: lanes for text, lanes in some for v in variants(machine, text)})


def unusual_operands(machine):
    """Code with `{}` for the control; its source's type; and v4, v5 from that and the registers."""
    low, high = np.uint32(0xFFFF), np.uint32(0xFFFF0000)
    yield "v_xor_b32 v4, v0, v4 {}", np.uint32, lambda x, old: x ^ old.v(4)
    yield (
        "v_mul_f32 v4, -|v0|, v2 {}",
        np.float32,
        lambda x, old: (-abs(x) * old.v(2, np.float32)).view(np.uint32),
    )
    if machine.target in ("gfx90a", "gfx942", "gfx950"):
        yield "v_ceil_f64 v[4:5], v[0:1] {}", np.float64, lambda x, old: np.ceil(x).view(np.uint64)
    if machine.generation > 9:
        yield (
            "v_add3_u32 v4, v0, v2, s1 {}",
            np.uint32,
            lambda x, old: x + old.v(2) + old.s(1)[:, None],
        )
        yield "v_not_b16 v4.l, v0.h {}", np.uint32, lambda x, old: old.v(4) & high | ~x >> 16
        yield "v_mov_b16 v4.h, v0.l {}", np.uint32, lambda x, old: old.v(4) & low | x << 16
        yield (
            "v_fma_mix_f32 v4, v0, v2, v2 op_sel_hi:[0,0,0] {}",
            np.float32,
            lambda x, old: ((x + 1) * old.v(2, np.float32)).view(np.uint32),
        )


@on_machines(presubmit=("gfx950-wave64", "gfx1100-wave32", "gfx1250-wave32"))
def test_unusual_operands(machine):
    every, cases = controls(machine, [3]), []
    for (code, kind, result), option in itertools.product(
        unusual_operands(machine), ("", " row_mask:0xd bank_mask:0x7 bound_ctrl:1")
    ):
        control = f"{broadcast(machine)}:3" if kind is np.float64 else "row_shr:3"
        cases.append((code.format(control + option), every[control], kind, result))
    quarters = np.arange(machine.lanes) * 1.25 - 20.25
    programs = assemble(machine, [case[0] for case in cases])
    for program, (text, sources, kind, result) in zip(programs, cases, strict=True):
        inputs = {} if kind is np.uint32 else {0: quarters.astype(kind), 2: np.float32(3)}
        after = run(program, v=inputs)
        moved, writes = permute(text, sources, after.active, after.before.v(0, kind))
        expected = result(moved, after.before)
        old = after.before.v(4, expected.dtype)
        assert_array_equal(after.v(4, expected.dtype), np.where(writes, expected, old), text)


@on_machines("gfx1")
def test_a_lane_that_is_disabled_compares_false(machine):
    text = "row_shl:3 row_mask:0xd bank_mask:0x7"
    plain, exclusive = assemble(
        machine, [f"v_cmp_lt_u32 {machine.vcc}, v0, v1 {text}", f"v_cmpx_lt_u32 v0, v1 {text}"]
    )
    for program, mask in ((plain, "vcc"), (exclusive, "exec")):
        after = run(program, vcc=ALL_LANES)
        sources = controls(machine, [3])["row_shl:3"]
        moved, writes = permute(text, sources, after.active, after.before.v(0))
        expected = writes & (moved < after.before.v(1))
        assert_array_equal(lane_bits(getattr(after, mask), machine.lanes), expected)


@on_machines("gfx1250")
def test_high_register_banks(machine):
    code = """
        s_set_vgpr_msb 0x80
        v_mov_b32 v0, v2
        s_set_vgpr_msb 0xc0
        v_mov_b32 v1, v3
        s_set_vgpr_msb 0x4e
        v_sub_nc_u32 v0, v0, v1 row_ror:3 bound_ctrl:1
        s_set_vgpr_msb 0x01
        v_mov_b32 v4, v0
        s_set_vgpr_msb 0
    """
    (program,) = assemble(machine, [Snippet(code, descriptor={"next_free_vgpr": 1024})])
    after = run(program)
    old, sources = after.before, controls(machine, [3])["row_ror:3"]
    moved, writes = permute(code, sources, after.active, old.v(2))
    assert_array_equal(after.v(4), np.where(writes, moved - old.v(3), old.v(4)))
    assert_array_equal(after.vgprs[..., :4], old.vgprs[..., :4])

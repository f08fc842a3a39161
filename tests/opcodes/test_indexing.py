"""Registers that are chosen while the code runs: by M0, or by gfx1250's high bits."""

import numpy as np

from tests.support.assembly import ALL_LANES
from tests.support.memory_cases import POINTER, RESOURCE, Case, check
from tests.support.opcode_matrix import on_machines, opcodes_matching

TWO_DISTANCES = 6 << 16 | 2


def relative_move(name):
    is_split = "_2_" in name or "swap" in name
    sides = "sd" if is_split else name.split("_")[1].removeprefix("movrel")
    source, result = 2 + 2 * ("s" in sides), 6 + (6 if is_split else 2) * ("d" in sides)
    width = 1 + name.endswith("64")

    def expect(state):
        for row in [state.s] if name[0] == "s" else [state.v[lane] for lane in state.active]:
            old = row[result]
            row[result : result + width] = row[source : source + width]
            if "swap" in name:
                row[source] = old

    operands = "s[6:7], s[2:3]" if width == 2 else f"{name[0]}6, {name[0]}2"
    return Case(f"{name} {operands}", expect, m0=TWO_DISTANCES if is_split else 2)


@on_machines()
def test_relative_moves(machine):
    check(machine, map(relative_move, opcodes_matching(machine, r"[sv]_(movrel|swaprel)\w+")))


@on_machines("gfx1")
def test_dpp_permutes_the_displaced_source(machine):
    def expect(state):
        state.v[:, 6] = state.v[:, 5].reshape(-1, 16)[:, ::-1].ravel()

    check(machine, [Case("v_movrels_b32 v6, v2 row_mirror", expect, m0=3, exec=ALL_LANES)])


@on_machines("gfx9")
def test_indexing_mode(machine):
    def indexed(first, rest, *moves):
        """Each move is the registers that one `v_xad_u32` is to use."""

        def expect(state):
            for result, a, b, c in moves:
                lanes = state.v[state.active]
                state.v[state.active, result] = (lanes[:, a] ^ lanes[:, b]) + lanes[:, c]

        return Case("\n".join([first, *rest]), expect, s={0: 0x704, 1: 9})

    work, off = "v_xad_u32 v20, v1, v2, v3", "s_set_gpr_idx_off"
    again = work.replace("v20", "v30")
    on = "s_set_gpr_idx_on s0, gpr_idx({})".format
    cases = [
        indexed(on("SRC0"), [work, off, again], (20, 5, 2, 3), (30, 1, 2, 3)),
        indexed(on("SRC1,DST"), [work, off], (24, 1, 6, 3)),
        indexed(on("SRC2"), ["s_set_gpr_idx_idx s1", work, off], (20, 1, 2, 12)),
        indexed(on("SRC2"), ["s_set_gpr_idx_mode gpr_idx(SRC0,DST)", work, off], (24, 5, 2, 3)),
    ]
    check(machine, cases)


@on_machines("gfx1250")
def test_high_bits_apply_by_the_part_that_an_operand_plays(machine):
    """Banks 1 to 3 of v0 to v3 are filled from v4 to v15, and read back there in the end."""

    def banked(setting, code, expect, **options):
        fill, read = [], []
        for bank, n in np.ndindex(3, 4):
            fill.append(f"s_set_vgpr_msb {bank + 1 << 6}\nv_mov_b32 v{n}, v{4 + 4 * bank + n}")
            read.append(f"s_set_vgpr_msb {bank + 1}\nv_mov_b32 v{4 + 4 * bank + n}, v{n}")
        text = "\n".join([*fill, setting, code, *read, "s_set_vgpr_msb 0"])

        def each_lane(state):
            for lane in state.active:
                expect(state, state.v[lane, :16].reshape(4, 4))

        return Case(text, each_lane, directives={"next_free_vgpr": 1024}, **options)

    def three_sources(state, v):
        v[2, 0] = (int(v[1, 1] ^ v[3, 2]) + int(v[0, 3])) % 2**32

    def literal_factor(state, v):  # its second register counts as the third source
        numbers = v.view(np.float32)
        numbers[2, 0] = numbers[1, 1] * 2 + numbers[0, 2]

    def dual(state, v):
        v[2, :2] = v[1, :2]

    def stores(space, data_bank):
        def expect(state, v):
            getattr(state, space).view(np.uint32)[v[1, 3] // 4] = v[data_bank, 1]

        return expect

    def loads(space):
        def expect(state, v):
            v[2, 1] = getattr(state, space).view(np.uint32)[v[1, 3] // 4]

        return expect

    # Bank 2 for results, and 1, 3 and 0 for the sources.
    direct, xad = "s_set_vgpr_msb 0x8d", "v_xad_u32 v0, v1, v2, v3"
    address = {"v": {7: np.arange(32, dtype=np.uint32) * 8}}
    floats = {"v": {2: np.float32(5), 5: np.float32(3), 14: np.float32(100)}}
    cases = [
        banked(direct, xad, three_sources),
        banked("s_setreg_imm32_b32 hwreg(1, 0, 4), 0x36000", xad, three_sources),
        banked("s_setreg_b32 hwreg(1, 12, 8), s0", xad, three_sources, s={0: 0x36}),
        banked(direct, "v_fmamk_f32 v0, v1, 2.0, v2", literal_factor, **floats),
        banked(direct, "v_dual_mov_b32 v0, v0 :: v_dual_mov_b32 v1, v1", dual),
        banked(direct, f"global_store_b32 v3, v1, {POINTER}", stores("memory", 3), **address),
        banked(direct, "ds_store_b32 v3, v1", stores("lds", 3), **address),
        banked(
            direct,
            f"buffer_store_b32 v1, v3, {RESOURCE}, null offen",
            stores("memory", 2),
            **address,
        ),
        banked(direct, f"global_load_b32 v1, v3, {POINTER}", loads("memory"), **address),
        banked(direct, "ds_load_b32 v1, v3", loads("lds"), **address),
    ]
    check(machine, cases)

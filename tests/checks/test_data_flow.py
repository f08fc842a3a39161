"""Which writes a loaded value reaches. Those that it does are marked with `!`."""

import itertools

import pytest

from pytest_rocemu.checks.races.data_flow import writes_fed_by
from pytest_rocemu.isa.decoder import Decoder
from tests.support.llvm import assemble_lines

AFTER_LOADING_V1 = {
    "the halves of a dual issue are apart": """
        v_dual_mul_f32 v2, v1, v4 :: v_dual_add_f32 v3, v6, v7
        !global_store_b32 v0, v2, s[0:1]
        global_store_b32 v0, v3, s[0:1]""",
    "both halves read first": """
        v_dual_mov_b32 v1, v4 :: v_dual_mov_b32 v2, v1
        global_store_b32 v0, v1, s[0:1]
        !global_store_b32 v0, v2, s[0:1]""",
    "lanes that were off keep it": """
        s_and_saveexec_b32 s4, s5
        v_mov_b32 v1, 0
        global_store_b32 v0, v1, s[0:1]
        v_mov_b32_dpp v2, v1 row_xmask:1 fi:1
        !global_store_b32 v0, v2, s[0:1]
        s_xor_b32 exec_lo, exec_lo, s4
        !global_store_b32 v0, v1, s[0:1]
        s_or_b32 exec_lo, exec_lo, s4
        !global_store_b32 v0, v1, s[0:1]""",
    "the high half of an addend": """
        v_mad_u64_u32 v[2:3], null, s2, s3, v[0:1]
        global_store_b32 v0, v2, s[0:1]
        !global_store_b32 v0, v3, s[0:1]
        v_mad_u64_u32 v[2:3], null, v1, s3, v[0:1]
        !global_store_b32 v0, v2, s[0:1]""",
    "a loop that adds it by swapping": """
        s_and_saveexec_b32 s4, s5
        v_add_f32 v4, v5, v1
        !global_atomic_cmpswap_b32 v4, v0, v[4:5], s[0:1] glc
        v_cmp_eq_u32 vcc_lo, v4, v5
        v_mov_b32 v5, v4
        s_and_not1_b32 exec_lo, exec_lo, vcc_lo
        s_cbranch_execnz -7
        s_or_b32 exec_lo, exec_lo, s4
        global_store_b32 v0, v6, s[0:1]""",
}


@pytest.mark.parametrize("name", AFTER_LOADING_V1)
def test_writes_fed_by_a_read(name):
    lines = f"global_load_b32 v1, v0, s[0:1]{AFTER_LOADING_V1[name]}\ns_endpgm".splitlines()
    codes = assemble_lines("gfx1100", 32, [line.replace("!", "") for line in lines])
    code, decoder = b"".join(codes), Decoder("gfx1100", 32)
    places = itertools.accumulate(map(len, codes), initial=0)
    marked = {place for place, line in zip(places, lines, strict=False) if "!" in line}
    assert writes_fed_by(lambda pc: decoder.decode(code[pc:]), 0) == marked

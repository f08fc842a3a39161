"""Hot blocks are compiled again, as a whole. This repeats tests with every block treated so."""

import pytest

from tests.opcodes import (
    test_atomics,
    test_barriers,
    test_buffer_formats,
    test_control,
    test_cross_lane,
    test_dpp,
    test_indexing,
    test_lds_copies,
    test_loads_and_stores,
    test_scalar_memory,
    test_tensor_copies,
    test_transposing_loads,
)
from tests.support.assembly import Machine, device

CDNA, RDNA, GFX1250 = Machine("gfx950", 64), Machine("gfx1100", 64), Machine("gfx1250", 32)
REPEATED = [
    (test_atomics.test_counters_move_by_the_number_of_active_lanes, CDNA),
    (test_control.test_forks_run_both_sides_and_the_smaller_first, CDNA, "s_cbranch_g_fork"),
    (test_cross_lane.test_row_swaps, CDNA),
    (test_cross_lane.test_single_lanes, CDNA),
    (test_indexing.test_indexing_mode, CDNA),
    (test_lds_copies.test_direct_loads_fill_consecutive_slots, CDNA),
    (test_scalar_memory.test_buffers_check_each_dword, CDNA),
    (test_transposing_loads.test_all_lanes_take_part_unless_none_does, CDNA),
    (test_buffer_formats.test_a_store_that_reorders_channels_is_refused, RDNA),
    (test_control.test_subvector_loops_run_each_active_half, RDNA),
    (test_cross_lane.test_permutes_within_and_between_rows, RDNA),
    (test_dpp.test_a_lane_that_is_disabled_compares_false, RDNA),
    (test_dpp.test_unusual_operands, RDNA),
    (test_indexing.test_relative_moves, RDNA),
    (test_barriers.test_leaving_a_named_barrier_releases_the_others, GFX1250),
    (test_barriers.test_signalling_does_not_wait_and_tells_who_was_first, GFX1250),
    (test_indexing.test_high_bits_apply_by_the_part_that_an_operand_plays, GFX1250),
    (test_lds_copies.test_asynchronous_copies, GFX1250),
    (test_loads_and_stores.test_blocks, GFX1250),
    (test_tensor_copies.test_tiles, "tensor_load_to_lds"),
]


@pytest.mark.postsubmit
@pytest.mark.parametrize("call", REPEATED, ids=lambda call: call[0].__name__)
def test_when_fused(call, monkeypatch, request):
    monkeypatch.setenv("ROCEMU_FUSE", "always")
    device.cache_clear()
    request.addfinalizer(device.cache_clear)
    test, *arguments = call
    test(*arguments)

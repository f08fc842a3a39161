"""DPP: any vector instruction may take its first source from other lanes."""

from collections.abc import Sequence

from pytest_rocemu.engine.emitter import Emitter
from pytest_rocemu.isa.instruction import Instruction
from pytest_rocemu.isa.lane_patterns import dpp8_source, dpp_source
from pytest_rocemu.native import (
    boolean,
    lanes_to_mask,
    load,
    mask_to_lanes,
    select,
    shuffle,
    store,
    u32,
    u64,
    vector,
)


def readable_lanes(code: Emitter, sources: Sequence[int | None], any_lane: bool) -> boolean:
    """For the whole wave, whether a lane's source exists and is active (or `any_lane` will do)."""
    exists = vector(boolean, [source is not None for source in sources])
    if any_lane:
        return exists
    active = mask_to_lanes(code.mask_bits(), code.wave_size)
    return exists & shuffle(active, [source or 0 for source in sources])


def apply_dpp(code: Emitter, instruction: Instruction) -> None:
    """Redirect `src0` to a permuted copy, and disable the lanes that get no value."""
    modifiers, lanes = instruction.modifiers, range(code.wave_size)
    is_dpp8 = "dpp8" in modifiers
    if is_dpp8:
        sources = [dpp8_source(modifiers["dpp8"], lane) for lane in lanes]
    else:
        sources = [dpp_source(modifiers["dpp_ctrl"], lane, code.wave_size) for lane in lanes]
    code.close_loop()
    readable = readable_lanes(code, sources, any_lane="fi" in modifiers)
    if source := instruction.operand("src0"):
        permuted = code.rows(source.dwords)
        for dword in range(source.dwords):
            row = load(code.address_of(source, dword), code.wave_size)
            moved = shuffle(row, [lane or 0 for lane in sources])
            store(permuted + dword * code.wave_size, select(readable, moved, u32(0)))
        code.redirect("src0", permuted)
    if not is_dpp8:
        rows, banks = modifiers["row_mask"], modifiers["bank_mask"]
        enabled = u64(sum((rows >> n // 16 & banks >> n // 4 % 4 & 1) << n for n in lanes))
        code.restrict(
            enabled if "bound_ctrl" in modifiers else enabled & lanes_to_mask(readable, u64)
        )

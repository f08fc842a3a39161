"""Which lane each lane reads under DPP and `ds_swizzle_b32`. None is no lane."""


def dpp8_source(selectors: int, lane: int) -> int | None:
    return lane & ~7 | selectors >> 3 * (lane & 7) & 7


def dpp_source(control: int, lane: int, wave_size: int) -> int | None:
    row, column, amount = lane & ~15, lane & 15, control & 15
    if control <= 0xFF:  # quad_perm
        return lane & ~3 | control >> 2 * (lane & 3) & 3
    within_row = {
        0x10: column + amount,  # row_shl
        0x11: column - amount,  # row_shr
        0x12: (column - amount) % 16,  # row_ror
        0x15: amount,  # row_share, row_newbcast
        0x16: column ^ amount,  # row_xmask
    }.get(control >> 4)
    if within_row is not None:
        return row + within_row if 0 <= within_row < 16 else None
    source = {
        0x130: lane + 1,  # wave_shl
        0x134: (lane + 1) % wave_size,  # wave_rol
        0x138: lane - 1,  # wave_shr
        0x13C: (lane - 1) % wave_size,  # wave_ror
        0x140: lane ^ 15,  # row_mirror
        0x141: lane ^ 7,  # row_half_mirror
        0x142: row - 1 if row else lane,  # row_bcast:15
        0x143: 31 if lane > 31 else lane,  # row_bcast:31
    }[control]
    return source if 0 <= source < wave_size else None


def swizzle_source(pattern: int, lane: int) -> int:
    half, place, mask = lane & ~31, lane & 31, pattern & 31
    if pattern >= 0xE000:  # FFT
        reversed_place = int(f"{place:05b}"[::-1], 2)
        return half | reversed_place >> mask.bit_count() | place & mask
    if pattern >= 0xC000:  # rotate
        amount = (pattern >> 5 & 31) * (-1 if pattern >> 10 & 1 else 1)
        return half | place & mask | place + amount & ~mask & 31
    if pattern >= 0x8000:  # within four lanes
        return lane & ~3 | pattern >> 2 * (lane & 3) & 3
    return half | (place & mask | pattern >> 5 & 31) ^ pattern >> 10 & 31

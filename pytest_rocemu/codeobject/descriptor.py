"""The 64-byte kernel descriptor, which tells the hardware how to start a kernel's waves."""

import struct
from dataclasses import dataclass

from pytest_rocemu.targets import Target

_LAYOUT = struct.Struct("<III4xq20xIIIHH4x")
DESCRIPTOR_BYTES = _LAYOUT.size

# In the order of their enable bits, which is also their order in the SGPRs.
USER_SGPR_DWORDS = {
    "private_segment_buffer": 4,
    "dispatch_ptr": 2,
    "queue_ptr": 2,
    "kernarg_segment_ptr": 2,
    "dispatch_id": 2,
    "flat_scratch_init": 2,
    "private_segment_size": 1,
}


@dataclass(frozen=True, kw_only=True)
class KernelDescriptor:
    lds_bytes: int
    scratch_bytes: int  # per lane
    kernarg_size: int
    entry_offset: int  # from the descriptor to the first instruction
    uses_dynamic_stack: bool
    wave_size: int
    vgprs: int  # per lane, with the AGPRs where both share one file
    sgprs: int
    accum_offset: int  # the first AGPR's place in a shared file, else 0
    float_mode: int  # MODE[7:0]: rounding for f32 and f16/f64, then denormals for the same
    ieee_mode: bool  # generation 12 has no such switch, and always acts as if it were on
    dx10_clamp: bool  # likewise
    fp16_overflow: bool
    user_sgpr_count: int
    user_sgprs: tuple[str, ...]
    preload_dwords: int
    preload_offset: int  # in dwords
    workgroup_id_enabled: tuple[bool, bool, bool]
    workgroup_info_enabled: bool
    scratch_enabled: bool
    workitem_id_dimensions: int
    named_barriers: int  # allocated in fours
    rsrc1: int
    rsrc2: int
    rsrc3: int
    raw: bytes


def decode_descriptor(data: bytes, target: Target) -> KernelDescriptor:
    lds, scratch, kernarg, entry, rsrc3, rsrc1, rsrc2, properties, preload = _LAYOUT.unpack(data)
    is_gfx1250 = target.family == "gfx1250"
    shares_register_file = target.generation == 9 and target.family != "cdna1"
    wave32 = target.generation > 9 and (_flag(properties, 10) or is_gfx1250)
    vgpr_granule = 16 if is_gfx1250 else 8 if wave32 or shares_register_file else 4
    return KernelDescriptor(
        lds_bytes=lds,
        scratch_bytes=scratch,
        kernarg_size=kernarg,
        entry_offset=entry,
        uses_dynamic_stack=_flag(properties, 11),
        wave_size=32 if wave32 else 64,
        vgprs=(_bits(rsrc1, 0, 6) + 1) * vgpr_granule,
        sgprs=(_bits(rsrc1, 6, 4) + 1) * 8 if target.generation == 9 else 128,
        accum_offset=(_bits(rsrc3, 0, 6) + 1) * 4 if shares_register_file else 0,
        float_mode=_bits(rsrc1, 12, 8),
        ieee_mode=target.generation >= 12 or _flag(rsrc1, 23),
        dx10_clamp=target.generation >= 12 or _flag(rsrc1, 21),
        fp16_overflow=_flag(rsrc1, 26),
        user_sgpr_count=_bits(rsrc2, 1, 6 if is_gfx1250 else 5),
        user_sgprs=tuple(
            name for bit, name in enumerate(USER_SGPR_DWORDS) if _flag(properties, bit)
        ),
        preload_dwords=_bits(preload, 0, 7),
        preload_offset=_bits(preload, 7, 9),
        workgroup_id_enabled=(_flag(rsrc2, 7), _flag(rsrc2, 8), _flag(rsrc2, 9)),
        workgroup_info_enabled=_flag(rsrc2, 10),
        scratch_enabled=_flag(rsrc2, 0),
        workitem_id_dimensions=min(3, _bits(rsrc2, 11, 2) + 1),
        named_barriers=_bits(rsrc3, 14, 3) * 4 if is_gfx1250 else 0,
        rsrc1=rsrc1,
        rsrc2=rsrc2,
        rsrc3=rsrc3,
        raw=bytes(data),
    )


def _bits(word: int, low: int, count: int) -> int:
    return word >> low & (1 << count) - 1


def _flag(word: int, bit: int) -> bool:
    return bool(word >> bit & 1)

"""How the assembler spells the values of fields that have a notation of their own."""

from collections.abc import Mapping
from string import digits

from pytest_rocemu.isa.buffer_formats import LAYOUTS, NUMBERS, UNIFIED
from pytest_rocemu.isa.encodings.architectures import GFX11, GFX12, GFX90A, GFX942, GFX1250
from pytest_rocemu.isa.encodings.fields import Field, fields
from pytest_rocemu.isa.waits import waitcnt_fields


def _numbered(prefix: str, runs: dict[int, str]) -> dict[int, str]:
    """Names by number, from runs of names that start at a number."""
    return {
        number: prefix + name
        for first, names in runs.items()
        for number, name in enumerate(names.split(), first)
    }


def _hardware_registers(version: int) -> dict[int, str]:
    if version >= GFX12:
        runs = {
            1: "WAVE_MODE WAVE_STATUS",
            4: "WAVE_STATE_PRIV WAVE_GPR_ALLOC WAVE_LDS_ALLOC IB_STS",
            10: "PERF_SNAPSHOT_DATA PERF_SNAPSHOT_PC_LO PERF_SNAPSHOT_PC_HI",
            15: "PERF_SNAPSHOT_DATA1 PERF_SNAPSHOT_DATA2 WAVE_EXCP_FLAG_PRIV WAVE_EXCP_FLAG_USER",
            19: "WAVE_TRAP_CTRL WAVE_SCRATCH_BASE_LO WAVE_SCRATCH_BASE_HI",
            23: "WAVE_HW_ID1 WAVE_HW_ID2",
            26: "WAVE_SCHED_MODE",
            29: "SHADER_CYCLES_LO SHADER_CYCLES_HI WAVE_DVGPR_ALLOC_LO WAVE_DVGPR_ALLOC_HI",
        }
        if version == GFX1250:
            runs |= {28: "IB_STS2", 33: "XNACK_STATE_PRIV XNACK_MASK"}
        return _numbered("HW_REG_", runs)
    runs = {1: "MODE STATUS TRAPSTS", 5: "GPR_ALLOC LDS_ALLOC IB_STS", 15: "SH_MEM_BASES"}
    if version >= GFX11:
        runs[18] = "PERF_SNAPSHOT_PC_LO PERF_SNAPSHOT_PC_HI FLAT_SCR_LO FLAT_SCR_HI"
        runs |= {23: "HW_ID1 HW_ID2", 27: "PERF_SNAPSHOT_DATA", 29: "SHADER_CYCLES"}
    else:
        runs |= {4: "HW_ID", 16: "TBA_LO TBA_HI TMA_LO TMA_HI"}
        if version >= GFX942:
            runs[20] = "XCC_ID SQ_PERF_SNAPSHOT_DATA SQ_PERF_SNAPSHOT_DATA1"
            runs[23] = "SQ_PERF_SNAPSHOT_PC_LO SQ_PERF_SNAPSHOT_PC_HI"
    return _numbered("HW_REG_", runs)


def hardware_register(value: int, version: int) -> str:
    number, offset, width = value & 63, value >> 6 & 31, (value >> 11) + 1
    name = _hardware_registers(version).get(number, number)
    return f"hwreg({name})" if (offset, width) == (0, 32) else f"hwreg({name}, {offset}, {width})"


def message(value: int, version: int) -> str:
    if version < GFX11:
        return _gfx9_message(value)
    runs = {1: "INTERRUPT HS_TESSFACTOR DEALLOC_VGPRS", 9: "GS_ALLOC_REQ"}
    runs[128] = "RTN_GET_DOORBELL RTN_GET_DDID RTN_GET_TMA RTN_GET_REALTIME RTN_SAVE_WAVE"
    runs[133] = "RTN_GET_TBA RTN_GET_TBA_TO_PC"
    runs |= {5: "STALL_WAVE_GEN HALT_WAVES"} if version < GFX12 else {135: "RTN_GET_SE_AID_ID"}
    if version == GFX1250:
        runs |= {10: "SAVEWAVE_HAS_TDM", 136: "RTN_GET_CLUSTER_BARRIER_STATE"}
    if name := _numbered("MSG_", runs).get(value & 0xFF):
        return f"sendmsg({name})"
    return f"sendmsg({value}, 0, 0)" if value <= 0xFF else str(value)


def _gfx9_message(value: int) -> str:
    number, operation, stream = value & 15, value >> 4 & 7, value >> 8 & 3
    runs = {1: "INTERRUPT GS GS_DONE SAVEWAVE STALL_WAVE_GEN HALT_WAVES ORDERED_PS_DONE"}
    runs |= {8: "EARLY_PRIM_DEALLOC GS_ALLOC_REQ GET_DOORBELL", 15: "SYSMSG"}
    name = _numbered("MSG_", runs).get(number)
    geometry = _numbered("GS_OP_", {1: "CUT EMIT EMIT_CUT"})
    system = _numbered("SYSMSG_OP_", {1: "ECC_ERR_INTERRUPT REG_RD", 4: "TTRACE_PC"})
    if name in ("MSG_GS", "MSG_GS_DONE") and operation in geometry:
        return f"sendmsg({name}, {geometry[operation]}, {stream})"
    if name == "MSG_SYSMSG" and operation in system and not stream:
        return f"sendmsg({name}, {system[operation]})"
    if name not in (None, "MSG_GS", "MSG_SYSMSG") and not operation and not stream:
        return f"sendmsg({name}, GS_OP_NOP)" if name == "MSG_GS_DONE" else f"sendmsg({name})"
    return str(value) if value & ~0x37F else f"sendmsg({number}, {operation}, {stream})"


def _counters(value: int, counters: Mapping[str, Field]) -> str:
    """The counters that are waited for; all of them, if none is."""
    waited = {name: field for name, field in counters.items() if ~value & field.mask}
    return " ".join(f"{name}({field.read(value)})" for name, field in (waited or counters).items())


def wait_counts(value: int, version: int) -> str:
    return _counters(value, waitcnt_fields(version < GFX11))


def dependency_counts(value: int, version: int) -> str:
    if value & 0x60:
        return hex(value)
    counters = fields(
        hold_cnt="7", sa_sdst="0", va_vdst="15:12", va_sdst="11:9", va_ssrc="8", va_vcc="1"
    ) | fields(vm_vsrc="4:2")
    return _counters(value, {f"depctr_{name}": field for name, field in counters.items()})


_DELAYS = _numbered(
    "",
    {
        1: "VALU_DEP_1 VALU_DEP_2 VALU_DEP_3 VALU_DEP_4 TRANS32_DEP_1 TRANS32_DEP_2 TRANS32_DEP_3",
        8: "FMA_ACCUM_CYCLE_1 SALU_CYCLE_1 SALU_CYCLE_2 SALU_CYCLE_3",
    },
)
_SKIPS = _numbered("", {1: "NEXT SKIP_1 SKIP_2 SKIP_3 SKIP_4"})


def delay(value: int, version: int) -> str:
    parts = (
        ("instid0", value & 15, _DELAYS),
        ("instskip", value >> 4 & 7, _SKIPS),
        ("instid1", value >> 7 & 15, _DELAYS),
    )
    texts = [
        f"{name}({names.get(number, f'/* invalid {name.rstrip(digits)} value */')})"
        for name, number, names in parts
        if number
    ]
    return " | ".join(texts) or "0"


def register_indexing(value: int, version: int) -> str:
    names = [name for n, name in enumerate(("SRC0", "SRC1", "SRC2", "DST")) if value >> n & 1]
    return hex(value) if value > 15 else f"gpr_idx({','.join(names)})"


def microcode_version(value: int, version: int) -> str:
    if value & 0x1F00:
        return hex(value)
    known = _numbered("UC_VERSION_GFX", {0: "7", 4: "10", 6: "11", 9: "12"})
    text = known.get(value & 0xFF, str(value & 0xFF))
    for position, flag in enumerate(("W64", "W32", "MDP"), 13):
        if value >> position & 1:
            text = f"({text})" if "|" in text else text
            text += f"|UC_VERSION_{flag}_BIT"
    return text


def _selectors(value: int, count: int, width: int) -> str:
    return ",".join(str(value >> width * lane & (1 << width) - 1) for lane in range(count))


def dpp8(value: int) -> str:
    return f"dpp8:[{_selectors(value, 8, 3)}]"


def dpp_control(value: int, version: int) -> str:
    if value < 0x100:
        return f"quad_perm:[{_selectors(value, 4, 2)}]"
    if value >> 4 == 0x13:
        return f"wave_{('shl', 'rol', 'shr', 'ror')[value >> 2 & 3]}:1"
    if value >> 4 == 0x14:
        return ("row_mirror", "row_half_mirror", "row_bcast:15", "row_bcast:31")[value & 3]
    broadcast = "newbcast" if GFX90A <= version < GFX11 else "share"
    kind = {0x10: "shl", 0x11: "shr", 0x12: "ror", 0x15: broadcast, 0x16: "xmask"}[value >> 4]
    return f"row_{kind}:{value & 15}"


def swizzle(value: int) -> str:
    keep, force, flip = value & 31, value >> 5 & 31, value >> 10 & 31
    group = 32 - keep
    if value >= 0xE000:
        mode = f"FFT,{keep}"
    elif value >= 0xC000:
        mode = f"ROTATE,{flip & 1},{force}"
    elif value >= 0x8100:
        return str(value)
    elif value >= 0x8000:
        mode = f"QUAD_PERM,{_selectors(value, 4, 2)}"
    elif keep == 31 and not force and flip.bit_count() == 1:
        mode = f"SWAP,{flip}"
    elif keep == 31 and not force and flip and (flip + 1).bit_count() == 1:
        mode = f"REVERSE,{flip + 1}"
    elif group > 1 and group.bit_count() == 1 and force < group and not flip:
        mode = f"BROADCAST,{group},{force}"
    else:
        of_zeros, of_ones = force ^ flip, (keep | force) ^ flip
        letters = ("0pi1"[2 * (of_zeros >> n & 1) + (of_ones >> n & 1)] for n in range(4, -1, -1))
        mode = f'BITMASK_PERM,"{"".join(letters)}"'
    return f"swizzle({mode})"


def temporal_hint(value: int, scope: int, mnemonic: str) -> str:
    device_wide, system_wide = scope >= 2, scope == 3
    if "atomic" in mnemonic:
        if value < 4:
            return "TH_ATOMIC_" + ("RT", "RETURN", "NT", "NT_RETURN")[value]
        cascade = "CASCADE_NT" if value & 2 else "CASCADE_RT"
        return f"TH_ATOMIC_{cascade if device_wide else hex(value)}"
    store = "store" in mnemonic or mnemonic in ("tensor_save", "tensor_stop")
    if value == 7 and not store:
        return hex(value)
    last_use = "BYPASS" if system_wide else "WB" if store else "LU"
    hint = ("RT", "NT", "HT", last_use, "NT_RT", "RT_NT", "NT_HT", "NT_WB")[value]
    return f"TH_{'STORE' if store else 'LOAD'}_{hint}"


def buffer_format(value: int, version: int) -> str:
    if value == 1:
        return ""
    if version >= GFX11:
        if value >= len(UNIFIED):
            return f"format:{value}"
        number, layout = divmod(UNIFIED[value], 16)
        return f"format:[BUF_FMT_{LAYOUTS[layout]}{f'_{NUMBERS[number]}' * bool(value)}]"
    parts = [f"BUF_DATA_FORMAT_{LAYOUTS[value & 15]}"] * (value & 15 != 1)
    parts += [f"BUF_NUM_FORMAT_{NUMBERS[value >> 4]}"] * (value > 15)
    return f"format:[{','.join(parts)}]"

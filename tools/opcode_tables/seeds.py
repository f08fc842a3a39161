"""Words from which probing starts: for each opcode, the first that LLVM accepts is taken."""

from collections.abc import Iterator
from functools import cache
from itertools import combinations

from pytest_rocemu.isa.encodings import formats
from pytest_rocemu.isa.encodings.architectures import GFX11, GFX12, version_of
from pytest_rocemu.isa.encodings.fields import (
    DPP8_CODES,
    DPP_CODE,
    FIRST_VGPR_CODE,
    NULL_CODE,
    SDWA_CODE,
    Field,
    Format,
    bit,
)
from pytest_rocemu.isa.encodings.memory import GFX9_NO_SADDR
from pytest_rocemu.isa.encodings.scalar import SMEM_HAS_IMMEDIATE, SMEM_HAS_SOFFSET
from pytest_rocemu.isa.instruction import EXEC

_ESCAPE_CODES = {"sdwa": SDWA_CODE, "dpp": DPP_CODE, "dpp8": DPP8_CODES[0]}
_DUAL_MOV = 8
_SDWA_DWORD = 6
ROW_BROADCAST = 0x150  # the only kind of DPP control that 64-bit operations take


def escape_bits(arch: str, format: Format) -> int:
    """What a word needs, beyond the format's prefix, to be of that format."""
    base, _, extension = format.name.partition(".")
    if extension:
        return formats(arch)[base].slots["src0"].field.place(_ESCAPE_CODES[extension])
    if format.encoding == "VOPD":
        other = formats(arch)[base[:-1] + ("Y" if format.partner else "X")]
        return other.opcode.place(_DUAL_MOV) | other.slots["vdst"].field.place(100)
    return 0


def seeds(arch: str, format: Format, number: int) -> Iterator[int]:
    start = format.match | format.opcode.place(number) | escape_bits(arch, format)
    return (start | bits for bits in _patterns(arch, format.name))


@cache
def _patterns(arch: str, format_name: str) -> list[int]:
    """Every choice of hints: as many as possible of those that show operands, and few others."""
    revealing, needed = _hints(version_of(arch), formats(arch)[format_name])
    return [shown | extra for shown in _subsets(revealing)[::-1] for extra in _subsets(needed)]


def _subsets(hints: list[int]) -> list[int]:
    return [sum(some) for count in range(len(hints) + 1) for some in combinations(hints, count)]


def _hints(version: int, format: Format) -> tuple[list[int], list[int]]:
    """Bits without which an operand would not show, and bits that some opcodes need."""
    slots, modifiers = format.slots, format.modifiers

    def flags(*names: str) -> list[int]:
        return [modifiers[name].place(1) for name in names if name in modifiers]

    revealing = [s.field.place(FIRST_VGPR_CODE) for s in slots.values() if s.field.width == 9]
    needed = [modifiers["dpp_ctrl"].place(ROW_BROADCAST)] if "dpp_ctrl" in modifiers else []
    if "dst_sel" in modifiers:  # the conversions from fp8 can only write a whole dword
        needed.append(modifiers["dst_sel"].place(_SDWA_DWORD))
    match format.encoding:
        case "VOPC" if "sdst" in slots:
            revealing.append(slots["sdst"].depends)
        case "SMEM" if version < GFX11:
            revealing.append(SMEM_HAS_IMMEDIATE | SMEM_HAS_SOFFSET)
        case "VOP3":
            needed.append(slots["vdst"].field.place(EXEC))
        case "VOP3P" if format.size == 16:
            # The scales' third source, MFMA's mark of being scaled, and WMMA's unused op_sel_hi.
            needed += [bit(58), bit(75), Field("124:123 78").mask]
        case "VOP3P":
            needed += [modifiers["op_sel_hi"].place(1 << index) for index in range(3)]
        case "DS":
            needed += flags("gds")
        case "FLAT" | "GLOBAL" | "SCRATCH":
            saddr = slots["saddr"].field
            revealing.append(saddr.place(GFX9_NO_SADDR if version < GFX11 else NULL_CODE))
            revealing += filter(None, [slots["vaddr"].depends & ~saddr.mask])
            needed += flags("glc", "sc0", "th", "lds")
        case "MUBUF" | "MTBUF":
            revealing += flags("offen")
            needed += flags("glc", "sc0", "th", "lds", "format" * (version >= GFX12))
        case "TENSOR":
            needed.append(bit(0) | bit(22) | Field("63:56").place(NULL_CODE))
        case "MIMG":  # dmask, unorm, r128
            needed += [bit(8), Field("11:9").mask, bit(12 if version < GFX11 else 7), bit(15)]
        case "VIMAGE" | "VSAMPLE":  # dmask, r128
            needed += [bit(22), Field("25:23").mask, bit(4)]
    return revealing, needed

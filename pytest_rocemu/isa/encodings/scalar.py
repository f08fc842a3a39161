"""Scalar ALU and scalar memory encodings."""

from collections.abc import Iterator

from pytest_rocemu.isa.encodings.architectures import GFX11, GFX12
from pytest_rocemu.isa.encodings.fields import (
    ABSENT,
    Field,
    Format,
    Slot,
    bit,
    declare,
    fields,
    slot,
)

SMEM_HAS_IMMEDIATE, SMEM_HAS_SOFFSET = bit(17), bit(14)  # GFX9 only


def scalar_formats(version: int) -> Iterator[Format]:
    sdst, src0, src1, simm16 = slot("22:16"), slot("7:0"), slot("15:8"), slot("15:0")
    yield declare("SOP1", 4, "1011 1110 1", "15:8", {"sdst": sdst, "src0": src0})
    yield declare("SOPC", 4, "1011 1111 0", "22:16", {"src0": src0, "src1": src1})
    yield declare("SOPP", 4, "1011 1111 1", "22:16", {"simm16": simm16})
    yield declare("SOPK", 4, "1011", "27:23", {"sdst": sdst, "simm16": simm16})
    yield declare("SOP2", 4, "10", "29:23", {"sdst": sdst, "src0": src0, "src1": src1})
    yield _scalar_memory(version)


def _scalar_memory(version: int) -> Format:
    sbase = Field("5:0")
    slots = {
        "sdata": slot("12:6"),
        "sbase": Slot(sbase, code=lambda word: 2 * sbase.read(word)),
        "soffset": slot("63:57"),
    }
    if version >= GFX12:
        offset = Field("55:32", signed=True)
        modifiers = fields(offset=offset, scale_offset="56", th="24:23", scope="22:21", nv="20")
        return declare("SMEM", 8, "1111 01", "18:13", slots, modifiers)
    if version >= GFX11:
        modifiers = fields(offset=Field("52:32", signed=True), glc="14", dlc="13")
        return declare("SMEM", 8, "1111 01", "25:18", slots, modifiers)
    depends = SMEM_HAS_IMMEDIATE | SMEM_HAS_SOFFSET | Field("38:32").mask
    slots["soffset"] = Slot(Field("63:57"), code=_gfx9_soffset, depends=depends)
    modifiers = fields(offset=Field("52:32", signed=True, only_if=SMEM_HAS_IMMEDIATE), glc="16")
    return declare("SMEM", 8, "1100 00", "25:18", slots, modifiers)


def _gfx9_soffset(word: int) -> int:
    if word & SMEM_HAS_SOFFSET:
        return word >> 57 & 0x7F
    return ABSENT if word & SMEM_HAS_IMMEDIATE else word >> 32 & 0x7F

"""Vector memory encodings: LDS, flat, global, scratch, buffer and tensor."""

from collections.abc import Iterator

from pytest_rocemu.isa.encodings.architectures import (
    GFX11,
    GFX12,
    GFX942,
    GFX1250,
    has_accumulators_everywhere,
)
from pytest_rocemu.isa.encodings.fields import (
    ABSENT,
    NULL_CODE,
    Field,
    Format,
    Slot,
    bit,
    declare,
    fields,
    slot,
)

_SEGMENTS = ("FLAT", "SCRATCH", "GLOBAL")
GFX9_NO_SADDR = 0x7F


def memory_formats(version: int) -> Iterator[Format]:
    yield _lds(version)
    for segment in _SEGMENTS:
        yield _flat(version, segment)
    yield from _buffers(version)
    if version == GFX1250:
        groups = {f"src{n}": slot(f"{71 + 8 * n}:{64 + 8 * n}") for n in range(4)}
        yield declare("TENSOR", 12, "1101 00", "21:14", groups, _gfx12_cache_policy())


def _data(version: int, bits: str, accumulator: int) -> Slot:
    flag = bit(accumulator) if has_accumulators_everywhere(version) else 0
    return Slot(Field(bits), accumulator=flag)


def _gfx12_cache_policy() -> dict[str, Field]:
    return fields(th="54:52", scope="51:50", nv="7")


def _gfx9_cache_policy(version: int, glc: str, slc: str, scc: str) -> dict[str, Field]:
    return (
        fields(sc0=glc, nt=slc, sc1=scc) if version >= GFX942 else fields(glc=glc, slc=slc, scc=scc)
    )


def _lds(version: int) -> Format:
    slots = {
        "vdst": _data(version, "63:56", 25),
        "vaddr": slot("39:32"),
        "data0": _data(version, "47:40", 25),
        "data1": _data(version, "55:48", 25),
    }
    opcode, gds = ("24:17", "16") if version < GFX11 else ("25:18", "17")
    modifiers = fields(offset="15:0", offset0="7:0", offset1="15:8", gds=gds)
    return declare("DS", 8, "1101 10", opcode, slots, modifiers)


def _flat(version: int, segment: str) -> Format:
    code = f"{_SEGMENTS.index(segment):02b}"
    if version >= GFX12:
        slots = {"vdst": slot("39:32"), "vdata": slot("62:55")}
        slots |= _flat_address(segment, "71:64", "6:0", NULL_CODE, vaddr_enable=bit(49))
        offset = Field("95:72", signed=True)
        modifiers = fields(offset=offset, scale_offset="48", **_gfx12_cache_policy())
        return declare(segment, 12, f"1110 11{code}", "21:14", slots, modifiers)
    slots = {"vdst": _data(version, "63:56", 55), "vdata": _data(version, "47:40", 55)}
    offset = Field("12:0", signed=segment != "FLAT")
    if version >= GFX11:
        slots |= _flat_address(segment, "39:32", "54:48", NULL_CODE, vaddr_enable=bit(55))
        modifiers = fields(offset=offset, glc="14", slc="15", dlc="13")
        return declare(segment, 8, f"1101 11xx xxxx xx{code}", "24:18", slots, modifiers)
    vaddr_enable = bit(13) if version >= GFX942 else 0
    slots |= _flat_address(segment, "39:32", "54:48", GFX9_NO_SADDR, vaddr_enable)
    modifiers = fields(offset=offset, **_gfx9_cache_policy(version, "16", "17", "25"), lds="13")
    return declare(segment, 8, f"1101 11xx xxxx xxxx {code}", "24:18", slots, modifiers)


def _flat_address(
    segment: str, vaddr_bits: str, saddr_bits: str, off: int, vaddr_enable: int
) -> dict[str, Slot]:
    saddr = Field(saddr_bits)

    def saddr_code(word: int) -> int:
        code = saddr.read(word)
        return ABSENT if code == off else code

    def vaddr_dwords(word: int) -> int:
        alone = saddr.read(word) == off
        if segment != "SCRATCH":
            return 2 if alone else 1
        return int(bool(word & vaddr_enable) if vaddr_enable else alone)

    depends = saddr.mask | (vaddr_enable if segment == "SCRATCH" else 0)
    return {
        "vaddr": Slot(Field(vaddr_bits), dwords=vaddr_dwords, depends=depends),
        "saddr": Slot(saddr, code=saddr_code),
    }


def _buffer_address(bits: str, modifiers: dict[str, Field]) -> Slot:
    parts = modifiers["idxen"].mask | modifiers["offen"].mask
    return Slot(Field(bits), dwords=lambda word: (word & parts).bit_count(), depends=parts)


def _buffers(version: int) -> Iterator[Format]:
    if version >= GFX12:
        modifiers = fields(idxen="63", offen="62", offset=Field("95:72", signed=True))
        modifiers |= _gfx12_cache_policy() | fields(tfe="22")
        slots = {
            "vdata": slot("39:32"),
            "vaddr": _buffer_address("71:64", modifiers),
            "srsrc": slot("47:41"),
            "soffset": slot("6:0"),
        }
        typed = fields(format="61:55") | modifiers
        yield declare("MTBUF", 12, "1100 01xx xx10 00", "17:14", slots, typed)
        yield declare("MUBUF", 12, "1100 01", "21:14", slots, modifiers | fields(format="61:55"))
        return
    if version >= GFX11:
        addressing = fields(idxen="55", offen="54", offset="11:0")
        typed = untyped = fields(glc="14", slc="12", dlc="13", tfe="53")
    else:
        addressing = fields(idxen="13", offen="12", offset="11:0")
        untyped = _gfx9_cache_policy(version, "14", "17", "15") | fields(lds="16", tfe="55")
        typed = _gfx9_cache_policy(version, "14", "54", "53") | fields(tfe="55")
    srsrc = Field("52:48")
    slots = {
        "vdata": _data(version, "47:40", 55),
        "vaddr": _buffer_address("39:32", addressing),
        "srsrc": Slot(srsrc, code=lambda word: 4 * srsrc.read(word)),
        "soffset": slot("63:56"),
    }
    opcode = "25:18" if version >= GFX11 else "24:18"
    yield declare("MUBUF", 8, "1110 00", opcode, slots, addressing | untyped)
    yield declare(
        "MTBUF", 8, "1110 10", "18:15", slots, fields(format="25:19") | addressing | typed
    )

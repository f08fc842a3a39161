"""Vector ALU encodings: plain, packed, matrix and dual issue, with their extensions."""

from collections.abc import Iterator, Mapping
from functools import reduce
from operator import or_

from pytest_rocemu.isa.encodings.architectures import (
    GFX11,
    GFX90A,
    GFX950,
    GFX1250,
    has_accumulators_everywhere,
)
from pytest_rocemu.isa.encodings.fields import (
    DPP8_CODES,
    DPP_CODE,
    SDWA_CODE,
    Field,
    Format,
    Slot,
    bit,
    declare,
    fields,
    slot,
)
from pytest_rocemu.isa.instruction import VCC

# A lane's share of a 16x128 matrix, by the format of its elements: fp8, bf8, fp6, bf6, fp4.
_WAVE64_MATRIX_DWORDS = (8, 8, 6, 6, 4)
_MATRIX_FORMATS = range(len(_WAVE64_MATRIX_DWORDS))


def vector_formats(version: int) -> Iterator[Format]:
    vdst, src0, src1 = slot("24:17"), slot("8:0"), slot("16:9")
    for name, prefix, opcode, slots in (
        ("VOP1", "0111 111", "16:9", {"vdst": vdst, "src0": src0}),
        ("VOPC", "0111 110", "24:17", {"src0": src0, "src1": src1}),
        ("VOP2", "0", "30:25", {"vdst": vdst, "src0": src0, "src1": src1}),
    ):
        yield _with_extensions(declare(name, 4, prefix, opcode, slots), version)
    if version == GFX950:
        yield _scaled_mfma()
    if version == GFX1250:
        yield _scaled_wmma("VOP3P_SCALE", "0011 0101")
        yield _scaled_wmma("VOP3P_SCALE16", "0011 1010")
        yield _dual_issue3()
    if version < GFX11:
        yield _vop3p_gfx9(version)
        yield _vop3("1101 00")
    else:
        yield _with_extensions(_vop3p_gfx11(), version)
        yield _with_extensions(_vop3("1101 01"), version)
        yield _dual_issue()


def _three_sources(at: int = 0) -> dict[str, Slot]:
    """The operands of VOP3 and VOP3P, in an instruction that starts at bit `at`."""
    slots = {"vdst": Slot(Field(f"{at + 7}:{at}"), half=bit(at + 14))}
    for index in range(3):
        low, neg = at + 32 + 9 * index, bit(at + 61 + index)
        slots[f"src{index}"] = Slot(
            Field(f"{low + 8}:{low}"), neg, bit(at + 8 + index), neg, bit(at + 11 + index)
        )
    return slots


def _vop3(prefix: str) -> Format:
    modifiers = fields(
        bitop3="63:61 10:8 60:59",
        op_sel="14:11",
        byte_sel="14:13",
        source_byte_sel="12 11",
        scale_sel="14:11",
        bound_ctrl="12",
        fi="11",
        clamp="15",
        omod="60:59",
    )
    slots = _three_sources() | {"sdst": slot("14:8")}
    return declare("VOP3", 8, prefix, "25:16", slots, modifiers)


def _sized_by_format(operand: Slot, format: Field, waves: int = 1) -> Slot:
    def dwords(word: int) -> int:
        code = format.read(word)
        return waves * _WAVE64_MATRIX_DWORDS[code] if code in _MATRIX_FORMATS else -1

    return operand._replace(dwords=dwords, depends=format.mask)


def _mfma_operands(version: int, cbsz: Field, blgp: Field, at: int = 0) -> dict[str, Slot]:
    slots = _three_sources(at)
    result = bit(at + 15) if has_accumulators_everywhere(version) else 0
    return {
        "vdst": slots["vdst"]._replace(accumulator=result),
        "src0": _sized_by_format(slots["src0"]._replace(accumulator=bit(at + 59)), cbsz),
        "src1": _sized_by_format(slots["src1"]._replace(accumulator=bit(at + 60)), blgp),
        "src2": slots["src2"]._replace(accumulator=result),
    }


def _wmma_operands(modifiers: Mapping[str, Field], at: int = 0) -> dict[str, Slot]:
    slots = _three_sources(at)
    return slots | {
        "src0": _sized_by_format(slots["src0"], modifiers["matrix_a_fmt"], waves=2),
        "src1": _sized_by_format(slots["src1"], modifiers["matrix_b_fmt"], waves=2),
    }


def _vop3p_gfx9(version: int) -> Format:
    modifiers = fields(
        op_sel="13:11",
        op_sel_hi="60:59 14",
        neg_lo="63:61",
        neg_hi="10:8",
        clamp="15",
        cbsz="10:8",
        abid="14:11",
        blgp="63:61",
        neg="63:61",
    )
    slots = _mfma_operands(version, modifiers["cbsz"], modifiers["blgp"])
    format = declare("VOP3P", 8, "1101 0011 1", "22:16", slots, modifiers)
    return format._replace(always={"op_sel_hi"})


def _vop3p_gfx11() -> Format:
    modifiers = fields(
        op_sel="13:11",
        op_sel_hi="60:59 14",
        index_key="12:11",
        matrix_a_fmt="13:11",
        matrix_b_fmt="60:59 14",
        **_scale_modifiers(),
        neg_lo="63:61",
        neg_hi="10:8",
        clamp="15",
    )
    format = declare("VOP3P", 8, "1100 1100", "23:16", _wmma_operands(modifiers), modifiers)
    return format._replace(always={"op_sel_hi"})


def _scale_modifiers() -> dict[str, Field]:
    return fields(
        matrix_a_scale="11",
        matrix_b_scale="59",
        matrix_a_scale_fmt=Field("62:61", valid=range(3)),
        matrix_b_scale_fmt=Field("9:8", valid=range(3)),
        matrix_a_reuse="13",
        matrix_b_reuse="14",
    )


def _scaled(format: Format, second_prefix: str) -> Format:
    """Two VOP3P words that are one instruction: the first gives scales to the second."""
    second = declare("", 8, second_prefix, "")
    return format._replace(
        encoding="VOP3P",
        mask=format.mask | second.mask << 64,
        match=format.match | second.match << 64,
        slots={**format.slots, "src3": slot("40:32"), "src4": slot("49:41")},
        idle=Field("58:50").mask,
    )


def _scaled_mfma() -> Format:
    modifiers = fields(op_sel="13:11", op_sel_hi="60:59 14", cbsz="74:72", blgp="127:125")
    slots = _mfma_operands(GFX950, modifiers["cbsz"], modifiers["blgp"], at=64)
    format = declare("VOP3P_SCALE", 16, "1101 0011 1010 1100", "86:80", slots, modifiers)
    return _scaled(format._replace(always={"op_sel_hi"}), "1101 0011 1")


def _scaled_wmma(name: str, prefix_opcode: str) -> Format:
    modifiers = fields(
        matrix_a_fmt="77:75",
        matrix_b_fmt="124:123 78",
        **_scale_modifiers(),
        neg_lo="127:125",
        neg_hi="74:72",
    )
    slots = _wmma_operands(modifiers, at=64)
    format = declare(name, 16, "1100 1100" + prefix_opcode, "87:80", slots, modifiers)
    return _scaled(format, "1100 1100")


def _pair(x: Format, y: Format) -> Format:
    def own_bits(half: Format) -> int:
        masks = [field.mask for field in (half.opcode, *half.modifiers.values())]
        masks += [operand.field.mask | operand.neg for operand in half.slots.values()]
        return reduce(or_, masks)

    return x._replace(foreign=own_bits(y), partner=y._replace(foreign=own_bits(x)))


def _dual_issue() -> Format:
    # The two results are in registers of opposite parity, so Y's leaves its lowest bit out.
    vdst_y = Slot(
        Field("55:49"), code=lambda word: word >> 48 & 0xFE | ~word >> 56 & 1, depends=bit(56)
    )
    x = {"vdst": slot("63:56"), "src0": slot("8:0"), "src1": slot("16:9")}
    y = {"vdst": vdst_y, "src0": slot("40:32"), "src1": slot("48:41")}
    return _pair(
        declare("VOPD_X", 8, "1100 10", "25:22", x, encoding="VOPD"),
        declare("VOPD_Y", 8, "1100 10", "21:17", y, encoding="VOPD"),
    )


def _dual_issue3() -> Format:
    def operands(vdst: str, sources: tuple[str, ...], first_neg: int) -> dict[str, Slot]:
        return {"vdst": slot(vdst)} | {
            f"src{index}": Slot(Field(bits), neg=bit(first_neg + index))
            for index, bits in enumerate(sources)
        }

    x = operands("71:64", ("8:0", "55:48", "63:56"), first_neg=41)
    y = operands("95:88", ("40:32", "79:72", "87:80"), first_neg=44)
    return _pair(
        declare("VOPD3_X", 12, "1100 1111", "23:18", x, encoding="VOPD"),
        declare("VOPD3_Y", 12, "1100 1111", "17:12", y, fields(bitop3="87:80"), "VOPD"),
    )


def _with_extensions(base: Format, version: int) -> Format:
    extensions = {DPP_CODE: _dpp16(base, version)}
    if version < GFX11:
        extensions[SDWA_CODE] = _sdwa(base)
    else:
        extensions |= dict.fromkeys(DPP8_CODES, _dpp8(base))
    return base._replace(escape=base.slots["src0"].field, extensions=extensions)


def _extend(
    base: Format, suffix: str, modifiers: Mapping[str, Field], always: set[str]
) -> tuple[Format, dict[str, Slot]]:
    """`base` with one more dword, which starts with the real src0; also its slots, to amend."""
    at, src0 = 8 * base.size, base.slots["src0"]
    slots = {**base.slots, "src0": src0._replace(field=Field(f"{at + 7}:{at}"))}
    kept = {name: field for name, field in base.modifiers.items() if name not in modifiers}
    format = base._replace(
        name=f"{base.name}.{suffix}",
        size=base.size + 4,
        slots=slots,
        modifiers={**kept, **modifiers},
        always=always | {name for name in kept if name in base.always},
        foreign=src0.field.mask,
    )
    return format, slots


def _dpp_controls(version: int) -> set[int]:
    quad_permutes_and_mirrors = {*range(0x100), 0x140, 0x141}
    row_shifts = {start + count for start in (0x100, 0x110, 0x120) for count in range(1, 16)}
    if version >= GFX11:
        others = {*range(0x150, 0x170)}  # row_share, row_xmask
    else:
        others = {0x130, 0x134, 0x138, 0x13C, 0x142, 0x143}  # wave shifts, row_bcast
        others |= {*range(0x150, 0x160)} if version >= GFX90A else set()  # row_newbcast
    return quad_permutes_and_mirrors | row_shifts | others


def _dpp16(base: Format, version: int) -> Format:
    at = 8 * base.size
    modifiers = fields(
        dpp_ctrl=Field(f"{at + 16}:{at + 8}", valid=_dpp_controls(version)),
        row_mask=f"{at + 31}:{at + 28}",
        bank_mask=f"{at + 27}:{at + 24}",
        bound_ctrl=f"{at + 19}",
        fi=f"{at + 18}",
    )
    format, slots = _extend(base, "dpp", modifiers, {"dpp_ctrl", "row_mask", "bank_mask"})
    if base.size == 4:  # the longer encodings have neg and abs of their own
        for name, neg in (("src0", bit(52)), ("src1", bit(54))):
            if name in slots:
                slots[name] = slots[name]._replace(neg=neg, sext=neg, abs=neg << 1)
    return format


def _dpp8(base: Format) -> Format:
    at = 8 * base.size
    tells_the_codes_apart = 1 if base.size == 4 else 33
    modifiers = fields(dpp8=f"{at + 31}:{at + 8}", fi=f"{tells_the_codes_apart}")
    return _extend(base, "dpp8", modifiers, {"dpp8"})[0]


def _sdwa(base: Format) -> Format:
    modifiers = fields(
        sdwa="3",  # a bit of the escape code, so always set
        clamp="45",
        omod="47:46",
        dst_sel=Field("42:40", valid=range(7)),
        dst_unused=Field("44:43", valid=range(3)),
        src0_sel=Field("50:48", valid=range(7)),
        src1_sel=Field("58:56", valid=range(7)),
    )
    format, slots = _extend(base, "sdwa", modifiers, set(modifiers) - {"clamp", "omod"})
    for name, at in (("src0", 51), ("src1", 59)):
        if name in slots:
            sext, neg, absolute, scalar = (bit(at + n) for n in (0, 1, 2, 4))
            slots[name] = Slot(slots[name].field, neg, absolute, sext, scalar=scalar)
    if base.name == "VOPC":
        slots["sdst"] = Slot(Field("46:40"), code=_sdwa_compare_result, depends=bit(47))
    return format


def _sdwa_compare_result(word: int) -> int:
    return word >> 40 & 0x7F if word & bit(47) else VCC

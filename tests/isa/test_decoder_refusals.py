"""What is no valid compute instruction is refused, with the reason."""

import random
from contextlib import suppress
from functools import reduce
from operator import or_

import pytest

from pytest_rocemu.errors import RocemuError
from pytest_rocemu.isa.decoder import DecodeError, Decoder
from pytest_rocemu.isa.disassembly import disassemble
from pytest_rocemu.isa.encodings.architectures import ARCHITECTURES, wave_sizes
from pytest_rocemu.isa.opcodes import opcodes
from tests.support.llvm import assemble_lines, disassembler
from tests.support.random_instructions import MODES, forms_of, valid_samples


def words(*dwords):
    return b"".join(dword.to_bytes(4, "little") for dword in dwords)


def may_be_idle(format):
    """Bits that mean nothing to some opcodes: absent operands, and what LLVM fills in for them."""
    masks = [slot.field.mask | slot.depends for slot in format.slots.values()]
    masks += [format.modifiers[k].mask for k in ("op_sel_hi", "format") if k in format.modifiers]
    masks += [field.mask for field in format.modifiers.values() if field.only_if]
    return reduce(or_, masks, format.foreign | format.idle)


@pytest.mark.parametrize("arch", ARCHITECTURES)
def test_no_modifier_bit_goes_unreported(arch):
    wave_size = wave_sizes(arch)[0]
    decoder, rng = Decoder(arch, wave_size), random.Random(arch)
    silent = []
    # clang sets cache bits that gfx90a's buffer_wbl2 lacks.
    forms = {str(form): form for name, form in forms_of(arch, wave_size) if name != "buffer_wbl2"}
    for line, form in forms.items():
        ((code, instruction),) = valid_samples(decoder, form, rng, 1)
        word, format = int.from_bytes(code, "little"), form.format
        skipped = may_be_idle(format) | format.mask | format.opcode.mask
        if instruction.name.startswith("v_wmma_") and arch != "gfx1250":  # as captured
            skipped |= sum(format.modifiers[n].mask for n in ("op_sel", "op_sel_hi", "clamp"))
        for position in range(8 * format.size):
            if not skipped >> position & 1:
                with suppress(DecodeError):
                    flipped = (word ^ 1 << position).to_bytes(len(code), "little")
                    if decoder.decode(flipped) == instruction:
                        silent.append((line, position))
    assert silent == []


@pytest.mark.parametrize(("arch", "wave_size"), MODES)
def test_random_bytes_decode_or_are_refused(arch, wave_size):
    decoder, llvm = Decoder(arch, wave_size), disassembler(arch, wave_size)
    rng = random.Random(f"{arch} {wave_size}")
    decoded = 0
    for _ in range(4000):
        sparse = rng.getrandbits(160) & (rng.getrandbits(160) | 0xFFFF0000)
        code = sparse.to_bytes(20, "little")[: rng.choice((20, 20, rng.randrange(20)))]
        with suppress(DecodeError):
            instruction = decoder.decode(code)
            text, size = llvm(code)
            if text:  # LLVM refuses a value in the field of an operand that is not there.
                assert disassemble(instruction, arch, wave_size).split()[0] == text.split()[0]
                assert instruction.size == size
                decoded += 1
    assert 400 < decoded < 3600


@pytest.mark.parametrize(
    ("arch", "text"),
    [
        ("gfx908", "image_load v[0:3], v4, s[0:7] dmask:0xf"),
        ("gfx908", "exp mrt0 v0, v1, v2, v3"),
        ("gfx908", "v_interp_p1_f32 v0, v1, attr0.x"),
        ("gfx908", "v_interp_p2_f16 v0, v1, attr0.x, v2"),
        ("gfx1100", "image_bvh_intersect_ray v[4:7], v[9:19], s[4:7]"),
        ("gfx1100", "lds_param_load v1, attr0.x"),
        ("gfx1151", "v_interp_p10_f32 v0, v1, v2, v3"),
        ("gfx1201", "image_sample v0, v1, s[0:7], s[8:11] dmask:0x1 dim:SQ_RSRC_IMG_1D"),
        ("gfx1201", "ds_bvh_stack_push4_pop1_rtn_b32 v1, v0, v2, v[4:7]"),
        ("gfx1201", "export pos0 v0, v1, v2, v3"),
    ],
)
def test_graphics_is_refused_by_name(arch, text):
    wave_size, name = wave_sizes(arch)[0], text.split()[0]
    (code,) = assemble_lines(arch, wave_size, [text])
    with pytest.raises(DecodeError, match=f"{name} is a graphics instruction"):
        Decoder(arch, wave_size).decode(code)
    assert name in {opcode.name for opcode in opcodes(arch) if opcode.graphics}


@pytest.mark.parametrize(
    ("arch", "text"),
    [
        ("gfx950", "v_add_f32 v0, 0x1234, v1"),
        ("gfx950", "global_load_dword v0, v[2:3], off"),
        ("gfx950", "v_mov_b32_dpp v0, v1 row_mirror"),
        ("gfx1201", "v_fma_f32_e64_dpp v0, v1, v2, v3 row_mirror"),
        ("gfx1201", "v_dual_mov_b32 v0, v1 :: v_dual_mov_b32 v1, 0x1234"),
        ("gfx1250", "s_mov_b64 s[0:1], 0x123456789"),
    ],
)
def test_every_truncation_is_refused(arch, text):
    decoder = Decoder(arch, wave_sizes(arch)[0])
    (code,) = assemble_lines(arch, decoder.wave_size, [text])
    assert decoder.decode(bytes(4) + code, 4).size == len(code)
    for size in range(len(code)):
        with pytest.raises(DecodeError, match=r"no whole instruction|code ends"):
            decoder.decode(bytes(4) + code[:size], 4)


@pytest.mark.parametrize(
    ("arch", "wave_size", "dwords", "reason"),
    [
        ("gfx950", 64, (0xFFFFFFFF,), "ffffffff for gfx950: no encoding"),
        ("gfx950", 64, (0xBFFF0000,), "SOPP has no opcode 127"),
        ("gfx950", 64, (0xD1418000, 0x101), "v_mov_b32 has no modifier or operand in bit 15"),
        ("gfx950", 64, (0xD1010000, 0xFF, 1), "in v_add_f32, src0 cannot be a literal"),
        ("gfx950", 64, (0xD2800001, 0x20100), "vdst must start at an even register"),
        ("gfx908", 64, (0xD28000FF, 0x20100), "vdst runs past the last vector register"),
        ("gfx950", 64, (0xBE800101,), "src0 is a misaligned tuple"),
        ("gfx950", 64, (0x7E0002E5,), "reserved source code 229"),
        ("gfx950", 64, (0x7E0002F9, 0x700), "has no dst_sel of 0x7"),
        ("gfx1100", 32, (0x7E0002FA, 0x13000), "has no dpp_ctrl of 0x130"),
        ("gfx1201", 32, (0xCC505000, 0x1C420908), "v_swmmac_f32_16x16x32_f16 has no .* bit 12"),
        ("gfx1100", 64, (0xCA100101, 0x102), "dual issue needs wave32"),
    ],
)
def test_the_reason_is_given(arch, wave_size, dwords, reason):
    with pytest.raises(DecodeError, match=reason):
        Decoder(arch, wave_size).decode(words(*dwords))


def test_unknown_architectures_and_wave_sizes_are_refused():
    with pytest.raises(RocemuError, match=r"gfx803.*gfx908"):
        Decoder("gfx803", 64)
    with pytest.raises(RocemuError, match="gfx950 has no wave32"):
        Decoder("gfx950", 32)

"""Random instructions of a given form, most of them valid."""

from contextlib import suppress
from functools import reduce
from operator import or_

from pytest_rocemu.isa.decoder import DecodeError
from pytest_rocemu.isa.encodings.architectures import ARCHITECTURES, wave_sizes
from pytest_rocemu.isa.forms import VARIES
from pytest_rocemu.isa.opcodes import opcodes
from pytest_rocemu.isa.operands import slot_of
from tools.opcode_tables.seeds import escape_bits

MODES = [(arch, wave_size) for arch in ARCHITECTURES for wave_size in wave_sizes(arch)]
# Literals that are inline constants of some type, or that look like one in some of their bits.
TELLING_LITERALS = (
    *(0, 1, 64, 65, 0xFFF0, 0xFFFF, 0x10001, 0xFFFFFFEF, 0xFFFFFFF0, 0x80000000),
    *(0x3118, 0x3C00, 0x3E22, 0x3F80, 0x3E22F983, 0x3F800000, 0x3FF00000, 0x3C003C00),
    *(0x3FF0000000000000, 0x1234567800000000, 0x3FC45F306DC9C882, 0xFFFFFFFFFFFFFFFF),
)


def random_code(arch, form, rng):
    """The bytes of an instruction, and after them enough for any literal."""
    format = form.format
    word = form.word | escape_bits(arch, format)
    for shape in form.operands:
        slot = slot_of(format, shape)
        word = slot.field.write(word, _operand_code(shape, rng))
        flags = {"n": slot.neg, "a": slot.abs, "x": slot.sext, "h": slot.half}
        optional = [flags.get(flag, 0) for flag in shape.flags] + [slot.scalar]
        optional += [slot.accumulator] * ("va" in shape.classes)
        for bit in optional:
            word |= bit * (rng.random() < 0.3)
        if slot.code or shape.dwords == VARIES:
            word |= rng.getrandbits(128) & rng.getrandbits(128) & slot.depends & ~_fields(format)
    for modifier in form.modifiers + form.ignored:
        if modifier.name in ("sdwa", "fi") and format.name.endswith(("sdwa", "dpp8")):
            continue
        if rng.random() < 0.6:
            value = rng.choice(tuple(modifier.field.valid or [rng.getrandbits(24)]))
            mask = modifier.field.place(modifier.varying)
            word = word & ~mask | modifier.field.place(value) & mask
    if format.name.endswith("dpp8") and rng.random() < 0.5:
        word += format.foreign & -format.foreign  # the next escape code is that with fi
    literal = rng.choice(TELLING_LITERALS) if rng.random() < 0.6 else rng.getrandbits(64)
    return (word | literal << 8 * format.size).to_bytes(format.size + 8, "little")


def _fields(format):
    return reduce(or_, (slot.field.mask for slot in format.slots.values()))


def _operand_code(shape, rng):
    if shape.classes == "#":
        return rng.getrandbits(rng.choice((3, 8, 16)))
    kind = rng.choice(shape.classes)
    if kind in "va":
        return 256 + (rng.randrange(256) if shape.dwords == 1 else rng.randrange(0, 224, 2))
    if kind == "i":
        return rng.choice((rng.randrange(128, 209), rng.randrange(240, 249)))
    if kind == "l":
        return 254 if rng.random() < 0.2 else 255
    if rng.random() < 0.3:  # registers with names, and other sources
        return rng.choice((*range(100, 128), 106, 124, 126, *range(230, 240), *range(251, 254)))
    return rng.randrange(0, 88, min(shape.dwords, 4) if shape.dwords != 3 else 4)


def valid_samples(decoder, form, rng, count):
    """`count` random instructions of a form that the decoder takes, each with its bytes."""
    samples = []
    for _ in range(200 * count):
        code = random_code(decoder.arch, form, rng)
        with suppress(DecodeError):
            samples.append((code, decoder.decode(code)))
        if len(samples) == count:
            return samples
    raise AssertionError(f"{decoder.arch} refuses nearly all of opcode {form.number} in {form}")


def forms_of(arch, wave_size):
    """Every form of every compute opcode, after its name."""
    return [
        (opcode.name, form)
        for opcode in opcodes(arch)
        for form in opcode.forms
        if wave_size == 32 or form.encoding != "VOPD"
    ]


def with_flipped_bits(code, count, rng):
    word = int.from_bytes(code, "little")
    for _ in range(count):
        word ^= 1 << rng.randrange(8 * len(code))
    return word.to_bytes(len(code), "little")

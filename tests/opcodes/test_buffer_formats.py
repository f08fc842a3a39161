"""Formatted buffer accesses. LLVM's names for the formats say what the model converts."""

import re
from fractions import Fraction
from typing import NamedTuple

import numpy as np
import pytest

from pytest_rocemu import KernelFault
from tests.support.memory_cases import RESOURCE, Case, check, descriptor, random_for, vgprs
from tests.support.opcode_matrix import on_machines, opcodes_matching

INTEGERS = ("UNORM", "SNORM", "USCALED", "SSCALED", "UINT", "SINT")
LAYOUTS = {
    **dict.fromkeys(("8", "8_8", "8_8_8_8", "2_10_10_10"), INTEGERS),
    **dict.fromkeys(("16", "16_16", "16_16_16_16"), (*INTEGERS, "FLOAT")),
    **dict.fromkeys(("32", "32_32", "32_32_32", "32_32_32_32"), ("UINT", "SINT", "FLOAT")),
    **dict.fromkeys(("10_11_11", "11_11_10"), ("FLOAT",)),
    "10_10_10_2": ("UNORM", "SNORM", "UINT", "SINT"),
}
# The descriptor's format bits on GFX9 and on RDNA, from LLVM's SIDefines.h.
IN_DESCRIPTOR = {
    ("8_8_8_8", "UNORM"): (10 << 3 | 0, 42),
    ("16_16", "SINT"): (5 << 3 | 5, 28),
    ("32_32_32", "FLOAT"): (13 << 3 | 7, 60),
}
EDGES = [0.0, -0.0, 0.3, -0.3, 0.5, 1.0, -1.0, 1.0009, 2.7, -3.6, 200.5, -200.5, 65519.0, 7e4, -7e4]
EDGES += [3e-6, 1e-40, np.inf, -np.inf, np.nan]
LIMIT = 24 * 16 + 4  # one lane's element is cut by it


def single(bits):
    return float(np.uint32(bits).view(np.float32))


def half(bits):
    return float(np.uint16(bits).view(np.float16))


def bits_of(x, has_halves):
    with np.errstate(over="ignore"):
        return int(np.float16(x).view(np.uint16) if has_halves else np.float32(x).view(np.uint32))


def truncated_half(x):
    """An f16's bits count its magnitudes in order."""
    nearest = bits_of(x, True) & 0xFE00 if np.isnan(x) else bits_of(x, True)
    return nearest - (abs(half(nearest)) > abs(x))


def unsigned_float(x, width):
    """The nearest of all the format's finite values, with ties to even."""
    shift = 15 - width
    if np.isnan(x) or x == np.inf:
        return (0x7C00 if x > 0 else 0x7E00) >> shift
    values = (np.arange(0x7C00 >> shift, dtype=np.uint16) << shift).view(np.float16)
    errors = abs(values.astype(float) - max(x, 0))
    return min(np.flatnonzero(errors == errors.min()).tolist(), key=lambda code: code % 2)


class Format(NamedTuple):
    layout: str
    number: str

    @property
    def widths(self):
        return [int(width) for width in self.layout.split("_")][::-1]

    def range(self, width):
        return (
            (-(2 ** (width - 1)), 2 ** (width - 1) - 1)
            if self.number[0] == "S"
            else (0, 2**width - 1)
        )

    def load(self, bits, width, has_halves):
        if self.number == "FLOAT" and width == 32:
            return truncated_half(single(bits)) if has_halves else bits
        if self.number == "FLOAT":
            bits <<= max(15 - width, 0)
            is_nan = np.isnan(half(bits))
            return bits if has_halves else bits_of(half(bits), False) | is_nan << 22
        highest = self.range(width)[1]
        value = bits - 2**width if bits > highest else bits
        if "INT" in self.number:
            return value % 2**32
        return bits_of(max(value / highest, -1) if "NORM" in self.number else value, has_halves)

    def store(self, bits, width, has_halves, is_rdna):
        lowest, highest = self.range(width)
        if "INT" in self.number:
            size = 16 if has_halves else 32
            value = bits - 2**size * (bits >> size - 1) if lowest else bits
            return min(max(value, lowest), highest) if is_rdna else value
        x = half(bits) if has_halves else single(bits)
        if self.number == "FLOAT" and width == 32:
            return bits_of(x, False)
        if self.number == "FLOAT" and width == 16:
            return truncated_half(x) if is_rdna else bits_of(x, True)
        if self.number == "FLOAT":
            return unsigned_float(x, width)
        if "NORM" in self.number or is_rdna:
            return round(Fraction(np.clip(np.nan_to_num(x), -bool(lowest), 1)) * highest)
        return int(np.clip(np.nan_to_num(x), lowest, highest))


def formatted(machine, name, format, selectors="XYZW"):
    is_rdna, has_halves, is_typed = machine.generation > 9, "d16" in name, name[0] == "t"
    count, widths = len(name.rpartition("_")[2]), format.widths
    size, starts = sum(widths) // 8, np.cumsum([0, *widths]).tolist()
    unit, first = np.uint16 if has_halves else np.uint32, int("_hi" in name)
    random = random_for(name, format)
    data = np.array([bits_of(x, has_halves) for x in EDGES] + [1, 300, 0x8001], unit)
    data = random.choice(data, (machine.lanes, 16 // data.itemsize)).view(np.uint32)

    def load(element, registers):
        channels = [
            format.load(element >> start & 2**width - 1, width, has_halves)
            for start, width in zip(starts, widths, strict=False)
        ]
        channels += channels * 3 if is_rdna and not is_typed else [0] * 3
        sources = dict(zip("XYZW", channels, strict=False))
        sources |= {"0": 0, "1": 1 if "INT" in format.number else bits_of(1, has_halves)}
        if has_halves and not is_rdna:  # error correction clears the other half
            registers[: count + count % 2] = 0
        values = [sources[selector] for selector in selectors[:count]]
        registers[first : first + count] = np.array(values).astype(unit)

    def store(registers):
        values = registers[first : first + count].tolist()
        values += [values[0] if machine.generation == 12 else 0] * 3
        fields = zip(values, widths, starts, strict=False)
        return sum(format.store(x, n, has_halves, is_rdna) % 2**n << at for x, n, at in fields)

    def expect(state):
        for lane in state.active:
            cell = state.memory[16 * lane :][:size]
            cell = cell if 16 * lane + size <= LIMIT else np.zeros(size, np.uint8)
            registers = state.register(lane, 4, 16).view(unit)
            if "load" in name:
                load(int.from_bytes(cell.tobytes(), "little"), registers)
            else:
                cell[:] = list(store(registers).to_bytes(size, "little"))

    flags, text = None, f"BUF_DATA_FORMAT_{format.layout},BUF_NUM_FORMAT_{format.number}"
    if is_rdna:
        text = f"BUF_FMT_{format.layout}_{format.number}"
    if not is_typed:
        flags = sum("01..XYZW".index(each) << 3 * n for n, each in enumerate(selectors))
        flags |= IN_DESCRIPTOR[format][is_rdna] << 12 | is_rdna * 3 << 28
    operands = f"{vgprs(4, count * np.dtype(unit).itemsize)}, v0, {RESOURCE}, s0"
    return Case(
        f"{name} {operands}{f' format:[{text}]' * is_typed} offen",
        expect,
        v={0: np.arange(machine.lanes, dtype=np.uint32) * 16} | dict(enumerate(data.T.copy(), 4)),
        s=lambda base: dict(enumerate(descriptor(machine, base, LIMIT, flags=flags), 12)) | {0: 0},
    )


FORMATTED_MACHINES = "gfx9|gfx11|gfx1201"


@on_machines(FORMATTED_MACHINES, presubmit=["gfx1100-wave32"])
def test_every_format(machine):
    names = opcodes_matching(machine, r"tbuffer_\w+_xyzw")
    formats = [Format(layout, each) for layout, numbers in LAYOUTS.items() for each in numbers]
    check(machine, [formatted(machine, name, format) for name in names for format in formats])


@on_machines(FORMATTED_MACHINES, presubmit=())
def test_every_opcode(machine):
    cases = []
    for name in opcodes_matching(machine, r"t?buffer_\w+format\w+"):
        orders = ("XYZW", "Z1X0") if re.match("buffer_load", name) else ("XYZW",)
        cases += [formatted(machine, name, Format(*f), o) for f in IN_DESCRIPTOR for o in orders]
    check(machine, cases)


@on_machines("gfx1100", presubmit=["gfx1100-wave32"])
def test_a_store_that_reorders_channels_is_refused(machine):
    with pytest.raises(KernelFault, match="unsupported format or channel order"):
        check(
            machine, [formatted(machine, "buffer_store_format_x", Format("16_16", "SINT"), "YX00")]
        )

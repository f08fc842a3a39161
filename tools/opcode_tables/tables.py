"""Probes every opcode number of a family, and lays the findings out as a table."""

import re
from collections import defaultdict
from collections.abc import Iterator

from pytest_rocemu.isa.encodings import base_formats, formats
from pytest_rocemu.isa.encodings.architectures import ARCHITECTURES, family_of
from pytest_rocemu.isa.encodings.fields import Format
from pytest_rocemu.isa.opcodes import numbering
from tools.opcode_tables.listing import Lister
from tools.opcode_tables.probe import probe_forms
from tools.opcode_tables.seeds import seeds

FAMILIES = tuple(dict.fromkeys(map(family_of, ARCHITECTURES)))
_HEADER = "# Version 1. Written by `python -m tools.opcode_tables`; opcodes.py explains the layout."
_GRAPHICS = re.compile(
    r"image_|exp$|export$|v_interp_|l?ds_(param|direct)_load|ds_bvh_|ds_(add|sub)_gs_reg"
)

Row = tuple[str, tuple[str, ...], tuple[str, ...]]  # name, numbers, the lines of its forms


def generate(family: str) -> str:
    holders: dict[Row, list[str]] = defaultdict(list)
    for arch in ARCHITECTURES:
        if family_of(arch) == family:
            for row in _rows(arch):
                holders[row].append(arch)
    blocks: dict[tuple[str, ...], list[str]] = defaultdict(list)
    for (name, numbers, lines), architectures in holders.items():
        blocks[f"[{' '.join(architectures)}]", *lines].append(f"  {name} {' '.join(numbers)}")
    texts = ["\n".join((*head, *members)) for head, members in blocks.items()]
    return "\n\n".join((_HEADER, *texts)) + "\n"


def _rows(arch: str) -> Iterator[Row]:
    numbers: dict[str, dict[str, None]] = defaultdict(dict)
    lines: dict[str, dict[str, None]] = defaultdict(dict)
    for format in formats(arch).values():
        lister = Lister(arch, format)
        for name, word in _opcodes_of(lister):
            numbers[name][f"{numbering(format.name)}={format.opcode.read(word)}"] = None
            if not _GRAPHICS.match(name):
                lines[name] |= dict.fromkeys(map(str, probe_forms(lister, word)))
    for name, keys in numbers.items():
        yield name, tuple(keys), tuple(lines[name])


def _opcodes_of(lister: Lister) -> Iterator[tuple[str, int]]:
    """The name and one valid word of each opcode of a format."""
    arch, format = lister.arch, lister.format
    for number in range(1 << format.opcode.width):
        for word in seeds(arch, format, number):
            name = lister.name(word)
            # LLVM's disassembler lets gfx908 have the 64-bit DPP that came with gfx90a.
            too_new = arch == "gfx908" and "dpp" in format.name and name.endswith("_f64")
            if too_new or _is_of_an_earlier_format(arch, format, word):
                break
            if _GRAPHICS.match(name) or (name and format.slots and lister(word)):
                yield name, word
                break


def _is_of_an_earlier_format(arch: str, format: Format, word: int) -> bool:
    """The top opcode numbers of some formats are the prefixes of others."""
    first = next(base for base in base_formats(arch) if word & base.mask == base.match)
    return first.mask & ~format.mask != 0

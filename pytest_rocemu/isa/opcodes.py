"""Each architecture's opcodes, from the tables that `python -m tools.opcode_tables` writes.

A table is a list of blocks. A block names the architectures that it holds for, then the forms
that its opcodes share (see `forms.py`), then each opcode with its number in each format:

    [gfx942 gfx950]
    VOP1 _e32 vdst:v1 src0:vsil1
    VOP3 _e64 vdst:v1 src0:vsi1
      v_mov_b32 VOP1=1 VOP3=321

Graphics opcodes are in blocks without forms.
"""

from collections.abc import Sequence
from functools import cache, cached_property
from pathlib import Path

from pytest_rocemu.isa.encodings import formats
from pytest_rocemu.isa.encodings.architectures import family_of
from pytest_rocemu.isa.encodings.fields import Format
from pytest_rocemu.isa.forms import Form

TABLES = Path(__file__).with_name("tables")


def numbering(format_name: str) -> str:
    """The format in whose opcode numbers this one counts: an extension uses those of its base."""
    return format_name.partition(".")[0]


class Opcode:
    """One mnemonic of one architecture. Its forms are parsed when they are first asked for."""

    def __init__(self, arch: str, name: str, numbers: Sequence[str], lines: Sequence[str]) -> None:
        self.arch = arch
        self.name = name
        self.graphics = not lines
        self._numbers = numbers
        self._lines = lines

    def __repr__(self) -> str:
        return f"<{self.name} of {self.arch}>"

    @cached_property
    def forms(self) -> tuple[Form, ...]:
        names = dict.fromkeys(line.partition(" ")[0] for line in self._lines)
        return tuple(form for name in names for form in self.forms_in(formats(self.arch)[name]))

    @property
    def encodings(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(form.encoding for form in self.forms))

    def forms_in(self, format: Format) -> list[Form]:
        key = f"{numbering(format.name)}="
        return [
            Form.parse(format, int(number.removeprefix(key)), line)
            for line in self._lines
            if line.partition(" ")[0] == format.name
            for number in self._numbers
            if number.startswith(key)
        ]


class Table:
    def __init__(self, arch: str) -> None:
        self.by_name: dict[str, Opcode] = {}
        self._by_number: dict[str, Opcode] = {}
        text = (TABLES / f"{family_of(arch)}.txt").read_text()
        for block in text.split("\n\n")[1:]:
            header, _, body = block.partition("\n")
            if arch not in header:
                continue
            lines = body.splitlines()
            forms = [line for line in lines if line[0] != " "]
            for line in lines[len(forms) :]:
                name, *numbers = line.split()
                self.by_name[name] = opcode = Opcode(arch, name, numbers, forms)
                for number in numbers:
                    self._by_number[number] = opcode

    def find(self, format: Format, number: int) -> Opcode | None:
        return self._by_number.get(f"{numbering(format.name)}={number}")


@cache
def table(arch: str) -> Table:
    return Table(arch)


def opcodes(arch: str) -> list[Opcode]:
    """Every opcode that LLVM knows for `arch`, graphics too, by name."""
    return sorted(table(arch).by_name.values(), key=lambda opcode: opcode.name)

"""How expectations are written down.

`op("v_add_f32", "f32 <- f32 f32", add)` is an opcode, and leaves the registers to us. Its signature
lists results and sources in the assembler's order:

    f32, u8x4     an operand of a type in `formats.TYPES`, or a vector of them
    fp8@16        the same, from bit 16 of its register
    f32=0x4049    a constant with these bits
    lane          a lane mask operand, of which the function sees its own lane's bit
    dst           the old value of the first result
    scc, vcc, exec, id     no operands: SCC, the lane's bit of VCC or EXEC, the lane's number

`Case("v_add_f32 v2, -v0, s1", "v2:f32 <- v0:f32 s1:f32", ...)` is any code, with each place named.
`VCC` in it stands for vcc or vcc_lo. Both are left out on targets that lack the opcodes.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

from tests.opcodes.oracle.formats import TYPES, Float, Int, Mode
from tests.support.kernel_text import Machine, register_range

IMPLICIT = {"scc": "scc:u1", "vcc": "vcc:lane", "exec": "exec:lane", "id": "id:u6"}
_PLACE = re.compile(r"(?:([a-z]+)(\d*):)?(\w+?)(?:x(\d+))?(?:@(\d+))?(?:=(\w+))?")
# GFX9 clears the upper half of a 16-bit result's register, except in the opcodes that have op_sel.
# The pseudocode clears it in v_mac, v_madak and v_madmk too, but Mesa's compiler relies on it.
_GFX9_KEEPS_UPPER_HALF = re.compile(
    r"v_(ma(c|d|dak|dmk)_[fiu]16|fma_f16|div_fixup_f16|m(in|ax|ed)3|(add|sub)_i16|fma_mix|bitop3|ashr_pk"
    r"|cvt_(pk|sr|scalef32)_)"
)


class Place(NamedTuple):
    file: str  # "v", "s", "vcc", "exec", "scc" or "id"; empty for a constant
    register: int
    element: Int | Float
    count: int  # 0 for a plain number
    offset: int  # in bits
    is_mask: bool
    constant: int | None

    @property
    def bits(self) -> int:
        return self.element.bits * max(1, self.count)

    @property
    def dwords(self) -> int:
        return 2 if self.is_mask else -(-(self.offset + self.bits) // 32)


def parse_place(text: str) -> Place:
    file, register, kind, count, offset, constant = _PLACE.fullmatch(text).groups()
    return Place(
        file=file or "",
        register=int(register or 0),
        element=TYPES["u1" if kind == "lane" else kind],
        count=int(count or 0),
        offset=int(offset or 0),
        is_mask=kind == "lane",
        constant=constant and int(constant, 0),
    )


def split_signature(signature: str) -> tuple[list[str], list[str]]:
    results, sources = signature.split("<-")
    return results.split(), sources.split()


@dataclass(frozen=True)
class Case:
    code: str
    signature: str
    function: Callable  # of one lane's sources; it returns a tuple if there are several results
    mode: Mode = field(default_factory=Mode)
    mode_set_by_code: bool = False  # otherwise the kernel descriptor sets it
    cleared: str = ""  # places that become zero
    clobbered: str = ""  # places for working; all else must stay as it was
    descriptor: dict = field(default_factory=dict)
    whole_wave: bool = False  # the function takes and returns a list of all lanes' values
    is_second_encoding: bool = False

    @property
    def opcodes(self) -> list[str]:
        mnemonics = re.findall(r"(?:^|\n|:: )(\w+)", self.code)
        return [re.sub("_(e32|e64|sdwa)$", "", mnemonic) for mnemonic in mnemonics]


@dataclass(frozen=True)
class Op:
    names: list[str]
    signature: str
    function: Callable
    modifiers: str
    options: dict

    def case(self, machine: Machine, name: str, suffix: str = "") -> Case:
        file = "s" if name.startswith(("s_", "v_s_")) else "v"
        results, sources = split_signature(self.signature)
        operands, places, free = [], [], {"v": 0, "s": 0}

        def allocate(file: str, dwords: int) -> int:
            first = free[file]
            free[file] += dwords + dwords % 2
            return first

        for token in results + sources:
            if token in IMPLICIT or token == "dst" or ":" in token:
                places.append(places[0] if token == "dst" else IMPLICIT.get(token, token))
            elif token == "lane" and not suffix:
                operands.append(machine.vcc)
                places.append("vcc:lane")
            elif token == "lane":
                first = allocate("s", 2)
                operands.append(machine.mask(first))
                places.append(f"s{first}:lane")
            elif (place := parse_place(token)).constant is not None:
                operands.append(hex(place.constant))
                places.append(token)
            else:
                first = allocate(file, place.dwords)
                operands.append(register_range(file, first, place.dwords))
                places.append(f"{file}{first}:{token}")

        places.insert(len(results), "<-")
        code = f"{name}{suffix} {', '.join(operands)} {self.modifiers}".strip()
        clears = file == "s" or (machine.generation == 9 and not _GFX9_KEEPS_UPPER_HALF.match(name))
        cleared = f"{file}0:u16@16" if clears and parse_place(places[0]).bits == 16 else ""
        return Case(
            code,
            " ".join(places),
            self.function,
            cleared=cleared,
            is_second_encoding=bool(suffix),
            **self.options,
        )


def op(names: str, signature: str, function: Callable, modifiers: str = "", **options) -> Op:
    """`names` are the families' spellings of one operation; `options` are fields of `Case`."""
    return Op(names.split(), signature, function, modifiers, options)


def each(function: Callable) -> Callable:
    """Apply a function to the corresponding elements of vectors."""
    return lambda *vectors: [function(*elements) for elements in zip(*vectors, strict=True)]


def both(function: Callable) -> Callable:
    """Apply a function to two sources, making a vector."""
    return lambda a, b: [function(a), function(b)]


def reverse(function: Callable) -> Callable:
    return lambda a, b, *rest: function(b, a, *rest)


def same(value):
    return value

"""What the end of a load's or a store's mnemonic says about its data."""

import re
from typing import NamedTuple

from pytest_rocemu.engine.emitter import Emitter
from pytest_rocemu.isa.instruction import Operand
from pytest_rocemu.native import SIGNED, u32

_WIDTH = r"[su]?(?:byte|short)|dword(?:x\d+)?|[biu]\d+"
ELEMENT = rf"(?:d16_(?:hi_)?)?(?:{_WIDTH})(?:_d16(?:_hi)?)?"


class Element(NamedTuple):
    """What a lane loads or stores, as the end of the mnemonic describes it."""

    size: int
    signed: bool
    half: int | None  # the half of the register that a d16 access uses

    @classmethod
    def of(cls, mnemonic: str) -> "Element":
        width = re.findall(rf"_({_WIDTH})(?=_|$)", mnemonic)[-1]
        if width.startswith("dword"):
            size = 4 * int(width[6:] or 1)
        else:
            size = 1 if "byte" in width else 2 if "short" in width else int(width[1:]) // 8
        half = int("d16_hi" in mnemonic) if "d16" in mnemonic else None
        return cls(size, width in ("sbyte", "sshort") or width[0] == "i", half)

    def extended(self, bits: u32) -> u32:
        return u32(SIGNED[8 * self.size](bits)) if self.signed else bits


def write_half(code: Emitter, register: Operand, value: u32, half: int, dword: int = 0) -> None:
    """Where registers have error correction, a d16 load clears their other half."""
    shift = 16 * half
    kept = u32(0) if code.machine.has_ecc else code.read(register, dword) & ~(0xFFFF << shift)
    code.write(register, (value & 0xFFFF) << shift | kept, dword)

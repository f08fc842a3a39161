"""Plain loads and stores of VGPRs, in every address space."""

import re
from typing import NamedTuple

from pytest_rocemu.engine import overreads
from pytest_rocemu.engine.emitter import Emitter
from pytest_rocemu.engine.lowering.memory.addressing import (
    Addresses,
    LdsAddresses,
    addresses_of,
    lds_addresses,
    required,
)
from pytest_rocemu.engine.lowering.registry import lowers
from pytest_rocemu.engine.memory.moves import Transfer
from pytest_rocemu.isa.instruction import Instruction, Operand
from pytest_rocemu.native import SIGNED, u32

_WIDTH = r"[su]?(?:byte|short)|dword(?:x\d+)?|[biu]\d+"
_ELEMENT = rf"(?:d16_(?:hi_)?)?(?:{_WIDTH})(?:_d16(?:_hi)?)?"
_SPACE = "(?:global|flat|scratch|buffer|ds)"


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


def load_register(
    addresses: Addresses, register: Operand, element: Element, first: int = 0
) -> None:
    """Load into the dwords of `register` from `first` on."""
    code = addresses.code
    transfer = Transfer(element.size, False, code.wave_size)
    if isinstance(addresses, LdsAddresses):
        addresses.destination = register, first
    if not element.signed and element.half is None:
        addresses.transfer(code.address_of(register, first), transfer)
        return
    loaded = code.rows(1)
    addresses.transfer(loaded, transfer)
    value = element.extended(code.load_lanes(loaded))
    if element.half is not None:
        shift = 16 * element.half
        value = (value & 0xFFFF) << shift | code.read(register) & ~(0xFFFF << shift)
    code.write(register, value)


def store_register(addresses: Addresses, register: Operand, element: Element) -> None:
    code = addresses.code
    data = code.stage(code.read(register) >> 16) if element.half else code.address_of(register)
    addresses.transfer(data, Transfer(element.size, True, code.wave_size))


@lowers(f"{_SPACE}_(load|read)_{_ELEMENT}")
def load(code: Emitter, instruction: Instruction) -> None:
    element = Element.of(instruction.name)
    register = instruction.operand("vdst") or required(instruction, "vdata")
    load_register(addresses_of(code, instruction, element.size), register, element)
    if instruction.encoding == "DS":
        overreads.track_from_here(code, instruction)


@lowers(f"{_SPACE}_(store|write)_{_ELEMENT}")
def store(code: Emitter, instruction: Instruction) -> None:
    element = Element.of(instruction.name)
    register = instruction.operand("data0") or required(instruction, "vdata")
    store_register(addresses_of(code, instruction, element.size), register, element)


def paired_addresses(code: Emitter, instruction: Instruction, size: int) -> list[LdsAddresses]:
    """Of the DS instructions that access two places."""
    unit = size * (64 if re.search("st64|stride64", instruction.name) else 1)
    offsets = [code.number(instruction.modifiers[name], u32) for name in ("offset0", "offset1")]
    return [lds_addresses(code, instruction, offset * unit) for offset in offsets]


@lowers(r"ds_(read2(st64)?|load_2addr(_stride64)?)_b\d+")
def load_pair(code: Emitter, instruction: Instruction) -> None:
    element = Element.of(instruction.name)
    for index, addresses in enumerate(paired_addresses(code, instruction, element.size)):
        load_register(addresses, required(instruction, "vdst"), element, index * element.size // 4)
    overreads.track_from_here(code, instruction)


@lowers(r"ds_(write2(st64)?|store_2addr(_stride64)?)_b\d+")
def store_pair(code: Emitter, instruction: Instruction) -> None:
    element = Element.of(instruction.name)
    for index, addresses in enumerate(paired_addresses(code, instruction, element.size)):
        store_register(addresses, required(instruction, f"data{index}"), element)

"""Plain loads and stores of VGPRs, in every address space."""

from pytest_rocemu.engine import marks
from pytest_rocemu.engine.emitter import M0_OPERAND, Emitter
from pytest_rocemu.engine.lowering.memory.addressing import (
    Addresses,
    LdsAddresses,
    addresses_of,
    required,
)
from pytest_rocemu.engine.lowering.memory.elements import ELEMENT, Element, write_half
from pytest_rocemu.engine.lowering.memory.lds_copies import load_to_lds
from pytest_rocemu.engine.lowering.registry import lowers
from pytest_rocemu.engine.memory.moves import Transfer
from pytest_rocemu.isa.instruction import Instruction, Operand
from pytest_rocemu.native import copy_bytes, fence, trailing_zeros

_SPACE = "(?:global|flat|scratch|buffer|ds)"
_COHERENT = ("glc", "sc1", "scope")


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
    if element.half is None:
        code.write(register, value)
    else:
        write_half(code, register, value, element.half)


def store_register(addresses: Addresses, register: Operand, element: Element) -> None:
    code = addresses.code
    data = code.stage(code.read(register) >> 16) if element.half else code.address_of(register)
    addresses.transfer(data, Transfer(element.size, True, code.wave_size))


@lowers(f"({_SPACE}|cluster)_(load|read)_(monitor_)?{ELEMENT}", "global_load_addtid_b32")
def load(code: Emitter, instruction: Instruction) -> None:
    if "lds" in instruction.modifiers:
        load_to_lds(code, instruction)
        return
    if any(hint in instruction.modifiers for hint in _COHERENT):
        fence()  # it may be sequentially consistent, and the host lets a load overtake a store
    element = Element.of(instruction.name)
    register = instruction.operand("vdst") or required(instruction, "vdata")
    load_register(addresses_of(code, instruction, element.size), register, element)
    if instruction.encoding == "DS":
        marks.track_from_here(code, instruction)


@lowers(f"{_SPACE}_(store|write)_{ELEMENT}", "global_store_addtid_b32")
def store(code: Emitter, instruction: Instruction) -> None:
    element = Element.of(instruction.name)
    register = instruction.operand("data0") or required(instruction, "vdata")
    store_register(addresses_of(code, instruction, element.size), register, element)


@lowers(r"(global|scratch)_(load|store)_block")
def move_block(code: Emitter, instruction: Instruction) -> None:
    """M0 has a bit for each of 32 registers, and those that it leaves out leave gaps."""
    stores = "store" in instruction.name
    register = required(instruction, "vdata" if stores else "vdst")
    # A load may overwrite its own address, so it goes to a copy.
    size, copy = 4 * code.wave_size * register.dwords, code.rows(register.dwords)
    copy_bytes(copy, code.address_of(register), size)
    left = code.rows(1)
    left[0] = code.read(M0_OPERAND)
    with code.repeating() as stop_if:
        stop_if(left[0] == 0)
        dword = trailing_zeros(left[0])
        left[0] &= left[0] - 1
        addresses = addresses_of(code, instruction, 4 * register.dwords, beyond=4 * dword)
        addresses.transfer(copy + dword * code.wave_size, Transfer(4, stores, code.wave_size))
    if not stores:
        copy_bytes(code.address_of(register), copy, size)

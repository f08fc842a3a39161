"""Scalar loads, stores and atomics, and the instructions that manage caches."""

import functools
import re

from pytest_rocemu.engine.emitter import Emitter
from pytest_rocemu.engine.lowering.memory.addressing import GlobalAddresses, Rows, required
from pytest_rocemu.engine.lowering.memory.atomics import update
from pytest_rocemu.engine.lowering.memory.elements import Element
from pytest_rocemu.engine.lowering.operands import accept_modifiers, read_source
from pytest_rocemu.engine.lowering.registry import Lowering, finds_lowerings, lowers
from pytest_rocemu.engine.memory.buffers import Family, buffer_base, scalar_limit
from pytest_rocemu.engine.memory.moves import Transfer
from pytest_rocemu.engine.memory.spaces import load_scalars
from pytest_rocemu.engine.observers import Access, Use
from pytest_rocemu.isa.atomics import Atomic, atomic_named
from pytest_rocemu.isa.instruction import Instruction, Kind, Operand
from pytest_rocemu.native import fence, minimum, select, u32, u64

_WIDTH = r"(dword(x\d+)?|[biu]\d+)"


def _locate(code: Emitter, instruction: Instruction, size: int) -> tuple[u64, u64]:
    """The address, and how many bytes from there on are in range."""
    name, sbase, alignment = instruction.name, required(instruction, "sbase"), -min(size, 4)
    is_scaled = instruction.modifiers.get("scale_offset") and "buffer" not in name
    scale = size if is_scaled else code.wave_size if "scratch" in name else 1
    register = u64(read_source(code, required(instruction, "soffset"), u32)) * scale
    offset = register + code.number(instruction.modifiers["offset"], u64)
    if "buffer" not in name:
        return read_source(code, sbase, u64) + offset & alignment, u64(size)
    descriptor, family = code.address_of(sbase), Family.of(code.machine)
    limit, offset = scalar_limit(descriptor, family), offset & alignment
    return (buffer_base(descriptor, family) & alignment) + offset, limit - minimum(offset, limit)


def _load(code: Emitter, address: u64, data: Rows, size: int) -> None:
    zeros = code.wave.runner.zeros
    code.wave.pc = code.pc()
    code.observe(lambda: Access(Use.READ, "global", size, address, zeros, zeros, u64(1)))
    code.check(load_scalars(code.wave, address, data, size))


@lowers(f"s_(scratch_)?load_{_WIDTH}")
def load(code: Emitter, instruction: Instruction) -> None:
    element, register = Element.of(instruction.name), required(instruction, "sdata")
    address, _ = _locate(code, instruction, element.size)
    data = code.address_of(register) if register.kind is Kind.SGPR else code.rows(1)
    _load(code, address, data, element.size)
    if element.signed:
        code.write(register, element.extended(code.read(register)))


@lowers(f"s_buffer_load_{_WIDTH}")
def load_from_buffer(code: Emitter, instruction: Instruction) -> None:
    element, loaded = Element.of(instruction.name), code.rows(1)
    address, left = _locate(code, instruction, element.size)
    piece = min(element.size, 4)
    dwords = range(element.size // piece)
    for dword in dwords:
        loaded[dword] = 0
        with code.only_if(left >= 4 * dword + piece):
            _load(code, address + 4 * dword, loaded + dword, piece)
    for dword in dwords:
        code.write(required(instruction, "sdata"), element.extended(loaded[dword]), dword)


def _as_first_lane(code: Emitter, address: u64, in_range: u64) -> GlobalAddresses:
    zeros = code.wave.runner.zeros
    return GlobalAddresses(code, address, zeros, zeros, lanes=in_range)


def _staged(code: Emitter, register: Operand) -> Rows:
    return code.stage(*(code.read(register, dword) for dword in range(register.dwords)))


@lowers(f"s_(buffer_|scratch_)?store_{_WIDTH}")
def store(code: Emitter, instruction: Instruction) -> None:
    register, lanes = required(instruction, "sdata"), code.wave_size
    address, left = _locate(code, instruction, 4 * register.dwords)
    data = _staged(code, register)
    for dword in range(register.dwords):
        place = _as_first_lane(code, address + 4 * dword, u64(left >= 4 * dword + 4))
        place.transfer(data + dword * lanes, Transfer(4, True, lanes))


@finds_lowerings
def _find_atomic(name: str, arch: str) -> Lowering | None:
    match = re.fullmatch(r"s_(?:buffer_)?atomic_(\w+)", name)
    atomic = atomic_named(match[1]) if match else None
    return atomic and functools.partial(_lower_atomic, atomic)


def _lower_atomic(atomic: Atomic, code: Emitter, instruction: Instruction) -> None:
    register, lanes = required(instruction, "sdata"), code.wave_size
    address, left = _locate(code, instruction, 4 * atomic.dwords)
    place = _as_first_lane(code, address, u64(left >= 4 * atomic.dwords))
    data = _staged(code, register)
    old, mask = update(place, atomic, data, data + (register.dwords - atomic.dwords) * lanes)
    for dword in range(atomic.dwords if "glc" in instruction.modifiers else 0):
        code.write(register, select(mask != 0, old[dword * lanes], 0), dword)


@lowers(r"buffer_(wbl2|inv|invl2|wbinvl1(_vol)?|gl[01]_inv)", r"global_(wb|inv|wbinv)")
def order_memory(code: Emitter, instruction: Instruction) -> None:
    fence()


@lowers(r"s_(dcache|icache|gl1)_\w+", r"s_atc_probe\w*", r"(s|s_buffer|global|flat)_prefetch\w*")
def manage_cache(code: Emitter, instruction: Instruction) -> None:
    """There are no caches, and a prefetch never faults."""
    accept_modifiers(instruction, "scale_offset")

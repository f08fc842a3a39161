"""Scalar loads, and the instructions that manage caches."""

from pytest_rocemu.engine.emitter import Emitter
from pytest_rocemu.engine.lowering.memory.addressing import required
from pytest_rocemu.engine.lowering.memory.elements import Element
from pytest_rocemu.engine.lowering.operands import read_source
from pytest_rocemu.engine.lowering.registry import lowers
from pytest_rocemu.engine.memory.buffers import buffer_base, buffer_records, buffer_stride
from pytest_rocemu.engine.memory.spaces import load_scalars
from pytest_rocemu.engine.observers import Access, Use
from pytest_rocemu.isa.instruction import Instruction, Kind
from pytest_rocemu.native import Pointer, fence, maximum, u32, u64

_WIDTH = r"(dword(x\d+)?|[biu]\d+)"


def scalar_offset(code: Emitter, instruction: Instruction, size: int) -> u64:
    scale = size if instruction.modifiers.get("scale_offset") else 1
    register = u64(read_source(code, required(instruction, "soffset"), u32))
    return code.number(instruction.modifiers["offset"], u64) + register * scale


def _load(code: Emitter, address: u64, data: Pointer[u32], size: int) -> None:
    zeros = code.wave.runner.zeros
    code.observe(lambda: Access(Use.READ, size, address, zeros, zeros, u64(1)))
    code.check(load_scalars(code.wave, address, data, size))


@lowers(f"s_load_{_WIDTH}")
def load(code: Emitter, instruction: Instruction) -> None:
    element, register = Element.of(instruction.name), required(instruction, "sdata")
    address = read_source(code, required(instruction, "sbase"), u64)
    address += scalar_offset(code, instruction, element.size)
    data = code.address_of(register) if register.kind is Kind.SGPR else code.rows(1)
    _load(code, address & -min(element.size, 4), data, element.size)
    if element.signed:
        code.write(register, element.extended(code.read(register)))


@lowers(f"s_buffer_load_{_WIDTH}")
def load_from_buffer(code: Emitter, instruction: Instruction) -> None:
    element, machine = Element.of(instruction.name), code.machine
    piece = min(element.size, 4)
    descriptor = code.address_of(required(instruction, "sbase"))
    base = buffer_base(descriptor, machine) & -piece
    stride = u64(buffer_stride(descriptor, machine))
    limit = buffer_records(descriptor, machine) * maximum(stride, 1)
    offset = scalar_offset(code, instruction, element.size) & -piece
    loaded = code.rows(1)
    dwords = range(element.size // piece)
    for dword in dwords:
        loaded[dword] = 0
        with code.only_if((offset < limit) & (offset + 4 * dword < limit)):
            _load(code, base + offset + 4 * dword, loaded + dword, piece)
    for dword in dwords:
        code.write(required(instruction, "sdata"), element.extended(loaded[dword]), dword)


@lowers(r"buffer_(wbl2|inv|invl2|wbinvl1(_vol)?|gl[01]_inv)", r"global_(wb|inv|wbinv)")
def order_memory(code: Emitter, instruction: Instruction) -> None:
    fence()


@lowers(r"s_(dcache|icache|gl1)_\w+", r"s_atc_probe\w*", r"(s|s_buffer|global|flat)_prefetch\w*")
def manage_cache(code: Emitter, instruction: Instruction) -> None:
    """There are no caches, and a prefetch never faults."""
    instruction.modifiers.get("scale_offset")

"""Vector atomics, in every address space."""

import functools
import re

from pytest_rocemu.engine.emitter import Emitter
from pytest_rocemu.engine.lowering.memory.addressing import addresses_of, present, required
from pytest_rocemu.engine.lowering.registry import Lowering, finds_lowerings
from pytest_rocemu.engine.memory.atomics import update_lanes
from pytest_rocemu.isa.atomics import Atomic, atomic_named
from pytest_rocemu.isa.instruction import Instruction, Operand
from pytest_rocemu.native import select, u32


@finds_lowerings
def _find(name: str, arch: str) -> Lowering | None:
    match = re.fullmatch(r"(?:(?:global|flat|buffer)_atomic|ds)_(\w+)", name)
    atomic = atomic_named(match[1]) if match else None
    return atomic and functools.partial(_lower, atomic)


def _lower(atomic: Atomic, code: Emitter, instruction: Instruction) -> None:
    dwords, lanes = atomic.kind.bits // 32, code.wave_size
    hosts, mask = addresses_of(code, instruction, 4 * dwords).locate(4 * dwords)
    data = instruction.operand("data0") or required(instruction, "vdata")
    first = second = code.address_of(data)
    if data.dwords > dwords:
        second = code.address_of(data, dwords)
    elif data1 := instruction.operand("data1"):
        second = code.address_of(data1)
    results = code.rows(dwords)
    update_lanes(hosts, first, second, results, mask, atomic.update, atomic.kind, lanes)
    if register := _result_register(instruction):
        took_part = code.spread_mask(mask)
        for dword in range(dwords):
            old = code.load_lanes(results + dword * lanes)
            code.write(register, select(took_part, old, u32(0)), dword)


def _result_register(instruction: Instruction) -> Operand | None:
    modifiers = instruction.modifiers
    if instruction.encoding != "MUBUF":
        return present(instruction, "vdst")
    returns = "glc" in modifiers or "sc0" in modifiers or modifiers.get("th", 0) & 1
    return instruction.operand("vdata") if returns else None

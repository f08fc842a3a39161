"""Vector atomics, in every address space."""

import functools
import re

from pytest_rocemu.engine.emitter import Emitter
from pytest_rocemu.engine.lowering.memory.addressing import (
    Addresses,
    Rows,
    addresses_of,
    required,
)
from pytest_rocemu.engine.lowering.registry import Lowering, finds_lowerings
from pytest_rocemu.engine.memory.atomics import update_lanes
from pytest_rocemu.isa.atomics import Atomic, FloatRules, atomic_named
from pytest_rocemu.isa.instruction import Instruction
from pytest_rocemu.isa.memory_operands import result_register
from pytest_rocemu.native import select, u32, u64


def update(
    addresses: Addresses, atomic: Atomic, first: Rows, second: Rows | None = None
) -> tuple[Rows, u64]:
    """Returns the values that were in memory, and the lanes that got one."""
    code, operands = addresses.code, (first, first if second is None else second)
    changes = atomic.changes(*map(code.load_lanes, operands))
    staged = Rows(0) if changes is None else code.stage(changes)
    hosts, mask = addresses.locate(4 * atomic.dwords, staged)
    results = code.rows(atomic.dwords)
    function = atomic.under(_float_rules(code, atomic))
    lanes, in_lds = u32(code.wave_size), addresses.space == "lds"
    update_lanes(hosts, *operands, results, mask, function, atomic.kind, lanes, in_lds)
    return results, mask


def _float_rules(code: Emitter, atomic: Atomic) -> FloatRules:
    """LDS follows MODE, except when it adds f64s. Memory does not."""
    bits, in_lds = atomic.float_bits, code.instruction.encoding == "DS"
    if in_lds and not (atomic.adds and bits == 64):
        flushes = code.mode.flushes_inputs(bits), code.mode.flushes_results(bits)
    else:
        always = atomic.adds and bits == 32 and code.machine.arch in ("gfx908", "gfx90a")
        flushes = always, always
    return FloatRules(*flushes, in_lds, code.machine.generation < 12)


@finds_lowerings
def _find(name: str, arch: str) -> Lowering | None:
    match = re.fullmatch(r"(?:(?:global|flat|buffer|ds)_atomic|ds)_(\w+)", name)
    atomic = atomic_named(match[1]) if match else None
    return atomic and functools.partial(_lower, atomic)


def _lower(atomic: Atomic, code: Emitter, instruction: Instruction) -> None:
    addresses = addresses_of(code, instruction, 4 * atomic.dwords)
    data, second = instruction.operand("data0") or required(instruction, "vdata"), None
    if data.dwords > atomic.dwords:
        second = code.address_of(data, atomic.dwords)
    elif data1 := instruction.operand("data1"):
        second = code.address_of(data1)
    results, mask = update(addresses, atomic, code.address_of(data), second)
    if register := result_register(instruction):
        took_part = code.spread_mask(mask)
        for dword in range(atomic.dwords):
            old = code.load_lanes(results + dword * code.wave_size)
            code.write(register, select(took_part, old, u32(0)), dword)

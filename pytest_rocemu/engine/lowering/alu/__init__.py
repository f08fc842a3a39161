"""Lowers the ALU instructions, whose meanings are in `isa/semantics`.

sources.py        reads operands, with every modifier that selects or changes them
results.py        writes results, likewise
float_modes.py    what the MODE register does to floats
operations.py     joins these around one function of `isa/semantics`
small_floats.py   does that for the conversions from and to fp8, fp6 and fp4
"""

import functools
import re

from pytest_rocemu.engine.emitter import EXEC_OPERAND, Emitter
from pytest_rocemu.engine.lowering.alu.float_modes import rounding
from pytest_rocemu.engine.lowering.alu.operations import compute, rounding_of
from pytest_rocemu.engine.lowering.alu.results import prepare_write
from pytest_rocemu.engine.lowering.alu.small_floats import conversion_named, lower_conversion
from pytest_rocemu.engine.lowering.alu.sources import read_element
from pytest_rocemu.engine.lowering.operands import read_source, write_result
from pytest_rocemu.engine.lowering.registry import Lowering, finds_lowerings, lowers
from pytest_rocemu.isa.instruction import Instruction
from pytest_rocemu.isa.semantics.catalogue import operation_for
from pytest_rocemu.isa.semantics.operation import Operation, types_named_in
from pytest_rocemu.native import apply

_EXEC_UPDATE = re.compile("_(save|wr)exec")


@finds_lowerings
def _find(name: str, arch: str) -> Lowering | None:
    if operation_for(name, arch):
        return _lower
    if _EXEC_UPDATE.search(name) and (logic := operation_for(_EXEC_UPDATE.sub("", name), arch)):
        return functools.partial(_update_exec, logic)
    if conversion := conversion_named(name):
        return functools.partial(lower_conversion, conversion)
    return None


def _lower(code: Emitter, instruction: Instruction) -> None:
    """Both halves of a dual issue read their sources before either writes."""
    halves = [half for half in (instruction, instruction.partner) if half]
    directions = [rounding_of(code, half) for half in halves]
    with rounding(code, [direction for direction in directions if direction is not None]):
        writes = [write for half in halves for write in compute(code, half)]
        for write in writes:
            write()


def _update_exec(logic: Operation, code: Emitter, instruction: Instruction) -> None:
    destination, source = instruction.operands
    (kind,) = types_named_in(instruction.name)
    old = read_source(code, EXEC_OPERAND, kind)
    sources = [read_source(code, source, kind), old]
    new = apply(logic.function, *(sources[::-1] if logic.reverse else sources))
    write_result(code, EXEC_OPERAND, new)
    write_result(code, destination, old if "saveexec" in instruction.name else new)
    code.scc = new != 0


@lowers("v_swap_b(16|32)")
def _swap(code: Emitter, instruction: Instruction) -> None:
    (kind,) = types_named_in(instruction.name)
    first, second = instruction.operands
    if kind.bits == 16:  # they may be the halves of one register, which takes their numbers to see
        first, second = (each._replace(value=code.reveal(each.value)) for each in (first, second))
    values = [read_element(code, instruction, operand, kind) for operand in (second, first)]
    for operand, value in zip((first, second), values, strict=True):
        prepare_write(code, instruction, operand, [value])()


@lowers("v_nop", "v_pipeflush", "v_clrexcp")
def _do_nothing(code: Emitter, instruction: Instruction) -> None:
    """They wait, or clear the exception flags, which are never set."""

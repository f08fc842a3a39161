"""Turns one instruction into IR. Each module here registers the mnemonics that it knows."""

from pytest_rocemu.engine.emitter import Emitter, LoopMustClose
from pytest_rocemu.engine.lowering import (  # noqa: F401
    alu,
    barriers,
    control,
    cross_lane,
    hardware_registers,
    matrix,
    memory,
)
from pytest_rocemu.engine.lowering.dpp import apply_dpp
from pytest_rocemu.engine.lowering.indexing import apply_indexing
from pytest_rocemu.engine.lowering.registry import lowering_for
from pytest_rocemu.engine.machine import Mode, Unsupported
from pytest_rocemu.engine.marks import follow_marks
from pytest_rocemu.engine.shapes import peek, unread_modifiers
from pytest_rocemu.isa.instruction import Instruction
from pytest_rocemu.isa.memory_operands import ALU_ENCODINGS


def is_implemented(mnemonic: str, arch: str) -> bool:
    return lowering_for(mnemonic, arch) is not None


def announce(code: Emitter, instruction: Instruction) -> None:
    """Tell the observers that it is about to run."""
    if not _is_skipped(code, instruction):
        seen = instruction._replace(modifiers=peek(instruction))
        for observer, notes in code.observers:
            observer.on_instruction(code, notes, seen)


def lower(code: Emitter, instruction: Instruction) -> None:
    """Raises `Unsupported` rather than ignore any part of the instruction."""
    lowering = lowering_for(instruction.name, code.machine.arch)
    if lowering is None:
        raise Unsupported(f"{instruction.name} is not implemented")
    if _is_skipped(code, instruction):
        return
    code.instruction = instruction._replace(modifiers=peek(instruction))
    if code.mode.has(Mode.FOLLOWS_MARKS):
        follow_marks(code, code.instruction)
    apply_indexing(code, instruction)
    if "dpp_ctrl" in instruction.modifiers or "dpp8" in instruction.modifiers:
        apply_dpp(code, instruction)
    try:
        lowering(code, instruction)
    except LoopMustClose:  # never after indexing or DPP, which have closed it
        code.close_loop()
        lowering(code, instruction)
    if not instruction.encoding.startswith(ALU_ENCODINGS):
        for observer, notes in code.observers:
            observer.after_memory_instruction(code, notes, code.instruction)
    if ignored := unread_modifiers(instruction):
        raise Unsupported(f"{instruction.name} is not implemented with {', '.join(ignored)}")


def _is_skipped(code: Emitter, instruction: Instruction) -> bool:
    skips_vectors = code.machine.generation == 9 and code.mode.has(Mode.SKIPS_VECTORS)
    return skips_vectors and not instruction.name.startswith("s_")

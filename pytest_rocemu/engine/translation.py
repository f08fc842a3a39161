"""Finds where a block of machine code ends, and writes its recipe."""

import functools
import itertools
from collections.abc import Iterator
from typing import NamedTuple

from pytest_rocemu.engine import flow
from pytest_rocemu.engine.codegen import (
    Placed,
    ending_step,
    fused_steps,
    greeting_step,
    handler_steps,
    hazard_step,
)
from pytest_rocemu.engine.execution import SHORTEST_TURN
from pytest_rocemu.engine.images import CodeImage
from pytest_rocemu.engine.lookahead import hazards_from
from pytest_rocemu.engine.lowering import is_implemented
from pytest_rocemu.engine.machine import Machine, Mode, Unsupported
from pytest_rocemu.engine.recipes import Call, Flavour, Recipe
from pytest_rocemu.engine.shapes import RegisterFile
from pytest_rocemu.engine.state import Exit
from pytest_rocemu.errors import RocemuError
from pytest_rocemu.isa.decoder import DecodeError, Decoder
from pytest_rocemu.isa.instruction import Instruction
from pytest_rocemu.native import host

_LONGEST_BLOCK = 512
_decoder = functools.cache(Decoder)


class _Code(NamedTuple):
    image: CodeImage
    machine: Machine
    file: RegisterFile

    def decode(self, pc: int) -> Instruction:
        image, machine, _ = self
        if not image.holds_instruction(pc):
            raise DecodeError("the program counter has left the code")
        return _decoder(machine.arch, machine.wave_size).decode(image.code, pc - image.offset)


class Translator:
    def __init__(self, image: CodeImage, flavour: Flavour, file: RegisterFile) -> None:
        self._flavour, self._code = flavour, _Code(image, flavour.machine, file)
        self.decode = self._code.decode

    def with_handlers(self, pc: int, mode: Mode) -> Recipe:
        """A block ends before an instruction that is refused, which faults once it is reached."""
        if mode.has(Mode.STARTING):
            return Recipe([greeting_step(pc, self._flavour)], 0, (pc, mode & ~Mode.STARTING))
        calls: list[list[Call]] = []
        try:
            run, outline = _survey(self._code, pc, mode, _LONGEST_BLOCK)
            for placed in run:
                calls.append(handler_steps(placed, self._flavour))
        except Exception as reason:
            if not calls:
                return self.refusing(pc, reason)
            _, outline = _survey(self._code, pc, mode, len(calls))
        steps = [hazard_step(first, second) for first, second, _ in outline.hazards]
        return outline._replace(calls=[*steps, *itertools.chain(*calls), *outline.calls])

    def fused(self, pc: int, mode: Mode, instructions: int) -> Iterator[Call]:
        run, _ = _survey(self._code, pc, mode, _LONGEST_BLOCK)
        return fused_steps(run[:instructions], self._flavour)

    @staticmethod
    def refusing(pc: int, reason: Exception) -> Recipe:
        refusal = str(reason)
        if not isinstance(reason, RocemuError | Unsupported):
            refusal = f"translating it failed, which is a bug in pytest-rocemu: {reason!r:.500}"
        return Recipe([ending_step(Exit.FAULT, pc)], refusal=refusal)


def warm_up() -> None:
    """Do what is the same for every target's first translation."""
    is_implemented("s_nop", "gfx950")
    host.warm_up()


@functools.lru_cache(maxsize=64)  # for the kernel's other flavours, and for fusing
def _survey(code: _Code, pc: int, mode: Mode, most: int) -> tuple[list[Placed], Recipe]:
    """A block's instructions, and a recipe that lacks their calls.

    It ends before an access that other waves may have to come before: see `execution.py`.
    """
    run: list[Placed] = []
    start = pc, mode
    decode = functools.cache(code.decode)
    target, polls, touches = None, False, flow.Touches.NOTHING
    try:
        while len(run) < most:
            instruction = decode(pc)
            access = flow.touches_of(instruction)
            if access and access != touches and (touches or len(run) >= SHORTEST_TURN):
                break
            target_pc = flow.branch_target(instruction, pc)
            next_mode = flow.mode_after(instruction, mode, code.machine)
            run.append(Placed.of(instruction, pc, mode, code.machine, code.file))
            polls, touches = polls or flow.may_poll(instruction), touches or access
            pc, mode = pc + instruction.size, next_mode
            if target_pc is not None:
                target = target_pc, mode
            if flow.ends_block(instruction):
                break
    except Exception:
        if not run:
            raise
    hazards = hazards_from(decode, *start, len(run), code.machine, code.file)
    ending = [ending_step(Exit.NEXT, pc)]
    return run, Recipe(ending, len(run), (pc, mode), target, polls, int(touches), hazards=hazards)

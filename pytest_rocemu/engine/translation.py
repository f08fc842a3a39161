"""Finds where a block of machine code ends, and writes its recipe."""

import functools

from pytest_rocemu.engine import flow
from pytest_rocemu.engine.codegen import (
    Placed,
    ending_step,
    fused_step,
    greeting_step,
    handler_step,
    hazard_step,
)
from pytest_rocemu.engine.execution import SHORTEST_TURN
from pytest_rocemu.engine.images import CodeImage
from pytest_rocemu.engine.lookahead import hazards_from
from pytest_rocemu.engine.machine import Mode, Unsupported
from pytest_rocemu.engine.recipes import Call, Flavour, Recipe
from pytest_rocemu.engine.shapes import RegisterFile, split
from pytest_rocemu.engine.state import Exit
from pytest_rocemu.errors import RocemuError
from pytest_rocemu.isa.decoder import DecodeError, Decoder
from pytest_rocemu.isa.instruction import Instruction

_LONGEST_BLOCK = 512


class Translator:
    def __init__(self, image: CodeImage, flavour: Flavour, file: RegisterFile) -> None:
        self._flavour, self._machine, self._file = flavour, flavour.machine, file
        self._image = image
        self._decoder = Decoder(self._machine.arch, self._machine.wave_size)

    def decode(self, pc: int) -> Instruction:
        if not self._image.holds_instruction(pc):
            raise DecodeError("the program counter has left the code")
        return self._decoder.decode(self._image.code, pc - self._image.offset)

    def with_handlers(self, pc: int, mode: Mode) -> Recipe:
        """A block ends before an instruction that is refused, which faults once it is reached.

        It also ends before an access that other waves may have to come before: see `execution.py`.
        """
        if mode.has(Mode.STARTING):
            return Recipe([greeting_step(pc, self._flavour)], 0, (pc, mode & ~Mode.STARTING))
        calls: list[Call | None] = []
        start = pc, mode
        decode = functools.cache(self.decode)
        target, polls, touches = None, False, flow.Touches.NOTHING
        try:
            while len(calls) < _LONGEST_BLOCK:
                instruction = decode(pc)
                access = flow.touches_of(instruction)
                if access and access != touches and (touches or len(calls) >= SHORTEST_TURN):
                    break
                target_pc = flow.branch_target(instruction, pc)
                next_mode = flow.mode_after(instruction, mode, self._machine)
                calls.append(handler_step(self._placed(instruction, pc, mode), self._flavour))
                polls, touches = polls or flow.may_poll(instruction), touches or access
                pc, mode = pc + instruction.size, next_mode
                if target_pc is not None:
                    target = target_pc, mode
                if flow.ends_block(instruction):
                    break
        except Exception as reason:
            if not calls:
                return self.refusing(pc, reason)
        hazards = hazards_from(decode, *start, len(calls), self._machine, self._file)
        steps = [hazard_step(each.first, each.second) for each in hazards]
        steps += [*filter(None, calls), ending_step(Exit.NEXT, pc)]
        return Recipe(steps, len(calls), (pc, mode), target, polls, int(touches), hazards=hazards)

    def fused(self, pc: int, mode: Mode, instructions: int) -> Recipe:
        """Decodes the block again: keeping every instruction would cost far more."""
        run = []
        for _ in range(instructions):
            instruction = self.decode(pc)
            run.append(self._placed(instruction, pc, mode))
            pc, mode = pc + instruction.size, flow.mode_after(instruction, mode, self._machine)
        return Recipe([fused_step(run, self._flavour)])

    @staticmethod
    def refusing(pc: int, reason: Exception) -> Recipe:
        refusal = str(reason)
        if not isinstance(reason, RocemuError | Unsupported):
            refusal = f"translating it failed, which is a bug in pytest-rocemu: {reason!r:.500}"
        return Recipe([ending_step(Exit.FAULT, pc)], refusal=refusal)

    def _placed(self, instruction: Instruction, pc: int, mode: Mode) -> Placed:
        return Placed(pc, mode, *split(instruction, self._machine, mode, self._file))

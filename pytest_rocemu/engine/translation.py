"""A kernel's code as blocks, each translated when a wave first reaches it."""

import ctypes
import os
import threading
from collections import Counter
from typing import Any

from pytest_rocemu.codeobject import CodeObject
from pytest_rocemu.engine import flow
from pytest_rocemu.engine.codegen import (
    Flavour,
    Placed,
    ending_step,
    fused_step,
    greeting_step,
    handler_step,
)
from pytest_rocemu.engine.execution import bucket_of
from pytest_rocemu.engine.machine import Mode, Unsupported
from pytest_rocemu.engine.shapes import RegisterFile, split
from pytest_rocemu.engine.state import BLOCK_BUCKETS, Block, Exit
from pytest_rocemu.errors import RocemuError
from pytest_rocemu.isa.decoder import DecodeError, Decoder
from pytest_rocemu.isa.instruction import Instruction

_LONGEST_BLOCK = 512
_MOST_MODES = 1024  # of one block: each is translated anew, which no timeout counts
# Compiling a block costs about as much as running its handlers this many times.
_RUNS_WORTH_FUSING = 12_000
_RUNS_BETWEEN_LOOKS = 1_000
# One translation at a time: handlers are shared by all kernels.
_lock = threading.Lock()


def _refusal(reason: Exception) -> str:
    if isinstance(reason, RocemuError | Unsupported):
        return str(reason)
    return f"translating it failed, which is a bug in pytest-rocemu: {reason!r:.500}"


class _Translated:
    def __init__(self, block: Any) -> None:
        self.block = block
        self.is_fused = False
        self.runs = 0
        self.steps: list[bytes] = []  # a wave may still be in any of them


class Translation:
    """`ROCEMU_FUSE` is `hot`, `never` or `always`.

    With `lockstep`, a wait for memory is a block of its own, after which the next wave runs.
    """

    def __init__(
        self, code_object: CodeObject, flavour: Flavour, file: RegisterFile, lockstep: bool = False
    ) -> None:
        self._lockstep = lockstep
        self._flavour, self.machine, self._file = flavour, flavour.machine, file
        self._segments = [segment for segment in code_object.segments if segment.executable]
        self._decoder = Decoder(self.machine.arch, self.machine.wave_size)
        self._blocks: dict[tuple[int, int], _Translated] = {}
        self._modes: Counter[int] = Counter()
        self._policy = os.environ.get("ROCEMU_FUSE", "hot")
        self.buckets = (ctypes.c_uint64 * BLOCK_BUCKETS)()
        self.refusals: dict[int, str] = {}  # why the instruction at a program counter faults

    def block_address(self, pc: int, mode: int) -> int:
        with _lock:
            return self._address(pc, mode)

    def translate(self, address: int) -> None:
        with _lock:
            translated = self._translated_at(address)
            if not translated.steps:
                self._translate(translated)

    def consider_fusing(self, address: int, share_done: float) -> None:
        """Fuse a hot block if it has earned that, or will have by the end of its launch."""
        with _lock:
            translated = self._translated_at(address)
            translated.runs += _RUNS_BETWEEN_LOOKS
            if translated.runs >= _RUNS_WORTH_FUSING * share_done:
                self._fuse(translated)
            else:
                translated.block.heat = _RUNS_BETWEEN_LOOKS

    def decode(self, pc: int) -> Instruction:
        for segment in self._segments:
            if segment.holds(pc, 4) and pc % 4 == 0:
                return self._decoder.decode(segment.contents, pc - segment.offset)
        raise DecodeError("the program counter has left the code")

    def _translated_at(self, address: int) -> _Translated:
        block = Block.at(address)
        return self._blocks[block.pc, block.mode]

    def _address(self, pc: int, mode: int) -> int:
        pc = pc if 0 <= pc <= 0xFFFFFFFF else 0xFFFFFFFF  # in no code object
        if (pc, mode) not in self._blocks:
            bucket: Any = bucket_of(pc)  # type: ignore[arg-type]
            block = Block.new(pc=pc, mode=mode, same_bucket=self.buckets[bucket])
            self._blocks[pc, mode] = _Translated(block)
            self.buckets[bucket] = ctypes.addressof(block)
        return ctypes.addressof(self._blocks[pc, mode].block)

    def _translate(self, translated: _Translated) -> None:
        block = translated.block
        steps: list[bytes] = []
        pc, mode, yields = block.pc, Mode(block.mode), False
        if mode.has(Mode.STARTING):
            block.following = self._address(pc, mode & ~Mode.STARTING)
            self._install(translated, greeting_step(pc, self._flavour))
            return
        self._modes[pc] += 1
        try:
            if self._modes[pc] > _MOST_MODES:
                raise Unsupported(f"it is reached with over {_MOST_MODES} values of MODE")
            while len(steps) < _LONGEST_BLOCK:
                instruction = self.decode(pc)
                if self._lockstep and flow.awaits_loads(instruction):
                    if steps:
                        break
                    yields = True
                target = flow.branch_target(instruction, pc)
                next_mode = flow.mode_after(instruction, mode, self.machine)
                steps.append(handler_step(self._placed(instruction, pc, mode), self._flavour))
                block.polls |= flow.may_poll(instruction)
                pc, mode = pc + instruction.size, next_mode
                if target is not None:
                    block.target = self._address(target, mode)
                if yields or flow.ends_block(instruction):
                    break
        except Exception as reason:
            self.refusals[pc] = _refusal(reason)
            if not steps:
                self._install(translated, ending_step(Exit.FAULT, pc))
                return
        block.following, block.instructions = self._address(pc, mode), len(steps)
        if yields:
            self._install(translated, b"".join(steps) + ending_step(Exit.YIELD, pc))
        elif self._policy == "always":
            self._fuse(translated)
        else:
            block.heat = _RUNS_BETWEEN_LOOKS if self._policy == "hot" and len(steps) > 1 else 0
            self._install(translated, b"".join(steps) + ending_step(Exit.NEXT, pc))

    def _fuse(self, translated: _Translated) -> None:
        """Decodes the block again: keeping every instruction would cost far more."""
        if translated.is_fused:
            return
        translated.is_fused, block, run = True, translated.block, []
        pc, mode = block.pc, Mode(block.mode)
        for _ in range(block.instructions):
            instruction = self.decode(pc)
            run.append(self._placed(instruction, pc, mode))
            pc, mode = pc + instruction.size, flow.mode_after(instruction, mode, self.machine)
        self._install(translated, fused_step(run, self._flavour))

    def _placed(self, instruction: Instruction, pc: int, mode: Mode) -> Placed:
        return Placed(pc, mode, *split(instruction, self.machine, mode, self._file))

    @staticmethod
    def _install(translated: _Translated, steps: bytes) -> None:
        translated.steps.append(steps)
        translated.block.steps = ctypes.cast(ctypes.c_char_p(steps), ctypes.c_void_p).value

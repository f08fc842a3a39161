"""A kernel's code as blocks, each translated when a wave first reaches it."""

import ctypes
import os
import threading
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
from pytest_rocemu.isa.decoder import DecodeError, Decoder
from pytest_rocemu.isa.instruction import Instruction

_LONGEST_BLOCK = 512
# Compiling a block costs about as much as running its handlers this many times.
_RUNS_WORTH_FUSING = 12_000
_RUNS_BETWEEN_LOOKS = 1_000
# One translation at a time: handlers are shared by all kernels.
_lock = threading.Lock()


class _Translated:
    def __init__(self, block: Any) -> None:
        self.block = block
        self.run: list[Placed] = []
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
        block, run, steps = translated.block, translated.run, []
        pc, mode, yields = block.pc, Mode(block.mode), False
        if mode.has(Mode.STARTING):
            block.following = self._address(pc, mode & ~Mode.STARTING)
            self._install(translated, greeting_step(pc, self._flavour))
            return
        try:
            while len(run) < _LONGEST_BLOCK:
                instruction = self.decode(pc)
                if self._lockstep and flow.awaits_loads(instruction):
                    if run:
                        break
                    yields = True
                placed = Placed(pc, mode, *split(instruction, self.machine, mode, self._file))
                steps.append(handler_step(placed, self._flavour))
                run.append(placed)
                block.polls |= flow.may_poll(instruction)
                target = flow.branch_target(instruction, pc)
                pc, mode = pc + instruction.size, flow.mode_after(instruction, mode, self.machine)
                if target is not None:
                    block.target = self._address(target, mode)
                if yields or flow.ends_block(instruction):
                    break
        except (DecodeError, Unsupported) as reason:
            self.refusals[pc] = str(reason)
            if not run:
                self._install(translated, ending_step(Exit.FAULT, pc))
                return
        block.following, block.instructions = self._address(pc, mode), len(run)
        if yields:
            self._install(translated, b"".join(steps) + ending_step(Exit.YIELD, pc))
        elif self._policy == "always":
            self._fuse(translated)
        else:
            block.heat = _RUNS_BETWEEN_LOOKS if self._policy == "hot" and len(run) > 1 else 0
            self._install(translated, b"".join(steps) + ending_step(Exit.NEXT, pc))

    def _fuse(self, translated: _Translated) -> None:
        run, translated.run = translated.run, []
        if run:
            self._install(translated, fused_step(run, self._flavour))

    @staticmethod
    def _install(translated: _Translated, steps: bytes) -> None:
        translated.steps.append(steps)
        translated.block.steps = ctypes.cast(ctypes.c_char_p(steps), ctypes.c_void_p).value

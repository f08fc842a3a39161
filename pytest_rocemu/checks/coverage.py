"""Which source lines a launch has executed."""

import contextlib
import ctypes
from dataclasses import dataclass

from pytest_rocemu.engine.emitter import Emitter
from pytest_rocemu.engine.images import CodeImage
from pytest_rocemu.engine.launch import Launch
from pytest_rocemu.engine.monitors import Monitor, Results
from pytest_rocemu.engine.observers import Notes, Observer, Watch
from pytest_rocemu.isa.instruction import Instruction
from pytest_rocemu.native import Pointer, u8


@dataclass(frozen=True)
class CoverageObserver(Observer):
    def on_instruction(self, code: Emitter, notes: Notes, instruction: Instruction) -> None:
        # Compilers run through a short branch with no lane active, rather than skip it.
        code.close_loop()
        ends = instruction.name == "s_endpgm"  # which they reach without restoring EXEC
        with contextlib.nullcontext() if ends else code.only_if(code.mask_bits() != 0):
            Pointer[u8](notes.of_thread)[code.pc() // 4] = 1


class Coverage(Watch):
    observer = CoverageObserver()

    def __init__(self, image: CodeImage) -> None:
        self._code_object = image.code_object
        self._reached = (ctypes.c_char * (image.end // 4 + 1))()  # by dword

    def thread_notes(self) -> int:
        return ctypes.addressof(self._reached)

    def lines(self) -> dict[str, tuple[list[int], list[int]]]:
        """For each source file of the code object: the lines that ran, and all that have code."""
        files: dict[str, tuple[set[int], set[int]]] = {}
        reached = self._reached.raw
        for start, end, source in self._code_object.line_table.ranges if self._code_object else ():
            executed, known = files.setdefault(source.file, (set(), set()))
            known.add(source.line)
            if 1 in reached[start // 4 : end // 4]:
                executed.add(source.line)
        return {name: (sorted(ran), sorted(known)) for name, (ran, known) in files.items()}


class CoverageMonitor(Monitor):
    def on_launch(self, launch: Launch) -> Results:
        launch.watches.append(coverage := Coverage(launch.program.image))
        return lambda outcome: {"lines": coverage.lines()}

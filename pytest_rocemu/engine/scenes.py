"""A stopped wave, in the terms of a report: where in the code, who, and which memory."""

from collections import deque
from collections.abc import Iterator, Sequence
from typing import Any

from pytest_rocemu.engine.launch import Launch
from pytest_rocemu.engine.machine import PRIVATE_APERTURE, SCRATCH_WINDOW, SHARED_APERTURE
from pytest_rocemu.engine.program import KernelCode
from pytest_rocemu.engine.state import NO_LANE, Group
from pytest_rocemu.isa.decoder import DecodeError
from pytest_rocemu.isa.disassembly import disassemble
from pytest_rocemu.isa.instruction import EXEC

_LINES_BEFORE, _LINES_AFTER = 4, 2
_LONGEST_SEARCH = 1 << 20  # bytes of code, from a function's start


class WaveScene:
    def __init__(self, launch: Launch, code: KernelCode, runner: Any, wave: Any) -> None:
        self.launch, self.code, self.runner, self.wave = launch, code, runner, wave
        self.generation = code.machine.generation
        self.workgroup = tuple(Group.at(wave.group).ids)
        self._image = launch.program.image

    def report(self, headline: str, details: Sequence[str], pc: int, lane: int = NO_LANE) -> str:
        launch, source = self.launch, self._image.source_line(pc)
        return "\n  ".join([
            f"kernel {launch.kernel.display_name} on {launch.program.target.name}: {headline}",
            f"instruction: {self._text(pc)}  at {self._function_and_offset(pc)}",
            *([f"source: {source}"] if source else []),
            self._who(lane),
            *details,
            *self._surroundings(pc),
        ])  # fmt: skip

    def instruction_at(self, pc: int) -> str:
        place = self._image.source_line(pc) or self._function_and_offset(pc)
        return f"{self._text(pc)}  at {place}"

    def place_of(self, address: int) -> str:
        if address >> 32 == SHARED_APERTURE >> 32:
            return f"LDS offset {address - SHARED_APERTURE}"
        if (offset := self.scratch_offset(address)) is not None:
            return f"scratch offset {offset}"
        region = self.launch.memory.region_at(address)
        return f"offset {address - region.start} of {region}" if region else f"{address:#x}"

    def scratch_offset(self, address: int) -> int | None:
        if address >> 32 == SCRATCH_WINDOW >> 32:
            return (address - SCRATCH_WINDOW) // (4 * self.code.machine.wave_size) * 4
        return address & 0xFFFFFFFF if address >> 58 == PRIVATE_APERTURE >> 58 else None

    def _function_and_offset(self, pc: int) -> str:
        symbol = self._image.symbol_at(pc)
        return f"{symbol}+{pc - symbol.offset:#x}" if symbol else f"offset {pc:#x}"

    def _text(self, pc: int) -> str:
        machine = self.code.machine
        try:
            return disassemble(
                self.code.translation.translator.decode(pc), machine.arch, machine.wave_size
            )
        except DecodeError:
            return "(undecodable)"

    def _surroundings(self, pc: int) -> Iterator[str]:
        symbol = self._image.symbol_at(pc)
        if symbol is None or pc - symbol.offset > _LONGEST_SEARCH:
            return
        # Instructions differ in length, so only a walk from the function's start finds them.
        places: deque[int] = deque(maxlen=_LINES_BEFORE + 1 + _LINES_AFTER)
        place, after = symbol.offset, 0
        try:
            while after < _LINES_AFTER and self._image.symbol_at(place) == symbol:
                size = self.code.translation.translator.decode(place).size
                places.append(place)
                place, after = place + size, after + (place > pc)
        except DecodeError:
            pass
        for place in places if pc in places else ():
            yield f"{'>' if place == pc else ' '} {place - symbol.offset:6x}  {self._text(place)}"

    def _who(self, lane: int) -> str:
        wave, size = self.wave, self.code.machine.wave_size
        if lane == NO_LANE:  # the whole wave: name its first active lane
            active = wave.sgprs[EXEC] | wave.sgprs[EXEC + 1] << 32
            lane = max((active & -active).bit_length() - 1, 0) % size
        sizes = Group.at(wave.group).sizes
        above, x = divmod(wave.index * size + lane, sizes[0])
        z, y = divmod(above, sizes[1])
        return f"workgroup {self.workgroup}, wave {wave.index}, lane {lane}, thread {(x, y, z)}"

"""Rewrites the list of instructions whose handlers are built with the package.

`python -m tools.common_instructions FOLDER...` reads every code object beneath the folders, such as
a cache that the suites have just filled.
"""

import contextlib
import functools
import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pytest_rocemu import RocemuError, Target
from pytest_rocemu.codeobject import CodeObject, load_code_object
from pytest_rocemu.engine import flow
from pytest_rocemu.engine.codegen import Placed, handler_steps, lowering_mode
from pytest_rocemu.engine.images import CodeImage
from pytest_rocemu.engine.machine import Machine, Mode, Unsupported
from pytest_rocemu.engine.program import KernelCode
from pytest_rocemu.engine.recipes import Flavour
from pytest_rocemu.engine.state import Block
from pytest_rocemu.isa.decoder import Decoder
from pytest_rocemu.server.prebuilding import (
    ANY_REGISTERS,
    COMMON_INSTRUCTIONS,
    Sample,
)
from pytest_rocemu.targets import all_architectures

_HEADER = "# Written by tools/common_instructions.py: name, bytes, mode, wave size, targets.\n"
_AMDGPU_ELF = re.compile(rb"\x7fELF\x02\x01\x01\x40")
_FEWEST_KERNELS_IN_RARE_WAVES = 5
_decoder = functools.cache(Decoder)


def code_objects(folders: list[str]) -> Iterator[tuple[Target, CodeObject]]:
    for path in sorted(path for each in folders for path in Path(each).rglob("*")):
        data = path.read_bytes() if path.is_file() else b""
        for found in _AMDGPU_ELF.finditer(data):
            for target in all_architectures():
                with contextlib.suppress(RocemuError):
                    yield target, load_code_object(data[found.start() :], target)


def instructions(code: KernelCode, image: CodeImage) -> Iterator[Sample]:
    first, machine = Block.at(code.entry), code.machine
    pc, mode, function = first.pc, Mode(first.mode), image.symbol_at(first.pc)
    with contextlib.suppress(RocemuError):
        while function and pc < function.offset + function.size:
            instruction = code.translation.translator.decode(pc)
            yield Sample(instruction.name, image.code[pc : pc + instruction.size], mode, [machine])
            pc, mode = pc + instruction.size, flow.mode_after(instruction, mode, machine)


def shape_of(sample: Sample, machine: Machine) -> Any:
    """None if it has no handler there."""
    return _shape_of(sample.code, sample.mode, machine)


@functools.cache
def _shape_of(code: bytes, mode: Mode, machine: Machine) -> Any:
    with contextlib.suppress(RocemuError, Unsupported):
        instruction = _decoder(machine.arch, machine.wave_size).decode(code)
        placed = Placed.of(instruction, 0, mode, machine, ANY_REGISTERS)
        symbols = tuple(symbol for symbol, _, _ in handler_steps(placed, Flavour(machine)))
        return lowering_mode(mode, machine), placed.whole[0], symbols
    return None


def merged(samples: list[Sample]) -> Iterator[Sample]:
    """One for all the machines to which its bytes mean the same."""
    while samples:
        first = samples[0]
        alike = [
            each.machines[0]
            for each in samples
            if shape_of(first, *each.machines) == shape_of(each, *each.machines)
            and each.machines[0].wave_size == first.machines[0].wave_size
        ]
        yield first._replace(machines=sorted(set(alike)))
        samples = [each for each in samples if each.machines[0] not in alike]


def _is_usual(machine: Machine) -> bool:
    return machine.generation == 9 or machine.wave_size == 32


def main(folders: list[str]) -> None:
    users: dict[Any, set[str]] = defaultdict(set)
    samples: dict[Any, dict[Machine, Sample]] = defaultdict(dict)
    for target, code_object in code_objects(folders):
        image = CodeImage(0, code_object.image(0), 0, code_object)
        for kernel in code_object.kernels.values():
            code = KernelCode(target, image, kernel, ())
            for sample in instructions(code, image):
                if shape := shape_of(sample, code.machine):
                    users[shape].add(kernel.name)
                    samples[shape].setdefault(code.machine, sample)
    lines = set()
    for shape, by_machine in samples.items():
        is_frequent = len(users[shape]) >= _FEWEST_KERNELS_IN_RARE_WAVES
        chosen = [each for machine, each in by_machine.items() if is_frequent or _is_usual(machine)]
        lines |= {f"{sample}\n" for sample in merged(chosen)}
    COMMON_INSTRUCTIONS.write_text(_HEADER + "".join(sorted(lines)))


if __name__ == "__main__":
    main(sys.argv[1:] or sys.exit(__doc__))

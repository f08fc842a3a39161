"""Rewrites the list of instructions whose handlers are built with the package.

`python -m tools.common_instructions FOLDER...` reads every code object beneath the folders, such as
a cache that the suites have just filled.
"""

import contextlib
import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from pytest_rocemu import RocemuError, Target
from pytest_rocemu.codeobject import CodeObject, load_code_object
from pytest_rocemu.engine import flow
from pytest_rocemu.engine.codegen import Placed, handler_step
from pytest_rocemu.engine.images import CodeImage
from pytest_rocemu.engine.machine import Machine, Mode, Unsupported
from pytest_rocemu.engine.program import KernelCode
from pytest_rocemu.engine.recipes import Flavour
from pytest_rocemu.engine.shapes import split
from pytest_rocemu.engine.state import Block
from pytest_rocemu.server.prebuilding import (
    ANY_REGISTERS,
    COMMON_INSTRUCTIONS,
    DEFAULT_OBSERVERS,
    Sample,
)
from pytest_rocemu.targets import all_architectures

_HEADER = "# Written by tools/common_instructions.py: name, bytes, mode, wave size, targets.\n"
_AMDGPU_ELF = re.compile(rb"\x7fELF\x02\x01\x01\x40")
_FEWEST_KERNELS = 2


def code_objects(folders: list[str]) -> Iterator[tuple[Target, CodeObject]]:
    for path in sorted(path for each in folders for path in Path(each).rglob("*")):
        data = path.read_bytes() if path.is_file() else b""
        for found in _AMDGPU_ELF.finditer(data):
            for target in all_architectures():
                with contextlib.suppress(RocemuError):
                    yield target, load_code_object(data[found.start() :], target)


def instructions(code: KernelCode, image: CodeImage) -> Iterator[tuple[str, Sample]]:
    """Each with the symbol of its handler."""
    first, machine = Block.at(code.entry), code.machine
    pc, mode, function = first.pc, Mode(first.mode), image.symbol_at(first.pc)
    with contextlib.suppress(RocemuError, Unsupported):
        while function and pc < function.offset + function.size:
            instruction = code.translation.translator.decode(pc)
            placed = Placed(pc, mode, *split(instruction, machine, mode, ANY_REGISTERS))
            if step := handler_step(placed, Flavour(machine, DEFAULT_OBSERVERS)):
                encoded = image.code[pc : pc + instruction.size]
                yield step[0], Sample(instruction.name, encoded, mode, [machine])
            pc, mode = pc + instruction.size, flow.mode_after(instruction, mode, machine)


def merged(samples: dict[Machine, Sample], symbol: str) -> Iterator[Sample]:
    """One for all the machines to which its bytes mean the same."""
    while samples:
        first = next(iter(samples.values()))
        alike = [each for each in samples if _symbol_on(each, first) == symbol] or first.machines
        yield first._replace(machines=sorted(alike))
        samples = {each: samples[each] for each in samples if each not in alike}


def _symbol_on(machine: Machine, sample: Sample) -> str | None:
    if machine.wave_size != sample.machines[0].wave_size:
        return None
    _, recipe, *_ = sample._replace(machines=[machine]).translate()
    return recipe.calls[0][0]


def main(folders: list[str]) -> None:
    users: dict[str, set[str]] = defaultdict(set)
    samples: dict[str, dict[Machine, Sample]] = defaultdict(dict)
    for target, code_object in code_objects(folders):
        image = CodeImage(0, code_object.image(0), 0, code_object)
        for kernel in code_object.kernels.values():
            code = KernelCode(target, image, kernel, ())
            for symbol, sample in instructions(code, image):
                users[symbol].add(kernel.name)
                samples[symbol].setdefault(code.machine, sample)
    common = [symbol for symbol in users if len(users[symbol]) >= _FEWEST_KERNELS]
    lines = {f"{sample}\n" for symbol in common for sample in merged(samples[symbol], symbol)}
    COMMON_INSTRUCTIONS.write_text(_HEADER + "".join(sorted(lines)))


if __name__ == "__main__":
    main(sys.argv[1:] or sys.exit(__doc__))

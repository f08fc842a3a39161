"""Compiles the handlers of common instructions as the package is built, so that no test waits.

`python -m pytest_rocemu.server.prebuilding FOLDER` fills FOLDER with entries of the cache.
"""

import os
import random
import shutil
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import NamedTuple

from pytest_rocemu import cache
from pytest_rocemu.checks import races, waits
from pytest_rocemu.engine.codegen import greeting_step, hazard_step
from pytest_rocemu.engine.handlers import handlers_of
from pytest_rocemu.engine.images import CodeImage
from pytest_rocemu.engine.machine import Machine, Mode
from pytest_rocemu.engine.recipes import Flavour, Recipe, flavour_fingerprint
from pytest_rocemu.engine.scheduler import Scheduler
from pytest_rocemu.engine.shapes import RegisterFile
from pytest_rocemu.engine.translation import Translator
from pytest_rocemu.targets import find_target

COMMON_INSTRUCTIONS = Path(__file__).with_name("common_instructions.txt")
DEFAULT_OBSERVERS = waits.Check.observer, races.Check.observer
ANY_REGISTERS = RegisterFile(rows=1024, accum_offset=256)

_MOST_PROCESSES = 8


class Sample(NamedTuple):
    """An instruction that stands for all those with the same handler."""

    name: str
    code: bytes
    mode: Mode
    machines: list[Machine]

    @classmethod
    def parse(cls, line: str) -> "Sample":
        name, code, mode, wave_size, *archs = line.split()
        targets = map(find_target, archs)
        machines = [Machine(t.arch, t.generation, int(wave_size), bool(t.sramecc)) for t in targets]
        return cls(name, bytes.fromhex(code), Mode(int(mode, 16)), machines)

    def __str__(self) -> str:
        archs = " ".join(machine.arch for machine in self.machines)
        return f"{self.name} {self.code.hex()} {self.mode:x} {self.machines[0].wave_size} {archs}"

    def translate(self, flavour: Flavour) -> Recipe:
        translator = Translator(CodeImage(0, self.code), flavour, ANY_REGISTERS)
        return translator.with_handlers(0, self.mode)


def common_samples() -> list[Sample]:
    return list(map(Sample.parse, COMMON_INSTRUCTIONS.read_text().splitlines()[1:]))


def build(folder: Path) -> None:
    """Does nothing if the folder is up to date."""
    flavour = Flavour(Machine("", 0, 0), DEFAULT_OBSERVERS)
    stamp = folder / cache.digest(flavour_fingerprint(flavour), COMMON_INSTRUCTIONS.read_bytes())
    if stamp.exists():
        return
    machines = sorted({machine for sample in common_samples() for machine in sample.machines})
    count = min(len(os.sched_getaffinity(0)), _MOST_PROCESSES)
    with tempfile.TemporaryDirectory(prefix="rocemu-prebuilt-") as scratch:
        with ProcessPoolExecutor(count, get_context("spawn"), _isolate, (scratch,)) as processes:
            entries = processes.submit(_compile_the_rest)
            list(processes.map(_compile, machines))
        shutil.rmtree(folder, ignore_errors=True)
        shutil.copytree(entries.result(), folder, copy_function=shutil.copyfile)
    for level in (folder, *folder.glob("*/")):
        level.chmod(0o755)
    stamp.touch()


def _isolate(scratch: str) -> None:
    os.environ["ROCEMU_CACHE_DIR"] = scratch
    os.environ.pop("ROCEMU_CACHE_SIZE", None)
    cache.PREBUILT = Path(scratch, "nothing")


def _compile(machine: Machine) -> None:
    samples = [sample for sample in common_samples() if machine in sample.machines]
    # Machines share much code, which is compiled twice if two processes reach it together.
    random.Random(repr(machine)).shuffle(samples)
    # A large launch goes on without the default checks.
    for flavour in Flavour(machine), Flavour(machine, DEFAULT_OBSERVERS):
        for sample in samples:
            if refusal := sample.translate(flavour).refusal:
                raise RuntimeError(f"{sample}: {refusal}")
        greeting_step(0, flavour)
        handlers_of(flavour).save()


def _compile_the_rest() -> Path:
    Scheduler.warm_up()
    hazard_step(0, 0)
    return cache.entries_folder()


if __name__ == "__main__":
    build(Path(sys.argv[1]))

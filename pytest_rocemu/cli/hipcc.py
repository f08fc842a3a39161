"""`rocemu hipcc`, which is also the SDK folder's `hipcc`."""

import os
import shlex
import subprocess
import sys

from pytest_rocemu.cli import version_line
from pytest_rocemu.errors import RocemuError
from pytest_rocemu.frontends.hipcc import run_hipcc
from pytest_rocemu.library.machine import Machine
from pytest_rocemu.targets import all_architectures, select_targets
from pytest_rocemu.toolchain.programs.command_line import CommandLine
from pytest_rocemu.toolchain.programs.compilers import find_compilers

_USAGE = """\
usage: rocemu hipcc [--target NAMES] [hipcc's options] FILE ... [-o PROGRAM]

Build a HIP program with ROCm if it is installed, and otherwise with clang-22 and the headers of the
`triton` extra. A build from one source file is cached.

  --target NAMES       architectures or products to build for, or 'all'
  --offload-arch=ARCH  the same, as hipcc spells it

With neither, it builds for the GPU of the enclosing `rocemu run` or SDK folder, or else for all."""


def main(arguments: list[str]) -> int:
    if not arguments or arguments[0] in ("-h", "--help"):
        print(_USAGE, file=sys.stdout if arguments else sys.stderr)
        return 0 if arguments else 2
    line = CommandLine.parse(words := _with_targets_spelt_out(_split_like_hipcc(arguments)))
    for stage, applies in {"COMPILE": line.sources, "LINK": line.links}.items():
        if applies and (more := os.environ.get(f"HIPCC_{stage}_FLAGS_APPEND")):
            line = CommandLine.parse(words := [*words, *shlex.split(more)])
    named = line.architectures or (os.environ.get("HCC_AMDGPU_TARGET") or "native").split(",")
    line.architectures = [
        architecture
        for name in named
        for architecture in (_default_architectures() if name == "native" else [name])
    ]
    if "--version" in line.options:
        print(version_line("hipcc"))
        for compiler in find_compilers(line.architectures)[:1]:
            print(f"HIP version: {compiler.release}\nCompiler: {compiler}", flush=True)
            subprocess.run([compiler.program, "--version"])
        return 0
    sys.stderr.write(run_hipcc(line))
    return 0


def _split_like_hipcc(arguments: list[str]) -> list[str]:
    """AMD's passes its arguments through a shell, so builds put several architectures in one."""
    lists = (each.split() if "--offload-arch=" in each else [each] for each in arguments)
    return [word for words in lists for word in words]


def _with_targets_spelt_out(arguments: list[str]) -> list[str]:
    words, remaining = [], iter(arguments)
    for word in remaining:
        option, _, names = word.partition("=")
        if option != "--target" or "-linux" in names:  # clang's own --target names the host.
            words.append(word)
        elif targets := select_targets(names or next(remaining, "")):
            words += [f"--offload-arch={target.arch}" for target in targets]
        else:
            raise RocemuError("--target needs a name such as gfx950, or 'all'.")
    return words


def _default_architectures() -> list[str]:
    machine = Machine.inherited()
    return [target.arch for target in ([machine.target] if machine else all_architectures())]

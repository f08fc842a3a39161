"""Building whole HIP programs against our HIP, RCCL and ROCTx libraries."""

import os
from collections.abc import Iterable
from pathlib import Path

from pytest_rocemu.hip import library_folder
from pytest_rocemu.hip.build import INCLUDE_FOLDER
from pytest_rocemu.targets import Target, select_targets
from pytest_rocemu.toolchain.flags import Flags, split_flags
from pytest_rocemu.toolchain.programs.build import run_command_line
from pytest_rocemu.toolchain.programs.command_line import CommandLine
from pytest_rocemu.toolchain.programs.compilers import HostLibraries


def build_program(
    source: str | os.PathLike[str],
    output: str | os.PathLike[str],
    targets: str | Target | Iterable[str | Target] = "all",
    *,
    flags: Flags = (),
    hipcc: str | os.PathLike[str] | None = None,
) -> Path:
    """Build the file `source` into `output`, with code for each of `targets`."""
    words = split_flags(flags)
    line = CommandLine.parse(["-x", "hip", os.path.abspath(source), "-x", "none", *words])
    line.output = os.path.abspath(output)
    line.architectures = line.architectures or [target.arch for target in select_targets(targets)]
    run_hipcc(line, hipcc)
    return Path(line.output)


def run_hipcc(line: CommandLine, hipcc: str | os.PathLike[str] | None = None) -> str:
    """Carry out a command line that names its architectures. Returns the compiler's warnings."""
    return run_command_line(line, HostLibraries(INCLUDE_FOLDER, library_folder), hipcc)

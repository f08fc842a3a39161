"""Turns a compilation's options into clang's arguments."""

import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path

from pytest_rocemu.errors import RocemuError
from pytest_rocemu.targets import Target
from pytest_rocemu.toolchain.flags import Flags, split_flags
from pytest_rocemu.toolchain.kernels.source import Source

Folders = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]
Defines = Mapping[str, object] | Iterable[str]

_OPTIMIZATION_LEVELS = ("0", "1", "2", "3", "s", "z", "g", "fast")
_AMDHSA = ("-target", "amdgcn-amd-amdhsa")


def language_arguments(source: Source, target: Target, has_defines: bool) -> list[str]:
    if source.language == "asm":
        return _assembler_arguments(source, target, has_defines)
    if source.language == "hip":
        return hip_arguments(target.arch)
    language = {
        "opencl": ["-x", "cl", "-cl-std=CL2.0", "-cl-no-stdinc", "-cl-kernel-arg-info"],
        "c": ["-x", "c"],
        "llvm": ["-x", "ir"],
    }
    return [*language[source.language], *_AMDHSA, f"-mcpu={target.arch}"]


def hip_arguments(architecture: str) -> list[str]:
    offload = ["--offload-device-only", f"--offload-arch={architecture}", "-nogpuinc"]
    unlinked = ["--no-gpu-bundle-output", "-emit-llvm", "-cuid=rocemu"]
    # There is no C library for clang's <stdint.h> to defer to. -ffreestanding would say so
    # too, but would also turn off built-ins such as printf.
    unhosted = ["-U__STDC_HOSTED__", "-Wno-builtin-macro-redefined"]
    dialect = ["-std=gnu++20", "-fno-exceptions", *unhosted]
    metadata = ["-fhip-kernel-arg-name", "-mprintf-kind=buffered"]
    return ["-x", "hip", *dialect, *offload, *unlinked, *metadata]


def _assembler_arguments(source: Source, target: Target, has_defines: bool) -> list[str]:
    """The assembler insists that its options agree with the file's directives."""
    text = source.text
    preprocess = (
        has_defines
        or source.name.endswith(".S")
        or re.search(rb"^\s*#(include|define|if)", text, re.MULTILINE)
    )
    processor = target.arch
    directive = re.search(rb'^\s*\.amdgcn_target\s+"[\w-]*?--(gfx[\w:+-]+)"', text, re.MULTILINE)
    if directive and directive[1].decode().partition(":")[0] in (target.arch, target.generic_arch):
        processor = directive[1].decode()
    arguments = ["-x", "assembler-with-cpp" if preprocess else "assembler"]
    arguments += [*_AMDHSA, f"-mcpu={processor}"]
    if re.search(rb"^\s*\.amdhsa_wavefront_size32\s+0\b", text, re.MULTILINE):
        arguments.append("-mwavefrontsize64")
    if target.generation > 9 and re.search(rb"\bv\d+\.[lh]\b", text):
        arguments += ["-Xclangas", "-target-feature", "-Xclangas", "+real-true16"]
    return arguments


def wave_size_arguments(wave_size: int | None, target: Target, flags: list[str]) -> list[str]:
    if wave_size is None:
        wave_size = 64 if "-mwavefrontsize64" in flags else target.wave_size
    if wave_size not in target.wave_sizes:
        sizes = " or ".join(map(str, target.wave_sizes))
        raise RocemuError(f"{target.arch} has no wave size {wave_size!r}. Use {sizes}.")
    switch = [] if wave_size == target.wave_size else ["-mwavefrontsize64"]
    return [*switch, f"-D__ROCEMU_WAVE_SIZE={wave_size}"]


def optimization_argument(optimize: str | int) -> str:
    level = str(optimize).removeprefix("-").removeprefix("O")
    if level not in _OPTIMIZATION_LEVELS:
        raise RocemuError(
            f"Unknown optimize={optimize!r}. Use one of {', '.join(_OPTIMIZATION_LEVELS)}."
        )
    return f"-O{level}"


def definitions(defines: Defines | None) -> list[str]:
    """As "NAME=value" or "NAME". In a mapping, None defines a name without giving a value."""
    if not isinstance(defines, Mapping):
        return [defines] if isinstance(defines, str) else list(map(str, defines or ()))
    return [
        str(name) if value is None else f"{name}={int(value) if type(value) is bool else value}"
        for name, value in defines.items()
    ]


def include_arguments(folders: Folders | None) -> list[str]:
    listed = [folders] if isinstance(folders, str | os.PathLike) else folders or ()
    return [f"-I{Path(folder).expanduser().absolute()}" for folder in listed]


def separate_definitions(flags: Flags) -> tuple[list[str], list[str]]:
    """The definitions among the user's flags, and the other flags."""
    words = iter(split_flags(flags))
    defined, others = [], []
    for word in words:
        if word.startswith("-D"):
            defined.append(word[2:] or next(words, ""))
        else:
            others.append(word)
    if "-mcode-object-version=4" in others:
        others.append("-D__ROCEMU_CODE_OBJECT_V4")  # It keeps the grid's size elsewhere.
    return defined, others

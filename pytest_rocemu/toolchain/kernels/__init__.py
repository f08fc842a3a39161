"""Compiles HIP, OpenCL C, C, assembly and LLVM IR to code objects, through a cache."""

import os
from collections.abc import Iterable

from pytest_rocemu.targets import Target
from pytest_rocemu.toolchain.kernels import options
from pytest_rocemu.toolchain.kernels.build import Build, CompiledCode
from pytest_rocemu.toolchain.kernels.source import read_source
from pytest_rocemu.toolchain.tools import find_toolchain


def compile_kernels(
    path_or_source: str | os.PathLike[str],
    target: Target,
    *,
    language: str | None = None,
    include_dirs: options.Folders | None = (),
    defines: options.Defines | None = None,
    flags: str | Iterable[str] | None = (),
    optimize: str | int = "3",
    wave_size: int | None = None,
    debug: bool = True,
    header: bool | None = None,
    compiler: str | os.PathLike[str] | None = None,
) -> CompiledCode:
    """A linked code object for `target`. `docs/compiling.md` describes the options."""
    source = read_source(path_or_source, language)
    definitions, flags = options.separate_definitions(flags)
    definitions = options.definitions(defines) + definitions
    line_tables = "-g" if source.language == "asm" else "-gline-tables-only"
    build = Build(
        toolchain=find_toolchain(compiler),
        source=source,
        target=target,
        settings=[
            *options.language_arguments(source, target, has_defines=bool(definitions)),
            *options.wave_size_arguments(wave_size, target, flags),
            options.optimization_argument(optimize),
        ],
        debug_arguments=[line_tables] if debug else [],
        include_folders=options.include_arguments(include_dirs),
        flags=flags,
        definitions=definitions,
        header=header,
    )
    return build.through_cache()

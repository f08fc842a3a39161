"""Compiles HIP, OpenCL C, C, assembly and LLVM IR to code objects, through a cache."""

import os
import time
from collections.abc import Iterable

from pytest_rocemu.cache import Cache
from pytest_rocemu.frontends import dependencies, options
from pytest_rocemu.frontends.build import Build, CompiledCode
from pytest_rocemu.frontends.source import read_source
from pytest_rocemu.frontends.toolchain import find_toolchain
from pytest_rocemu.targets import Target, find_target

__all__ = ["CompiledCode", "compile_source"]

_CACHE = Cache("clang")


def compile_source(
    path_or_source: str | os.PathLike[str],
    target: Target | str,
    *,
    language: str | None = None,
    include_dirs: options.Folders | None = (),
    defines: options.Defines | None = None,
    flags: str | Iterable[str] | None = (),
    optimize: str | int = "3",
    wave_size: int | None = None,
    debug: bool = True,
    compiler: str | os.PathLike[str] | None = None,
) -> CompiledCode:
    """A linked code object for `target`. `docs/compiling.md` describes the options."""
    target = find_target(target)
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
        arguments=[*([line_tables] if debug else []), *options.include_arguments(include_dirs)],
        flags=flags,
        definitions=definitions,
    )
    key = build.key
    if cached := dependencies.load_result(_CACHE, key):
        notes, data = cached
        return CompiledCode(data, {name: tuple(types) for name, types in notes["types"].items()})

    start = time.time_ns()
    code, files = build.run()
    dependencies.store_result(_CACHE, key, code.data, files, start, types=code.parameter_types)
    return code

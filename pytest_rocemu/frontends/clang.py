"""Compiles HIP, OpenCL C, C, assembly and LLVM IR to code objects, through a cache."""

import functools
import json
import os
import tempfile
import time
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from pytest_rocemu.cache import Cache, digest
from pytest_rocemu.errors import CompileError, RocemuError
from pytest_rocemu.frontends import dependencies, options
from pytest_rocemu.frontends.options import INCLUDE_FOLDER, PRELUDES, Defines, Folders
from pytest_rocemu.frontends.source import Source, read_source
from pytest_rocemu.frontends.toolchain import Toolchain, find_toolchain, run_tool
from pytest_rocemu.targets import Target, find_target

ENTRY_VERSION = 1

ParameterTypes = dict[str, tuple[str | None, ...]]

_CACHE = Cache("clang")
_C_FAMILY = ("hip", "opencl", "c")


@dataclass(frozen=True)
class CompiledCode:
    data: bytes
    parameter_types: ParameterTypes  # by kernel, as in `codeobject.parameter_types`


def compile_source(
    path_or_source: str | os.PathLike[str],
    target: Target | str,
    *,
    language: str | None = None,
    include_dirs: Folders | None = (),
    defines: Defines | None = None,
    flags: str | Iterable[str] | None = (),
    optimize: str | int = "3",
    wave_size: int | None = None,
    debug: bool = True,
    compiler: str | os.PathLike[str] | None = None,
) -> CompiledCode:
    """A linked code object for `target`. `docs/compiling.md` describes the options."""
    target = find_target(target)
    source = read_source(path_or_source, language)
    flags = options.user_arguments(flags)
    arguments = [
        *options.language_arguments(source, target, has_defines=bool(defines)),
        *options.wave_size_arguments(wave_size, target, flags),
        options.optimization_argument(optimize),
        *(["-g" if source.language == "asm" else "-gline-tables-only"] if debug else []),
        *options.include_arguments(include_dirs),
        *options.define_arguments(defines),
        *flags,
    ]
    job = _Job(find_toolchain(compiler), source, target, arguments, PRELUDES.get(source.language))
    key = digest(
        str(ENTRY_VERSION),
        _our_files(),
        job.toolchain.identity,
        source.name,
        source.text,
        *arguments,
    )
    if cached := _load(key):
        return cached

    start = time.time_ns()
    code, included = job.run()
    snapshot = job.snapshot(included)
    if not dependencies.changed_since(snapshot, start):
        _store(key, code, snapshot)
    return code


@dataclass(frozen=True)
class _Job:
    toolchain: Toolchain
    source: Source
    target: Target
    arguments: list[str]
    prelude: str | None

    def run(self) -> tuple[CompiledCode, list[str]]:
        """The code, and the files that the compiler read."""
        try:
            return self._build()
        except CompileError as error:
            if not self.prelude or str(INCLUDE_FOLDER) not in str(error):
                raise
            # The source may bring its own definitions of what our header defines.
            try:
                return replace(self, prelude=None)._build()
            except CompileError:
                raise error from None

    def snapshot(self, included: list[str]) -> dependencies.Snapshot:
        return dependencies.take_snapshot(
            self.source.text,
            home=str(self.source.path.parent) if self.source.path else "",
            included=included,
            folders=options.include_folders(self.arguments)
            + [""] * (self.source.language == "asm"),
            ours=[os.path.join(INCLUDE_FOLDER, "")],
        )

    def _build(self) -> tuple[CompiledCode, list[str]]:
        try:
            with tempfile.TemporaryDirectory(prefix="rocemu-") as folder:
                unlinked, rule = Path(folder, "kernel.o"), Path(folder, "kernel.d")
                # For HIP, the driver would go on to run a linker that it cannot always find.
                action = ["-Xclang", "-emit-obj"] if self.source.language == "hip" else []
                self._clang("-c", *action, "-o", str(unlinked), "-MD", "-MT", "_", "-MF", str(rule))
                link = ["-shared", "--no-undefined", "--threads=1", str(unlinked), "-o", "-"]
                data = run_tool([*self.toolchain.linker, *link], self._failure("link"))
                listed = os.fsdecode(rule.read_bytes()) if rule.exists() else ""
        except OSError as error:
            raise RocemuError(f"{self._failure('compile')}: {error}. Check TMPDIR.") from None
        code = CompiledCode(data, self._parameter_types(data))
        return code, dependencies.parse_dependency_file(listed)

    def _clang(self, *action: str) -> bytes:
        source = self.source
        command = [*self.toolchain.clang, "-nogpulib", "-nostdlibinc", "-Qunused-arguments"]
        command += ["-fdebug-compilation-dir=.", "-fno-crash-diagnostics"]
        if source.path and (source.language == "asm" or not source.matches_file):
            command += ["-I" if source.language == "asm" else "-iquote", str(source.path.parent)]
        if self.prelude:
            command += ["-include", str(INCLUDE_FOLDER / self.prelude)]
        command += [*self.arguments, "-isystem", str(INCLUDE_FOLDER), *action]
        if source.matches_file:
            return run_tool([*command, source.name], self._failure("compile"))
        name = source.name.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n")
        marker = b"" if source.language == "llvm" else os.fsencode(f'# 1 "{name}"\n')
        return run_tool([*command, "-"], self._failure("compile"), marker + source.text)

    def _parameter_types(self, data: bytes) -> ParameterTypes:
        """What the code object says; where that is not enough, what the source declares."""
        if self.source.language not in _C_FAMILY:
            return {}
        from pytest_rocemu.codeobject import load_code_object, parameter_types
        from pytest_rocemu.frontends.signatures import declared_types

        kernels = load_code_object(data, self.target).kernels
        types = {name: parameter_types(kernel) for name, kernel in kernels.items()}
        if any(None in known for known in types.values()):
            ir = self._clang("-S", "-emit-llvm", "-g", "-Xclang", "-disable-llvm-passes", "-o", "-")
            for name, declared in declared_types(ir.decode(errors="replace")).items():
                if name in types and len(declared) == len(types[name]):
                    types[name] = tuple(a or b for a, b in zip(declared, types[name], strict=True))
        return types

    def _failure(self, step: str) -> str:
        return f"Cannot {step} {self.source.path or 'the source'} for {self.target.arch}"


@functools.cache
def _our_files() -> str:
    """A digest of our headers and of the code that drives the compiler."""
    drivers = [Path(__file__), Path(__file__).with_name("signatures.py")]
    headers = sorted(path for path in INCLUDE_FOLDER.rglob("*") if path.is_file())
    return digest(*(path.read_bytes() for path in (*drivers, *headers)))


def _store(key: str, code: CompiledCode, snapshot: dependencies.Snapshot) -> None:
    header = json.dumps({"files": snapshot, "parameter_types": code.parameter_types})
    _CACHE.put(key, header.encode() + b"\n" + code.data)


def _load(key: str) -> CompiledCode | None:
    entry = _CACHE.get(key)
    if entry is None:
        return None
    header, _, data = entry.partition(b"\n")
    stored = json.loads(header)
    if not dependencies.is_current(stored["files"]):
        return None
    types = {name: tuple(known) for name, known in stored["parameter_types"].items()}
    return CompiledCode(data, types)

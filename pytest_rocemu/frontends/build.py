"""One run of the compiler and the linker."""

import contextlib
import functools
import os
import re
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path

from pytest_rocemu.cache import Cache, digest
from pytest_rocemu.errors import CompileError, RocemuError
from pytest_rocemu.frontends import dependencies
from pytest_rocemu.frontends.options import include_folders
from pytest_rocemu.frontends.preamble import OUR_NAME, preamble
from pytest_rocemu.frontends.source import Source
from pytest_rocemu.frontends.toolchain import Toolchain, cxx_library_folders, run_tool
from pytest_rocemu.targets import Target

INCLUDE_FOLDER = Path(__file__).with_name("include")

ParameterTypes = dict[str, tuple[str | None, ...]]

_PRELUDES = {"hip": "hip/hip_runtime.h", "opencl": "rocemu/opencl.h"}
_PRECOMPILED_HEADERS = Cache("clang-headers")
_SCALAR_SIZES = (1, 2, 4, 8)
_HOST_CODE = re.compile(rb"<<<|\bmain\s*\(|\bhipLaunchKernel")
_HOST_CODE_ADVICE = (
    "\nOnly the commonest host calls are declared for compile(). If host code is at fault, build "
    "the file with rocemu_hipcc or `rocemu hipcc`, and run the result or pass it to load()."
)


@dataclass(frozen=True)
class CompiledCode:
    data: bytes
    parameter_types: ParameterTypes  # by kernel, as in `codeobject.parameter_types`


@dataclass(frozen=True, kw_only=True)
class Build:
    toolchain: Toolchain
    source: Source
    target: Target
    settings: list[str]  # language, target and optimisation: what a precompiled header depends on
    arguments: list[str]  # debug information and include folders
    flags: list[str]  # the user's, of which nothing is known
    definitions: list[str]
    yielding: bool = False  # as in `preamble`
    with_prelude: bool = True

    @property
    def key(self) -> str:
        """Covers everything but the files that the source includes."""
        options = repr((self.settings, self.arguments, self.flags, self.definitions))
        source = self.source
        return digest(_our_files(), self.toolchain.identity, options, source.name, source.text)

    def run(self) -> tuple[CompiledCode, dependencies.Snapshot]:
        try:
            return self._attempt()
        except CompileError as error:
            errors = [error]
        # The source may bring its own definitions of what our header defines.
        if self._prelude and any(
            ours in str(errors[0]) for ours in (str(INCLUDE_FOLDER), OUR_NAME)
        ):
            try:
                return replace(self, yielding=True)._attempt()
            except CompileError as error:
                errors.append(error)
            with contextlib.suppress(CompileError):
                return replace(self, with_prelude=False)._attempt()
        message = min(map(str, errors), key=lambda text: text.count("error:"))
        if self.source.language == "hip" and _HOST_CODE.search(self.source.text):
            message += _HOST_CODE_ADVICE
        raise CompileError(message)

    def _attempt(self) -> tuple[CompiledCode, dependencies.Snapshot]:
        try:
            with tempfile.TemporaryDirectory(prefix="rocemu-") as folder:
                return self._run_in(Path(folder))
        except OSError as error:
            raise RocemuError(f"{self._failure('compile')}: {error}. Check TMPDIR.") from None

    def _run_in(self, folder: Path) -> tuple[CompiledCode, dependencies.Snapshot]:
        unlinked, rule = folder / "kernel.o", folder / "kernel.d"
        command = [*self._clang, *self._source_arguments(folder)]
        # For HIP, the driver would go on to run a linker that it cannot always find.
        action = ["-c", "-Xclang", "-emit-obj"] if self.source.language == "hip" else ["-c"]
        self._compile([*command, *action, "-o", str(unlinked), "-MD", "-MT", "_", "-MF", str(rule)])
        link = ["-shared", "--no-undefined", "--threads=1", str(unlinked), "-o", "-"]
        data = run_tool([*self.toolchain.linker, *link], self._failure("link"))

        listed = os.fsdecode(rule.read_bytes()) if rule.exists() else ""
        included = dependencies.parse_dependency_file(listed)
        snapshot = dependencies.take_snapshot(
            self.source.text,
            home=str(self.source.path.parent) if self.source.path else "",
            included=[path for path in included if not path.startswith(str(folder))],
            folders=include_folders(self.arguments + self.flags)
            + ([""] if self.source.language == "asm" else []),
            ours=[str(INCLUDE_FOLDER), *cxx_library_folders()],
        )
        return CompiledCode(data, self._parameter_types(data, command)), snapshot

    @property
    def _prelude(self) -> Path | None:
        name = _PRELUDES.get(self.source.language)
        return INCLUDE_FOLDER / name if name and self.with_prelude else None

    @property
    def _clang(self) -> list[str]:
        command = [*self.toolchain.clang, "-nogpulib", "-nostdlibinc", "-Qunused-arguments"]
        command += ["-fdebug-compilation-dir=.", "-fno-crash-diagnostics", *self.settings]
        if self.source.language == "hip":
            command += [f"-idirafter{folder}" for folder in cxx_library_folders()]
        return command

    def _source_arguments(self, folder: Path) -> list[str]:
        source, arguments = self.source, []
        if source.path and (source.language == "asm" or not source.matches_file):
            arguments += ["-I" if source.language == "asm" else "-iquote", str(source.path.parent)]
        if self._prelude:
            arguments += self._prelude_arguments(self._prelude, folder)
        else:
            arguments += [f"-D{definition}" for definition in self.definitions]
        return [*arguments, *self.arguments, *self.flags, f"-isystem{INCLUDE_FOLDER}"]

    def _prelude_arguments(self, prelude: Path, folder: Path) -> list[str]:
        defines = folder / "defines.h"
        defines.write_bytes(os.fsencode(preamble(self.source, self.definitions, self.yielding)))
        if self.flags:
            return ["-include", str(prelude), "-include", str(defines)]
        header = folder / "prelude.pch"
        header.write_bytes(self._precompiled(prelude))
        return ["-Xclang", "-include-pch", "-Xclang", str(header), "-include", str(defines)]

    def _precompiled(self, prelude: Path) -> bytes:
        """Parsing our header takes longer than compiling a typical kernel, so it is done once."""
        command = [*self._clang, f"-isystem{INCLUDE_FOLDER}", "-include", str(prelude), "-c"]
        command += ["-Xclang", "-emit-pch", "-Xclang", "-fno-pch-timestamp", os.devnull, "-o", "-"]
        key = digest(_our_files(), self.toolchain.identity, *command)
        return _PRECOMPILED_HEADERS.get_or_build(
            key, lambda: run_tool(command, self._failure("compile"))
        )

    def _compile(self, command: list[str]) -> bytes:
        source = self.source
        if source.matches_file:
            return run_tool([*command, source.name], self._failure("compile"))
        name = source.name.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n")
        marker = b"" if source.language == "llvm" else os.fsencode(f'# 1 "{name}"\n')
        return run_tool([*command, "-"], self._failure("compile"), marker + source.text)

    def _parameter_types(self, data: bytes, command: list[str]) -> ParameterTypes:
        """What the code object says; where that is not enough, what the source declares."""
        if self.source.language in ("asm", "llvm"):
            return {}
        from pytest_rocemu.codeobject import load_code_object, parameter_types
        from pytest_rocemu.frontends.signatures import declared_types

        kernels = load_code_object(data, self.target).kernels
        types = {name: parameter_types(kernel) for name, kernel in kernels.items()}
        if any(
            known is None and argument.size in _SCALAR_SIZES
            for name, kernel in kernels.items()
            for argument, known in zip(kernel.explicit_arguments, types[name], strict=True)
        ):
            action = ["-S", "-emit-llvm", "-g", "-Xclang", "-disable-llvm-passes", "-o", "-"]
            ir = self._compile([*command, *action]).decode(errors="replace")
            for name, declared in declared_types(ir).items():
                if name in types and len(declared) == len(types[name]):
                    types[name] = tuple(a or b for a, b in zip(declared, types[name], strict=True))
        return types

    def _failure(self, step: str) -> str:
        return f"Cannot {step} {self.source.path or 'the source'} for {self.target.arch}"


@functools.cache
def _our_files() -> str:
    """A digest of our headers and of the code that drives the compiler."""
    drivers = [
        Path(__file__).with_name(f"{name}.py") for name in ("build", "preamble", "signatures")
    ]
    headers = sorted(path for path in INCLUDE_FOLDER.rglob("*") if path.is_file())
    return digest(*(path.read_bytes() for path in (*drivers, *headers)))

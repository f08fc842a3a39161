"""One run of the compiler and the linker."""

import contextlib
import functools
import os
import re
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from pytest_rocemu.cache import Cache, digest
from pytest_rocemu.errors import CompileError, RocemuError
from pytest_rocemu.targets import Target
from pytest_rocemu.toolchain.build_cache import Inputs, Output, build_through_cache
from pytest_rocemu.toolchain.clang_inputs import LIST_HEADERS, ClangRun, list_linked_files
from pytest_rocemu.toolchain.clang_plan import ask_for_plan
from pytest_rocemu.toolchain.kernels.preamble import OUR_NAME, preamble
from pytest_rocemu.toolchain.kernels.source import Source
from pytest_rocemu.toolchain.tools import (
    Toolchain,
    cxx_library_folders,
    heeded_variables,
    kernel_environment,
    run_tool,
)

INCLUDE_FOLDER = Path(__file__).parents[1] / "include"

ParameterTypes = dict[str, tuple[str | None, ...]]

_PRELUDES = {"hip": "hip/hip_runtime.h", "opencl": "rocemu/opencl.h"}
_CODE = Cache("clang")
_HEADERS = Cache("clang-headers")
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

    def through_cache(self) -> CompiledCode:
        options = repr((self._clang, self.arguments, self.flags, self.definitions))
        key = self._key(options, self.source.name, self.source.text)
        output = build_through_cache(_CODE, key, self._run, self._ask_for_options)
        return CompiledCode(output.data, {name: tuple(of) for name, of in output.notes.items()})

    def _key(self, *parts: str | bytes) -> str:
        return digest(_our_code(), repr(self.toolchain), heeded_variables(), *parts)

    def _run(self) -> tuple[Output, Inputs | None]:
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

    @contextlib.contextmanager
    def _scratch(self) -> Iterator[Path]:
        try:
            with tempfile.TemporaryDirectory(prefix="rocemu-") as folder:
                yield Path(folder)
        except OSError as error:
            raise RocemuError(f"{self._failure('compile')}: {error}. Check TMPDIR.") from None

    def _attempt(self) -> tuple[Output, Inputs | None]:
        with self._scratch() as folder:
            command = [*self._clang, *self._source_arguments(folder)]
            unlinked = str(folder / "kernel.o")
            # For HIP, the driver would go on to run a linker that it cannot always find.
            action = ["-c", "-Xclang", "-emit-obj"] if self.source.language == "hip" else ["-c"]
            compiling = [*command, *action, "-o", unlinked, *LIST_HEADERS, self._input]
            listed = self._compile(compiling, folder)
            link = ["-shared", "--no-undefined", "--threads=1", list_linked_files(folder), unlinked]
            data = run_tool([*self.toolchain.linker, *link, "-o", "-"], self._failure("link"))
            types = self._parameter_types(data, command, folder)
            text = b"\n".join([self.source.text, *map(os.fsencode, self.definitions)])
            inputs = self._inputs(compiling, folder, listed, text)
            return Output(data, types), inputs

    def _inputs(
        self, command: list[str], folder: Path, listed: bytes, text: bytes = b""
    ) -> Inputs | None:
        return ClangRun(
            command=command,
            environment=_environment(folder),
            scratch=folder,
            stdout=listed,
            text=text,
            installed=[INCLUDE_FOLDER, *cxx_library_folders()],
            linker=self.toolchain.linker[0],
        ).inputs()

    def _ask_for_options(self) -> str:
        with self._scratch() as folder:
            command = [*self._clang, *self.flags, "-c", "-o", str(folder / "kernel.o"), "-"]
            return ask_for_plan(command, _environment(folder)).summary(folder.name)

    @property
    def _input(self) -> str:
        return self.source.name if self.source.matches_file else "-"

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
        command += ["-Xclang", "-emit-pch", "-Xclang", "-fno-pch-timestamp", *LIST_HEADERS]

        def precompile() -> tuple[Output, Inputs | None]:
            with self._scratch() as folder:
                header = folder / "prelude.pch"
                whole = [*command, "-o", str(header), os.devnull]
                listed = run_tool(whole, self._failure("compile"))
                return Output(header.read_bytes()), self._inputs(whole, folder, listed)

        key = self._key(*command)
        return build_through_cache(_HEADERS, key, precompile, self._ask_for_options).data

    def _compile(self, command: list[str], folder: Path) -> bytes:
        source = self.source
        name = source.name.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n")
        marker = b"" if source.language == "llvm" else os.fsencode(f'# 1 "{name}"\n')
        stdin = b"" if source.matches_file else marker + source.text
        return run_tool(command, self._failure("compile"), stdin, _environment(folder))

    def _parameter_types(self, data: bytes, command: list[str], folder: Path) -> ParameterTypes:
        """What the code object says; where that is not enough, what the source declares."""
        if self.source.language in ("asm", "llvm"):
            return {}
        from pytest_rocemu.codeobject import load_code_object, parameter_types
        from pytest_rocemu.toolchain.kernels.signatures import declared_types

        kernels = load_code_object(data, self.target).kernels
        types = {name: parameter_types(kernel) for name, kernel in kernels.items()}
        if any(
            known is None and argument.size in _SCALAR_SIZES
            for name, kernel in kernels.items()
            for argument, known in zip(kernel.explicit_arguments, types[name], strict=True)
        ):
            action = ["-S", "-emit-llvm", "-g", "-Xclang", "-disable-llvm-passes", "-o", "-"]
            ir = self._compile([*command, *action, self._input], folder).decode(errors="replace")
            for name, declared in declared_types(ir).items():
                if name in types and len(declared) == len(types[name]):
                    types[name] = tuple(a or b for a, b in zip(declared, types[name], strict=True))
        return types

    def _failure(self, step: str) -> str:
        return f"Cannot {step} {self.source.path or 'the source'} for {self.target.arch}"


def _environment(scratch: Path) -> dict[str, str]:
    return kernel_environment() | {"TMPDIR": str(scratch)}


@functools.cache
def _our_code() -> str:
    """A digest of the code that drives the compiler."""
    names = "build", "preamble", "signatures"
    return digest(*(Path(__file__).with_name(f"{name}.py").read_bytes() for name in names))

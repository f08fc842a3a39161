"""One run of the compiler and the linker."""

import contextlib
import functools
import os
import re
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from pytest_rocemu.cache import Cache, digest
from pytest_rocemu.errors import CompileError, RocemuError
from pytest_rocemu.targets import Target
from pytest_rocemu.toolchain.build_cache import Inputs, Output, build_through_cache
from pytest_rocemu.toolchain.clang_inputs import LIST_HEADERS, ClangRun, list_linked_files
from pytest_rocemu.toolchain.clang_plan import ask_for_plan
from pytest_rocemu.toolchain.headers import INCLUDE_FOLDER, SHARED_FOLDER
from pytest_rocemu.toolchain.kernels.preamble import preamble
from pytest_rocemu.toolchain.kernels.source import Source
from pytest_rocemu.toolchain.kernels.vocabulary import Vocabulary, choose_vocabulary
from pytest_rocemu.toolchain.tools import (
    Toolchain,
    cxx_library_folders,
    heeded_variables,
    kernel_environment,
    run_tool,
)

ParameterTypes = dict[str, tuple[str | None, ...]]

_PRELUDES = {"hip": "hip/hip_runtime.h", "opencl": "rocemu/opencl.h"}
_OUR_HEADERS = f"-isystem{INCLUDE_FOLDER}", f"-isystem{SHARED_FOLDER}"
_CODE = Cache("clang")
_HEADERS = Cache("clang-headers")
_SCALAR_SIZES = (1, 2, 4, 8)
_HOST_CODE = re.compile(rb"<<<|\bmain\s*\(|\bhipLaunchKernel")
_HOST_CODE_ADVICE = (
    "\nOnly the commonest host calls are declared for compile(). If host code is at fault, build "
    "the file with rocemu_hipcc or `rocemu hipcc`, and run the result or pass it to load()."
)
_CLASH = re.compile(rf"{re.escape(str(INCLUDE_FOLDER))}.*: note: (?:previous|'\w+' declared here)")
_CLASH_ADVICE = "\nIf the source needs nothing from our header, pass header=False to leave it out."
_NEEDS_PREPROCESSING = re.compile(rb"#\s*(?:if|include\s*[^<\s])")
_LINE_MARKER = re.compile(r'^# \d+ ".*"([ \d]*)$', re.MULTILINE)
_SYSTEM_HEADER = "3"  # among a line marker's flags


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
    debug_arguments: list[str]
    include_folders: list[str]  # as arguments
    flags: list[str]  # the user's, of which nothing is known
    definitions: list[str]
    header: bool | None  # whether the source gets ours; None leaves that to `choose_vocabulary`

    def through_cache(self) -> CompiledCode:
        options = repr((self._clang, self._source_arguments([]), self.definitions, self.header))
        key = self._key(options, self.source.name, self.source.text)
        output = build_through_cache(_CODE, key, self._run, self._ask_for_options)
        return CompiledCode(output.data, {name: tuple(of) for name, of in output.notes.items()})

    def _key(self, *parts: str | bytes) -> str:
        return digest(_our_code(), repr(self.toolchain), heeded_variables(), *parts)

    def _run(self) -> tuple[Output, Inputs | None]:
        try:
            return self._compile_and_link(self._vocabulary())
        except CompileError as error:
            raise CompileError(f"{error}{self._advice(str(error))}") from None

    def _advice(self, message: str) -> str:
        if self.source.language == "hip" and _HOST_CODE.search(self.source.text):
            return _HOST_CODE_ADVICE
        return _CLASH_ADVICE if self._prelude and _CLASH.search(message) else ""

    def _vocabulary(self) -> Vocabulary:
        if not self._prelude:
            return Vocabulary(has_header=False)
        header = functools.partial(self._preprocess_header, self._prelude)
        return choose_vocabulary(self._own_text(self._prelude), bool(self.header), header)

    def _own_text(self, prelude: Path) -> str:
        """The source with the user's headers, and without what its conditionals leave out."""
        if not (
            self.flags or self.include_folders or _NEEDS_PREPROCESSING.search(self.source.text)
        ):
            return os.fsdecode(self.source.text)
        with self._scratch() as folder:
            ours = ["-include", str(prelude), *self._preamble_arguments(folder, frozenset())]
            command = [*self._clang, *self._source_arguments(ours)]
            command += ["-E", "-fdirectives-only", "-w", "-o", "-", self._input]
            _, *parts = _LINE_MARKER.split(os.fsdecode(self._compile(command, folder)))
        files = zip(parts[::2], parts[1::2], strict=True)
        return "".join(text for flags, text in files if _SYSTEM_HEADER not in flags)

    def _preprocess_header(self, prelude: Path) -> str:
        command = [*self._clang, *_OUR_HEADERS, "-E", "-o", "-", str(prelude)]
        return os.fsdecode(run_tool(command, self._failure("compile")))

    @contextlib.contextmanager
    def _scratch(self) -> Iterator[Path]:
        try:
            with tempfile.TemporaryDirectory(prefix="rocemu-") as folder:
                yield Path(folder)
        except OSError as error:
            raise RocemuError(f"{self._failure('compile')}: {error}. Check TMPDIR.") from None

    def _compile_and_link(self, vocabulary: Vocabulary) -> tuple[Output, Inputs | None]:
        with self._scratch() as folder:
            ours = self._vocabulary_arguments(vocabulary, folder)
            command = [*self._clang, *self._source_arguments(ours)]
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
        return INCLUDE_FOLDER / name if name and self.header is not False else None

    @property
    def _clang(self) -> list[str]:
        command = [*self.toolchain.clang, "-nogpulib", "-nostdlibinc", "-Qunused-arguments"]
        command += ["-fdebug-compilation-dir=.", "-fno-crash-diagnostics", *self.settings]
        if self.source.language == "hip":
            command += [f"-idirafter{folder}" for folder in cxx_library_folders()]
        return command

    def _source_arguments(self, vocabulary: list[str]) -> list[str]:
        source, arguments = self.source, []
        if source.path and (source.language == "asm" or not source.matches_file):
            arguments += ["-I" if source.language == "asm" else "-iquote", str(source.path.parent)]
        arguments += [*vocabulary, *self.debug_arguments, *self.include_folders, *self.flags]
        return [*arguments, *_OUR_HEADERS]

    def _vocabulary_arguments(self, vocabulary: Vocabulary, folder: Path) -> list[str]:
        if not (self._prelude and vocabulary.has_header):
            return [f"-D{definition}" for definition in self.definitions]
        after_header = self._preamble_arguments(folder, vocabulary.own_names)
        if self.flags:
            return ["-include", str(self._prelude), *after_header]
        header = folder / "prelude.pch"
        header.write_bytes(self._precompiled(self._prelude))
        return ["-Xclang", "-include-pch", "-Xclang", str(header), *after_header]

    def _preamble_arguments(self, folder: Path, own_names: frozenset[str]) -> list[str]:
        defines = folder / "defines.h"
        defines.write_bytes(os.fsencode(preamble(self.source, self.definitions, own_names)))
        return ["-include", str(defines)]

    def _precompiled(self, prelude: Path) -> bytes:
        """Parsing our header takes longer than compiling a typical kernel, so it is done once."""
        command = [*self._clang, *_OUR_HEADERS, "-include", str(prelude), "-c"]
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
    return digest(*(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py"))))

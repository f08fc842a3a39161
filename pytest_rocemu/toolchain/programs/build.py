"""One run of a HIP compiler, through a cache."""

import contextlib
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from pytest_rocemu.cache import Cache, digest
from pytest_rocemu.errors import CompileError, RocemuError
from pytest_rocemu.toolchain.build_cache import Inputs, Output, build_through_cache
from pytest_rocemu.toolchain.clang_inputs import (
    HEADER_LIST,
    LIST_HEADERS,
    ClangRun,
    list_linked_files,
    paths_in_rule,
)
from pytest_rocemu.toolchain.clang_plan import ask_for_plan
from pytest_rocemu.toolchain.programs.command_line import CommandLine
from pytest_rocemu.toolchain.programs.compilers import (
    HipCompiler,
    HostLibraries,
    find_compilers,
    why_no_compiler,
)
from pytest_rocemu.toolchain.tools import complaint_of, heeded_variables

_CACHE = Cache("hipcc")


class NoCompiler(RocemuError):
    """Nothing that is installed can build HIP programs for the targets."""


def run_command_line(
    line: CommandLine, libraries: HostLibraries, hipcc: str | os.PathLike[str] | None = None
) -> str:
    """Carry out a command line that names its architectures. Returns the compiler's warnings."""
    if line.output and os.path.realpath(line.output) in map(os.path.realpath, line.inputs):
        raise RocemuError(f"The output would overwrite the source {line.output}. Change -o.")
    processors = sorted({name.partition(":")[0] for name in line.architectures})
    compilers = find_compilers(processors, hipcc)
    if not compilers:
        raise NoCompiler(why_no_compiler(processors))
    best, *older = compilers
    if older and older[0].is_needed_for(_headers_of(line, best, libraries, processors)):
        notice = f"rocemu: the source uses a library of an older ROCm, so {older[0]} builds it.\n"
        return _Build(older[0], libraries, line, processors).run() + notice
    try:
        return _Build(best, libraries, line, processors).run()
    except CompileError as error:
        advice = (
            f"\nIf it was written for HIP {c.release}, set ROCEMU_HIPCC={c.program}." for c in older
        )
        raise CompileError(f"{error}{''.join(advice)}") from None


def _headers_of(
    line: CommandLine, clang: HipCompiler, libraries: HostLibraries, processors: Sequence[str]
) -> list[str]:
    """What the sources include. One that clang cannot find is named as the source names it."""
    sources = list(filter(os.path.isfile, line.sources))
    if not sources:
        return []
    with _scratch() as scratch:
        command = [*clang.command(processors, libraries, scratch), *line.preprocessor_words]
        shutil.rmtree(scratch / "include/hip", ignore_errors=True)  # The barriers.
        command += [f"--offload-arch={processors[0]}", "--offload-host-only", "-M", "-MG"]
        # A mistake in the source is left for the build to report.
        rules = subprocess.run([*command, "-x", "hip", *sources], capture_output=True).stdout
    return list(paths_in_rule(rules))


class _Build:
    def __init__(
        self,
        compiler: HipCompiler,
        libraries: HostLibraries,
        line: CommandLine,
        processors: Sequence[str],
    ) -> None:
        self._compiler, self._line, self._processors = compiler, line, processors
        self._libraries = libraries
        self._arguments = [
            *(f"--offload-arch={name}" for name in sorted(set(line.architectures))),
            *line.words,
            *(compiler.link_arguments(libraries) if line.links else []),
            *(compiler.device_only_arguments() if line.is_device_only else []),
        ]

    def run(self) -> str:
        line = self._line
        try:
            if not line.is_cacheable:
                with _scratch() as scratch:
                    outputs = ["-o", line.output] if line.output else []
                    return _text(self._compile([*self._command(scratch), *outputs]).stderr)
            output = build_through_cache(_CACHE, self._key(), self._build, self._ask_for_options)
            _write_new_file(line.output or "a.out", output.data, 0o777 if line.links else 0o666)
            return str(output.notes)
        except OSError as error:
            raise RocemuError(f"Cannot build {', '.join(line.inputs)}: {error}.") from None

    def _build(self) -> tuple[Output, Inputs | None]:
        with _scratch() as scratch:
            built, environment = scratch / "output", _environment(scratch)
            command = [*self._command(scratch), "-o", str(built), *LIST_HEADERS]
            command += ["-Xlinker", list_linked_files(scratch)] if self._line.links else []
            result = self._compile(command, stdout=subprocess.PIPE, env=environment)
            sys.stdout.write(_text(HEADER_LIST.sub(b"", result.stdout)))
            inputs = ClangRun(
                command=command,
                environment=environment,
                scratch=scratch,
                stdout=result.stdout,
                installed=[*self._compiler.header_folders, self._libraries.include_folder],
                launcher=self._compiler.launcher,
            ).inputs()
            if inputs:
                inputs.paths.update(map(str, self._compiler.copied_files))
            return Output(built.read_bytes(), _text(result.stderr)), inputs

    def _ask_for_options(self) -> str:
        with _scratch() as scratch:
            command = [*self._command(scratch), "-o", str(scratch / "output")]
            return ask_for_plan(command, _environment(scratch)).summary(scratch.name)

    def _key(self) -> str:
        # Debug information holds the working directory.
        place = os.getcwd() if any(o.startswith("-g") for o in self._line.options) else ""
        surroundings = heeded_variables(), *os.get_exec_path(), place  # PATH leads to the linker.
        return digest(self._compiler.identity, *surroundings, *self._arguments)

    def _command(self, scratch: Path) -> list[str]:
        return [
            *self._compiler.command(self._processors, self._libraries, scratch),
            *self._arguments,
        ]

    def _compile(self, command: list[str], **options: Any) -> subprocess.CompletedProcess[bytes]:
        result = subprocess.run(command, stderr=subprocess.PIPE, **options)
        if result.returncode:
            raise CompileError(
                f"Cannot build {', '.join(self._line.inputs)} for {', '.join(self._processors)}:\n"
                + complaint_of(result)
            )
        return result


@contextlib.contextmanager
def _scratch() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="rocemu-") as folder:
        yield Path(folder)


def _environment(scratch: Path) -> dict[str, str]:
    return dict(os.environ, TMPDIR=str(scratch))


def _text(printed: bytes) -> str:
    return printed.decode(errors="replace")


def _write_new_file(path: str | Path, data: bytes, mode: int) -> None:
    """Leaves an older file of that name intact for whoever is running it, as linkers do."""
    if os.path.isfile(path):
        os.unlink(path)
    with open(os.open(path, os.O_WRONLY | os.O_CREAT, mode), "wb") as file:
        file.write(data)

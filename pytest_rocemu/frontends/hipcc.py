"""Builds whole HIP programs, host and device code together, through a cache."""

import contextlib
import os
import subprocess
import tempfile
import time
from collections.abc import Iterable, Sequence
from pathlib import Path

from pytest_rocemu.cache import Cache, digest
from pytest_rocemu.errors import CompileError, RocemuError
from pytest_rocemu.frontends import dependencies
from pytest_rocemu.frontends.flags import Flags, split_flags
from pytest_rocemu.frontends.hipcc_arguments import CommandLine
from pytest_rocemu.frontends.hipcc_compilers import HipCompiler, find_compilers, why_no_compiler
from pytest_rocemu.frontends.options import include_folders
from pytest_rocemu.frontends.toolchain import MAX_MESSAGE_CHARACTERS
from pytest_rocemu.targets import Target, select_targets

_CACHE = Cache("hipcc")
_COMPILER_VARIABLES = ("CPATH", "CPLUS_INCLUDE_PATH", "LIBRARY_PATH", "HIPCC_", "HIP_CLANG_")


class NoCompiler(RocemuError):
    """Nothing that is installed can build HIP programs for the targets."""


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
    if line.output and os.path.realpath(line.output) in map(os.path.realpath, line.inputs):
        raise RocemuError(f"The output would overwrite the source {line.output}. Change -o.")
    processors = sorted({name.partition(":")[0] for name in line.architectures})
    compilers = find_compilers(processors, hipcc)
    if not compilers:
        raise NoCompiler(why_no_compiler(processors))
    best, *older = compilers
    try:
        return _Build(best, line, processors).run()
    except CompileError:
        # An old ROCm comes with libraries, such as rocPRIM, that only its own headers suit.
        for compiler in older:
            with contextlib.suppress(CompileError):
                warnings = _Build(compiler, line, processors).run()
                return f"{warnings}rocemu: {best.program} failed, so this is built by {compiler}.\n"
        raise


class _Build:
    def __init__(self, compiler: HipCompiler, line: CommandLine, processors: Sequence[str]) -> None:
        self._compiler, self._line, self._processors = compiler, line, processors
        self._arguments = [
            *(f"--offload-arch={name}" for name in sorted(set(line.architectures))),
            *line.words,
            *(compiler.link_arguments() if line.links else []),
            *(compiler.device_only_arguments() if line.is_device_only else []),
        ]

    def run(self) -> str:
        line = self._line
        try:
            with tempfile.TemporaryDirectory(prefix="rocemu-") as scratch:
                if line.is_cacheable:
                    return self._run_cached(Path(scratch), line.output or "a.out")
                return self._compile(Path(scratch), ["-o", line.output] if line.output else [])
        except OSError as error:
            raise RocemuError(f"Cannot build {', '.join(line.inputs)}: {error}.") from None

    def _run_cached(self, scratch: Path, output: str) -> str:
        text = Path(self._line.sources[0]).read_bytes()
        key = self._key(text)
        if cached := dependencies.load_result(_CACHE, key):
            warnings, data = cached[0]["warnings"], cached[1]
        else:
            start = time.time_ns()
            warnings, data, files = self._compile_and_list(scratch, text)
            dependencies.store_result(_CACHE, key, data, files, start, warnings=warnings)
        write_new_file(output, data, 0o777 if self._line.links else 0o666)
        return warnings

    def _compile_and_list(
        self, scratch: Path, text: bytes
    ) -> tuple[str, bytes, dependencies.Snapshot]:
        """The warnings, the output, and the files that it depends on."""
        built, rule = scratch / "output", scratch / "rule"
        # Not -MD, which a build of device code alone ignores.
        listing = ("-dependency-file", str(rule), "-MT", "_", "-sys-header-deps")
        passed_on = [word for option in listing for word in ("-Xclang", option)]
        warnings = self._compile(scratch, ["-o", built, *passed_on])
        included = dependencies.parse_dependency_file(os.fsdecode(rule.read_bytes()))
        files = dependencies.take_snapshot(
            text,
            home=os.path.dirname(self._line.sources[0]),
            included=[path for path in included if not path.startswith(str(scratch))],
            folders=include_folders(self._line.words),
            ours=(),
        )
        return warnings, built.read_bytes(), files

    def _key(self, text: bytes) -> str:
        variables = sorted(i for i in os.environ.items() if i[0].startswith(_COMPILER_VARIABLES))
        # Debug information holds the working directory.
        place = os.getcwd() if any(o.startswith("-g") for o in self._line.options) else ""
        return digest(self._compiler.identity, repr(variables), place, text, *self._arguments)

    def _compile(self, scratch: Path, outputs: Sequence[str | Path]) -> str:
        command = [*self._compiler.command(self._processors, scratch), *self._arguments, *outputs]
        result = subprocess.run(command, stderr=subprocess.PIPE, text=True, errors="replace")
        if result.returncode:
            message = result.stderr.rstrip()[:MAX_MESSAGE_CHARACTERS]
            raise CompileError(
                f"Cannot build {', '.join(self._line.inputs)} for {', '.join(self._processors)}:\n"
                + (message or f"exit status {result.returncode}")
            )
        return result.stderr


def write_new_file(path: str | Path, data: bytes, mode: int) -> None:
    """Leaves an older file of that name intact for whoever is running it, as linkers do."""
    if os.path.isfile(path):
        os.unlink(path)
    with open(os.open(path, os.O_WRONLY | os.O_CREAT, mode), "wb") as file:
        file.write(data)

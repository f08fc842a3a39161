"""Compiles and links for hipRTC, with the clang and the headers that `compile` has."""

import os
import re
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from pytest_rocemu.cache import digest
from pytest_rocemu.errors import CompileError
from pytest_rocemu.toolchain.headers import INCLUDE_FOLDER, SHARED_FOLDER
from pytest_rocemu.toolchain.kernels.declarations import declared_names, outline, without_comments
from pytest_rocemu.toolchain.kernels.options import hip_arguments
from pytest_rocemu.toolchain.kernels.preamble import preamble
from pytest_rocemu.toolchain.kernels.source import Source
from pytest_rocemu.toolchain.programs.compilers import HostLibraries, find_clang
from pytest_rocemu.toolchain.tools import cxx_library_folders, find_toolchain, run_for_messages

_ARCHITECTURE = re.compile(r"--(?:offload-arch|gpu-architecture|amdgpu-target)=(.*)")
_WITHOUT_EFFECT = "-hip-pch"
# hipRTC's own header leaves these to the source.
_TYPEDEFS = re.compile(r"u?int(\d+|ptr|max)_t|size_t|ptrdiff_t|u(char|short|int|long)")
# These rest on the insides of AMD's headers, so they get the compiler of whole programs.
_AMDS_LIBRARY = re.compile(r'#\s*include\s*[<"](rocwmma|rocprim|hipcub|thrust|rocrand|hiprand)/')
# hipRTC's sources get these without asking.
_BUILT_IN = {
    "hip_complex.h": re.compile(r"hip(Float|Double)?Complex"),
    "hip_math_constants.h": re.compile(r"\bHIP_[A-Z0-9]"),
}
_NAME_HOLDER = "__rocemu_name_"
_HELD_NAME = re.compile(rf'^@{_NAME_HOLDER}(\d+) = .*?@"?([\w.$]+)', re.MULTILINE)


@dataclass
class Compiled:
    data: bytes = b""
    is_bitcode: bool = False
    log: str = ""
    lowered_names: dict[str, str] = field(default_factory=dict)


@dataclass
class RuntimeSource:
    text: str
    name: str
    headers: Mapping[str, str]
    expressions: list[str] = field(default_factory=list)
    """Kernels and variables, in C++, whose symbols are wanted."""

    def compile(self, given: Sequence[str], architecture: str, workdir: str) -> Compiled:
        """For `architecture`, unless an option names another."""
        named = [found[1] for found in map(_ARCHITECTURE.fullmatch, given) if found]
        options = [o for o in given if o and o != _WITHOUT_EFFECT and not _ARCHITECTURE.match(o)]
        architecture = named[-1] if named else architecture
        if not architecture:
            raise CompileError("There is no GPU to compile for. Pass --offload-arch=ARCH.")
        with tempfile.TemporaryDirectory(prefix="rocemu-") as scratch:
            command = self._command(Path(scratch), options, architecture)
            compiled, output = Compiled(is_bitcode="-fgpu-rdc" in options), Path(scratch, "output")
            action = [] if compiled.is_bitcode else ["-Xclang", "-emit-obj"]
            compiled.log = _text(_run([*command, "-c", *action, "-o", output], workdir).stderr)
            compiled.data = output.read_bytes()
            if not compiled.is_bitcode:
                compiled.data = link([compiled.data], architecture)
            if self.expressions:
                action = ["-S", "-Xclang", "-disable-llvm-passes", "-o", "-"]
                held = _HELD_NAME.findall(_text(_run([*command, *action], workdir).stdout))
                compiled.lowered_names = {self.expressions[int(at)]: name for at, name in held}
        return compiled

    def _command(self, scratch: Path, options: list[str], architecture: str) -> list[str]:
        if _AMDS_LIBRARY.search(self.text) and (clang := find_clang()):
            nothing = HostLibraries(scratch, lambda: scratch)
            command = [*clang.command([architecture.partition(":")[0]], nothing, scratch), "-xhip"]
            command += ["--offload-device-only", "--no-gpu-bundle-output", "-fvisibility=protected"]
            command += ["-emit-llvm", f"--offload-arch={architecture}"]
            return [*command, *self._unit(options), *self._write_files(scratch), *options]
        is_narrow = re.match(r"gfx1\d\d\d|gfx1\d-", architecture)
        wave_size = 32 if is_narrow and "-mwavefrontsize64" not in options else 64
        command = [*find_toolchain().clang, "-nogpulib", "-nostdlibinc", "-Qunused-arguments"]
        command += [*hip_arguments(architecture), "-std=gnu++17", "-O3", "-gline-tables-only"]
        command += ["-D__HIPCC_RTC__", f"-D__ROCEMU_WAVE_SIZE={wave_size}"]
        command += self._unit(options)
        # Before the options, which may name a ROCm's headers.
        command += [f"-I{INCLUDE_FOLDER}", f"-I{SHARED_FOLDER}", "--system-header-prefix=hip/"]
        command += [f"-idirafter{folder}" for folder in cxx_library_folders()]
        texts = "\n".join([self.text, *self.headers.values()])
        own_names = declared_names(outline(without_comments(texts)))
        lines = [preamble(Source(os.fsencode(texts), "hip"), [], own_names)]
        lines += [f"#include <hip/{name}>" for name, use in _BUILT_IN.items() if use.search(texts)]
        lines += [f"#define {name} __own_{name}" for name in filter(_TYPEDEFS.fullmatch, own_names)]
        return [*command, *self._write_files(scratch, lines), *options]

    def _unit(self, options: list[str]) -> list[str]:
        # Parts that are linked need different ids, which clang would make from their one path.
        unit = digest(*map(os.fsencode, (self.name, self.text, *self.headers.values(), *options)))
        return ["-fno-crash-diagnostics", f"-cuid={unit}"]

    def _write_files(self, scratch: Path, lines: Sequence[str] = ()) -> list[str]:
        """Gives the arguments that name them. `lines` come before the source."""
        holders = (
            f'extern "C" __device__ const void* const {_NAME_HOLDER}{at} = (const void*)({name});'
            for at, name in enumerate(self.expressions)
        )
        files = {"start.h": "\n".join(lines), "main": _named(self.name, self.text, *holders)}
        depth = max((name.count("../") for name in self.headers), default=0)
        folder = Path("headers", *["deeper"] * depth)
        for name, text in self.headers.items():
            files[os.path.normpath(folder / name.lstrip("/"))] = _named(name, text)
        (scratch / folder).mkdir(parents=True)
        for name, text in files.items():
            (scratch / name).parent.mkdir(parents=True, exist_ok=True)
            (scratch / name).write_bytes(os.fsencode(text))
        includes = "-include", "hip/hip_runtime.h", "-include", f"{scratch}/start.h"
        return [*includes, f"-I{scratch / folder}", f"{scratch}/main"]


def link(parts: Sequence[bytes], architecture: str) -> bytes:
    """A code object, from object files and bitcode."""
    with tempfile.TemporaryDirectory(prefix="rocemu-") as scratch:
        for number, part in enumerate(parts):
            Path(scratch, str(number)).write_bytes(part)
        command = [*find_toolchain().linker, "-shared", "--no-undefined", "--threads=1", "-o", "-"]
        command += ["-m", "elf64_amdgpu", f"-plugin-opt=mcpu={architecture.partition(':')[0]}"]
        command += ["--lto-O3", "-plugin-opt=-amdgpu-internalize-symbols"]
        return _run([*command, *map(str, range(len(parts)))], scratch).stdout


def _named(name: str, *lines: str) -> str:
    quoted = re.sub(r'["\\\n]', "_", name)
    return "\n".join([f'#line 1 "{quoted}"', *lines, ""])


def _run(command: Sequence[object], workdir: str) -> subprocess.CompletedProcess[bytes]:
    return run_for_messages(list(map(str, command)), "Cannot build the program", cwd=workdir)


def _text(printed: bytes) -> str:
    return printed.decode(errors="replace")

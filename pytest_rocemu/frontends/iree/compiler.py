"""Compiling MLIR for a target with `iree-compile`, through the cache."""

import os
import re
import shlex
import signal
import subprocess
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from pytest_rocemu.cache import Cache, digest
from pytest_rocemu.errors import CompileError, RocemuError
from pytest_rocemu.files import normalized
from pytest_rocemu.frontends.iree.inputs import files_named_by, iree_inputs, is_self_contained
from pytest_rocemu.frontends.iree.installation import find_tool
from pytest_rocemu.targets import Target, find_target
from pytest_rocemu.toolchain.build_cache import Inputs, Output, build_through_cache
from pytest_rocemu.toolchain.flags import split_flags
from pytest_rocemu.toolchain.kernels.source import TEXT_NAME

MAX_SOURCE_BYTES = 1 << 31
QUOTED_LINES = 40
QUOTED_COLUMNS = 400

Mlir = str | bytes | os.PathLike[str]

# For matrices with few rows, that pipeline picks sparse instructions that CDNA1 and CDNA2 lack.
_NO_SPARSE_MATRIX_CORES = ["--iree-codegen-llvmgpu-use-tile-and-fuse-matmul=false"]
WORKAROUNDS = {
    "gfx908": _NO_SPARSE_MATRIX_CORES,
    "gfx90a": _NO_SPARSE_MATRIX_CORES,
    # With loads straight into LDS, IREE 3.14's compiler crashes on matrices with few rows.
    "gfx950": ["--iree-llvmgpu-use-direct-load=false"],
}

_BYTECODE_MAGIC = b"ML\xefR"
# Dumps of the compiler's own IR and stack, which would bury the messages.
_COMPILER_STATE = re.compile(
    r"^\S+ note: see current operation:.*\n(?:(?!\S+ (?:error|note):).*\n)*"
    r"|^Stack dump without(?s:.*)",
    re.MULTILINE,
)
_cache = Cache("iree")


@dataclass(frozen=True)
class CompiledModule:
    """A VM module: what a `.vmfb` file holds."""

    data: bytes = field(repr=False)
    arch: str

    def save(self, path: str | os.PathLike[str]) -> Path:
        Path(path).write_bytes(self.data)
        return Path(path)


def compile_mlir(
    source: Mlir,
    target: str | Target,
    *,
    flags: str | Iterable[str] = (),
    folder: str | os.PathLike[str] = ".",
) -> CompiledModule:
    """Compile a file, MLIR text or MLIR bytecode. `flags` go to `iree-compile`.

    A relative path is looked for in `folder`, and then in the working directory.
    """
    __tracebackhide__ = True
    return compile_named(*_read_mlir(source, folder), target, flags)


def compile_named(
    mlir: bytes, name: str, target: str | Target, flags: str | Iterable[str]
) -> CompiledModule:
    """Compile clean text or bytecode. `name` is the file's name in messages."""
    __tracebackhide__ = True
    arch = find_target(target).arch
    tool, chosen = find_tool("iree-compile"), split_flags(flags)
    arguments = [*_target_flags(arch, chosen), *chosen]

    def build() -> tuple[Output, Inputs | None]:
        __tracebackhide__ = True
        return Output(_run_compiler(mlir, name, arch, arguments)), iree_inputs(tool, mlir, chosen)

    if not is_self_contained(chosen):
        return CompiledModule(_run_compiler(mlir, name, arch, arguments), arch)
    key = digest(str(tool), mlir, *arguments, *files_named_by(chosen))
    return CompiledModule(build_through_cache(_cache, key, build).data, arch)


def _read_mlir(source: Mlir, folder: str | os.PathLike[str]) -> tuple[bytes, str]:
    """The source's contents, and its name."""
    if isinstance(source, os.PathLike) or (isinstance(source, str) and _is_path(source)):
        name = os.path.expanduser(source)
        if os.path.exists(nearby := os.path.join(folder, name)):
            name = os.path.normpath(nearby)
        data = read_file(name)
    elif isinstance(source, str | bytes):
        name = TEXT_NAME
        data = source.encode(errors="replace") if isinstance(source, str) else source
    else:
        raise RocemuError(f"MLIR is a path, text or bytecode, not {type(source).__name__}.")
    return data if data.startswith(_BYTECODE_MAGIC) else normalized(data), name


def read_module(
    module: CompiledModule | bytes | str | os.PathLike[str], target: Target
) -> CompiledModule:
    """A module for `target`, from a `.vmfb` file or its contents."""
    if isinstance(module, str | os.PathLike):
        module = read_file(module)
    if isinstance(module, bytes):
        return CompiledModule(module, target.arch)
    if not isinstance(module, CompiledModule):
        raise RocemuError(f"Expected a compiled module or a path, not {type(module).__name__}.")
    if module.arch != target.arch:
        raise RocemuError(f"The module is for {module.arch}; compile it for {target.arch}.")
    return module


def read_file(path: str | os.PathLike[str], limit: int = MAX_SOURCE_BYTES) -> bytes:
    try:
        with open(path, "rb") as file:
            size = os.fstat(file.fileno()).st_size
            if size <= limit:
                return file.read(size)
    except (OSError, ValueError) as error:
        raise RocemuError(f"Cannot read {path}: {getattr(error, 'strerror', error)}.") from None
    raise RocemuError(f"{path} is over the limit of {limit} bytes. Split it up.")


def _is_path(text: str) -> bool:
    return bool(text.strip()) and len(text) <= 4096 and not re.search(r"[\n{]", text)


def _target_flags(arch: str, chosen: list[str]) -> list[str]:
    defaults = ["--iree-hal-target-device=hip", f"--iree-rocm-target={arch}"]
    for flag in chosen:
        if re.match(r"--?iree-(rocm|hip)-target(=|$)", flag):
            raise RocemuError(f"Leave out {flag}: the code is compiled for the device, {arch}.")
    names_a_device = any(re.match(r"--?iree-hal-target-(device|backends)", f) for f in chosen)
    return defaults[names_a_device:]


def _run_compiler(mlir: bytes, name: str, arch: str, arguments: list[str]) -> bytes:
    __tracebackhide__ = True
    # Through stdin, so that the module does not depend on where its source is.
    command = [str(find_tool("iree-compile")), "-", *arguments]
    environment = dict(os.environ, LLVM_DISABLE_SYMBOLIZATION="1")  # Or a crash takes seconds.
    result = subprocess.run(command, input=mlir, capture_output=True, env=environment)
    if result.returncode == 0:
        return result.stdout
    event = "refused"
    if result.returncode < 0:
        event = f"crashed ({signal.strsignal(-result.returncode)}) on"
    log = _COMPILER_STATE.sub("", result.stderr.decode(errors="replace"))
    lines = log.replace("<stdin>", name).splitlines()
    quoted = "\n".join(line[:QUOTED_COLUMNS] for line in lines[:QUOTED_LINES])
    message = f"iree-compile {event} {name} for {arch}:\n{quoted}\nFlags: {shlex.join(arguments)}"
    untried = [flag for flag in WORKAROUNDS.get(arch, ()) if flag not in arguments]
    if untried and result.returncode < 0:
        message += f"\nFor a matrix with few rows, try {shlex.join(untried)}."
    raise CompileError(message)

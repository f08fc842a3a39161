"""All that a run of `iree-compile` read. It keeps no list, so any doubt counts as unknown."""

import mmap
import os
import re
import subprocess
from collections.abc import Sequence
from pathlib import Path

from pytest_rocemu.frontends.iree.internals import COMPILER_PARTS
from pytest_rocemu.toolchain.build_cache import Inputs
from pytest_rocemu.toolchain.file_states import paths_named_by

_OTHER_CODE_VARIABLES = ("IREE_LOAD_PLUGINS", "IREE_LLVM_EMBEDDED_LINKER_PATH")
# Files of more flags, and other people's code.
_OTHER_CODE = re.compile(r"^@|-executables-with|-load-plugin|^--?load\b|-linker-path")
# What these flags write is wanted on every run, and the cache holds only the module.
_WRITES_FILES = re.compile(
    r"-dump-|-print-|-output-(file|path)|-(export|splat)-parameters|-parameter-(export|splat)"
    r"|-source-listing|-reproducer"
)
# The ways in which MLIR names a file: an external object, a pass's options and inline assembly.
_NAMES_FILES = (
    *(b"executable.object", b"preprocessing_pipeline", b"apply_registered_pass"),
    *(b".incbin", b".include"),
)


def iree_inputs(tool: Path, mlir: bytes, flags: Sequence[str]) -> Inputs | None:
    """For flags that are self-contained. None if the inputs cannot all be known."""
    named = files_named_by(flags)
    if _names_files(mlir) or any(not os.path.isfile(p) or _file_names_files(p) for p in named):
        return None
    with tool.open("rb") as file:
        if file.read(4) != b"\x7fELF":  # A script may start anything.
            return None
    parts = [path for pattern in COMPILER_PARTS for path in tool.resolve().parent.glob(pattern)]
    # Asked this way, the loader lists the program's libraries and does not run it.
    listing = subprocess.run(
        [tool, "--version"],
        env=os.environ | {"LD_TRACE_LOADED_OBJECTS": "1"},
        capture_output=True,
        check=False,
    )
    libraries = re.findall(r"=> (/.*) \(0x", os.fsdecode(listing.stdout))
    return Inputs({*named, *map(str, [tool, *parts]), *libraries})


def is_self_contained(flags: Sequence[str]) -> bool:
    """Whether only IREE's own code runs, and writes nothing but the module."""
    return not any(map(os.environ.get, _OTHER_CODE_VARIABLES)) and not any(
        _OTHER_CODE.search(flag) or _WRITES_FILES.search(flag) for flag in flags
    )


def files_named_by(flags: Sequence[str]) -> list[str]:
    """Tuning specs, bitcode, imported parameters and the like."""
    # A folder called `hip` or `torch` is not what these flags mean.
    others = (f for f in flags if not re.match(r"--?iree-(input-type|hal-target-\w+)=", f))
    return sorted({path for flag in others for path in paths_named_by(flag)})


def _names_files(mlir: bytes | mmap.mmap) -> bool:
    return any(mlir.find(word) >= 0 for word in _NAMES_FILES)


def _file_names_files(path: str) -> bool:
    if not os.path.getsize(path):
        return False
    with open(path, "rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as contents:
        return _names_files(contents)

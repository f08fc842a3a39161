"""`rocemu sdk`: a folder shaped like a ROCm install, for scripts that expect one."""

import argparse
import os
import shlex
import shutil
import sys
from pathlib import Path

from pytest_rocemu.cli.machine_options import add_machine_options, chosen_machine
from pytest_rocemu.cli.rocjitsu_config import STANDARD_FILES, rocjitsu_config_text
from pytest_rocemu.cli.sdk_tools import TOOLS
from pytest_rocemu.errors import RocemuError
from pytest_rocemu.frontends.hipcc import write_new_file
from pytest_rocemu.frontends.hipcc_compilers import (
    EXTRA_HEADERS,
    SDK_MARKER,
    find_clang,
    hip_headers,
)
from pytest_rocemu.hip import library_folder
from pytest_rocemu.hip.build import INCLUDE_FOLDER, RCCL_TESTS
from pytest_rocemu.library.machine import VARIABLE, Machine
from pytest_rocemu.targets import all_architectures, find_target

FORMAT_VERSION = 1

_FOLDERS = ("bin", "lib", "include", "amdgcn", "share/rocjitsu")


def main(arguments: list[str]) -> int:
    parser = argparse.ArgumentParser(
        "rocemu sdk", description="Write a folder to use as ROCM_PATH.", allow_abbrev=False
    )
    parser.add_argument("folder", type=Path, metavar="DIR")
    add_machine_options(parser)
    options = parser.parse_args(arguments)
    machine, root = chosen_machine(options).machine, options.folder.absolute()
    write_sdk(root, machine)
    print(f"# {machine.gpus} x {machine.target.product} ({machine.target.arch})")
    for name, folder in (("ROCM_PATH", ""), ("ROCM_ROOT", ""), ("THEROCK_BIN_DIR", "bin")):
        print(f"export {name}={shlex.quote(str(root / folder))}")
    return 0


def write_sdk(root: Path, machine: Machine) -> None:
    """Make the folder, or bring one that we made earlier up to date."""
    try:
        _claim(root)
        _write_tools(root / "bin", machine)
        for library in library_folder().glob("*.so*"):
            _replace(root / "lib" / library.name, library.read_bytes(), 0o777)
        _replace(root / "bin" / RCCL_TESTS, (library_folder() / RCCL_TESTS).read_bytes(), 0o777)
        for name in ("rccl/rccl.h", "rccl.h", "nccl.h"):
            _replace(root / "include" / name, (INCLUDE_FOLDER / "rccl/rccl.h").read_bytes())
        for name in ("roctracer/roctx.h", "rocprofiler-sdk-roctx/roctx.h", "roctx.h"):
            _replace(root / "include" / name, (INCLUDE_FOLDER / "roctracer/roctx.h").read_bytes())
        for name, product in STANDARD_FILES.items():
            text = rocjitsu_config_text(Machine(find_target(product), machine.gpus))
            _replace(root / f"share/rocjitsu/configs/{name}.json", text.encode())
        if headers := hip_headers():
            shutil.copytree(headers / "hip", root / "include/hip", dirs_exist_ok=True)
            for header in (EXTRA_HEADERS / "hip").iterdir():
                _replace(root / "include/hip" / header.name, os.fsencode(f'#include "{header}"\n'))
        if clang := find_clang():
            architectures = [target.arch for target in all_architectures()]
            clang.write_device_libraries(root / "amdgcn/bitcode", architectures)
            _replace(root / "share/hip/version", _version_file(clang.hip_version))
    except OSError as error:
        raise RocemuError(f"Cannot write the SDK folder {root}: {error}.") from None


def _claim(root: Path) -> None:
    """Refuse a folder in which we could overwrite files that are not ours."""
    taken = [name for name in _FOLDERS if (root / name).exists() and os.listdir(root / name)]
    if taken and not (root / SDK_MARKER).exists():
        raise RocemuError(
            f"{root} already has {taken[0]}/, which `rocemu sdk` did not write. Name a new folder."
        )
    _replace(root / SDK_MARKER / "version", f"{FORMAT_VERSION}\n".encode())


def _write_tools(folder: Path, machine: Machine) -> None:
    for name in TOOLS:
        script = f"""\
#!/bin/sh
# Written by `rocemu sdk`. This is not AMD's {name}.
[ -n "${{{VARIABLE}:-}}" ] || export {VARIABLE}={shlex.quote(machine.to_text())}
exec {shlex.quote(sys.executable)} -P -m pytest_rocemu.cli.sdk_tools {name} "$@"
"""
        _replace(folder / name, os.fsencode(script), 0o777)


def _version_file(version: tuple[int, ...]) -> bytes:
    """What clang reads to learn which HIP a `--rocm-path` holds."""
    parts = zip(("MAJOR", "MINOR", "PATCH"), version, strict=False)
    return "".join(f"HIP_VERSION_{part}={number}\n" for part, number in parts).encode()


def _replace(path: Path, data: bytes, mode: int = 0o666) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    write_new_file(path, data, mode)

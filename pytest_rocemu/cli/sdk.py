"""`rocemu sdk`: a folder shaped like a ROCm install, for scripts that expect one."""

import argparse
import os
import shlex
import sys
from pathlib import Path

from pytest_rocemu import owned_files
from pytest_rocemu.cli.machine_options import add_machine_options, chosen_machine
from pytest_rocemu.cli.rocjitsu_config import STANDARD_FILES, rocjitsu_config_text
from pytest_rocemu.cli.sdk_tools import TOOLS
from pytest_rocemu.errors import RocemuError
from pytest_rocemu.hip import library_folder
from pytest_rocemu.hip.build import INCLUDE_FOLDER, RCCL_TESTS
from pytest_rocemu.library.machine import VARIABLE, Machine
from pytest_rocemu.targets import all_architectures, find_target
from pytest_rocemu.toolchain.programs.compilers import (
    EXTRA_HEADERS,
    SDK_MARKER,
    find_clang,
    hip_headers,
)

FORMAT_VERSION = 2

_FOLDERS = ("bin", "lib", "include", "amdgcn", "share/rocjitsu")
_RECORD = f"{SDK_MARKER}/files.json"
_VERSION_1_MARKER = f"{SDK_MARKER}/version"
_VERSION_1_COPIES = f"{SDK_MARKER}/from-version-1"
_SIGNATURE = b"# Written by `rocemu sdk`."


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
        with owned_files.staging_folder(root) as staged:
            _write_files(staged, machine)
            names = owned_files.names_in(staged)
            ours: set[str] = set()
            doubtful: set[str] = set()
            if record := owned_files.read_record(root, _RECORD, FORMAT_VERSION):
                ours = {_RECORD, *owned_files.unchanged(root, record["files"])}
            elif owned_files.is_plain(root, _VERSION_1_MARKER):
                ours, doubtful = _of_version_1(root, staged)
            else:
                _refuse_an_install(root)
            copies = {name: f"{_VERSION_1_COPIES}/{name}" for name in doubtful}
            if others := owned_files.in_the_way(root, [*names, *copies.values(), _RECORD], ours):
                raise RocemuError(
                    f"{root} has {others[0]}, which `rocemu sdk` did not write, or which changed "
                    "since. Name a new folder, or move that away."
                )
            (staged / SDK_MARKER).mkdir(parents=True, exist_ok=True)
            owned_files.write_record(staged, _RECORD, version=FORMAT_VERSION)
            for name, copy in copies.items():  # Not in the record, so that they stay.
                _write(staged / copy, (root / name).read_bytes())
            owned_files.put_in_place(staged, root, _RECORD, ours)
    except OSError as error:
        raise RocemuError(f"Cannot write the SDK folder {root}: {error}.") from None


def _refuse_an_install(root: Path) -> None:
    """Our tools and libraries would mix with its own."""
    for name in _FOLDERS:
        if (root / name).is_dir() and os.listdir(root / name):
            raise RocemuError(
                f"{root} already has {name}/, which `rocemu sdk` did not write. Name a new folder."
            )


def _of_version_1(root: Path, staged: Path) -> tuple[set[str], set[str]]:
    """That version kept no list. Gives the files that it wrote, and those that may be edited."""
    ours, differing = {_VERSION_1_MARKER}, set()
    for name in owned_files.names_in(staged):
        if owned_files.is_plain(root, name):
            old, new = (root / name).read_bytes(), (staged / name).read_bytes()
            if old == new:
                ours.add(name)
            elif name.startswith(_FOLDERS) and (_SIGNATURE in old) == (_SIGNATURE in new):
                differing.add(name)
    return ours | differing, differing


def _write_files(root: Path, machine: Machine) -> None:
    _write_tools(root / "bin", machine)
    for library in library_folder().glob("*.so*"):
        _write(root / "lib" / library.name, library.read_bytes(), 0o777)
    _write(root / "bin" / RCCL_TESTS, (library_folder() / RCCL_TESTS).read_bytes(), 0o777)
    for name in ("rccl/rccl.h", "rccl.h", "nccl.h"):
        _write(root / "include" / name, (INCLUDE_FOLDER / "rccl/rccl.h").read_bytes())
    for name in ("roctracer/roctx.h", "rocprofiler-sdk-roctx/roctx.h", "roctx.h"):
        _write(root / "include" / name, (INCLUDE_FOLDER / "roctracer/roctx.h").read_bytes())
    for name, product in STANDARD_FILES.items():
        text = rocjitsu_config_text(Machine(find_target(product), machine.gpus))
        _write(root / f"share/rocjitsu/configs/{name}.json", text.encode())
    if headers := hip_headers():
        for name in owned_files.names_in(headers / "hip"):
            _write(root / "include/hip" / name, (headers / "hip" / name).read_bytes())
        for header in (EXTRA_HEADERS / "hip").iterdir():
            _write(root / "include/hip" / header.name, os.fsencode(f'#include "{header}"\n'))
    if clang := find_clang():
        architectures = [target.arch for target in all_architectures()]
        clang.write_device_libraries(root / "amdgcn/bitcode", architectures)
        _write(root / "share/hip/version", _version_file(clang.hip_version))


def _write_tools(folder: Path, machine: Machine) -> None:
    for name in TOOLS:
        script = f"""\
#!/bin/sh
{_SIGNATURE.decode()} This is not AMD's {name}.
[ -n "${{{VARIABLE}:-}}" ] || export {VARIABLE}={shlex.quote(machine.to_text())}
exec {shlex.quote(sys.executable)} -P -m pytest_rocemu.cli.sdk_tools {name} "$@"
"""
        _write(folder / name, os.fsencode(script), 0o777)


def _version_file(version: tuple[int, ...]) -> bytes:
    """What clang reads to learn which HIP a `--rocm-path` holds."""
    parts = zip(("MAJOR", "MINOR", "PATCH"), version, strict=False)
    return "".join(f"HIP_VERSION_{part}={number}\n" for part, number in parts).encode()


def _write(path: Path, data: bytes, mode: int = 0o666) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.touch(mode)
    path.write_bytes(data)

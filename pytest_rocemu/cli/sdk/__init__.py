"""`rocemu sdk`: a folder shaped like a ROCm install, for scripts that expect one."""

import argparse
import os
import shlex
import sys
from pathlib import Path

from pytest_rocemu import owned_files
from pytest_rocemu.cli.machine_options import add_machine_options, chosen_machine
from pytest_rocemu.cli.sdk.contents import SIGNATURE, is_executable, sdk_files
from pytest_rocemu.errors import RocemuError
from pytest_rocemu.library.machine import Machine
from pytest_rocemu.toolchain.programs.compilers import SDK_MARKER, how_to_get_clang

FORMAT_VERSION = 2

_FOLDERS = ("bin", "lib", "include", "amdgcn", "share/rocjitsu")
_RECORD = f"{SDK_MARKER}/files.json"
_VERSION_1_MARKER = f"{SDK_MARKER}/version"
_VERSION_1_COPIES = f"{SDK_MARKER}/from-version-1"
_SIGNATURE = SIGNATURE.encode()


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
    variables = dict.fromkeys(("ROCM_PATH", "ROCM_ROOT"), str(root))
    variables["THEROCK_BIN_DIR"] = str(root / "bin")
    variables["HIP_PLATFORM"] = "amd"  # or CMake asks whichever hipconfig is on PATH
    prefixes = str(root), *os.environ.get("CMAKE_PREFIX_PATH", "").split(":")
    variables["CMAKE_PREFIX_PATH"] = ":".join(dict.fromkeys(filter(None, prefixes)))
    if (root / "llvm").is_dir():
        variables["HIPCXX"] = str(root / "llvm/bin/clang++")
    else:
        print(f"rocemu: to add a compiler, {how_to_get_clang()}.", file=sys.stderr)
    for name, value in variables.items():
        print(f"export {name}={shlex.quote(value)}")
    return 0


def write_sdk(root: Path, machine: Machine) -> None:
    """Make the folder, or bring one that we made earlier up to date."""
    try:
        with owned_files.staging_folder(root) as staged:
            for name, data in sdk_files(root, machine):
                _write(staged / name, data, 0o777 if is_executable(name) else 0o666)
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


def _write(path: Path, data: bytes, mode: int = 0o666) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.touch(mode)
    path.write_bytes(data)

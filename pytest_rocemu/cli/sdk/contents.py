"""The files of an SDK folder."""

import os
import shlex
import sys
from collections.abc import Iterator
from pathlib import Path

from pytest_rocemu.cli.rocjitsu_config import STANDARD_FILES, rocjitsu_config_text
from pytest_rocemu.cli.sdk_tools import TOOLS
from pytest_rocemu.hip import library_folder
from pytest_rocemu.hip.build import INCLUDE_FOLDER, RCCL_TESTS
from pytest_rocemu.hip.facts import HIP_VERSION, RCCL_VERSION
from pytest_rocemu.library.machine import VARIABLE, Machine
from pytest_rocemu.owned_files import names_in
from pytest_rocemu.targets import find_target
from pytest_rocemu.toolchain.headers import SHARED_FOLDER, amd_headers, barriers, hip_version
from pytest_rocemu.toolchain.programs.command_line import (
    FOR_HOST_ONLY,
    HARMLESS,
    HOST_ONLY,
    RETIRED,
)
from pytest_rocemu.toolchain.programs.compilers import (
    SDK_VARIABLE,
    Clang,
    find_clang,
    sdk_arguments,
)
from pytest_rocemu.toolchain.programs.device_libraries import device_libraries, known_architectures

Files = Iterator[tuple[str, bytes]]

SIGNATURE = "# Written by `rocemu sdk`."

_CMAKE = Path(__file__).with_name("cmake")
_DRIVERS = {"clang": "gcc", "clang++": "g++", "clang-cpp": "cpp"}
_LLVM_TOOLS = "clang-offload-*", "llvm-*", "lld", "ld.lld", "llc", "opt"
_LLVM_FOLDERS = "llvm/bin", "lib/llvm/bin"
_EACH_WORD = 'for word do shift; case $word in {} ;; esac; set -- "$@" "$word"; done'
_DRIVER_EDITS = (
    f"-parallel-jobs=*) continue ;; {RETIRED}) word={HARMLESS} ;; "
    f'{"|".join(HOST_ONLY)}) set -- "$@" {FOR_HOST_ONLY}'
)
# AMD's builds name the host as x86_64-unknown-linux, which LLVM no longer takes.
_WHOLE_TRIPLE = r"""*-targets=*) word=$(printf %s "$word" | sed -E 's/-linux(,|$)/-linux-gnu\1/')"""
_HEADER_NAMES = {
    "rccl/rccl.h": ("rccl.h", "nccl.h"),
    "roctracer/roctx.h": ("rocprofiler-sdk-roctx/roctx.h", "roctx.h"),
}


def sdk_files(root: Path, machine: Machine) -> Files:
    """By name, for a folder that will be at `root`."""
    yield from _tools(root, machine)
    yield from _libraries()
    yield from _headers()
    yield from _packages()
    for name, (product, count) in STANDARD_FILES.items():
        text = rocjitsu_config_text(Machine(find_target(product), count or machine.gpus))
        yield f"share/rocjitsu/configs/{name}.json", text.encode()
    if clang := find_clang():
        yield from _compiler(root, clang)


def is_executable(name: str) -> bool:
    return "bin" in Path(name).parts[:-1] or ".so" in Path(name).suffixes


def _script(name: str, *lines: str) -> tuple[str, bytes]:
    head = "#!/bin/sh", f"{SIGNATURE} This is not AMD's {Path(name).name}."
    return name, os.fsencode("\n".join([*head, *lines, ""]))


def _tools(root: Path, machine: Machine) -> Files:
    for name in TOOLS:
        folder = f"{SDK_VARIABLE}={shlex.quote(str(root))} " * name.startswith("hip")
        yield _script(
            f"bin/{name}",
            f'[ -n "${{{VARIABLE}:-}}" ] || export {VARIABLE}={shlex.quote(machine.to_text())}',
            f"{folder}exec {shlex.quote(sys.executable)} -P -m pytest_rocemu.cli.sdk_tools "
            f'{name} "$@"',
        )


def _libraries() -> Files:
    for library in library_folder().glob("*.so*"):
        yield f"lib/{library.name}", library.read_bytes()
    yield f"bin/{RCCL_TESTS}", (library_folder() / RCCL_TESTS).read_bytes()
    yield "lib/libhsa-runtime64.so", b"/* Builds name this library, but our HIP needs none. */\n"


def _headers() -> Files:
    for name, aliases in _HEADER_NAMES.items():
        for alias in (name, *aliases):
            yield f"include/{alias}", (INCLUDE_FOLDER / name).read_bytes()
    numbers = zip(("MAJOR", "MINOR", "PATCH"), (*HIP_VERSION, 0), strict=True)
    version = "".join(f"#define ROCM_VERSION_{part} {number}\n" for part, number in numbers)
    for name in ("rocm-core/rocm_version.h", "rocm_version.h"):
        yield f"include/{name}", version.encode()
    if amds := amd_headers():
        for name in names_in(amds / "hip"):
            yield f"include/hip/{name}", (amds / "hip" / name).read_bytes()
        for name in names_in(SHARED_FOLDER):
            yield f"include/{name}", (SHARED_FOLDER / name).read_bytes()
        for name, text in barriers(amds, SHARED_FOLDER).items():
            yield f"include/{name}", text


def _packages() -> Files:
    amds = amd_headers()
    hip = hip_version(amds) if amds else (*HIP_VERSION, 0)
    yield ".info/version", "{}.{}.0\n".format(*HIP_VERSION).encode()
    yield "lib/cmake/common.cmake", (_CMAKE / "common.cmake").read_bytes()
    for name, version in {"hip": hip, "hip-lang": hip, "hiprtc": hip, "rccl": RCCL_VERSION}.items():
        text = (_CMAKE / "version.cmake").read_text()
        text = text.replace("@VERSION@", ".".join(map(str, version)))
        yield f"lib/cmake/{name}/{name}-config.cmake", (_CMAKE / f"{name}.cmake").read_bytes()
        yield f"lib/cmake/{name}/{name}-config-version.cmake", text.encode()


def _compiler(root: Path, clang: Clang) -> Files:
    architectures = known_architectures(clang.program)
    yield from device_libraries(clang.program, clang.include_folder, architectures)
    parts = zip(("MAJOR", "MINOR", "PATCH"), clang.hip_version, strict=False)
    yield "share/hip/version", "".join(f"HIP_VERSION_{a}={b}\n" for a, b in parts).encode()

    ours = *sdk_arguments(root), "-frtlib-add-rpath", f"--offload-arch-tool={root}/bin/amdgpu-arch"
    quietly = shlex.join(["--start-no-unused-arguments", *ours, "--end-no-unused-arguments"])
    for name, mode in _DRIVERS.items():
        places = (f"{folder}/{amd}{name}" for folder in _LLVM_FOLDERS for amd in ("", "amd"))
        for place in (*places, f"bin/amd{name}"):
            command = f'{shlex.quote(str(clang.program))} --driver-mode={mode} {quietly} "$@"'
            yield _script(place, _EACH_WORD.format(_DRIVER_EDITS), f"exec {command}")
    tools = [tool for pattern in _LLVM_TOOLS for tool in clang.program.parent.glob(pattern)]
    for tool in (*tools, root / "bin/amdgpu-arch", root / "bin/offload-arch"):
        edits = [_EACH_WORD.format(_WHOLE_TRIPLE)] * (tool.name == "clang-offload-bundler")
        for folder in _LLVM_FOLDERS:
            yield _script(f"{folder}/{tool.name}", *edits, f'exec {shlex.quote(str(tool))} "$@"')

"""Picks a target's code out of a file, or says why there is none."""

from collections.abc import Iterable

from pytest_rocemu.codeobject.bundle import BUNDLE_MAGICS, read_bundles
from pytest_rocemu.codeobject.code_object import CodeObject, code_object_version
from pytest_rocemu.codeobject.elf import ELF_MAGIC, Elf
from pytest_rocemu.codeobject.limits import MAX_FILE_BYTES, damaged
from pytest_rocemu.codeobject.processors import TargetId
from pytest_rocemu.errors import RocemuError
from pytest_rocemu.targets import Target, all_architectures

SUPPORTED_VERSIONS = range(4, 7)

_EI_OSABI, _OSABI_AMDHSA = 7, 64
_SECTIONS_OF_UNLINKED_CODE = (".hipFatBinSegment", ".llvm.offloading")
_OTHER_FORMATS = {
    b"BC\xc0\xde": "LLVM bitcode. Compile it to machine code, without -emit-llvm or -fgpu-rdc",
    b"\x03\x02\x23\x07": "SPIR-V. Compile it for a gfx architecture",
    b"\x10\xff\x10\xad": "an unlinked offload binary. Build it with --no-offload-new-driver",
    b"!<ar": "a static library. Link it first",
}


class WrongTargetError(RocemuError):
    """The file is sound, but holds no code for this target."""


def load_code_object(data: bytes, target: Target) -> CodeObject:
    """The code for `target` in an ELF code object, an offload bundle or a HIP program.

    Where several bundles hold some, this is the first; `load_code_objects` gives them all.
    """
    return CodeObject(_select(bytes(data), target)[0], target)


def load_code_objects(data: bytes, target: Target) -> list[CodeObject]:
    """One code object from each bundle that has code for `target`."""
    return [CodeObject(elf, target) for elf in _select(bytes(data), target)]


def _select(data: bytes, target: Target) -> list[Elf]:
    selected: list[Elf] = []
    offered: list[TargetId] = []
    for group in _candidates(data):
        builds = {TargetId.from_elf_flags(elf.header.e_flags): elf for elf in map(_checked, group)}
        offered += builds
        if runnable := [build for build in builds if build.runs_on(target)]:
            selected.append(builds[max(runnable, key=lambda build: build.specificity)])
    if not selected:
        raise WrongTargetError(_explain_mismatch(list(dict.fromkeys(offered)), target))
    return selected


def _candidates(data: bytes) -> Iterable[list[Elf]]:
    """Groups of builds of the same code for different targets."""
    if len(data) > MAX_FILE_BYTES:
        raise RocemuError(
            f"The code object has {len(data)} bytes, over the limit of {MAX_FILE_BYTES}. "
            "Build it for fewer targets, or without debug information."
        )
    if data.startswith(ELF_MAGIC):
        elf = Elf(data)
        if elf.header.e_machine == "EM_AMDGPU":
            return [[elf]]
        data = _embedded_bundles(elf)
    if not data.startswith(BUNDLE_MAGICS):
        raise _not_a_code_object(data)
    return (_machine_code(list(bundle.values())) for bundle in read_bundles(data))


def _embedded_bundles(host: Elf) -> bytes:
    if bundles := host.section_named(".hip_fatbin"):
        return bundles
    if any(host.section_named(name) for name in _SECTIONS_OF_UNLINKED_CODE):
        raise RocemuError(
            "This file's GPU code is not linked yet. Load the linked program, or build the file "
            "without -fgpu-rdc."
        )
    raise RocemuError(
        f"This ELF file is for {host.header.e_machine}, and has no AMD GPU code in it. "
        "Build it with --offload-arch, or with -target amdgcn-amd-amdhsa."
    )


def _machine_code(entries: list[bytes]) -> list[Elf]:
    """A bundle's ELF entries. Others, such as SPIR-V, matter only if there is nothing else."""
    found = [Elf(entry) for entry in entries if entry.startswith(ELF_MAGIC)]
    if entries and not found:
        raise _not_a_code_object(entries[0])
    return found


def _not_a_code_object(data: bytes) -> RocemuError:
    if kind := _OTHER_FORMATS.get(data[:4]):
        return RocemuError(f"This is not a code object but {kind}.")
    start = f"it starts with {data[:16]!r}" if data else "it is empty"
    return RocemuError(
        f"This is not a code object or an offload bundle: {start}. "
        "Load a .hsaco or .co file, or use compile() for source code."
    )


def _checked(elf: Elf) -> Elf:
    if elf.header.e_machine != "EM_AMDGPU" or elf.data[_EI_OSABI] != _OSABI_AMDHSA:
        raise RocemuError(
            "The code was not built for the HSA runtime on an AMD GPU. "
            "Build it with -target amdgcn-amd-amdhsa."
        )
    if elf.header.e_type == "ET_REL":
        raise RocemuError(
            "This is a relocatable object file, not a linked code object. "
            "Link it first: ld.lld -shared kernel.o -o kernel.hsaco"
        )
    if elf.header.e_type != "ET_DYN":
        raise damaged(f"its ELF type is {elf.header.e_type}, not that of a shared object")
    if (version := code_object_version(elf)) not in SUPPORTED_VERSIONS:
        raise RocemuError(
            f"This is a version {version} code object; versions {SUPPORTED_VERSIONS[0]} to "
            f"{SUPPORTED_VERSIONS[-1]} are supported. Build it with -mcode-object-version=5."
        )
    return elf


def _explain_mismatch(offered: list[TargetId], target: Target) -> str:
    if not offered:
        return f"The bundle holds no GPU code. Build it with --offload-arch={target.arch}."
    message = (
        f"The code is built for {', '.join(map(str, offered))}, but this device is "
        f"{target.target_id} ({target.product}). Build it with --offload-arch={target.arch}"
    )
    for other in (target, *all_architectures()):
        for build in offered:
            if build.suits_processor_of(other):
                return f"{message}, or select the target {other.arch}{build.switches}."
    return message + "."

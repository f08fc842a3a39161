"""Finds the kernel that a descriptor's address stands for, and the code that it runs."""

import dataclasses
import threading

from pytest_rocemu.codeobject import MAX_IMAGE_BYTES, CodeObject, Kernel, Segment
from pytest_rocemu.codeobject.descriptor import decode_descriptor
from pytest_rocemu.codeobject.kernel import describe_kernel
from pytest_rocemu.device.packets import BadPacket
from pytest_rocemu.device.records import Resources
from pytest_rocemu.engine import AddressSpace, CodeImage, Program, Region
from pytest_rocemu.targets import Target


@dataclasses.dataclass(frozen=True, eq=False)
class Found:
    program: Program
    kernel: Kernel
    name: str
    resources: Resources


class CodeCache:
    """As on a GPU, code is read once. Descriptors are read for every dispatch."""

    def __init__(self, target: Target, memory: AddressSpace) -> None:
        self._target, self._memory = target, memory
        # Both by the start of a region that holds code.
        self._described: dict[int, tuple[int, CodeObject]] = {}
        self._programs: dict[int, Program] = {}
        self._kernels: dict[tuple[int, bytes], Found] = {}
        self._lock = threading.Lock()

    def describe(self, base: int, code_object: CodeObject) -> None:
        """Give the names, lines and metadata of what is loaded at `base`. They are optional."""
        with self._lock:
            for segment in _executable(code_object):
                self._described[base + segment.offset] = base, code_object

    def forget(self, start: int) -> None:
        """The region that starts there is unmapped, or has new code."""
        with self._lock:
            self._described.pop(start, None)
            if self._programs.pop(start, None):
                self._kernels.clear()

    def kernel_at(self, address: int, descriptor: bytes) -> Found:
        key = address, descriptor
        if found := self._kernels.get(key):
            return found
        with self._lock:
            found = self._kernels[key] = self._find(*key)
        return found

    def _find(self, address: int, raw: bytes) -> Found:
        descriptor = decode_descriptor(raw, self._target)
        program = self._program_at(address + descriptor.entry_offset)
        image, offset = program.image, address - program.image.base
        kernel = describe_kernel(f"kernel_{address:#x}", offset, descriptor, None, self._target)
        if image.code_object and (known := image.code_object.kernel_described_at(offset)):
            kernel = dataclasses.replace(known, descriptor=descriptor, entry=kernel.entry)
        return Found(program, kernel, kernel.display_name, resources_of(kernel))

    def _program_at(self, entry: int) -> Program:
        region = self._memory.region_at(entry)
        if not region or region.size > MAX_IMAGE_BYTES:
            raise BadPacket(
                f"A kernel starts at {entry:#x}, which is not in a mapping of at most "
                f"{MAX_IMAGE_BYTES >> 20} MiB."
            )
        if region.start not in self._programs:
            self._programs[region.start] = Program(self._target, self._image_of(region))
        return self._programs[region.start]

    def _image_of(self, region: Region) -> CodeImage:
        if region.start not in self._described:
            return CodeImage(region.start, self._memory.read(region.start, region.size))
        base, code_object = self._described[region.start]
        code, segments = b"", _executable(code_object)
        for segment in segments:
            code = code.ljust(segment.offset - segments[0].offset, b"\0")
            code += self._memory.read(base + segment.offset, len(segment.contents))
        return CodeImage(base, code, segments[0].offset, code_object)


def _executable(code_object: CodeObject) -> list[Segment]:
    return [segment for segment in code_object.segments if segment.executable]


def resources_of(kernel: Kernel) -> Resources:
    descriptor, registers = kernel.descriptor, (kernel.vgpr_count, kernel.agpr_count)
    memory = descriptor.lds_bytes, descriptor.scratch_bytes
    return Resources(*registers, kernel.sgpr_count, *memory, descriptor.wave_size)

"""A program's device code: modules and fat binaries, their functions and their variables."""

import struct
import threading

from pytest_rocemu.codeobject import MAX_FILE_BYTES, CodeObject, WrongTargetError
from pytest_rocemu.errors import RocemuError
from pytest_rocemu.hip.server.gpu import Gpu
from pytest_rocemu.hip.server.handles import Handle
from pytest_rocemu.hip.server.process import Process
from pytest_rocemu.hip.server.remote import Remote
from pytest_rocemu.hip.server.status import HipError, Status
from pytest_rocemu.runtime.modules import LoadedKernel, LoadedModule, parse

_WRAPPER_MAGIC = b"FPIH"
_ELF_TABLES = struct.Struct("<32xQQ6xHHHH")  # where each table is; entry size and count of each
_SECTION = struct.Struct("<4xI16xQQ24x")  # type, offset, size
_NO_BITS = 8
_MAX_BUNDLE_ENTRIES = 4096


class Module(Handle):
    """It is loaded on each GPU when first used there."""

    def __init__(self, process: Process, data: bytes = b"") -> None:
        self._code = _parse(process, data) if data else None
        super().__init__(process)
        self.functions: dict[str, Function] = {}
        self._loaded: dict[Gpu, LoadedModule] = {}
        self._lock = threading.RLock()

    def code(self, remote: Remote) -> CodeObject:
        assert self._code
        return self._code

    def on(self, remote: Remote, gpu: Gpu) -> LoadedModule:
        with self._lock:
            if gpu not in self._loaded:
                self._loaded[gpu] = self._load(remote, gpu)
            return self._loaded[gpu]

    def unload(self, gpu: Gpu) -> None:
        if loaded := self._loaded.pop(gpu, None):
            gpu.wait()
            self.process.memory.free(loaded.allocation)

    def destroy(self) -> None:
        super().destroy()
        for function in self.functions.values():
            function.destroy()
        for gpu in list(self._loaded):
            self.unload(gpu)

    def _load(self, remote: Remote, gpu: Gpu) -> LoadedModule:
        return self.process.node.load(self.code(remote), gpu.index)


class FatBinary(Module):
    """Code inside the program, which is not even read until it is used."""

    def __init__(self, process: Process, wrapper: int) -> None:
        super().__init__(process)
        self._wrapper = wrapper
        self.managed: dict[str, int] = {}
        """Where each `__managed__` variable lives."""

    def code(self, remote: Remote) -> CodeObject:
        self._code = self._code or _parse(self.process, read_image(remote, self._wrapper))
        return self._code

    def _load(self, remote: Remote, gpu: Gpu) -> LoadedModule:
        loaded = super()._load(remote, gpu)
        for name, address in self.managed.items():
            if name in loaded.code.variables:
                pointer, _ = loaded.variable(name)
                self.process.memory.write(pointer, address.to_bytes(8, "little"))
        return loaded


class Function(Handle):
    """Known by its handle, or by the address of its stub in the program."""

    def __init__(
        self, module: Module, name: str = "", name_address: int = 0, stub: int = 0
    ) -> None:
        super().__init__(module.process)
        self.module = module
        self.stub = stub
        self._name = name
        self._name_address = name_address
        self._kernels: dict[int, LoadedKernel] = {}

    def name(self, remote: Remote) -> str:
        self._name = self._name or remote.read_string(self._name_address)
        return self._name

    def on(self, remote: Remote, gpu: Gpu) -> LoadedKernel:
        module, kernel = self.module.on(remote, gpu), self._kernels.get(gpu.index)
        if not kernel or kernel.module is not module:
            if (name := self.name(remote)) not in module.code.kernels:
                raise HipError(Status.INVALID_DEVICE_FUNCTION, f"the device code has no {name}")
            kernel = self._kernels[gpu.index] = module.kernel(name)
        return kernel


class Variable:
    """A `__device__` variable, known by the address of its shadow in the program."""

    def __init__(self, module: Module, name_address: int) -> None:
        self.module = module
        self._name_address = name_address
        self._name = ""

    def on(self, remote: Remote, gpu: Gpu) -> tuple[int, int]:
        """Its address and size."""
        self._name = self._name or remote.read_string(self._name_address)
        module = self.module.on(remote, gpu)
        if self._name not in module.code.variables:
            raise HipError(Status.INVALID_SYMBOL)
        return module.variable(self._name)


def _parse(process: Process, data: bytes) -> CodeObject:
    try:
        return parse(data, process.target)[0]
    except WrongTargetError as error:
        raise HipError(Status.NO_BINARY_FOR_GPU, error) from None
    except RocemuError as error:
        raise HipError(Status.INVALID_IMAGE, error) from None


def read_image(remote: Remote, address: int) -> bytes:
    """A code object or bundle in the program's memory. HIP is not told its size."""
    magic = remote.read(address, 4)
    if magic == _WRAPPER_MAGIC:
        address = remote.read_words(address, 2)[1]
        magic = remote.read(address, 4)
    measure = {b"\x7fELF": _elf_size, b"__CL": _bundle_size, b"CCOB": _compressed_size}.get(magic)
    size = measure(remote, address) if measure else len(magic)
    return remote.read(address, _checked(size))


def _checked(size: int, limit: int = MAX_FILE_BYTES) -> int:
    if size > limit:
        raise HipError(Status.INVALID_IMAGE, "the code is damaged, or has over 1 GiB")
    return size


def _elf_size(remote: Remote, address: int) -> int:
    header = _ELF_TABLES.unpack(remote.read(address, _ELF_TABLES.size))
    segments_at, sections_at, segment_size, segments, _, sections = header
    table = remote.read(address + _checked(sections_at), sections * _SECTION.size)
    ends = [start + size for kind, start, size in _SECTION.iter_unpack(table) if kind != _NO_BITS]
    return max(segments_at + segments * segment_size, sections_at + len(table), *ends)


def _bundle_size(remote: Remote, address: int) -> int:
    position = end = 32
    for _ in range(_checked(remote.read_words(address, 4)[3], _MAX_BUNDLE_ENTRIES)):
        offset, size, name_size = remote.read_words(address + position, 3)
        position += 24 + _checked(name_size, 4096)
        end = max(end, position, offset + size)
    return end


def _compressed_size(remote: Remote, address: int) -> int:
    version, size = struct.unpack("<4xH2xQ", remote.read(address, 16))
    if version == 1:
        explanation = "this compressed bundle does not give its size; use --no-offload-compress"
        raise HipError(Status.INVALID_IMAGE, explanation)
    return size & 0xFFFFFFFF if version == 2 else size

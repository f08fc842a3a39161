"""Memory that ROCr maps through libdrm, as it does for `hipMemMap`."""

import itertools
import os
from typing import NamedTuple

from pytest_rocemu.device.gpu import Gpu
from pytest_rocemu.device.memory_files import memory_file
from pytest_rocemu.driver.buffers import ADDRESS_LIMIT
from pytest_rocemu.driver.errors import DriverError, Unsupported, require
from pytest_rocemu.hip.server.remote import Remote
from pytest_rocemu.runtime.memory import Allocation

_WRITABLE = 1 << 2


class Imported(NamedTuple):
    allocation: Allocation
    gpu: Gpu


class Mappings:
    def __init__(self) -> None:
        self._exported: dict[int, Allocation] = {}
        self._imported: dict[int, Imported] = {}
        self._mapped: dict[tuple[Gpu, int], Allocation] = {}
        self._handles = itertools.count(1)

    def export(self, remote: Remote, allocation: Allocation) -> int:
        """The program's descriptor of an empty file, whose inode stands for the memory."""
        token = memory_file("rocemu-dmabuf")
        try:
            status = os.fstat(token)
            self._exported[(status.st_dev << 40 ^ status.st_ino) % (1 << 64)] = allocation
            return remote.give_file(token)
        finally:
            os.close(token)

    def import_on(self, gpu: Gpu, inode: int) -> int:
        if inode not in self._exported:
            raise Unsupported("Importing another process's memory through libdrm")
        self._imported[handle := next(self._handles)] = Imported(self._exported[inode], gpu)
        return handle

    def find(self, handle: int) -> Imported:
        if imported := self._imported.get(handle):
            return imported
        raise DriverError

    def free(self, handle: int) -> None:
        require(self._imported.pop(handle, None))

    def map(self, handle: int, offset: int, size: int, address: int, flags: int) -> None:
        allocation, gpu = self.find(handle)
        require(size and offset + size <= allocation.size and address + size <= ADDRESS_LIMIT)
        writable = bool(flags & _WRITABLE)
        gpu.map(
            allocation.block.region(address, offset, size, writable=writable, label="mapped memory")
        )
        self._mapped[gpu, address] = allocation

    def unmap(self, handle: int, address: int) -> None:
        gpu = self.find(handle).gpu
        require(self._mapped.pop((gpu, address), None))
        gpu.unmap(address)

    def forget(self, allocation: Allocation) -> None:
        """It is about to be freed."""
        for gpu, address in [key for key, held in self._mapped.items() if held is allocation]:
            del self._mapped[gpu, address]
            gpu.unmap(address)
        self._exported = {
            key: held for key, held in self._exported.items() if held is not allocation
        }
        self._imported = {
            key: held for key, held in self._imported.items() if held.allocation is not allocation
        }

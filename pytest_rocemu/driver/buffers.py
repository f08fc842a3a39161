"""The driver's allocations. ROCr chooses their addresses, and maps their bytes by itself."""

import errno
import itertools
import mmap
from collections.abc import Iterable

from pytest_rocemu.device.backing import Block
from pytest_rocemu.driver.errors import DriverError, require
from pytest_rocemu.hip.server.program import Program
from pytest_rocemu.hip.server.remote import Remote
from pytest_rocemu.runtime.memory import Allocation, Kind, Memory

VRAM, GTT, USER_POINTER, DOORBELL, REGISTERS = (1 << bit for bit in range(5))
WRITABLE = 1 << 31
ADDRESS_LIMIT = 1 << 47
DOORBELL_BYTES = 8192

# ROCm 5 takes the low 32 bits of a doorbell's offset for its place in the page.
_DOORBELL_OFFSET = 1 << 32


class Buffers:
    def __init__(self, program: Program) -> None:
        self._program, self._memory = program, program.memory
        self._by_handle: dict[int, Allocation] = {}
        self._unmapped: dict[Allocation, int] = {}  # with the bytes that kernels are to reach
        self._unshown: dict[Allocation, tuple[int, int]] = {}  # with the lender's file and offset
        self._handles = itertools.count(1)
        self.doorbells: Block = self._memory.set_aside(_DOORBELL_OFFSET, DOORBELL_BYTES)
        """One page serves all GPUs."""

    def allocate(self, address: int, size: int, gpu: int, flags: int, exact: int) -> Allocation:
        """`exact` is the size that the program asked ROCr for, if it is known."""
        self._check_free(address, size)
        is_the_programs = 0 < exact <= size and flags & (VRAM | GTT)
        kind = (Kind.DEVICE if flags & VRAM else Kind.PINNED) if is_the_programs else Kind.DRIVER
        allocation = self._memory.reserve(size, kind, gpu, address)
        allocation.flags = flags
        if address:  # Memory without one is for hipMemMap.
            self._unmapped[allocation] = exact if is_the_programs else size
        return allocation

    def register(self, remote: Remote, address: int, size: int, gpu: int, host: int) -> Allocation:
        self._check_free(address, size)
        require(address and remote.is_mapped(host, size), errno.EFAULT)
        return self._program.registry.add(remote, address, size, gpu, host)

    def _check_free(self, address: int, size: int) -> None:
        require(size and not (address | size) % mmap.PAGESIZE and address + size <= ADDRESS_LIMIT)
        require(not address or not self._memory.find(address, size), errno.EADDRINUSE)
        # The program's view of the store lies there.
        require(not -size < address - self._memory.base < self._memory.store.size, errno.EADDRINUSE)

    def name(self, allocation: Allocation) -> int:
        self._by_handle[handle := next(self._handles)] = allocation
        return handle

    def find(self, handle: int) -> Allocation:
        if allocation := self._by_handle.get(handle):
            return allocation
        raise DriverError

    def forget(self, handle: int) -> Allocation:
        allocation = self.find(handle)
        del self._by_handle[handle]
        return allocation

    def release(self, allocation: Allocation) -> None:
        self._unmapped.pop(allocation, None)
        self._unshown.pop(allocation, None)
        self._program.registry.forget(allocation)
        self._memory.free(allocation)

    def set_access(self, remote: Remote, handle: int, gpus: Iterable[int], is_given: bool) -> None:
        allocation = self.find(handle)
        # Not before: ROCr 6.3 reserves addresses with memory that it never maps.
        if is_given and (usable := self._unmapped.pop(allocation, None)):
            writable, label = bool(allocation.flags & WRITABLE), allocation.kind.value
            self._memory.expose(allocation, 0, usable, writable=writable, label=label)
        # Not before either: after an import, ROCr maps our own file at that address.
        if is_given and (lent := self._unshown.pop(allocation, None)):
            remote.map(lent[0], allocation.size, lent[1], allocation.address)
        guests = allocation.guests
        self._memory.set_guests(
            allocation, guests.union(gpus) if is_given else guests.difference(gpus)
        )

    def borrow(
        self, remote: Remote, address: int, gpu: int, owner: Memory, original: Allocation
    ) -> Allocation:
        """Another process's memory, which the program sees at `address` once a GPU has access."""
        self._check_free(address, original.size)
        if not address or not (imported := self._memory.borrow(owner, original, gpu, address)):
            raise DriverError
        file, offset = self._unshown[imported] = owner.store.descriptor, original.block.offset
        remote.map(file, original.size, offset, self._memory.base + imported.block.offset)
        return imported

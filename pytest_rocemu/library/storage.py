"""The lifetime of the device memory under buffers."""

import contextlib
import copy

from pytest_rocemu.errors import OutOfMemory, RocemuError
from pytest_rocemu.runtime.client import Client

_MAX_BYTES = 1 << 62


class Allocator:
    """One GPU's memory. Garbage is freed with the next allocation, never from a finalizer."""

    def __init__(self, client: Client, gpu: int) -> None:
        self.client = client
        self.gpu = gpu
        self.garbage: list[int] = []
        self.maybe_garbage: list[int] = []
        """Unreferenced, but kernels may know the address: freed only when memory runs out."""

    def sibling(self, gpu: int) -> "Allocator":
        """For another GPU of the client. They share one memory limit, and so their garbage."""
        other = copy.copy(self)
        other.gpu = gpu
        return other

    def allocate(self, size: int, *, zeroed: bool) -> "Storage":
        if size > _MAX_BYTES:
            raise OutOfMemory(f"Out of device memory: {size:,} bytes were asked for.")
        try:
            address, is_lazy = self._request(size, zeroed, self.garbage)
        except OutOfMemory:
            if not self.maybe_garbage:
                raise
            address, is_lazy = self._request(size, zeroed, self.maybe_garbage)
        return Storage(self, address, size, owned=True, is_lazy=is_lazy)

    def _request(self, size: int, zeroed: bool, garbage: list[int]) -> tuple[int, bool]:
        freed = []
        with contextlib.suppress(IndexError):  # Another thread may take the last one.
            while garbage:
                freed.append(garbage.pop())
        return self.client.request("allocate", self.gpu, size, zeroed, freed)


class Storage:
    """An allocation, or a module's variable, which is not `owned`."""

    def __init__(
        self, allocator: Allocator, address: int, size: int, *, owned: bool, is_lazy: bool = False
    ) -> None:
        self.allocator = allocator
        self.address_taken = False
        self.freed = False
        self.address = address
        self._size = size
        self._owned = owned
        self._is_lazy = is_lazy

    def view(self) -> memoryview:
        if self.freed:
            raise RocemuError("This buffer has been freed.")
        return self.allocator.client.view(self.address, self._size)

    def reach(self, offset: int, size: int) -> None:
        """Call this before touching bytes of the view: large allocations get their poison late."""
        if self._is_lazy and size:
            self.allocator.client.request("reach", self.address + offset, size)

    def free(self) -> None:
        if not self._owned:
            raise RocemuError("A module's variable lives as long as the device; it is not freed.")
        if self.freed:
            raise RocemuError("Double free: this buffer, or a view of it, was already freed.")
        self.freed = True
        if not self.allocator.client.closed:
            self.allocator.client.request("free", self.address)

    def __del__(self) -> None:
        if self._owned and not self.freed:
            allocator = self.allocator
            heap = allocator.maybe_garbage if self.address_taken else allocator.garbage
            heap.append(self.address)

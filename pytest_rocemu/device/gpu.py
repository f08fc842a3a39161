"""One GPU, as one client sees it: the memory that is mapped on it, and the code there."""

import ctypes
from typing import Any, TypeVar, cast

from pytest_rocemu.codeobject.descriptor import DESCRIPTOR_BYTES
from pytest_rocemu.device.code import CodeCache, Found
from pytest_rocemu.device.packets import BadPacket
from pytest_rocemu.device.poisoning import LazyPoison
from pytest_rocemu.engine import AddressSpace, Region
from pytest_rocemu.targets import Target

_Layout = TypeVar("_Layout", bound=ctypes.Structure | ctypes.Array[Any])
_Descriptor = ctypes.c_char * DESCRIPTOR_BYTES


class Gpu:
    def __init__(self, target: Target, index: int = 0) -> None:
        self.target, self.index = target, index
        self.memory = AddressSpace()
        self.code = CodeCache(target, self.memory)
        self._views: dict[tuple[type, int], Any] = {}

    def map(self, region: Region) -> None:
        """At any address that is free."""
        self.memory.map(region)

    def unmap(self, start: int, *, is_freed: bool = True) -> None:
        self.memory.unmap(start, is_freed=is_freed)
        self.code.forget(start)
        self._views = {}

    def kernel_at(self, address: int) -> Found:
        """`address` is its descriptor's."""
        return self.code.kernel_at(address, self.view(_Descriptor, address).raw)

    def reach(self, address: int, size: int) -> int:
        """The host address of bytes that a copy engine is to touch."""
        region = self.memory.region_at(address)
        if not region or address + size > region.start + region.size:
            problem, place = self.memory.explain(address, size)
            raise BadPacket(f"A copy engine's access to {size} bytes is {problem}. {place}")
        host_address = region.host_address + address - region.start
        if isinstance(region.fresh, LazyPoison):
            region.fresh.reach(host_address, size)
        return host_address

    def view(self, layout: type[_Layout], address: int) -> _Layout:
        """Mapped memory, in place. Unlike a kernel, its user may write what is read-only."""
        views = self._views
        if (layout, address) not in views:
            region = self.memory.region_at(address)
            if not region or address + ctypes.sizeof(layout) > region.start + region.size:
                raise BadPacket(f"The queue, signal or descriptor at {address:#x} is not mapped.")
            host_address = region.host_address + address - region.start
            views[layout, address] = layout.from_address(host_address)
        return cast(_Layout, views[layout, address])

"""One GPU, as one client sees it: the memory that is mapped on it, and the code there."""

import ctypes
from typing import TypeVar, cast

from pytest_rocemu.device.code import CodeCache
from pytest_rocemu.device.packets import BadPacket
from pytest_rocemu.engine import AddressSpace, Region
from pytest_rocemu.targets import Target

_Layout = TypeVar("_Layout", bound=ctypes.Structure | ctypes.Array[ctypes.c_char])


class Gpu:
    def __init__(self, target: Target, index: int = 0) -> None:
        self.target, self.index = target, index
        self.memory = AddressSpace()
        self.code = CodeCache(target, self.memory)

    def map(self, region: Region) -> None:
        """At any address that is free."""
        self.memory.map(region)

    def unmap(self, start: int, *, is_freed: bool = True) -> None:
        self.memory.unmap(start, is_freed=is_freed)
        self.code.forget(start)

    def view(self, layout: type[_Layout], address: int) -> _Layout:
        """Mapped memory, in place. Unlike a kernel, its user may write what is read-only."""
        region = self.memory.region_at(address)
        if not region or address + ctypes.sizeof(layout) > region.start + region.size:
            raise BadPacket(f"A queue or a signal at {address:#x} is not in mapped memory.")
        return cast(_Layout, layout.from_address(region.host_address + address - region.start))

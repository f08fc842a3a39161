"""A launch that has been checked, with everything that is known before it runs."""

import math
import struct
from collections.abc import Mapping
from typing import NamedTuple

from pytest_rocemu.codeobject.limits import MAX_KERNARG_BYTES
from pytest_rocemu.engine import PRIVATE_APERTURE, SHARED_APERTURE
from pytest_rocemu.errors import RocemuError
from pytest_rocemu.runtime.records import Dim3
from pytest_rocemu.runtime.server.modules import LoadedKernel
from pytest_rocemu.targets import Target

MAX_WORK_ITEMS = (1 << 32) - 1
MAX_WORKGROUPS = 1 << 48
MAX_GFX12_ROWS = 1 << 16  # a workgroup's y and z share one register
MAX_SCRATCH_BYTES = 256 << 10
MAX_CLUSTER_SIZE = 16
NO_CLUSTER = (1, 1, 1)

# Scalar loads are widened by up to 16 dwords, and those past the last argument must be harmless.
_KERNARG_PADDING = 64
# An AQL kernel dispatch packet: its type, barrier bit and system-scope fences are in the header.
_PACKET = struct.Struct("<HH3H2x3IIIQQ16x")
_PACKET_HEADER = 2 | 1 << 8 | 2 << 9 | 2 << 11


class BadGeometry(RocemuError):
    """No kernel can have this grid, block or cluster."""


class BlockRefused(RocemuError):
    """This kernel was not compiled for this block."""


class Geometry(NamedTuple):
    work_items: Dim3
    block: Dim3
    shared: int = 0
    cluster: Dim3 = NO_CLUSTER


class Plan:
    def __init__(
        self, loaded: LoadedKernel, target: Target, geometry: Geometry, arguments: bytes
    ) -> None:
        self.loaded = loaded
        self.work_items, self.block, self.shared, self.cluster = geometry
        if self.cluster == NO_CLUSTER and all(loaded.kernel.cluster_size or (0,)):
            self.cluster = loaded.kernel.cluster_size or NO_CLUSTER
        self._check_block(target)
        (x, y, z), (width, height, depth) = self.work_items, self.block
        self.grid = (-(-x // width), -(-y // height), -(-z // depth))
        self._check_grid(target)
        self._check_sizes(arguments)
        self.kernarg = bytearray(arguments).ljust(
            max(loaded.kernel.kernarg_size, len(arguments)) + _KERNARG_PADDING, b"\0"
        )
        self._place_lds(target)
        self._dimensions = 3 if z > 1 else 2 if y > 1 else 1
        if loaded.hidden:
            self.fill(self.kernarg, self._hidden_values())

    def fill(self, kernarg: bytearray, values: Mapping[str, int]) -> None:
        """Set those of the named hidden arguments that the kernel has."""
        hidden = self.loaded.hidden
        for name, value in values.items():
            if argument := hidden.get(name):
                start, size = argument.offset, argument.size
                kernarg[start : start + size] = _field(value, size)

    def packet(self, kernarg_address: int) -> bytes:
        kernel = self.loaded.kernel
        return _PACKET.pack(
            _PACKET_HEADER,
            self._dimensions,
            *self.block,
            *self.work_items,
            kernel.descriptor.scratch_bytes,
            self.lds_bytes,
            self.loaded.module.base + kernel.descriptor_offset,
            kernarg_address,
        )

    def _hidden_values(self) -> dict[str, int]:
        values = {
            "grid_dims": self._dimensions,
            "dynamic_lds_size": self.shared,
            "shared_base": SHARED_APERTURE >> 32,
            "private_base": PRIVATE_APERTURE >> 32,
        }
        for axis, items, size in zip("xyz", self.work_items, self.block, strict=True):
            values["block_count_" + axis], values["remainder_" + axis] = divmod(items, size)
            values["group_size_" + axis] = size
        return values

    def _check_block(self, target: Target) -> None:
        name, kernel, size = self.loaded.name, self.loaded.kernel, math.prod(self.block)
        if min(self.block) < 1:
            raise BadGeometry(f"{name}: every extent of block must be at least 1: {self.block}")
        if size > target.max_workgroup_size:
            raise BadGeometry(
                f"{name}: block {self.block} has {size} threads, and {target.arch} allows "
                f"{target.max_workgroup_size}. Use a smaller block and a larger grid."
            )
        if kernel.required_workgroup_size not in (None, self.block):
            raise BlockRefused(
                f"{name} was compiled for block {kernel.required_workgroup_size} only, not "
                f"{self.block}. Launch it with that block, or change its reqd_work_group_size."
            )
        if size > kernel.max_workgroup_size:
            raise BlockRefused(
                f"{name}: block {self.block} has {size} threads, and the kernel was compiled for "
                f"at most {kernel.max_workgroup_size}. Use a smaller block, or raise its "
                "__launch_bounds__ (amdgpu_flat_work_group_size)."
            )

    def _check_grid(self, target: Target) -> None:
        name = self.loaded.name
        if min(self.grid) < 1:
            raise BadGeometry(f"{name}: every extent of grid must be at least 1: {self.grid}")
        if max(self.work_items) > MAX_WORK_ITEMS:
            raise BadGeometry(
                f"{name}: grid {self.grid} of block {self.block} has over {MAX_WORK_ITEMS:,} "
                "threads along one axis. grid counts workgroups, not threads."
            )
        if target.generation >= 12 and max(self.grid[1:]) > MAX_GFX12_ROWS:
            raise BadGeometry(
                f"{name}: {target.arch} allows {MAX_GFX12_ROWS:,} workgroups along y and z, not "
                f"{self.grid}. Put the long axis in x."
            )
        if math.prod(self.grid) > MAX_WORKGROUPS:
            raise BadGeometry(f"{name}: grid {self.grid} has over {MAX_WORKGROUPS:,} workgroups.")
        if self.cluster == NO_CLUSTER:
            return
        if "clusters" not in target.features:
            raise BadGeometry(f"{name}: {target.arch} has no clusters. Leave cluster out.")
        if min(self.cluster) < 1 or math.prod(self.cluster) > MAX_CLUSTER_SIZE:
            raise BadGeometry(
                f"{name}: a cluster has 1 to {MAX_CLUSTER_SIZE} workgroups, not {self.cluster}."
            )
        if any(groups % size for groups, size in zip(self.grid, self.cluster, strict=True)):
            raise BadGeometry(f"{name}: grid {self.grid} must be a multiple of {self.cluster}.")

    def _check_sizes(self, arguments: bytes) -> None:
        name, scratch = self.loaded.name, self.loaded.resources.scratch_bytes
        if scratch > MAX_SCRATCH_BYTES:
            raise RocemuError(
                f"{name} needs {scratch:,} bytes of scratch for each thread, and the limit is "
                f"{MAX_SCRATCH_BYTES:,}. Move large local arrays to a buffer."
            )
        if len(arguments) > MAX_KERNARG_BYTES:
            raise RocemuError(f"{name}: arguments may take {MAX_KERNARG_BYTES:,} bytes at most.")

    def _place_lds(self, target: Target) -> None:
        """Lay dynamic LDS out. The caller passes a size for each OpenCL `__local` pointer."""
        if self.shared < 0:
            raise RocemuError(f"{self.loaded.name}: shared cannot be negative: {self.shared}")
        static = end = self.loaded.resources.lds_bytes
        for pointer in self.loaded.lds_pointers:
            field = slice(pointer.offset, pointer.offset + pointer.size)
            start = end + -end % (pointer.pointee_align or 1)
            end = start + int.from_bytes(self.kernarg[field], "little")
            self.kernarg[field] = _field(start, pointer.size)
        self.shared += end - static
        self.lds_bytes = static + self.shared
        if self.lds_bytes > target.lds_bytes:
            raise RocemuError(
                f"{self.loaded.name} needs {self.lds_bytes} bytes of LDS ({static} static and "
                f"{self.shared} dynamic), and {target.arch} has {target.lds_bytes}. "
                "Ask for less shared memory."
            )


def _field(value: int, size: int) -> bytes:
    """Metadata may give an argument any size."""
    return (value % (1 << 64)).to_bytes(8, "little")[:size].ljust(size, b"\0")

"""A launch that has been checked, with everything that is known before it runs."""

import functools
import math
from collections.abc import Mapping
from typing import NamedTuple

from pytest_rocemu.codeobject.limits import MAX_KERNARG_BYTES
from pytest_rocemu.device.geometry import MAX_SCRATCH_BYTES, checked_grid
from pytest_rocemu.device.packets import NO_CLUSTER, KernelDispatch, dimensions_of
from pytest_rocemu.device.records import Dim3
from pytest_rocemu.engine import PRIVATE_APERTURE, SHARED_APERTURE
from pytest_rocemu.errors import RocemuError
from pytest_rocemu.runtime.modules import LoadedKernel
from pytest_rocemu.targets import Target

# Scalar loads are widened by up to 16 dwords, and those past the last argument must be harmless.
_KERNARG_PADDING = 64


class BlockRefused(RocemuError):
    """This kernel was not compiled for this block."""


class Geometry(NamedTuple):
    work_items: Dim3
    block: Dim3
    shared: int = 0
    cluster: Dim3 = NO_CLUSTER


class Grids(NamedTuple):
    """A launch's place among those that cooperate on several GPUs."""

    barrier_address: int
    rank: int
    total: int
    threads_before: int
    threads: int


class Plan:
    grids: Grids | None = None

    def __init__(self, loaded: LoadedKernel, geometry: Geometry, arguments: bytes) -> None:
        self.loaded = loaded
        self.work_items, self.block, self.shared, _ = geometry
        self.grid, self.cluster = _checked(loaded, geometry)
        self._check_sizes(arguments)
        self.kernarg = bytearray(arguments).ljust(
            max(loaded.kernel.kernarg_size, len(arguments)) + _KERNARG_PADDING, b"\0"
        )
        self._place_lds(loaded.module.target)
        for field, value in _hidden_fields(loaded, self.work_items, self.block, self.shared):
            self.kernarg[field] = value

    def packet(self, kernarg_address: int, signal: int, stack_bytes: int) -> bytes:
        """`stack_bytes` are for a kernel that cannot say how much it needs."""
        kernel = self.loaded.kernel
        scratch = (
            kernel.descriptor.scratch_bytes + stack_bytes * kernel.descriptor.uses_dynamic_stack
        )
        addresses = self.loaded.module.base + kernel.descriptor_offset, kernarg_address, signal
        sizes = self.block, self.work_items, scratch, self.lds_bytes
        return KernelDispatch(*sizes, *addresses, self.cluster).encode()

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


@functools.lru_cache(maxsize=32)
def _checked(loaded: LoadedKernel, geometry: Geometry) -> tuple[Dim3, Dim3]:
    """The grid and the cluster, both in workgroups."""
    name, kernel, (work_items, block, _, cluster) = loaded.name, loaded.kernel, geometry
    if cluster == NO_CLUSTER and all(kernel.cluster_size or (0,)):
        cluster = kernel.cluster_size or NO_CLUSTER
    grid = checked_grid(name, loaded.module.target, work_items, block, cluster)
    if kernel.required_workgroup_size not in (None, block):
        raise BlockRefused(
            f"{name} was compiled for block {kernel.required_workgroup_size} only, not "
            f"{block}. Launch it with that block, or change its reqd_work_group_size."
        )
    if (size := math.prod(block)) > kernel.max_workgroup_size:
        raise BlockRefused(
            f"{name}: block {block} has {size} threads, and the kernel was compiled for "
            f"at most {kernel.max_workgroup_size}. Use a smaller block, or raise its "
            "__launch_bounds__ (amdgpu_flat_work_group_size)."
        )
    return grid, cluster


@functools.lru_cache(maxsize=32)
def _hidden_fields(
    loaded: LoadedKernel, work_items: Dim3, block: Dim3, shared: int
) -> list[tuple[slice, bytes]]:
    """The hidden arguments that follow from the geometry."""
    values = {
        "grid_dims": dimensions_of(work_items),
        "dynamic_lds_size": shared,
        "shared_base": SHARED_APERTURE >> 32,
        "private_base": PRIVATE_APERTURE >> 32,
    }
    for axis, items, size in zip("xyz", work_items, block, strict=True):
        values["block_count_" + axis], values["remainder_" + axis] = divmod(items, size)
        values["group_size_" + axis] = size
    return fields_of(loaded, values)


def fields_of(loaded: LoadedKernel, values: Mapping[str, int]) -> list[tuple[slice, bytes]]:
    """The places and the bytes of those named hidden arguments that the kernel has."""
    return [
        (slice(each.offset, each.offset + each.size), _field(value, each.size))
        for name, value in values.items()
        if (each := loaded.hidden.get(name))
    ]


def _field(value: int, size: int) -> bytes:
    """Metadata may give an argument any size."""
    return (value % (1 << 64)).to_bytes(8, "little")[:size].ljust(size, b"\0")

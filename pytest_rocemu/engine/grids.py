"""Describes a launch to native code: its geometry, its memory and its waves' first registers."""

import ctypes
import functools
import math
import struct
from typing import Any

from pytest_rocemu.engine.launch import Launch, Triple
from pytest_rocemu.engine.machine import SCRATCH_WINDOW
from pytest_rocemu.engine.observers import Observer
from pytest_rocemu.engine.program import KernelCode
from pytest_rocemu.engine.state import SPARE_ROWS, Cluster, Grid, Group, Wave
from pytest_rocemu.engine.verdicts import JUDGE
from pytest_rocemu.isa.instruction import M0, SCALAR_REGISTERS

_NULL_SGPR = M0 + 1  # nothing reads it
# Swizzled by dword over 64 lanes, with the lane's id as the index, and no range check.
_SCRATCH_DESCRIPTOR = struct.pack("<QII", SCRATCH_WINDOW | 1 << 63, 0xFFFFFFFF, 0x00EA4FAC)
# Many small batches, so that threads end together.
_BATCHES_PER_THREAD, _LARGEST_BATCH = 256, 32
_CLOCK_GETTIME = ctypes.cast(ctypes.CDLL(None).clock_gettime, ctypes.c_void_p).value


def describe_grid(launch: Launch, code: KernelCode) -> tuple[Any, int]:
    """The launch's `Grid`, and the bytes that one cluster of it takes."""
    target, scratch = launch.program.target, launch.scratch_bytes
    shape = launch.grid, launch.block, launch.cluster
    template, cluster_bytes = _template(code, *shape, launch.lds_bytes, _round_up(scratch, 4))
    grid = Grid.layout().from_buffer_copy(template)
    grid.code_base = launch.program.image.base
    grid.kernarg, grid.kernarg_bytes = launch.kernarg_address, launch.kernel.kernarg_size
    grid.batch = min(
        1 + grid.cluster_total // (_BATCHES_PER_THREAD * launch.threads), _LARGEST_BATCH
    )
    grid.clock_mhz, grid.wall_clock_mhz = target.clock_mhz, target.wall_clock_mhz
    user_sgprs = _user_sgprs(launch, grid.scratch_bytes)
    ctypes.memmove(grid.sgprs, user_sgprs, min(len(user_sgprs), 4 * _NULL_SGPR))
    return grid, cluster_bytes


@functools.lru_cache(maxsize=256)
def _template(
    code: KernelCode, items: Triple, block: Triple, cluster: Triple, lds: int, scratch: int
) -> tuple[bytes, int]:
    machine = code.machine
    counts = tuple(-(-n // (size * k)) for n, size, k in zip(items, block, cluster, strict=True))
    grid = Grid.new(
        entry=code.entry,
        buckets=code.buckets,
        clock_gettime=_CLOCK_GETTIME,
        judge=JUDGE,
        items=items,
        group_sizes=block,
        cluster_sizes=cluster,
        cluster_counts=counts,
        cluster_total=math.prod(counts),
        groups_per_cluster=math.prod(cluster),
        wave_size=machine.wave_size,
        vgpr_count=code.file.rows,
        lds_bytes=lds,
        scratch_bytes=scratch,
        packs_item_ids=machine.arch != "gfx908",
        ids_in_ttmps=machine.generation >= 12,
        has_clusters=cluster != (1, 1, 1),
    )
    _place_system_sgprs(grid, code)
    cluster_bytes = _lay_out_cluster(grid, -(-math.prod(block) // grid.wave_size), code.observers)
    return bytes(grid), cluster_bytes


def _place_system_sgprs(grid: Any, code: KernelCode) -> None:
    descriptor = code.kernel.descriptor
    following = descriptor.user_sgpr_count
    places = []
    for enabled in (*descriptor.workgroup_id_enabled, descriptor.workgroup_info_enabled):
        places.append(following if enabled else _NULL_SGPR)
        following += enabled
    # The scratch offset follows, and is 0: every wave has the scratch window to itself.
    grid.group_id_sgprs, grid.group_info_sgpr = tuple(places[:3]), places[3]


def _lay_out_cluster(grid: Any, waves_per_group: int, observers: tuple[Observer, ...]) -> int:
    groups, rows = grid.groups_per_cluster, grid.vgpr_count + SPARE_ROWS
    waves = groups * waves_per_group
    grid.waves_offset = _round_up(Cluster.aligned_size() + groups * Group.size(), 64)
    grid.marks_offset = Wave.aligned_size() + 4 * grid.wave_size * rows
    grid.wave_stride = _round_up(grid.marks_offset + 8 * (SCALAR_REGISTERS + rows), 64)
    grid.lds_stride = _round_up(grid.lds_bytes, 64)
    for slot, observer in enumerate(observers):
        grid.wave_notes[slot], grid.group_notes[slot] = grid.wave_stride, grid.lds_stride
        grid.wave_stride += _round_up(observer.wave_bytes(grid), 64)
        grid.lds_stride += _round_up(observer.group_bytes(grid), 64)
    grid.lds_offset = grid.waves_offset + waves * grid.wave_stride
    grid.scratch_offset = grid.lds_offset + groups * grid.lds_stride
    return _round_up(grid.scratch_offset + waves * grid.wave_size * grid.scratch_bytes, 64)


def _user_sgprs(launch: Launch, scratch_bytes: int) -> bytes:
    descriptor = launch.kernel.descriptor
    pointers = {
        "dispatch_ptr": launch.packet_address,
        "queue_ptr": launch.queue_address,
        "kernarg_segment_ptr": launch.kernarg_address,
        "dispatch_id": launch.dispatch_id,
        "flat_scratch_init": SCRATCH_WINDOW,
    }
    registers = b""
    for name in descriptor.user_sgprs:
        if name == "private_segment_buffer":
            registers += _SCRATCH_DESCRIPTOR
        elif name == "private_segment_size":
            registers += scratch_bytes.to_bytes(4, "little")
        else:
            registers += pointers[name].to_bytes(8, "little")
    if descriptor.preload_dwords:
        first = launch.kernarg_address + 4 * descriptor.preload_offset
        registers += launch.memory.read(first, 4 * descriptor.preload_dwords)
    return registers


def _round_up(size: int, multiple: int) -> int:
    return -(-size // multiple) * multiple

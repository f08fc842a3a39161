"""The grids, blocks and clusters that a GPU can run, whatever the kernel."""

import math

from pytest_rocemu.device.packets import NO_CLUSTER
from pytest_rocemu.device.records import Dim3
from pytest_rocemu.errors import RocemuError
from pytest_rocemu.targets import Target

MAX_WORK_ITEMS = (1 << 32) - 1
MAX_WORKGROUPS = 1 << 48
MAX_GFX12_ROWS = 1 << 16  # a workgroup's y and z share one register
MAX_CLUSTER_SIZE = 16
MAX_SCRATCH_BYTES, MAX_STACK_BYTES = 256 << 10, 128 << 10  # for each lane


class BadGeometry(RocemuError):
    """No kernel can have this grid, block or cluster."""


class EmptyGrid(BadGeometry):
    pass


def checked_grid(name: str, target: Target, work_items: Dim3, block: Dim3, cluster: Dim3) -> Dim3:
    """The workgroups along each axis."""
    (x, y, z), (width, height, depth) = work_items, block
    if min(block) < 1:
        raise BadGeometry(f"{name}: every extent of block must be at least 1: {block}")
    if (size := width * height * depth) > target.max_workgroup_size:
        raise BadGeometry(
            f"{name}: block {block} has {size} threads, and {target.arch} allows "
            f"{target.max_workgroup_size}. Use a smaller block and a larger grid."
        )
    grid = -(-x // width), -(-y // height), -(-z // depth)
    if min(grid) < 1:
        raise EmptyGrid(f"{name}: every extent of grid must be at least 1: {grid}")
    if max(work_items) > MAX_WORK_ITEMS:
        raise BadGeometry(
            f"{name}: grid {grid} of block {block} has over {MAX_WORK_ITEMS:,} "
            "threads along one axis. grid counts workgroups, not threads."
        )
    if max(grid[1:]) > MAX_GFX12_ROWS and target.generation >= 12:
        raise BadGeometry(
            f"{name}: {target.arch} allows {MAX_GFX12_ROWS:,} workgroups along y and z, not "
            f"{grid}. Put the long axis in x."
        )
    if math.prod(grid) > MAX_WORKGROUPS:
        raise BadGeometry(f"{name}: grid {grid} has over {MAX_WORKGROUPS:,} workgroups.")
    if cluster != NO_CLUSTER:
        _check_cluster(name, target, grid, cluster)
    return grid


def _check_cluster(name: str, target: Target, grid: Dim3, cluster: Dim3) -> None:
    if "clusters" not in target.features:
        raise BadGeometry(f"{name}: {target.arch} has no clusters. Leave cluster out.")
    if min(cluster) < 1 or math.prod(cluster) > MAX_CLUSTER_SIZE:
        raise BadGeometry(
            f"{name}: a cluster has 1 to {MAX_CLUSTER_SIZE} workgroups, not {cluster}."
        )
    if any(groups % size for groups, size in zip(grid, cluster, strict=True)):
        raise BadGeometry(f"{name}: grid {grid} must be a multiple of {cluster}.")

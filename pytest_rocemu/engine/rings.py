"""The host memory in which one thread keeps its resident workgroups."""

import ctypes
import mmap
from typing import Any

from pytest_rocemu.engine.state import Cluster, Runner

_SMALLEST_ARENA = 1 << 20
_LARGEST_KEPT_ARENA = 64 << 20
_MOST_KEPT_ARENAS = 8
_MAP_NORESERVE = 0x4000


class _Arena:
    """Pages that cost nothing until they are touched."""

    def __init__(self, size: int) -> None:
        self.size = max(size, _SMALLEST_ARENA)
        self._pages = mmap.mmap(-1, self.size, mmap.MAP_PRIVATE | _MAP_NORESERVE)
        self.address = ctypes.addressof(ctypes.c_char.from_buffer(self._pages))


# Fresh pages would cost a small launch more than running it does.
_spare_arenas: list[_Arena] = []


class Ring:
    """A `Runner` with a ring of slots, each of which holds one cluster at a time."""

    def __init__(self, grid: Any, cluster_bytes: int) -> None:
        self._cluster_bytes = cluster_bytes
        self._arenas = [self._first_arena()]
        first = self._arenas[0].address
        slot = Cluster.at(first)
        slot.following, slot.live_waves = first, 0
        self.runner = Runner.new(launch=ctypes.addressof(grid), cluster=first, slots=1)

    def _first_arena(self) -> _Arena:
        try:
            arena = _spare_arenas.pop()
        except IndexError:
            return _Arena(self._cluster_bytes)
        return arena if arena.size >= self._cluster_bytes else _Arena(self._cluster_bytes)

    def grow(self, slots: int) -> None:
        arena = _Arena(slots * self._cluster_bytes)
        self._arenas.append(arena)
        current = Cluster.at(self.runner.cluster)
        for index in range(slots):
            address = arena.address + index * self._cluster_bytes
            Cluster.at(address).following, current.following = current.following, address
        self.runner.slots += slots

    def release(self) -> None:
        first, self._arenas = self._arenas[0], []
        if first.size <= _LARGEST_KEPT_ARENA and len(_spare_arenas) < _MOST_KEPT_ARENAS:
            _spare_arenas.append(first)

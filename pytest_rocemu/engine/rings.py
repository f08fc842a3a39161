"""The host memory in which one thread keeps its resident workgroups."""

import contextlib
import ctypes
from collections.abc import Iterator
from typing import Any

from pytest_rocemu.engine.pages import Pages
from pytest_rocemu.engine.state import Cluster, Grid, Runner, Wave

_SMALLEST_ARENA = 1 << 20
_LARGEST_KEPT_ARENA = 64 << 20
_MOST_KEPT_ARENAS = 8


# Fresh pages would cost a small launch more than running it does.
_spare_arenas: list[Pages] = []


class Ring:
    """A `Runner` with a ring of slots, each of which holds one cluster at a time."""

    def __init__(self, grid: Any, cluster_bytes: int) -> None:
        self._cluster_bytes = cluster_bytes
        self._arenas = [self._first_arena()]
        first = self._arenas[0].address
        slot = Cluster.at(first)
        slot.following, slot.live_waves = first, 0
        self.runner = Runner.new(launch=ctypes.addressof(grid), cluster=first, slots=1)

    def _first_arena(self) -> Pages:
        with contextlib.suppress(IndexError):
            if (arena := _spare_arenas.pop()).size >= self._cluster_bytes:
                return arena
        return Pages(max(self._cluster_bytes, _SMALLEST_ARENA))

    def grow(self, slots: int) -> None:
        arena = Pages(slots * self._cluster_bytes)
        self._arenas.append(arena)
        current = Cluster.at(self.runner.cluster)
        for index in range(slots):
            address = arena.address + index * self._cluster_bytes
            Cluster.at(address).following, current.following = current.following, address
        self.runner.slots += slots

    def live_waves(self) -> Iterator[Any]:
        address, stride = self.runner.cluster, Grid.at(self.runner.launch).wave_stride
        for _ in range(self.runner.slots):
            cluster = Cluster.at(address)
            count = cluster.wave_count if cluster.live_waves else 0
            waves = (Wave.at(cluster.waves + index * stride) for index in range(count))
            yield from (wave for wave in waves if not wave.ended)
            address = cluster.following

    def release(self) -> None:
        first, self._arenas = self._arenas[0], []
        if first.size <= _LARGEST_KEPT_ARENA and len(_spare_arenas) < _MOST_KEPT_ARENAS:
            _spare_arenas.append(first)

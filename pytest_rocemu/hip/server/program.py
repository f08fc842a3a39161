"""One process that has loaded our libamdhip64.so, with the HIP objects that it has."""

import weakref
from collections.abc import Hashable, Iterable
from typing import Any

from pytest_rocemu.device.events import Call
from pytest_rocemu.hip.server.code import FatBinary, Function, Variable
from pytest_rocemu.hip.server.gpu import Gpu
from pytest_rocemu.hip.server.pool import Pool
from pytest_rocemu.hip.server.process import Process
from pytest_rocemu.hip.server.stream import Capture, Streams
from pytest_rocemu.hip.server.virtual import Reservation
from pytest_rocemu.runtime.memory import Allocation
from pytest_rocemu.runtime.node import Node
from pytest_rocemu.runtime.tracer import Cause, Tracer

_POLL_SECONDS = 0.0005


class Program(Process):
    def __init__(
        self, node: Node, pid: int, rocm_5: bool, visible: Iterable[int], tracer: Tracer | None
    ) -> None:
        super().__init__(node, pid, rocm_5)
        self.gpus = [Gpu(self, ordinal, index) for ordinal, index in enumerate(visible)]
        """The visible ones, by ordinal."""
        self.streams = {gpu: Streams(gpu) for gpu in self.gpus}
        self.captures: set[Capture] = set()
        # What the program declared, by the address that it knows each by.
        self.fat_binaries: dict[int, FatBinary] = {}
        self.functions: dict[int, Function] = {}
        self.variables: dict[int, Variable] = {}
        self.pooled: dict[Allocation, Pool] = {}
        self.pool_imports: set[int] = set()
        self.reservations: dict[Allocation, Reservation] = {}
        self.advice: dict[Allocation, dict[Hashable, list[tuple[range, int]]]] = {}
        """By topic, the values that ranges of pages have been given."""
        self.graph_memory: dict[Allocation, weakref.ref[Any]] = {}
        """What graphs allocate, and the work that does. It keeps its address while that lives."""
        self.grid_barriers: dict[tuple[int, ...], int] = {}
        """Where the grids of a cooperative launch meet, by their GPUs."""
        self.tracer = tracer
        self.driver: object = None
        """Once it has opened /dev/kfd."""
        self.ranges: dict[int, tuple[Cause, str]] = {}
        """The open ROCTx ranges that are traced, with their messages."""
        self.permitted_calls = 0
        """How many of those that its threads did not wait for have been carried out."""

    def await_permitted_calls(self, count: int) -> None:
        while not self.node.wait_until(lambda: self.permitted_calls >= count, _POLL_SECONDS):
            pass

    def close_range(self, number: int) -> None:
        if opened := self.ranges.pop(number, None):
            call, message = opened
            call.record(Call, "marker", message)

    def report_end(self) -> None:
        for number in reversed(self.ranges.copy()):
            self.close_range(number)
        super().report_end()

    def gpu_at(self, index: int) -> Gpu:
        return next(gpu for gpu in self.gpus if gpu.index == index)

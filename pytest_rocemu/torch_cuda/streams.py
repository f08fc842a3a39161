"""What `torch.cuda.Stream` and `torch.cuda.Event` derive from."""

import time
from typing import Any, Self

import torch

from pytest_rocemu.torch_cuda import shim
from pytest_rocemu.torch_cuda.graphs import refuse_while_capturing


class StreamBase(torch.Stream):
    def __new__(cls, priority: int = 0, stream_ptr: int | None = None, **identity: Any) -> Self:
        torch.cuda.init()
        if stream_ptr is not None:
            identity = {"stream_id": stream_ptr, "device_index": shim.device(), "device_type": 1}
        stream = super().__new__(cls, **(identity or {"device": "cuda"}))
        stream.priority = _priorities.setdefault(stream.stream_id, max(-1, min(priority, 1)))
        return stream

    @property
    def cuda_stream(self) -> int:
        return int(self.stream_id)

    @staticmethod
    def priority_range() -> tuple[int, int]:
        return 1, -1

    def synchronize(self) -> None:
        refuse_while_capturing("Waiting for a stream")


_priorities: dict[int, int] = {}


class EventBase(torch.Event):
    _is_timed = False
    _seconds: float | None = None

    def __new__(cls, enable_timing: bool, **others: bool) -> Self:
        event = super().__new__(cls, "cuda", enable_timing=enable_timing)
        event._is_timed = enable_timing
        return event

    @property
    def cuda_event(self) -> int:
        return int(self.event_id)

    def record(self, stream: torch.Stream) -> None:
        super().record(stream)
        self._seconds = time.perf_counter()

    def elapsed_time(self, end: "EventBase") -> float:
        if not (self._is_timed and end._is_timed):
            raise ValueError("Both events must be created with argument 'enable_timing=True'.")
        if self._seconds is None or end._seconds is None:
            raise ValueError("Both events must be recorded before calculating elapsed time.")
        return (end._seconds - self._seconds) * 1e3

    def synchronize(self) -> None:
        refuse_while_capturing("Waiting for an event")

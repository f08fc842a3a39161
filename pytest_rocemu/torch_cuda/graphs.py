"""What `torch.cuda.CUDAGraph` derives from: operators and launches, done again on replay."""

import itertools
import weakref
from collections.abc import Callable
from typing import Any, Self

from pytest_rocemu.torch_cuda import memory, shim

_pools = itertools.count(1)


class Capture:
    def __init__(self) -> None:
        self.work: list[Callable[[], object]] = []
        self.is_broken = False
        self.allocations: list[int] = []
        # Kernels know their addresses, whatever becomes of the tensors.
        weakref.finalize(self, memory.release, self.allocations).atexit = False

    def add(self, work: Callable[[], object]) -> None:
        self.work.append(work)


_open: list[Capture] = []


def current_capture() -> Capture | None:
    """Every stream but the default one counts as having joined it."""
    return _open[-1] if _open and shim.stream(shim.device()) else None


def refuse_while_capturing(action: str) -> None:
    __tracebackhide__ = True
    if capture := current_capture():
        capture.is_broken = True
        raise RuntimeError(
            f"HIP error: operation not permitted when stream is capturing. {action} needs the "
            "GPU's results, and a capture computes none."
        )


def new_pool() -> tuple[int, int]:
    return 0, next(_pools)


class GraphBase:
    _capture: Capture | None = None
    _pool: tuple[int, int] | None = None
    _has_graph_exec = True

    def __new__(cls, keep_graph: bool = False) -> Self:
        return super().__new__(cls)

    def __init__(self, keep_graph: bool = False) -> None:
        pass

    def capture_begin(self, pool: tuple[int, int] | None = None, **options: Any) -> None:
        if self._capture:
            raise RuntimeError("This CUDAGraph instance already owns a captured graph.")
        if not shim.stream(shim.device()):
            raise RuntimeError("CUDA graphs must be captured on a non-default stream.")
        self._capture, self._pool = Capture(), pool or new_pool()
        _open.append(self._capture)
        memory.keepers.append(self._capture.allocations)

    def capture_end(self) -> None:
        if not _open or self._capture is not _open[-1]:
            raise RuntimeError("capture_end() was called without capture_begin().")
        memory.keepers.pop()
        if _open.pop().is_broken:
            self.reset()
            raise RuntimeError("HIP error: operation failed due to a previous error during capture")

    capture_end_pre = capture_end  # From torch 2.14, ending a capture has two halves.

    def capture_end_post(self) -> None:
        """There is no template to destroy."""

    def replay(self) -> None:
        if not self._capture or self._capture in _open:
            raise RuntimeError("Called CUDAGraph::replay without a preceding successful capture.")
        if outer := current_capture():
            return outer.add(self.replay)
        for work in self._capture.work:
            work()

    def reset(self) -> None:
        self._capture = None

    def pool(self) -> tuple[int, int]:
        if not self._pool:
            raise RuntimeError("Called CUDAGraph::pool() without a preceding successful capture.")
        return self._pool

    def pools(self) -> list[tuple[int, int]]:
        return [self.pool()]

    def instantiate(self) -> None:
        """The list is ready to run as it is."""

    def register_generator_state(self, generator: object) -> None:
        """Every generator advances on replay."""

"""Launching the kernels of `kernels.c` for one rank."""

import contextlib
import functools
import struct
import threading
import weakref
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from pytest_rocemu.codeobject import CodeObject
from pytest_rocemu.rccl.communicator import Rank
from pytest_rocemu.rccl.errors import RcclError
from pytest_rocemu.rccl.operation import Operation
from pytest_rocemu.runtime.modules import LoadedModule, parse
from pytest_rocemu.runtime.node import Node
from pytest_rocemu.runtime.plan import Geometry, Plan
from pytest_rocemu.runtime.protocol import Disconnected
from pytest_rocemu.targets import Target

_SOURCE = Path(__file__).with_name("kernels.c")
_BLOCK = 256
_MAX_WORKGROUPS = 64
_ELEMENTS_PER_THREAD = 8
_COPY_UNIT = 16

_modules: weakref.WeakKeyDictionary[Node, dict[int, LoadedModule]] = weakref.WeakKeyDictionary()
_loading = threading.Lock()


class Place(NamedTuple):
    """An address as `rank` knows it. Ranks in different processes have different addresses."""

    rank: Rank
    address: int


class Piece(NamedTuple):
    to: int
    source: Place
    size: int


class Kernels:
    def __init__(self, rank: Rank, run: Callable[[Plan], None]) -> None:
        """`run` dispatches a kernel and waits for it, and raises `RcclError` if it faults."""
        self._rank = rank
        self._run = run

    def copy(self, pieces: Sequence[Piece]) -> None:
        pieces = [p for p in pieces if p.size and p.source != (self._rank, p.to)]
        if not pieces:
            return
        threads = _threads_for(max(piece.size for piece in pieces) // _COPY_UNIT)
        with contextlib.ExitStack() as windows:
            arguments = struct.pack("<Q", threads)
            for to, source, size in pieces:
                arguments += struct.pack("<3Q", to, self._reach(source, size, windows), size)
            self._launch("rocemu_rccl_copy", threads, len(pieces), arguments)

    def reduce(
        self, like: Operation, to: int, count: int, sources: Sequence[tuple[Place, bytes]]
    ) -> None:
        """Each source comes with its weight."""
        if not count:
            return
        assert like.element
        threads, size = _threads_for(count), count * like.element.size
        with contextlib.ExitStack() as windows:
            arguments = struct.pack("<3Q2I", threads, count, to, len(sources), like.reduction)
            for source, weight in sources:
                arguments += struct.pack("<Q8s", self._reach(source, size, windows), weight)
            self._launch(f"rocemu_rccl_reduce_{like.element.name}", threads, 1, arguments)

    def _reach(self, place: Place, size: int, windows: contextlib.ExitStack) -> int:
        """An address for a peer's bytes, which gives the program's own kernels no peer access."""
        rank, (owner, address) = self._rank, place
        if owner is rank:
            return address
        try:
            owner.node.retain()
        except Disconnected:
            raise owner.fail_by_departure() from None
        windows.callback(owner.node.release)
        if not (allocation := owner.node.memory.find(address)):
            raise RcclError(f"rank {owner.number} freed a buffer that was in use.")
        allocation.reach(address, size)
        label = f"the buffer of rank {owner.number}"
        window = rank.node.memory.window(rank.gpu, allocation.host_address(address), size, label)
        return windows.enter_context(window)

    def _launch(self, name: str, threads: int, rows: int, arguments: bytes) -> None:
        node, gpu = self._rank.node, self._rank.gpu
        with _loading:
            modules = _modules.setdefault(node, {})
            if gpu not in modules:
                modules[gpu] = node.load(_code(node.target), gpu)
        geometry = Geometry((threads, rows, 1), (_BLOCK, 1, 1))
        self._run(Plan(modules[gpu].kernel(name), geometry, arguments))


def _threads_for(elements: int) -> int:
    return _BLOCK * min(_MAX_WORKGROUPS, 1 + elements // (_BLOCK * _ELEMENTS_PER_THREAD))


@functools.cache
def _code(target: Target) -> CodeObject:
    from pytest_rocemu.toolchain.kernels import compile_kernels

    flags = ["-fwrapv", "-ffp-contract=off"]
    return parse(compile_kernels(_SOURCE, target, flags=flags, optimize=2).data, target)[0]

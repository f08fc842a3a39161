"""Copies and fills, of one to three dimensions."""

import ctypes
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any, NamedTuple

from pytest_rocemu.checks.order.footprints import Footprint, Touch
from pytest_rocemu.checks.order.operations import Name
from pytest_rocemu.errors import RocemuError
from pytest_rocemu.hip.server import structs
from pytest_rocemu.hip.server.program import Program
from pytest_rocemu.hip.server.remote import Remote
from pytest_rocemu.hip.server.status import HipError, Status, require
from pytest_rocemu.hip.server.stream import Stream
from pytest_rocemu.hip.server.thread import Thread
from pytest_rocemu.hip.server.work import NodeType, Work, Worker, current_call
from pytest_rocemu.runtime.memory import SHARED_KINDS, Allocation, Kind
from pytest_rocemu.runtime.tracer import cause, record_copy

HOST_TO_HOST, HOST_TO_DEVICE, DEVICE_TO_HOST, DEVICE_TO_DEVICE, DEFAULT_KIND = range(5)
_WITHOUT_COMPUTE_UNITS = 1024
_ADDRESS_LIMIT = 1 << 57
_PATTERN_BYTES = 1 << 16


class Box(NamedTuple):
    width: int
    """In bytes."""
    height: int = 1
    depth: int = 1

    @property
    def size(self) -> int:
        return self.width * self.height * self.depth


class Place(NamedTuple):
    """Where a box starts, and the bytes from one row and from one slice to the next."""

    address: int
    pitch: int = 0
    slice_pitch: int = 0

    @classmethod
    def inside(cls, base: int, pitch: int, height: int, x: int, y: int, z: int) -> "Place":
        require(base)
        return cls(base + x + pitch * (y + height * z), pitch, pitch * height)

    def span(self, box: Box) -> int:
        return box.width + self.pitch * (box.height - 1) + self.slice_pitch * (box.depth - 1)

    def rows(self, box: Box) -> Iterator[int]:
        for z in range(box.depth):
            for y in range(box.height):
                yield self.address + z * self.slice_pitch + y * self.pitch


def _locate(program: Program, place: Place, box: Box) -> Allocation | None:
    """The allocation that holds the box, or None for ordinary host memory."""
    require(0 < place.address < _ADDRESS_LIMIT - place.span(box))
    require(box.height == 1 or place.pitch >= box.width, Status.INVALID_PITCH_VALUE)
    require(place.span(box) >= box.size, Status.INVALID_PITCH_VALUE)  # Slices may not overlap.
    allocation, memory = program.memory.find(place.address), program.memory
    if allocation is None and 0 <= place.address - memory.base < memory.store.size:
        raise HipError(Status.INVALID_VALUE, "the device pointer is freed, or out of bounds")
    if allocation and place.address + place.span(box) > allocation.address + allocation.size:
        if allocation.kind is Kind.REGISTERED:
            return None
        raise HipError(Status.INVALID_VALUE, f"the range overruns its {allocation.kind.value}")
    if allocation and allocation.is_being_freed:
        raise HipError(Status.INVALID_VALUE, "the device pointer is freed")
    if allocation and allocation.kind is Kind.RESERVED:
        program.reservations[allocation].check_access(place.address, place.span(box))
    return allocation


def check_not_freed(*allocations: Allocation | None) -> None:
    """For when work runs: a graph may have freed its memory since, or not yet allocated it."""
    for allocation in filter(None, allocations):
        if allocation.kind is Kind.DEVICE and not allocation.regions:
            raise RocemuError(f"The device memory at {allocation.address:#x} is freed.")


def _reach(allocation: Allocation | None, place: Place, box: Box) -> None:
    if allocation and allocation.block.lazy_poison:
        for row in place.rows(box):
            allocation.reach(row, box.width)


def is_on_device(allocation: Allocation) -> bool:
    return allocation.kind not in SHARED_KINDS


def _in_emulator(allocation: Allocation | None) -> Allocation | None:
    return allocation if allocation and allocation.kind is not Kind.REGISTERED else None


class Transfer(Work, ABC):
    needs_host = False
    """Whether it touches memory that only the program can reach."""

    never_blocks = False
    """Whether ROCm returns from the call at once, although its name has no `Async`."""

    def __init__(self) -> None:
        self.name = Name.of_call(current_call.get())

    def submit(self, remote: Remote, stream: Worker) -> None:
        if self.needs_host:
            stream.hire_agent(remote)
        stream.submit(self)

    def run(self, stream: Worker) -> None:
        stream.process.node.history.note(stream.queue.timeline, self.name, self.footprint)
        start = time.monotonic_ns()
        self.reach()
        if self.needs_host:
            with stream.host() as remote:
                self.on_host(remote)
                remote.flush()
        else:
            self.in_emulator()
        self.record(stream, start)

    def run_now(self, thread: Thread, stream: Stream) -> None:
        """For a blocking call: wait for the stream, and do it on this thread."""
        stream.wait_for_turn()
        with thread.program.node.lock:
            if is_our_turn := stream.is_idle():
                thread.program.node.note_on_host(self.name, self.footprint)
        if not is_our_turn:  # Another thread has queued more.
            stream.enqueue(thread.remote, self)
            return stream.synchronize()
        start = time.monotonic_ns()
        self.reach()
        if self.needs_host:
            self.on_host(thread.remote)
            if cause.get():  # orders are carried out later, unless we wait for them
                thread.remote.flush()
        else:
            self.in_emulator()
        self.record(stream, start)

    def record(self, stream: Worker, start: int) -> None:
        """Tell the tracer, which has records for copies only."""

    @abstractmethod
    def footprint(self) -> Footprint: ...

    @abstractmethod
    def reach(self) -> None: ...

    @abstractmethod
    def on_host(self, remote: Remote) -> None: ...

    @abstractmethod
    def in_emulator(self) -> None: ...


class Copy(Transfer):
    TYPE = NodeType.COPY

    def __init__(
        self, program: Program, destination: Place, source: Place, box: Box, kind: int
    ) -> None:
        super().__init__()
        known = kind in range(DEFAULT_KIND + 1) or kind == _WITHOUT_COMPUTE_UNITS
        require(known, Status.INVALID_MEMCPY_DIRECTION)
        self.destination, self.source = destination, source
        self.box = box if box.size else Box(0, 0, 0)
        self.kind = kind
        self.to = self.origin = None
        if box.size:
            self.to, self.origin = _locate(program, destination, box), _locate(program, source, box)
            require(self.to or self.origin or kind in (HOST_TO_HOST, DEFAULT_KIND))
            self.needs_host = not (_in_emulator(self.to) and _in_emulator(self.origin))
        if self.to and self.origin and is_on_device(self.to) and is_on_device(self.origin):
            must_wait = self.to.syncs_transfers and self.origin.syncs_transfers
            is_linear = not (destination.pitch or source.pitch)
            self.never_blocks = not must_wait and (self.to.gpu == self.origin.gpu or not is_linear)

    def may_replace(self, other: Work) -> bool:
        return isinstance(other, Copy) and other.kind == self.kind

    def submit(self, remote: Remote, stream: Worker) -> None:
        for side in filter(None, (self.to, self.origin)):
            side.copiers |= {stream.gpu.index}
        super().submit(remote, stream)

    def other_null_stream(self, program: Program, stream: Stream) -> Stream | None:
        """ROCm hands a copy that touches just one GPU to that GPU's null stream, if need be."""
        sides = filter(None, (self.to, self.origin))
        gpus = {side.gpu for side in sides if side.kind is Kind.DEVICE}
        if len(gpus) != 1 or stream.gpu.index in gpus:
            return None
        return program.streams[program.gpu_at(*gpus)].null

    def run_now(self, thread: Thread, stream: Stream) -> None:
        if other := self.other_null_stream(thread.program, stream):
            other.wait_for_turn()
        super().run_now(thread, stream)

    def describe(self) -> bytes:
        def pitched(place: Place) -> Any:
            pitch = place.pitch or self.box.width
            height = place.slice_pitch // max(pitch, 1) or self.box.height
            return structs.PitchedPointer(place.address, pitch, self.box.width, height)

        sides = {"source": pitched(self.source), "destination": pitched(self.destination)}
        return bytes(structs.Copy3D(**sides, extent=structs.Extent(*self.box), kind=self.kind))

    def footprint(self) -> Footprint:
        touched = Footprint()
        if self.origin:
            touched.add(Touch.READ, self.source.rows(self.box), self.box.width)
        if self.to:
            touched.add(Touch.WRITE, self.destination.rows(self.box), self.box.width)
        return touched

    def reach(self) -> None:
        _reach(self.to, self.destination, self.box)
        _reach(self.origin, self.source, self.box)

    def on_host(self, remote: Remote) -> None:
        check_not_freed(self.to, self.origin)
        for destination, source in self._rows():
            remote.copy(destination, source, self.box.width)

    def in_emulator(self) -> None:
        check_not_freed(self.to, self.origin)
        for destination, source in self._rows():
            assert self.to and self.origin
            to, origin = self.to.host_address(destination), self.origin.host_address(source)
            ctypes.memmove(to, origin, self.box.width)

    def record(self, stream: Worker, start: int) -> None:
        source, to = (side.holder if side else None for side in (self.origin, self.to))
        record_copy(source, to, self.box.size, stream.number, start)

    def _rows(self) -> Iterator[tuple[int, int]]:
        return zip(self.destination.rows(self.box), self.source.rows(self.box), strict=True)


class Fill(Transfer):
    """Each row of the box gets `pattern`, repeated."""

    TYPE = NodeType.FILL
    TOUCH = Touch.WRITE

    def __init__(self, program: Program, place: Place, box: Box, pattern: bytes) -> None:
        super().__init__()
        self._place = place
        self._box = box if box.size else Box(0, 0, 0)
        self._pattern = pattern
        self._allocation = _locate(program, place, box) if box.size else None
        require(self._allocation or not box.size)
        self.needs_host = bool(box.size) and not _in_emulator(self._allocation)
        if (filled := self._allocation) and is_on_device(filled) and not filled.syncs_transfers:
            is_alive = filled.regions or filled.kind is Kind.RESERVED  # or else the call must fail
            self.never_blocks = place.address == filled.address and bool(is_alive)

    def describe(self) -> bytes:
        (address, pitch, _), size = self._place, len(self._pattern)
        value, width = int.from_bytes(self._pattern, "little"), self._box.width // size
        return bytes(structs.FillParameters(address, size, self._box.height, pitch, value, width))

    def footprint(self) -> Footprint:
        return Footprint().add(self.TOUCH, self._place.rows(self._box), self._box.width)

    def reach(self) -> None:
        _reach(self._allocation, self._place, self._box)

    def on_host(self, remote: Remote) -> None:
        for address, piece in self._pieces():
            remote.write(address, piece)

    def in_emulator(self) -> None:
        allocation = self._allocation
        check_not_freed(allocation)
        if allocation and not self._pattern.lstrip(self._pattern[:1]):
            for row in self._place.rows(self._box):
                ctypes.memset(allocation.host_address(row), self._pattern[0], self._box.width)
        elif allocation:
            for address, piece in self._pieces():
                ctypes.memmove(allocation.host_address(address), piece, len(piece))

    def _pieces(self) -> Iterator[tuple[int, bytes]]:
        width = self._box.width
        tile = self._pattern * max(1, min(width, _PATTERN_BYTES) // len(self._pattern))
        for row in self._place.rows(self._box):
            for offset in range(0, width, len(tile)):
                yield row + offset, tile[: width - offset]


class StagedCopy(Fill):
    """A copy of one row from ordinary host memory, whose bytes were read when it was queued."""

    def __init__(self, thread: Thread, copy: Copy) -> None:
        staged = thread.remote.read(copy.source.address, copy.box.size)
        super().__init__(thread.program, copy.destination, copy.box, staged)
        self._copy, self.staged_bytes = copy, len(staged)

    def record(self, stream: Worker, start: int) -> None:
        self._copy.record(stream, start)


def linear_copy(program: Program, destination: int, source: int, size: int, kind: int) -> Copy:
    return Copy(program, Place(destination), Place(source), Box(size), kind)


def copy_3d(program: Program, given: Any, kind: int) -> Copy:
    """From a `hipMemcpy3DParms`."""
    _refuse_arrays(given.source_array or given.destination_array)

    def place(pitched: Any, at: Any) -> Place:
        return Place.inside(pitched.pointer, pitched.pitch, pitched.height, at.x, at.y, at.z)

    box = Box(given.extent.width, given.extent.height, given.extent.depth)
    destination = place(given.destination, given.destination_at)
    return Copy(program, destination, place(given.source, given.source_at), box, kind)


def driver_copy(program: Program, given: Any) -> Copy:
    """From a `hip_Memcpy2D` or a `HIP_MEMCPY3D`."""
    host, array = (0, 2) if program.rocm_5 else (1, 10)

    def place(side: Any) -> Place:
        _refuse_arrays(side.memory_type == array)
        base = side.host if side.memory_type == host else side.device
        height, z = getattr(side, "height", 0) or given.height, getattr(side, "z", 0)
        require(not side.pitch or side.pitch >= side.x + given.width)
        return Place.inside(base, side.pitch or given.width, height, side.x, side.y, z)

    box = Box(given.width, given.height, getattr(given, "depth", 1))
    return Copy(program, place(given.destination), place(given.source), box, DEFAULT_KIND)


def fill(program: Program, place: Place, box: Box, value: int, element_size: int = 1) -> Fill:
    """`box` counts elements."""
    pattern = (value % (1 << 8 * element_size)).to_bytes(element_size, "little")
    return Fill(program, place, box._replace(width=box.width * element_size), pattern)


def _refuse_arrays(used: object) -> None:
    if used:
        raise HipError(Status.NOT_SUPPORTED, "texture arrays are not supported by the emulator")

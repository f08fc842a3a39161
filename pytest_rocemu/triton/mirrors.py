"""Device copies of CPU tensors, so that a kernel can update them in place.

A whole storage is mirrored, in an allocation of exactly its size: views and aliases then overlap as
they do on the host, and an access outside the storage is a fault.
"""

import bisect
import contextlib
import ctypes
import threading
import weakref
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from triton.runtime.jit import TensorWrapper

from pytest_rocemu.errors import RocemuError
from pytest_rocemu.library.buffer import Buffer
from pytest_rocemu.library.device import Device

_ALIGNMENT = 16  # What Triton specialises a pointer on.
_SPARE_BYTES = 256 << 20
_SPARE_COUNT = 256
_CHUNK_BYTES = 256 << 10
_TABLE_TYPES = ("torch.int64", "torch.uint64")

_memcmp = ctypes.CDLL(None).memcmp
_memcmp.argtypes = (ctypes.c_void_p, ctypes.c_void_p, ctypes.c_size_t)


class Span(NamedTuple):
    start: int
    end: int

    @classmethod
    def of(cls, storage: Any) -> "Span":
        return cls(start := storage.data_ptr(), start + storage.nbytes())

    @property
    def size(self) -> int:
        return self.end - self.start

    def array(self, dtype: type[np.generic]) -> np.ndarray:
        memory: Any = (ctypes.c_char * self.size).from_address(self.start)
        return np.frombuffer(memory, dtype, self.size // np.dtype(dtype).itemsize)

    def holds(self, addresses: np.ndarray) -> np.ndarray:
        return (self.start <= addresses) & (addresses < self.end)

    def moved(self, distance: int) -> "Span":
        return Span(self.start + distance, self.end + distance)


class Mirror:
    def __init__(self, device: Device, span: Span) -> None:
        skew = span.start % _ALIGNMENT
        self._buffer = device.empty(skew + span.size, np.uint8)[skew:]
        self._host = span.array(np.uint8)
        self.span = span
        self.distance = self._buffer.address - span.start
        """From a host address to its device address."""

    def upload(self) -> None:
        self._buffer.copy_from(self._host)

    def download(self) -> None:
        """Only what has changed is written, since inputs may be in read-only memory."""
        for host in range(*self.span, _CHUNK_BYTES):
            size = min(_CHUNK_BYTES, self.span.end - host)
            if _memcmp(host, host + self.distance, size):
                ctypes.memmove(host, host + self.distance, size)


class Mirrors:
    def __init__(self, device: Device) -> None:
        self.addressed: weakref.WeakSet[Any] = weakref.WeakSet()
        """Storages whose address the user has taken, maybe for a tensor of pointers."""
        self._device = device
        self._lock = threading.Lock()
        self._spare: dict[Span, Mirror] = {}
        """Oldest first. Reusing one saves allocating it and faulting its pages in."""
        self._spare_bytes = 0

    @contextlib.contextmanager
    def on_device(self, pointers: Sequence[Any]) -> Iterator[list[Any]]:
        """The device address of each pointer. Tensors get what was written when the block ends."""
        pointers = [self._checked(pointer) for pointer in pointers]
        tensors = {index: value for index, value in enumerate(pointers) if _is_tensor(value)}
        if not tensors:
            yield pointers
            return
        spans = {index: Span.of(tensor.untyped_storage()) for index, tensor in tensors.items()}
        links = self._links({spans[i] for i in tensors if str(tensors[i].dtype) in _TABLE_TYPES})
        with self._lock:
            needed = _merged([*spans.values(), *(pointee for _, pointee in links)])
            mirrors = list(map(self._take, needed))

            def distance(span: Span) -> int:
                return mirrors[bisect.bisect(needed, (span.start + 1,)) - 1].distance

            for index, tensor in tensors.items():
                span, offset = spans[index], tensor.storage_offset() * tensor.element_size()
                pointers[index] = span.start + distance(span) + offset if span.size else 0
            for mirror in mirrors:
                mirror.upload()
            moves = [(table.moved(distance(table)), to, distance(to)) for table, to in links]
            for table, pointee, way in moves:
                _relocate(table, pointee, way)
            try:
                yield pointers
            finally:
                if not self._device.client.closed:
                    for table, pointee, way in moves:
                        _relocate(table, pointee.moved(way), -way)
                    for mirror in mirrors:
                        mirror.download()
                    self._keep(mirrors)

    def _checked(self, pointer: Any) -> Any:
        """A CPU tensor as it is, and anything else as a device address."""
        while isinstance(pointer, TensorWrapper):
            pointer = pointer.base
        if pointer is None or isinstance(pointer, int):
            return pointer
        if isinstance(pointer, Buffer):
            if pointer.storage.allocator.client is not self._device.client:
                raise RocemuError(
                    f"{pointer!r} belongs to another device than Triton's, {self._device!r}. "
                    "Copy it with to_device()."
                )
            return pointer.address
        if not _is_tensor(pointer):
            return pointer.data_ptr()
        if (place := pointer.untyped_storage().device).type != "cpu":
            raise RocemuError(f"The emulator takes CPU tensors, and this one is on {place}.")
        return pointer

    def _links(self, tables: set[Span]) -> list[tuple[Span, Span]]:
        """Each table of 64-bit integers, with each addressed storage that it points into."""
        pointees = [Span.of(storage) for storage in self.addressed] if tables else []
        return [
            (table, pointee)
            for table in tables
            for pointee in pointees
            if table.size and pointee.holds(table.array(np.int64)).any()
        ]

    def _take(self, span: Span) -> Mirror:
        if span not in self._spare:
            return Mirror(self._device, span)
        self._spare_bytes -= span.size
        return self._spare.pop(span)

    def _keep(self, mirrors: Sequence[Mirror]) -> None:
        while self._spare_bytes > _SPARE_BYTES or len(self._spare) > _SPARE_COUNT:
            self._take(next(iter(self._spare)))
        for mirror in mirrors:
            self._spare[mirror.span] = mirror
            self._spare_bytes += mirror.span.size


def _is_tensor(value: object) -> bool:
    return hasattr(value, "untyped_storage")


def _relocate(table: Span, pointee: Span, distance: int) -> None:
    entries = table.array(np.int64)
    entries[pointee.holds(entries)] += distance


def _merged(spans: Iterable[Span]) -> list[Span]:
    """Separate storages can overlap, as those made from parts of one NumPy array do."""
    merged: list[Span] = []
    for span in sorted(spans):
        if merged and span.start < merged[-1].end:
            merged[-1] = Span(merged[-1].start, max(merged[-1].end, span.end))
        elif span.size:
            merged.append(span)
    return merged

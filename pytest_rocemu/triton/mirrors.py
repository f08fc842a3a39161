"""Device copies of CPU tensors, so that a kernel can update them in place.

A whole storage is mirrored, in an allocation of exactly its size: views and aliases then overlap as
they do on the host, and an access outside the storage is a fault.
"""

import bisect
import contextlib
import ctypes
import threading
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

_memcmp = ctypes.CDLL(None).memcmp
_memcmp.argtypes = (ctypes.c_void_p, ctypes.c_void_p, ctypes.c_size_t)


class Span(NamedTuple):
    """Of host memory."""

    start: int
    end: int


class Mirror:
    def __init__(self, device: Device, span: Span) -> None:
        self.span = span
        self.size = span.end - span.start
        skew = span.start % _ALIGNMENT
        self._buffer = device.empty(skew + self.size, np.uint8)[skew:]
        self._host = np.frombuffer((ctypes.c_char * self.size).from_address(span.start), np.uint8)

    def translate(self, address: int) -> int:
        return self._buffer.address + address - self.span.start

    def upload(self) -> None:
        self._buffer.copy_from(self._host)

    def download(self) -> None:
        """Only what has changed is written, since inputs may be in read-only memory."""
        for host in range(*self.span, _CHUNK_BYTES):
            size = min(_CHUNK_BYTES, self.span.end - host)
            if _memcmp(host, self.translate(host), size):
                ctypes.memmove(host, self.translate(host), size)


class Mirrors:
    def __init__(self, device: Device) -> None:
        self._device = device
        self._lock = threading.Lock()
        self._spare: dict[Span, Mirror] = {}
        """Oldest first. Reusing one saves allocating it and faulting its pages in."""
        self._spare_bytes = 0

    @contextlib.contextmanager
    def on_device(self, pointers: Sequence[Any]) -> Iterator[list[Any]]:
        """The device address of each pointer. Tensors get what was written when the block ends."""
        pointers = [self._checked(pointer) for pointer in pointers]
        spans = {i: _span_of(p.untyped_storage()) for i, p in enumerate(pointers) if _is_tensor(p)}
        if not spans:
            yield pointers
            return
        with self._lock:
            mirrors = [self._take(span) for span in _merged(spans.values())]
            starts = [mirror.span.start for mirror in mirrors]
            addresses = list(pointers)
            for index, span in spans.items():
                addresses[index] = 0
                if span.start < span.end:
                    tensor = pointers[index]
                    start = span.start + tensor.storage_offset() * tensor.element_size()
                    addresses[index] = mirrors[bisect.bisect(starts, span.start) - 1].translate(
                        start
                    )
            for mirror in mirrors:
                mirror.upload()
            try:
                yield addresses
            finally:
                for mirror in mirrors if not self._device.client.closed else ():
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

    def _take(self, span: Span) -> Mirror:
        if mirror := self._spare.pop(span, None):
            self._spare_bytes -= mirror.size
        return mirror or Mirror(self._device, span)

    def _keep(self, mirrors: Sequence[Mirror]) -> None:
        while self._spare_bytes > _SPARE_BYTES or len(self._spare) > _SPARE_COUNT:
            self._take(next(iter(self._spare)))
        for mirror in mirrors:
            self._spare[mirror.span] = mirror
            self._spare_bytes += mirror.size


def _is_tensor(value: object) -> bool:
    return hasattr(value, "untyped_storage")


def _span_of(storage: Any) -> Span:
    start = storage.data_ptr()
    return Span(start, start + storage.nbytes())


def _merged(spans: Iterable[Span]) -> list[Span]:
    """Separate storages can overlap, as those made from parts of one NumPy array do."""
    merged: list[Span] = []
    for span in sorted(spans):
        if merged and span.start < merged[-1].end:
            merged[-1] = Span(merged[-1].start, max(merged[-1].end, span.end))
        elif span.start < span.end:
            merged.append(span)
    return merged

"""Hostcall: how a running wave asks the host to print or to allocate, in ROCm's layout.

A wave takes a packet from the free stack, fills it, pushes it on the ready stack and rings the
doorbell. It then spins until the packet's ready flag is cleared.
"""

import contextlib
import ctypes
import functools
import itertools
import struct
import threading
from collections.abc import Callable

from pytest_rocemu.device.signals import USER_SIGNAL, Signal
from pytest_rocemu.errors import OutOfMemory, RocemuError
from pytest_rocemu.native import Pointer, atomic_load, compare_exchange, routine, u64
from pytest_rocemu.runtime.memory import Kind, Memory
from pytest_rocemu.runtime.printf import Printed, format_message

_BUFFER = struct.Struct("<6Q")  # headers, payloads, doorbell, free stack, ready stack, index mask
_HEADER = struct.Struct("<QQII")  # next, active lanes, service, control
_READY_STACK, _DOORBELL, _MAILBOX, _HEADERS, _CONTROL = 32, 64, 128, 256, 20
_LANE_BYTES = 64
_PAYLOAD_BYTES = 64 * _LANE_BYTES

_PRINTF, _DEVICE_MEMORY = 2, 3
_BEGIN, _END = 1, 2
_MAX_MESSAGE_BYTES = 1 << 20
_SLAB_ALIGNMENT = 2 << 20


class Hostcalls:
    """One hostcall buffer, used by one launch at a time."""

    def __init__(self, memory: Memory, gpu: int, resident_waves: int) -> None:
        self._memory, self._gpu = memory, gpu
        self._packets = 1 << resident_waves.bit_length()
        headers_end = _HEADERS + self._packets * _HEADER.size
        size = headers_end + self._packets * _PAYLOAD_BYTES
        self._buffer = memory.allocate(size, Kind.RUNTIME, gpu, label="hostcall buffer")
        self.address = self._buffer.address
        self._payloads = self.address + headers_end
        self._lock = threading.Lock()
        self._messages: dict[int, bytearray] = {}
        self._message_ids = itertools.count(1)
        self.reset()

    def reset(self) -> None:
        """Make every packet free; a fault may have left some taken."""
        base, last = self.address, self._packets - 1
        self._memory.write(
            base, _BUFFER.pack(base + _HEADERS, self._payloads, base + _DOORBELL, last, 0, last)
        )
        self._memory.write(base + _DOORBELL, bytes(Signal(USER_SIGNAL, 0, base + _MAILBOX, 1)))
        self._memory.write(base + _HEADERS, _free_list(self._packets))
        self._messages.clear()

    def serve(self, emit: Callable[[Printed], None]) -> None:
        """Answer every packet that is ready."""
        with self._lock:
            ready: list[tuple[int, int, int, int]] = []
            link = _take_all.for_python()(self._buffer.host_address(self.address + _READY_STACK))
            while link and len(ready) < self._packets:
                index = link % self._packets
                header = self.address + _HEADERS + index * _HEADER.size
                link, lanes, service, _ = _HEADER.unpack(self._memory.read(header, _HEADER.size))
                ready.append((header, self._payloads + index * _PAYLOAD_BYTES, lanes, service))
            for header, payload, lanes, service in reversed(ready):
                for lane in range(lanes.bit_length()):
                    if lanes >> lane & 1:
                        self._serve_lane(service, payload + lane * _LANE_BYTES, emit)
                # One store: the wave may reuse the packet the moment that it sees this.
                ctypes.c_uint32.from_address(self._buffer.host_address(header + _CONTROL)).value = 0

    def _serve_lane(self, service: int, slot: int, emit: Callable[[Printed], None]) -> None:
        request = self._memory.read(slot, _LANE_BYTES)
        if service == _PRINTF:
            answer = self._append(request, emit)
        elif service == _DEVICE_MEMORY:
            answer = self._device_memory(*struct.unpack_from("<QQ", request))
        else:
            raise RocemuError(
                f"The kernel used hostcall service {service}. Only printf and malloc are emulated."
            )
        self._memory.write(slot, answer.to_bytes(8, "little"))

    def _append(self, request: bytes, emit: Callable[[Printed], None]) -> int:
        descriptor = int.from_bytes(request[:8], "little")
        words = descriptor >> 5 & 7
        message_id = next(self._message_ids) if descriptor & _BEGIN else descriptor >> 8
        message = self._messages.setdefault(message_id, bytearray())
        if len(message) < _MAX_MESSAGE_BYTES:
            message += request[8 : 8 + 8 * words]
        if not descriptor & _END:
            return message_id << 8 | descriptor & 0xFF & ~_BEGIN
        printed = format_message(bytes(self._messages.pop(message_id)))
        emit(printed)
        return len(printed.text)

    def _device_memory(self, address: int, size: int) -> int:
        if address:
            allocation = self._memory.find(address)
            if allocation and allocation.kind is Kind.HEAP:
                self._memory.free(allocation)
            return 0
        with contextlib.suppress(OutOfMemory):
            # The device's allocator finds a slab by rounding a pointer down.
            slab = self._memory.reserve(size + _SLAB_ALIGNMENT, Kind.HEAP, self._gpu)
            offset = -slab.address % _SLAB_ALIGNMENT
            self._memory.expose(slab, offset, size, writable=True, label=Kind.HEAP.value)
            return slab.address + offset
        return 0


@functools.cache
def _free_list(packets: int) -> bytes:
    # A link is an index under a tag, and 0 ends the list, so packet 0 needs a tag.
    links = [0, packets, *range(1, packets - 1)]
    return b"".join(_HEADER.pack(link, 0, 0, 0) for link in links)


@routine
def _take_all(stack: Pointer[u64]) -> u64:
    """Empty a stack, and return its first link. Waves on other threads push meanwhile."""
    link = atomic_load(stack)
    while not compare_exchange(stack, link, 0):
        link = atomic_load(stack)
    return link

"""Queues: rings of packets in memory, which a host fills and a GPU works through in order."""

import ctypes
import time

from pytest_rocemu.device.dispatcher import Dispatcher, Host
from pytest_rocemu.device.gpu import Gpu
from pytest_rocemu.device.packets import INVALID, PACKET_BYTES, BadPacket, Barrier, decode
from pytest_rocemu.device.signals import Signal

_POLL_SECONDS = 0.0005


class QueueHeader(ctypes.Structure):
    """The start of ROCm's `amd_queue_t`. Older kernels read the apertures from it."""

    _fields_ = (
        ("type", ctypes.c_uint32),
        ("features", ctypes.c_uint32),
        ("ring", ctypes.c_uint64),
        ("doorbell", ctypes.c_uint64),
        ("slots", ctypes.c_uint32),
        ("_unused", ctypes.c_uint32 * 7),
        ("write_index", ctypes.c_uint64),
        ("shared_aperture", ctypes.c_uint32),  # the high halves
        ("private_aperture", ctypes.c_uint32),
        ("_also_unused", ctypes.c_uint32 * 14),
        ("read_index", ctypes.c_uint64),
    )


class Queue:
    """Its header and its ring must stay mapped. One thread at a time may `process` it."""

    def __init__(self, dispatcher: Dispatcher, gpu: Gpu, address: int) -> None:
        self._dispatcher, self._gpu, self._address = dispatcher, gpu, address
        self._header = gpu.view(QueueHeader, address)
        self._ring_address, self._slots = self._header.ring, self._header.slots
        if not self._slots:
            raise BadPacket(f"The queue at {address:#x} has no room for a packet.")
        ring = gpu.view(ctypes.c_char * (PACKET_BYTES * self._slots), self._ring_address)
        self._ring = memoryview(ring).cast("B")

    def process(self, host: Host) -> None:
        """Answer the doorbell: carry out the packets that are ready, on this thread."""
        header, gpu = self._header, self._gpu
        while header.read_index < header.write_index:
            place = header.read_index % self._slots * PACKET_BYTES
            if self._ring[place] == INVALID:  # The host has claimed it, and is still writing.
                return
            packet = decode(bytes(self._ring[place : place + PACKET_BYTES]))
            signal = packet.completion_signal and gpu.view(Signal, packet.completion_signal)
            start = time.monotonic_ns()
            if not isinstance(packet, Barrier):
                address = self._ring_address + place
                self._dispatcher.dispatch(gpu, packet, address, self._address, host)
            elif not self._wait(packet, host):
                return
            self._ring[place] = INVALID
            header.read_index += 1
            if signal:
                signal.complete(start, time.monotonic_ns())

    def _wait(self, barrier: Barrier, host: Host) -> bool:
        """False if the host gave up first. A signal counts once it has been seen at 0."""
        awaited = [self._gpu.view(Signal, address) for address in barrier.signals]
        most_left = 0 if barrier.needs_all else len(awaited) - 1
        while len(awaited := [signal for signal in awaited if signal.value]) > most_left:
            if host.has_given_up():
                return False
            time.sleep(_POLL_SECONDS)
        return True

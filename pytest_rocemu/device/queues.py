"""Queues: rings of packets in memory, which a host fills and a GPU works through in order."""

import ctypes
import time

from pytest_rocemu.device.dispatcher import Dispatcher, Host
from pytest_rocemu.device.gpu import Gpu
from pytest_rocemu.device.packets import (
    INVALID,
    PACKET_BYTES,
    BadPacket,
    Barrier,
    Commands,
    KernelDispatch,
    ValueBarrier,
    decode,
)
from pytest_rocemu.device.signals import Signal
from pytest_rocemu.device.watching import wait_for_change

_POLL_SECONDS = 0.0005
_PM4_TYPE, _PM4_NOP, _PM4_ACQUIRE_MEM = 3, 0x10, 0x58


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

    def __init__(
        self, dispatcher: Dispatcher, gpu: Gpu, address: int, ring: tuple[int, int] | None = None
    ) -> None:
        """`ring` is the address and the size in bytes, where the header does not hold them yet."""
        self._dispatcher, self._gpu, self._address = dispatcher, gpu, address
        self._header = gpu.view(QueueHeader, address)
        ring = ring or (self._header.ring, self._header.slots * PACKET_BYTES)
        self._ring_address, size = ring
        self._slots = size // PACKET_BYTES
        if not self._slots:
            raise BadPacket(f"The queue at {address:#x} has no room for a packet.")
        self._ring = memoryview(gpu.view(ctypes.c_char * size, self._ring_address)).cast("B")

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
            if isinstance(packet, KernelDispatch):
                address = self._ring_address + place
                self._dispatcher.dispatch(gpu, packet, address, self._address, host)
            elif isinstance(packet, Commands):
                self._check_commands(packet)
            elif not self._wait(packet, host):
                return
            self._ring[place] = INVALID
            header.read_index += 1
            if signal:
                host.complete(signal, start, time.monotonic_ns())

    def _wait(self, barrier: Barrier | ValueBarrier, host: Host) -> bool:
        """False if the host gave up first. A signal counts once it has been seen to be met."""
        if isinstance(barrier, Barrier):
            addresses, is_met, needs_all = barrier.signals, _is_zero, barrier.needs_all
        else:
            addresses, is_met, needs_all = (barrier.signal,), barrier.is_met, True
        awaited = [self._gpu.view(Signal, address) for address in filter(None, addresses)]
        most_left = 0 if needs_all else len(awaited) - 1
        while True:
            unmet = [(signal, seen) for signal in awaited if not is_met(seen := signal.value)]
            if len(unmet) <= most_left:
                return True
            if host.has_given_up():
                return False
            awaited = [signal for signal, _ in unmet]
            if most_left or not unmet:
                time.sleep(_POLL_SECONDS)
            else:
                value_address = ctypes.addressof(awaited[0]) + Signal.value.offset
                wait_for_change(value_address, unmet[0][1] % (1 << 64))

    def _check_commands(self, buffer: Commands) -> None:
        """Those that ROCr sends only tend caches, and the engine has none."""
        words, place = self._gpu.view(ctypes.c_uint32 * buffer.dwords, buffer.address), 0
        while place < buffer.dwords:
            operation = words[place] >> 8 & 0xFF
            if words[place] >> 30 != _PM4_TYPE or operation not in (_PM4_NOP, _PM4_ACQUIRE_MEM):
                raise BadPacket(
                    f"The PM4 packet {operation:#04x} is not supported by the emulator."
                )
            place += 2 + (words[place] >> 16 & 0x3FFF)


def _is_zero(found: int) -> bool:
    return not found

"""AQL packets: the 64 bytes in which a host asks a GPU for one piece of work."""

import operator
import struct
from typing import NamedTuple

from pytest_rocemu.device.records import Dim3
from pytest_rocemu.errors import RocemuError

PACKET_BYTES = 64
NO_CLUSTER = (1, 1, 1)

# The types, in a header's low byte.
AMDS_OWN, INVALID, KERNEL_DISPATCH, BARRIER_AND, BARRIER_OR = 0, 1, 2, 3, 5
_COMMANDS, _VALUE_BARRIER = 1, 2  # the formats of AMD's own
_IN_ORDER = 1 << 8 | 2 << 9 | 2 << 11  # the barrier bit, and both fences at system scope

# HSA reserves the eight bytes before the signal. We put a cluster's extents there, each less one.
# ROCm puts a counter there, so a mark in the high bytes says whether we have.
# The word after the block must stay 0: compiled code reads it along with the block's depth.
_DISPATCH = struct.Struct("<HH3H2x3IIIQQ3B5sQ")
_HAS_CLUSTER = b"clstr"
_BARRIER = struct.Struct("<H6x5Q8xQ")
_VALUE = struct.Struct("<8xQqqI20xQ")
_JUMP = struct.Struct("<8xQI36xQ")
_CONDITIONS = operator.eq, operator.ne, operator.lt, operator.ge


class BadPacket(RocemuError):
    """No GPU could carry it out."""


class KernelDispatch(NamedTuple):
    block: Dim3
    work_items: Dim3
    scratch_bytes: int  # for each lane
    lds_bytes: int  # static and dynamic
    descriptor_address: int
    kernarg_address: int
    completion_signal: int = 0
    cluster: Dim3 = NO_CLUSTER

    def encode(self) -> bytes:
        block, items, scratch, lds, descriptor, kernarg, signal, (x, y, z) = self
        head = KERNEL_DISPATCH | _IN_ORDER, dimensions_of(items), *block, *items
        tail = x - 1, y - 1, z - 1, _HAS_CLUSTER, signal
        return _DISPATCH.pack(*head, scratch, lds, descriptor, kernarg, *tail)


class Barrier(NamedTuple):
    """Holds its queue until all of the signals are 0, or one of them."""

    needs_all: bool
    signals: tuple[int, ...]
    completion_signal: int


def dimensions_of(work_items: Dim3) -> int:
    return 3 if work_items[2] > 1 else 2 if work_items[1] > 1 else 1


class ValueBarrier(NamedTuple):
    """Holds its queue until a signal's masked value meets a condition."""

    signal: int
    value: int
    mask: int
    condition: int
    completion_signal: int

    def is_met(self, found: int) -> bool:
        return bool(_CONDITIONS[self.condition](found & self.mask, self.value))


class Commands(NamedTuple):
    """A buffer of PM4 packets."""

    address: int
    dwords: int
    completion_signal: int


def decode(packet: bytes) -> KernelDispatch | Barrier | ValueBarrier | Commands:
    if packet[0] == KERNEL_DISPATCH:
        fields = _DISPATCH.unpack(packet)
        x, y, z, mark, signal = fields[12:]
        cluster = (x + 1, y + 1, z + 1) if mark == _HAS_CLUSTER else NO_CLUSTER
        return KernelDispatch._make((fields[2:5], fields[5:8], *fields[8:12], signal, cluster))
    if packet[0] == AMDS_OWN:
        if packet[2] == _VALUE_BARRIER and packet[32] < len(_CONDITIONS) and not any(packet[33:36]):
            return ValueBarrier._make(_VALUE.unpack(packet))
        if packet[2] == _COMMANDS:
            address, size, signal = _JUMP.unpack(packet)
            return Commands(address & (1 << 48) - 4, size & 0xFFFFF, signal)
        raise BadPacket(
            f"AMD's AQL packets of format {packet[2]} are not supported by the emulator."
        )
    if packet[0] in (BARRIER_AND, BARRIER_OR):
        _, *signals, completion = _BARRIER.unpack(packet)
        return Barrier(packet[0] == BARRIER_AND, tuple(filter(None, signals)), completion)
    raise BadPacket(f"AQL packets of type {packet[0]} are not supported by the emulator.")

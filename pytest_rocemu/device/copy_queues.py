"""SDMA queues: rings of packets for a GPU's copy engines."""

import ctypes
import operator
import struct
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Protocol

from pytest_rocemu.device.gpu import Gpu
from pytest_rocemu.device.packets import BadPacket
from pytest_rocemu.device.watching import add_atomically, wait_for_change

_NOP, _COPY, _FENCE, _TRAP, _POLL, _ATOMIC, _FILL, _TIMESTAMP, _CACHE_CONTROL = (
    *(0, 1, 5, 6, 8, 10, 11, 13, 17),
)
_LINEAR, _RECTANGLE = 0, 4
_ADD_64 = 47
_LONGEST_PACKET = 13  # dwords
_COMPARISONS = (
    *(lambda a, b: True, operator.lt, operator.le, operator.eq),
    *(operator.ne, operator.ge, operator.gt),
)


class CopyHost(Protocol):
    """Whoever has submitted the packets."""

    def has_given_up(self) -> bool: ...

    def copy(self, rows: Iterator[tuple[int, int]], size: int) -> None:
        """Each row is a destination and a source."""

    def interrupt(self, event: int) -> None: ...


class CopyQueue:
    """Its indices count bytes, and a packet never wraps around the ring's end."""

    def __init__(self, gpu: Gpu, ring: int, size: int, read_pointer: int) -> None:
        self._gpu, self._size = gpu, size
        self._ring = memoryview(gpu.view(ctypes.c_char * size, ring)).cast("B")
        self._read = gpu.view(ctypes.c_uint64 * 1, read_pointer)

    def process(self, end: int, host: CopyHost) -> None:
        """Carry out the packets before `end`, which the doorbell has given."""
        if not 0 <= end - self._read[0] <= self._size:
            raise BadPacket(f"An SDMA doorbell was rung with {end:#x}, which is not in its ring.")
        while self._read[0] < end and not host.has_given_up():
            place = self._read[0] % self._size
            raw = bytes(self._ring[place : place + 4 * _LONGEST_PACKET])
            words = struct.unpack(f"<{_LONGEST_PACKET}I", raw.ljust(4 * _LONGEST_PACKET, b"\0"))
            self._read[0] += 4 * self._carry_out(words, host)

    def _carry_out(self, words: Sequence[int], host: CopyHost) -> int:
        """Gives the packet's length in dwords."""
        kind, variant, address = words[0] & 0xFF, words[0] >> 8 & 0xFF, _pair(words, 1)
        if kind == _NOP:
            return 1 + (words[0] >> 16 & 0x3FFF)
        if (kind, variant) == (_COPY, _LINEAR):
            host.copy(iter([(_pair(words, 5), _pair(words, 3))]), _bits(words[1], 0, 30) + 1)
            return 7
        if (kind, variant) == (_COPY, _RECTANGLE):
            host.copy(*self._rectangle(words))
            return 13
        if kind == _FENCE:
            ctypes.c_uint32.from_address(self._gpu.reach(address, 4)).value = words[3]
            return 4
        if kind == _TRAP:
            host.interrupt(_bits(words[1], 0, 28))
            return 2
        if kind == _POLL:
            if words[0] >> 31:  # Otherwise it is a register, by which a host's cache is flushed.
                self._poll(address, _bits(words[0], 28, 3), words[3], words[4], host.has_given_up)
            return 6
        if kind == _ATOMIC and words[0] >> 25 == _ADD_64 and not address % 8:
            add_atomically(self._gpu.reach(address, 8), _pair(words, 3))
            return 8
        if kind == _FILL:
            self._fill(address, words[3], 1 << (words[0] >> 30), _bits(words[4], 0, 30))
            return 5
        if kind == _TIMESTAMP:
            ctypes.c_uint64.from_address(self._gpu.reach(address, 8)).value = time.monotonic_ns()
            return 3
        if kind == _CACHE_CONTROL:
            return 5
        raise BadPacket(f"The SDMA packet {words[0]:#010x} is not supported by the emulator.")

    def _rectangle(self, words: Sequence[int]) -> tuple[Iterator[tuple[int, int]], int]:
        element, is_gfx12 = words[0] >> 29, self._gpu.target.generation >= 12
        xy, z, pitch_at = (16, 14, 16) if is_gfx12 else (14, 11, 13)

        def row_finder(first: int) -> Callable[[int, int], int]:
            place, more, slice_word = words[first + 2 : first + 5]
            pitch, slice_pitch = (more >> pitch_at) + 1, slice_word + 1
            x, top, front = _bits(place, 0, xy), _bits(place, 16, xy), _bits(more, 0, z)
            base = _pair(words, first)
            return lambda j, k: (
                base + (x + (top + j) * pitch + (front + k) * slice_pitch << element)
            )

        source, destination = row_finder(1), row_finder(6)
        height, depth = _bits(words[11], 16, xy) + 1, _bits(words[12], 0, z) + 1
        rows = ((destination(j, k), source(j, k)) for k in range(depth) for j in range(height))
        return rows, _bits(words[11], 0, xy) + 1 << element

    def _fill(self, address: int, value: int, unit: int, last: int) -> None:
        count = last // unit + 1
        start = self._gpu.reach(address, count * unit)
        ctypes.memmove(start, value.to_bytes(8, "little")[:unit] * count, count * unit)

    def _poll(
        self, address: int, test: int, wanted: int, mask: int, has_given_up: Callable[[], bool]
    ) -> None:
        if test >= len(_COMPARISONS) or address % 4:
            raise BadPacket(f"An SDMA packet polls {address:#x} with the comparison {test}.")
        aligned = self._gpu.reach(address, 4) & ~7
        while not has_given_up():
            both = ctypes.c_uint64.from_address(aligned).value
            if _COMPARISONS[test](both >> 8 * (address % 8) & mask, wanted):
                return
            wait_for_change(aligned, both)


def _pair(words: Sequence[int], first: int) -> int:
    return words[first] | words[first + 1] << 32


def _bits(word: int, lowest: int, count: int) -> int:
    return word >> lowest & (1 << count) - 1

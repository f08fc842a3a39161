"""Sets up queues as ROCr does, then makes random ioctls and submits damaged packets.

The arguments are a code object and a seed. It imports little, so that it starts quickly.
"""

import ctypes
import fcntl
import mmap
import os
import random
import signal
import struct
import sys
import time

_PATIENCE = 1  # seconds: a packet or an ioctl may rightly wait for something that never comes
_BASE, _SIZE = 1 << 40, 1 << 16
_CODE, _AQL, _SDMA, _DATA = (_BASE + 2 * _SIZE * number for number in range(4))
_RING, _RING_BYTES, _WRITE_INDEX, _READ_INDEX = 4096, 4096, 56, 128
_SIGNAL, _ARGUMENTS, _BUFFER = _DATA, _DATA + 4096, _DATA + 8192
_CREATE_QUEUE, _CREATE_EVENT, _WAIT_FOR_EVENTS, _ALLOCATE, _MAP = 0x02, 0x08, 0x0C, 0x16, 0x18
_WRITABLE_HOST_MEMORY = 1 << 31 | 2
_NUMBERS = (0, 0, 0, 1, 1, 2, 3, 4, 8, 64, 4096, _SIZE, 1 << 31, 2**32 - 1, 1 << 47, 2**64 - 1)


class Program:
    def __init__(self, code: bytes) -> None:
        self._device = os.open("/dev/kfd", os.O_RDWR)
        self._accepted: list[tuple[int, bytes]] = []
        self._gpus = [_gpu_of(node) for node in (1, 2)]
        self._memory = {start: self._allocate(start) for start in (_CODE, _AQL, _SDMA, _DATA)}
        self._kernel = self._load(code)
        self._memory[_DATA][:16] = struct.pack("2q", 1, random.randrange(2))
        self._memory[_DATA][4096:4108] = struct.pack("QI", _BUFFER, 64)
        self._doorbells = {_AQL: self._add_queue(_AQL, 2), _SDMA: self._add_queue(_SDMA, 1)}
        self._ioctl(_CREATE_EVENT, struct.pack("Q6I", 4, 0, 0, 1, 0, 0, 0))
        self._accepted.append((_WAIT_FOR_EVENTS, struct.pack("Q4I", 0, 0, 0, 1, 0)))
        self._written = {_AQL: 0, _SDMA: 0}

    def call_at_random(self) -> None:
        number, argument = random.choice(self._accepted)
        if random.random() < 0.6:
            number = random.choice([*range(0x28), *range(0x80, 0x86)])
            argument = b"".join(self._field() for _ in range(12))[: random.choice((0, 8, 96, 96))]
        if number != _WAIT_FOR_EVENTS or random.random() < 0.1:
            self._ioctl(number, self._damaged(argument))

    def submit_at_random(self) -> None:
        queue = random.choice((_AQL, _SDMA))
        packet = random.choice(self._aql_packets() if queue == _AQL else _sdma_packets())
        if random.random() < 0.3:
            packet = self._damaged(packet)
        memory, start = self._memory[queue], _RING + self._written[queue]
        memory[start : start + len(packet)] = packet
        self._written[queue] += len(packet)
        index = self._written[queue] // (64 if queue == _AQL else 1)
        index = self._word() if random.random() < 0.02 else index
        memory[_WRITE_INDEX : _WRITE_INDEX + 8] = struct.pack("Q", index)
        self._doorbells[queue].value = index - (queue == _AQL)
        for _ in range(50):
            if memory[_READ_INDEX : _READ_INDEX + 8] != struct.pack("Q", index):
                time.sleep(0.0005)

    def _aql_packets(self) -> list[bytes]:
        block, items = (64, 1, 1, 0), (128, 1, 1)
        return [
            struct.pack("6H5I4Q", 2, 1, *block, *items, 0, 0, self._kernel, _ARGUMENTS, 0, _SIGNAL),
            struct.pack("8Q", random.choice((3, 5)), _SIGNAL + 64, 0, 0, 0, 0, 0, _SIGNAL),
            struct.pack("8Q", 2 << 16, _SIGNAL + 64, 0, 255, 0, 0, 0, _SIGNAL),
            struct.pack("8Q", 1 << 16, _BUFFER, 0, 0, 0, 0, 0, _SIGNAL),
        ]

    def _word(self) -> int:
        address = random.choice((*self._memory, _SIGNAL, _BUFFER, _DATA + _SIZE - 4, self._kernel))
        return random.choice((*_NUMBERS, *self._gpus, address, address, random.getrandbits(64)))

    def _field(self) -> bytes:
        return struct.pack("Q", self._word())[: random.choice((4, 8))]

    def _damaged(self, original: bytes) -> bytes:
        data = bytearray(original)
        for _ in range(random.randrange(1, 3) if data else 0):
            if random.random() < 0.3:
                data[random.randrange(len(data))] ^= 1 << random.randrange(8)
            else:
                field, start = self._field(), random.randrange(0, len(data), 4)
                data[start : start + len(field)] = field
        return bytes(data[: len(original)])

    def _ioctl(self, number: int, argument: bytes) -> bytes:
        request = 3 << 30 | len(argument) << 16 | ord("K") << 8 | number
        try:
            result = fcntl.ioctl(self._device, request, argument)
        except OSError:
            return b""
        self._accepted.append((number, argument))
        return result

    def _allocate(self, address: int) -> mmap.mmap:
        request = struct.pack("4Q2I", address, _SIZE, 0, 0, self._gpus[0], _WRITABLE_HOST_MEMORY)
        handle, offset = struct.unpack_from("2Q", self._ioctl(_ALLOCATE, request), 16)
        self._guests = (ctypes.c_uint32 * 2)(*self._gpus)
        self._ioctl(_MAP, struct.pack("2Q2I", handle, ctypes.addressof(self._guests), 2, 0))
        return mmap.mmap(self._device, _SIZE, offset=offset)

    def _load(self, code: bytes) -> int:
        """The address of the kernel's descriptor, which starts the first loaded section."""
        table, _, count = struct.unpack_from("Q10x2H", code, 40)
        sections = [struct.unpack_from("<4xI4Q", code, table + 64 * n) for n in range(count)]
        loaded = [rest for kind, flags, *rest in sections if kind == 1 and flags & 2]
        for address, offset, size in loaded:
            self._memory[_CODE][address : address + size] = code[offset : offset + size]
        return int(_CODE + loaded[0][0])

    def _add_queue(self, start: int, kind: int) -> ctypes.c_uint64:
        self._memory[start][_RING : _RING + _RING_BYTES] = b"\1" * _RING_BYTES
        places = start + _RING, start + _WRITE_INDEX, start + _READ_INDEX, 0
        request = struct.pack("4Q6I", *places, _RING_BYTES, self._gpus[0], kind, 0, 0, 0)
        (doorbell,) = struct.unpack_from("Q", self._ioctl(_CREATE_QUEUE, request), 24)
        page = mmap.mmap(self._device, mmap.PAGESIZE, offset=doorbell & -mmap.PAGESIZE)
        return ctypes.c_uint64.from_buffer(page, doorbell % mmap.PAGESIZE)


def _gpu_of(node: int) -> int:
    with open(f"/sys/devices/virtual/kfd/kfd/topology/nodes/{node}/gpu_id") as file:
        return int(file.read())


def _sdma_packets() -> list[bytes]:
    side = struct.pack("<Q3I", _BUFFER, 0, 63 << 13, 4095)
    return [
        struct.pack("<I", 0),
        struct.pack("<3I2Q", 1, 255, 0, _BUFFER, _BUFFER + 4096),
        struct.pack("<I", 1 | 4 << 8) + side + side + struct.pack("<2I", 3 << 16 | 15, 1),
        struct.pack("<IQI", 5, _BUFFER, 7),
        struct.pack("<2I", 6, 1),
        struct.pack("<IQ3I", 8 | 1 << 31 | 5 << 28, _BUFFER, 0, 255, 0),
        struct.pack("<I3QI", 10 | 47 << 25, _BUFFER, 1, 0, 0),
        struct.pack("<IQ2I", 11 | 2 << 30, _BUFFER, 7, 252),
        struct.pack("<IQ", 13, _BUFFER),
    ]


if __name__ == "__main__":
    random.seed(sys.argv[2])
    with open(sys.argv[1], "rb") as file:
        program = Program(file.read())
    share_of_packets = random.choice((0, 0.2, 1))
    for _ in range(50):
        signal.alarm(_PATIENCE)
        if random.random() < share_of_packets:
            program.submit_at_random()
        else:
            program.call_at_random()

"""Streams that write values to memory, and wait for them."""

import time

from pytest_rocemu.checks.order.footprints import Footprint, Touch
from pytest_rocemu.checks.order.operations import Name
from pytest_rocemu.hip.server import structs
from pytest_rocemu.hip.server.api import Pointer, Unsigned, api
from pytest_rocemu.hip.server.calls.pointers import holder
from pytest_rocemu.hip.server.remote import Remote
from pytest_rocemu.hip.server.status import require
from pytest_rocemu.hip.server.stream import Stream
from pytest_rocemu.hip.server.thread import Thread
from pytest_rocemu.hip.server.transfer import Box, Fill, Place
from pytest_rocemu.hip.server.work import NodeType, Work, Worker, current_call
from pytest_rocemu.runtime.memory import Kind

_POLL_SECONDS = 0.0005
_AT_LEAST, _EQUAL, _AND, _NOR = range(4)
_WAIT_SIZES, _WRITE_SIZES = {1: 4, 4: 8}, {2: 4, 5: 8}  # by hipStreamBatchMemOpType
_MOST_IN_A_BATCH = 256


class WriteValue(Fill):
    TYPE = NodeType.MEMORY_OPERATION
    TOUCH = Touch.UPDATE

    def __init__(self, thread: Thread, address: int, size: int, value: int) -> None:
        pattern = value.to_bytes(8, "little")[:size]
        super().__init__(thread.program, Place(address), Box(size), pattern)


class WaitValue(Work):
    TYPE = NodeType.MEMORY_OPERATION

    def __init__(
        self, thread: Thread, address: int, size: int, value: int, test: int, mask: int = -1
    ) -> None:
        require(test <= _NOR)
        self._allocation = holder(thread, address, size)
        self._address, self._size, self._test = address, size, test
        self._value, self._mask = value % (1 << 8 * size), mask % (1 << 8 * size)
        self._name = Name.of_call(current_call.get())

    def submit(self, remote: Remote, stream: Worker) -> None:
        if self._allocation.kind is Kind.REGISTERED:
            stream.hire_agent(remote)
        stream.submit(self)

    def run(self, stream: Worker) -> None:
        node = stream.process.node
        self._allocation.reach(self._address, self._size)
        while not node.closed.is_set() and not self._is_met(self._read(stream)):
            time.sleep(_POLL_SECONDS)
        polled = Footprint().add(Touch.POLL, [self._address], self._size)
        node.history.note(stream.queue.timeline, self._name, lambda: polled)

    def _read(self, stream: Worker) -> int:
        if self._allocation.kind is not Kind.REGISTERED:
            return int.from_bytes(self._allocation.read(self._address, self._size), "little")
        with stream.host() as remote:
            return int.from_bytes(remote.read(self._address, self._size), "little")

    def _is_met(self, found: int) -> bool:
        value, mask = self._value, self._mask
        return {
            _AT_LEAST: found & mask >= value,
            _EQUAL: found & mask == value,
            _AND: bool(found & mask & value),
            _NOR: bool(~(found | value) & mask),
        }[self._test]


@api()
def hipStreamWriteValue32(thread: Thread, stream: Stream, address: int, value: int) -> None:
    stream.enqueue(thread.remote, WriteValue(thread, address, 4, value))


@api()
def hipStreamWriteValue64(thread: Thread, stream: Stream, address: int, value: int) -> None:
    stream.enqueue(thread.remote, WriteValue(thread, address, 8, value))


@api()
def hipStreamWaitValue32(
    thread: Thread, stream: Stream, address: int, value: int, test: Unsigned, mask: int
) -> None:
    stream.enqueue(thread.remote, WaitValue(thread, address, 4, value, test, mask))


@api()
def hipStreamWaitValue64(
    thread: Thread, stream: Stream, address: int, value: int, test: Unsigned, mask: int
) -> None:
    stream.enqueue(thread.remote, WaitValue(thread, address, 8, value, test, mask))


@api()
def hipStreamBatchMemOp(
    thread: Thread, stream: Stream, count: Unsigned, operations: Pointer, flags: Unsigned
) -> None:
    require(0 < count <= _MOST_IN_A_BATCH and not flags and not stream.is_null)
    works: list[Work] = []
    for given in thread.remote.read_structs(structs.MemoryOperation, operations, count):
        if size := _WAIT_SIZES.get(given.type):
            works.append(WaitValue(thread, given.address, size, given.value, given.flags))
        else:
            require(given.type in _WRITE_SIZES)
            works.append(WriteValue(thread, given.address, _WRITE_SIZES[given.type], given.value))
    for work in works:
        stream.enqueue(thread.remote, work)

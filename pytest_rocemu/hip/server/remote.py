"""Orders for a thread of the program, which does what we cannot. `c/orders.c` obeys them."""

import ctypes
import enum
import struct
import threading
from collections.abc import Iterable, Sequence
from typing import TypeVar

from pytest_rocemu.hip.server.status import require
from pytest_rocemu.runtime.protocol import Channel, Disconnected

_Struct = TypeVar("_Struct", bound=ctypes.Structure)
ORDER = struct.Struct("<II4Q")
_WORD_MASK = (1 << 64) - 1
_MAX_LIST_LENGTH = 1 << 24
_MAX_PENDING_BYTES = 1 << 20
_CALL = struct.Struct("<16Q")
_NEEDS_NO_ANSWER, _HAS_KERNEL_ARGUMENTS, _IS_PERMITTED = b"n", b"k", b"p"
_REPEATS = 256  # Then a program that runs ahead of its stream can be made to wait.


class Operation(enum.IntEnum):
    RETURN = 0
    ANSWER = enum.auto()
    READ = enum.auto()
    READ_INDIRECT = enum.auto()
    READ_STRING = enum.auto()
    READ_VARIABLE = enum.auto()
    WRITE = enum.auto()
    COPY = enum.auto()
    MERGE = enum.auto()
    CALL = enum.auto()
    PRINT = enum.auto()
    MAP = enum.auto()
    UNMAP = enum.auto()
    IS_MAPPED = enum.auto()
    READ_IF_MAPPED = enum.auto()
    KEEP_FILE = enum.auto()
    START_AGENT = enum.auto()
    LEARN_SIZES = enum.auto()


class Remote:
    """Orders pile up, and leave with the next read, `flush` or `finish`."""

    def __init__(self, channel: Channel) -> None:
        self._channel = channel
        self._orders = bytearray()
        self.is_listening = True
        """Whether it waits for the running call. If not, it has written the results itself."""
        self.is_permitted = False
        """Whether the running call was made under `permit_repeats`."""
        self._repeats = 0
        self.kernel_arguments: bytes | None = None
        """Those that came with the running call."""

    def next_call(self) -> tuple[str, tuple[int, ...]]:
        """Its name and its words."""
        message = self._channel.receive_bytes()
        if len(message) < _CALL.size:
            raise Disconnected
        name, _, rest = message[_CALL.size :].partition(b"\0")
        kind, self._repeats = rest[:1], 0
        self.is_permitted = kind == _IS_PERMITTED
        self.is_listening = not self.is_permitted and kind != _NEEDS_NO_ANSWER
        has_arguments = self.is_permitted or kind == _HAS_KERNEL_ARGUMENTS
        self.kernel_arguments = rest[1:] if has_arguments else None
        return name.decode(errors="replace"), _CALL.unpack_from(message)

    def read(self, address: int, size: int) -> bytes:
        require(address)
        self._order(Operation.READ, address, size)
        if len(answer := self.flush()) != size:
            raise Disconnected
        return answer

    def read_struct(self, layout: type[_Struct], address: int) -> _Struct:
        return layout.from_buffer_copy(self.read(address, ctypes.sizeof(layout)))

    def read_structs(self, layout: type[_Struct], address: int, count: int) -> list[_Struct]:
        size = ctypes.sizeof(layout)
        require(count * size <= _MAX_LIST_LENGTH)
        data = self.read(address, count * size) if count else b""
        return [layout.from_buffer_copy(data, index * size) for index in range(count)]

    def read_ints(self, address: int, count: int) -> tuple[int, ...]:
        require(count <= _MAX_LIST_LENGTH)
        return struct.unpack(f"<{count}i", self.read(address, 4 * count)) if count else ()

    def read_words(self, address: int, count: int) -> tuple[int, ...]:
        require(count <= _MAX_LIST_LENGTH)
        return struct.unpack(f"<{count}Q", self.read(address, 8 * count)) if count else ()

    def read_pointees(self, pointers: int, sizes: Iterable[int]) -> bytes:
        """What each of an array of pointers points to, joined. Null pointers add nothing."""
        if self.kernel_arguments is not None:
            return self.kernel_arguments
        for index, size in enumerate(sizes):
            self._order(Operation.READ_INDIRECT, pointers + 8 * index, size)
        return self.flush()

    def teach_sizes(self, stub: int, sizes: Sequence[int]) -> None:
        """Have it send that kernel's arguments with later launches."""
        self._order(Operation.LEARN_SIZES, stub, text=struct.pack(f"<{len(sizes)}I", *sizes))

    def read_string(self, address: int) -> str:
        require(address)
        self._order(Operation.READ_STRING, address)
        return self.flush()[:-1].decode(errors="surrogateescape")

    def read_variables(self, *names: str) -> list[str | None]:
        """From the program's environment as it is now."""
        for name in names:
            self._order(Operation.READ_VARIABLE, text=name.encode() + b"\0")
        values = self.flush().decode(errors="replace").split("\0")[:-1]
        return [value[1:] if value else None for value in values]

    def write(self, address: int, data: bytes | ctypes.Structure) -> None:
        """Does nothing at address 0, which is how callers leave optional results out."""
        if address:
            self._order(Operation.WRITE, address, text=bytes(data))
            self._flush_if_many()

    def write_int(self, address: int, value: int) -> None:
        self.write(address, (value & 0xFFFFFFFF).to_bytes(4, "little"))

    def write_word(self, address: int, *values: int) -> None:
        self.write(address, struct.pack(f"<{len(values)}Q", *values))

    def write_string(self, address: int, capacity: int, text: str) -> None:
        require(capacity > 0)
        self.write(address, text.encode()[: capacity - 1] + b"\0")

    def copy(self, destination: int, source: int, size: int) -> None:
        self._order(Operation.COPY, destination, source, size)
        self._flush_if_many()

    def merge(self, host: int, device: int, agreed: int, size: int) -> None:
        """Carry each side's changes since `agreed` over to the other."""
        self._order(Operation.MERGE, host, device, agreed, size)

    def call(self, function: int, *arguments: int) -> None:
        self._order(Operation.CALL, function, *arguments)

    def print(self, text: bytes, to_stderr: bool) -> None:
        self._order(Operation.PRINT, to_stderr, text=text)

    def map(self, descriptor: int, size: int, offset: int = 0, address: int = 0) -> int:
        """Where the program mapped the file, or 0."""
        self._order(Operation.MAP, address, offset, size)
        return int.from_bytes(self.flush([descriptor]), "little")

    def unmap(self, address: int, size: int) -> None:
        self._order(Operation.UNMAP, address, size)

    def is_mapped(self, address: int, size: int) -> bool:
        self._order(Operation.IS_MAPPED, address, size & _WORD_MASK)
        return self.flush() != b"\0"

    def read_if_mapped(self, address: int, size: int) -> bytes:
        self._order(Operation.READ_IF_MAPPED, address, size)
        return self.flush()

    def give_file(self, descriptor: int) -> int:
        """The program's descriptor for it."""
        self._order(Operation.KEEP_FILE)
        return int.from_bytes(self.flush([descriptor]), "little", signed=True)

    def start_agent(self, role: int) -> bool:
        self._order(Operation.START_AGENT, role)
        return self.flush() != b"\0"

    def flush(self, descriptors: Sequence[int] = ()) -> bytes:
        """Wait until every order is carried out."""
        self._order(Operation.ANSWER)
        self._send(descriptors)
        return self._channel.receive_bytes()

    def permit_repeats(self) -> None:
        """The running call would return 0 again, and give no orders. See `c/permits.c`."""
        self._repeats = _REPEATS

    def finish(self, result: int) -> None:
        """End the program's call."""
        self._order(Operation.RETURN, result, 0 if result else self._repeats)
        self._send(())

    def _flush_if_many(self) -> None:
        """A copy or a fill may have any number of rows."""
        if len(self._orders) > _MAX_PENDING_BYTES:
            self.flush()

    def _order(
        self, operation: int, a: int = 0, b: int = 0, c: int = 0, d: int = 0, *, text: bytes = b""
    ) -> None:
        require(self.is_listening)
        self._orders += ORDER.pack(operation, len(text), a & _WORD_MASK, b, c, d)
        self._orders += text

    def _send(self, descriptors: Sequence[int]) -> None:
        orders, self._orders = self._orders, bytearray()
        self._channel.send_bytes(orders, descriptors)


class Agent:
    """A thread of the program that acts for one stream, started when first needed."""

    def __init__(self) -> None:
        self.remote: Remote | None = None
        self.lock = threading.Lock()
        self.kernel_is_running = False

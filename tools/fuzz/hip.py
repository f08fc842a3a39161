"""The HIP service: a make-believe program makes any call with any words, and lies about its memory.

It carries out no order on real memory, so only the emulator can be harmed.
"""

import contextlib
import random
import struct
import threading
from collections.abc import Iterator, Sequence

from pytest_rocemu.hip import ProgramSession
from pytest_rocemu.hip.server import calls  # noqa: F401  # It fills ENTRIES.
from pytest_rocemu.hip.server.api import ENTRIES
from pytest_rocemu.hip.server.remote import ORDER, Operation
from pytest_rocemu.runtime.protocol import VERSION, Channel, Disconnected
from tools.fuzz import Step
from tools.fuzz.bystander import (
    MEMORY_LIMIT,
    TARGET,
    Bystander,
    bystander,
    refuse_internal_errors,
)

_CALLS_PER_PROGRAM = 60
_WORDS = 16
_LONGEST_READ = 1 << 20
_MOST_EXCHANGES = 30
_PATIENCE = 20  # seconds: a call may rightly wait for something that never comes
_MAPPED_AT, _CODE, _NAME, _OUT = 1 << 44, 1 << 32, 2 << 32, 3 << 32
_SMALL = (0, 0, 0, 0, 1, 1, 1, 2, 3, 4, 64, 256, 4096, _OUT, _OUT, _OUT)
_LARGE = (1 << 20, 1 << 31, 2**32 - 1, 1 << 32 | 1, 1 << 47, 1 << 63, 2**64 - 1, _CODE, _NAME)


class _Program:
    def __init__(self, watcher: Bystander, session: int, generator: random.Random) -> None:
        self._watcher, self._session, self._random = watcher, session, generator
        self._channels: list[Channel] = []
        self._given = [watcher.buffer.data_ptr()]  # handles and addresses, the newest last
        self._accepted: list[tuple[str, Sequence[int]]] = []
        self._number = 0
        self._number = self._converse(self._connect(), "rocemu_start", ())
        self._channel = self._connect()

    def close(self) -> None:
        for channel in self._channels:
            channel.hang_up()
            channel.close()

    def call(self, name: str, *words: int) -> int:
        """The last word that the emulator has handed out."""
        if not self._converse(self._channel, name, words):
            self._accepted.append((name, words))
        return self._given[-1]

    def set_up(self) -> None:
        """Valid calls, which give later ones something to work on and to imitate."""
        first, second = (self.call("hipMalloc", _OUT, 4096) for _ in range(2))
        stream, event = self.call("hipStreamCreate", _OUT), self.call("hipEventCreate", _OUT)
        graph = self.call("hipGraphCreate", _OUT, 0)
        self.call("hipGraphAddEventRecordNode", _OUT, graph, 0, 0, event)
        self.call("hipGraphLaunch", self.call("hipGraphInstantiate", _OUT, graph), stream)
        module = self.call("hipModuleLoadData", _OUT, _CODE)
        kernel = self.call("hipModuleGetFunction", _OUT, module, _NAME)
        self.call("hipMemcpy2DAsync", first, 64, second, 64, 32, 4, 4, stream)
        self.call("hipMemset2D", first, 64, 1, 32, 4)
        self.call("hipHostRegister", _OUT, 4096, 0)
        self.call("hipModuleOccupancyMaxActiveBlocksPerMultiprocessor", _OUT, kernel, 64, 0)
        if self._random.random() < 0.3:  # It may well fault, which fails all that follows.
            self.call("hipModuleLaunchKernel", kernel, 1, 1, 1, 64, 1, 1, 0, stream, _OUT, 0)

    def call_at_random(self, names: Sequence[str]) -> None:
        name, words = self._random.choice(names), [self._word() for _ in range(_WORDS)]
        if self._accepted and self._random.random() < 0.4:
            name, model = self._random.choice(self._accepted)
            words[: len(model)] = model
            words[self._random.randrange(min(len(model), 8))] = self._word()
        self.call(name, *words)

    def _word(self) -> int:
        return self._random.choice(self._random.choice((_SMALL, _SMALL, _LARGE, self._given)))

    def _connect(self) -> Channel:
        channel = self._watcher.device.client.emulator.connect()
        self._channels.append(channel)
        channel.socket.settimeout(_PATIENCE)
        channel.send((VERSION, "hip", self._session, self._number))
        channel.receive_bytes()
        return channel

    def _converse(self, channel: Channel, name: str, words: Sequence[int]) -> int:
        padded = (*words, *[0] * _WORDS)[:_WORDS]
        channel.send_bytes(struct.pack(f"<{_WORDS}Q", *padded) + name.encode())
        for _ in range(_MOST_EXCHANGES):
            orders, answer, at = channel.receive_bytes(), b"", 0
            while at < len(orders):
                operation, size, a, b, _, _ = ORDER.unpack_from(orders, at)
                at += ORDER.size + size
                if operation == Operation.RETURN:
                    return int(a)
                answer += self._obey(operation, a, b, orders[at - size : at])
            channel.send_bytes(answer)
        raise Disconnected

    def _obey(self, operation: int, a: int, b: int, text: bytes) -> bytes:
        match operation:
            case Operation.READ | Operation.READ_INDIRECT:
                return self._read(a, b)
            case Operation.READ_STRING:
                return b"bump\0" if a == _NAME else self._random.choice((b"counter\0", b"\xff\0"))
            case Operation.READ_VARIABLE:
                return b"\0"
            case Operation.MAP:
                return struct.pack("<Q", a or _MAPPED_AT)
            case Operation.START_AGENT:
                threading.Thread(target=self._act_as_agent, args=(a,), daemon=True).start()
                return b"\1"
            case Operation.WRITE if len(text) == 8:
                self._given.append(int.from_bytes(text, "little"))
            case Operation.PRINT:
                refuse_internal_errors(text.decode(errors="replace"))
        return b""

    def _read(self, address: int, size: int) -> bytes:
        if size > _LONGEST_READ:
            raise Disconnected  # A real program would have crashed.
        code = self._watcher.module.data
        if 0 <= address - _CODE < len(code):
            return code[address - _CODE :][:size].ljust(size, b"\0")
        if self._random.random() < 0.02:
            size = self._random.randrange(2 * size + 1)
        words = [self._word() for _ in range(min(size // 8 + 1, 64))]
        return struct.pack(f"<{len(words)}Q", *words)[:size].ljust(size, b"\0")

    def _act_as_agent(self, role: int) -> None:
        with contextlib.suppress(Disconnected, OSError), contextlib.closing(self._connect()) as own:
            self._converse(own, "rocemu_agent", (role,))


@contextlib.contextmanager
def fuzzer() -> Iterator[Step]:
    # hipModuleLoad would look for a file.
    names = sorted(n for n in ENTRIES if n != "hipModuleLoad" and not n.startswith("nccl"))
    limits = {"timeout": 0.01, "memory_limit": MEMORY_LIMIT}
    with bystander() as watcher, ProgramSession(TARGET, 2, **limits) as session:
        number = int(session.environment()["ROCEMU_SESSION"])

        def step(generator: random.Random) -> str:
            try:
                with contextlib.closing(_Program(watcher, number, generator)) as program:
                    program.set_up()
                    for _ in range(_CALLS_PER_PROGRAM):
                        program.call_at_random(names)
            except Disconnected as error:
                return "waiting" if isinstance(error.__cause__, TimeoutError) else "cut short"
            finally:
                watcher.check()
            return "finished"

        yield step

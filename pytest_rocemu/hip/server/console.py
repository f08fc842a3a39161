"""What is to appear on a program's stdout and stderr. It is printed during its next call."""

import collections
import itertools
import threading
from collections.abc import Iterable

from pytest_rocemu.hip.server.remote import Remote
from pytest_rocemu.runtime.printf import Printed


class Console:
    def __init__(self) -> None:
        self._waiting: collections.deque[Printed] = collections.deque()
        self._said: set[str] = set()
        self._lock = threading.Lock()

    def add(self, parts: Iterable[Printed]) -> None:
        self._waiting.extend(parts)

    def say(self, message: str) -> None:
        self._waiting.append(Printed(f"rocemu: {message}\n".encode(errors="replace"), True))

    def say_once(self, message: str) -> None:
        if message not in self._said:
            self._said.add(message)
            self.say(message)

    def deliver(self, remote: Remote) -> None:
        if not self._waiting:
            return
        with self._lock:
            parts = [self._waiting.popleft() for _ in range(len(self._waiting))]
        for to_stderr, run in itertools.groupby(parts, key=lambda part: part.to_stderr):
            remote.print(b"".join(part.text for part in run), to_stderr)

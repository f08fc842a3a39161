"""The emulator's main loop: it accepts connections, and notices who has gone."""

import contextlib
import mmap
import os
import select
import socket
import threading
from collections.abc import Callable, Mapping
from pathlib import Path

from pytest_rocemu.errors import RocemuError
from pytest_rocemu.runtime.protocol import VERSION, Channel, Disconnected, failure
from pytest_rocemu.server.requests import call_checked, malformed

DEFAULT_IDLE_SECONDS = 20.0
DEFAULT_RETIRE_MIB = 1024

Services = Mapping[str, Callable[[], Callable[..., None]]]
"""By name, what gives each service: a function of a connection and its opening's arguments."""


class Connection(Channel):
    """A channel with a thread of its own."""

    def __init__(self, accepted: socket.socket) -> None:
        super().__init__(accepted)
        self.gone = threading.Event()
        self.on_hang_up: Callable[[], None] = lambda: None
        """Called from the main loop, to interrupt whatever this connection's thread is doing."""

    def run(self, services: Services) -> None:
        try:
            self._serve(services)
        except Disconnected:
            pass
        finally:
            self.hang_up()
            self.gone.wait()  # The main loop polls our descriptor until then.
            self.close()

    def _serve(self, services: Services) -> None:
        opening = self.receive()
        try:
            if not isinstance(opening, tuple) or len(opening) < 2:
                raise malformed("greeting")
            version, service, *arguments = opening
            if version != VERSION:
                raise RocemuError(
                    f"The client speaks protocol {version} and the emulator {VERSION}. "
                    "Use one version of pytest-rocemu for both."
                )
            if not isinstance(service, str) or service not in services:
                raise malformed("greeting")
            call_checked(services[service](), self, arguments)
        except Disconnected:
            raise
        except Exception as error:
            self.send(failure(error))


def serve(listener: socket.socket, services: Services, lifeline: int) -> None:
    """Serve until `lifeline` closes, or until nobody has been connected for a while.

    Host code cannot be unloaded, so a process that has grown large makes way once it is unused.
    """
    retire_bytes = float(os.environ.get("ROCEMU_RETIRE_MIB") or DEFAULT_RETIRE_MIB) * (1 << 20)
    idle_seconds = float(os.environ.get("ROCEMU_IDLE_SECONDS") or DEFAULT_IDLE_SECONDS)
    connections: dict[int, Connection] = {}
    poller = select.epoll()
    poller.register(listener, select.EPOLLIN)
    poller.register(lifeline, select.EPOLLIN)
    while events := poller.poll(None if connections else idle_seconds):
        for descriptor, _ in events:
            if descriptor == lifeline:
                return
            if descriptor == listener.fileno():
                connection = Connection(listener.accept()[0])
                connections[connection.socket.fileno()] = connection
                poller.register(connection.socket, select.EPOLLRDHUP)
                threading.Thread(target=connection.run, args=[services], daemon=True).start()
            else:
                poller.unregister(descriptor)
                connection = connections.pop(descriptor)
                connection.gone.set()
                connection.on_hang_up()
                if not connections and _private_bytes() > retire_bytes:
                    return


def _private_bytes() -> int:
    """This process's resident memory, without files and device memory."""
    with contextlib.suppress(OSError):
        _, resident, shared, *_ = map(int, Path("/proc/self/statm").read_text().split())
        return (resident - shared) * mmap.PAGESIZE
    return 0

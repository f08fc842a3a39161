"""A Python process's conversation with one service of the emulator."""

import os
import sys
import threading
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from pytest_rocemu.device.events import Event, decode
from pytest_rocemu.device.file_mapping import Mapping
from pytest_rocemu.errors import RocemuError
from pytest_rocemu.runtime import process
from pytest_rocemu.runtime.lending import Loans
from pytest_rocemu.runtime.protocol import VERSION, Channel, Disconnected, result_of
from pytest_rocemu.runtime.recorder import Recorder
from pytest_rocemu.runtime.settings import Settings
from pytest_rocemu.targets import Target


class Venue(NamedTuple):
    """Another process's emulator."""

    socket_path: str
    session: int = 0
    """The session there that is to hear of the client's findings, if any."""
    tells_all: bool = False
    """Whether it hears of the other events too."""


class Conversation:
    """The connection that holds something open in the emulator, until it is closed.

    Making one does not wait for the emulator to start; `greeting` does.
    """

    def __init__(
        self, opening: tuple[Any, ...], target: Target, socket_path: str | None = None
    ) -> None:
        """`opening` is a service's name and its arguments."""
        self._opening = (VERSION, *opening)
        self._target, self._socket_path = target, socket_path
        self._owner = os.getpid()
        self.emulator, self.channel = self._connect()

    def greeting(self) -> tuple[Any, list[int]]:
        """The service's first answer, and the file descriptors that came with it."""
        try:
            return self._greet()
        except Disconnected:  # It was retiring as we connected, or it has been killed since.
            self.channel.close()
            self.emulator.obituary()
            self.emulator, self.channel = self._connect()
        try:
            return self._greet()
        except Disconnected:
            raise self.emulator.obituary() from None

    def _connect(self) -> tuple[process.Emulator, Channel]:
        if not self._socket_path:
            return process.connect(self._target)
        emulator = process.Emulator(self._socket_path)
        try:
            return emulator, emulator.connect()
        except OSError:
            raise emulator.obituary() from None

    def _greet(self) -> tuple[Any, list[int]]:
        self.channel.send(self._opening)
        reply, descriptors = self.channel.receive_with_descriptors()
        return result_of(reply), descriptors

    def exchange(
        self, channel: Channel, request: tuple[Any, ...], files: Sequence[int] = ()
    ) -> Any:
        try:
            channel.send(request, files)
            return channel.receive()
        except Disconnected:
            raise self.emulator.obituary() from None

    @property
    def inherited(self) -> bool:
        """Whether this process is a fork of the one that connected."""
        return os.getpid() != self._owner

    def end(self, channel: Channel) -> None:
        if not self.inherited:
            channel.hang_up()
        channel.close()


class Client(Conversation):
    """GPUs and their memory. Any number of threads may make requests at once."""

    def __init__(self, settings: Settings, recorder: Recorder, venue: Venue | None = None) -> None:
        socket_path, *audience = venue or Venue("")
        opening = "client", settings.to_message(), os.getpid(), *audience
        super().__init__(opening, settings.target, socket_path)
        self.recorder, self.is_traced = recorder, settings.options.trace
        self.closed = False
        self._lock = threading.Lock()
        self._idle: list[Channel] = []
        self._memory: memoryview | None = None
        self._id = self._base = 0
        self._loans = Loans()

    def request(self, *request: Any) -> Any:
        """Call a method of `server.commands.Commands`."""
        return result_of(self._perform(request)[0])

    def events_of(self, *request: Any) -> list[Event]:
        """The same, for work on the GPU. The recorder has had the events that it caused."""
        self._loans.update(self._lend_heap, self.request)
        reply, events = self._perform(request)
        result_of(reply)
        return events

    def _perform(self, request: tuple[Any, ...]) -> tuple[Any, list[Event]]:
        self._check_usable()
        if self.is_traced:
            request = "traced", self._owner, threading.get_native_id(), request
        try:
            channel = self._idle.pop()
        except IndexError:
            channel = self._new_channel()
        try:
            reply = self.exchange(channel, request)
        except BaseException:
            self.end(channel)  # After Ctrl-C, this is what stops the kernel.
            self._check_usable()
            raise
        self._idle.append(channel)
        if self.closed:  # By another thread, meanwhile.
            self.close()
            self._check_usable()
        if events := list(map(decode, reply[2:])):
            self.recorder.take(events)
        return reply, events

    def view(self, address: int, size: int) -> memoryview:
        """Device memory, in place."""
        self._check_usable()
        assert self._memory is not None
        return self._memory[address - self._base : address - self._base + size]

    def close(self) -> None:
        self.closed = True
        self._memory = None  # Unmapped once the last view of it has gone.
        idle, self._idle = self._idle, []
        for channel in (*idle, self.channel):
            self.end(channel)

    def __del__(self, is_exiting: Callable[[], bool] = sys.is_finalizing) -> None:
        # At exit the modules that closing needs are half gone, and so is the emulator.
        if hasattr(self, "_memory") and not is_exiting():
            self.close()

    def _check_usable(self) -> None:
        if self.closed:
            raise RocemuError(
                "This device is closed, and its buffers and modules went with it. "
                "Copy results out with .numpy() before it closes."
            )
        if self.inherited:
            raise RocemuError("A device does not survive fork(). Make a new Device in the child.")

    def _lend_heap(self, descriptor: int, base: int) -> None:
        self._check_usable()
        channel = self._new_channel()
        self._idle.append(channel)
        with self._lock:
            result_of(self.exchange(self.channel, (base,), [descriptor]))

    def _new_channel(self) -> Channel:
        with self._lock:
            if self._memory is None:
                self._map_memory()
        try:
            channel = self.emulator.connect()
        except OSError:
            raise self.emulator.obituary() from None
        try:
            result_of(self.exchange(channel, (VERSION, "commands", self._id)))
        except BaseException:
            self.end(channel)
            raise
        return channel

    def _map_memory(self) -> None:
        try:
            (self._id, size), (descriptor,) = self.greeting()
            try:
                mapping = Mapping(descriptor, size)
            finally:
                os.close(descriptor)
            result_of(self.exchange(self.channel, (mapping.address,)))
        except BaseException:
            self.close()
            raise
        self._base, self._memory = mapping.address, mapping.view

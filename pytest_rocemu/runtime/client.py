"""A Python process's conversation with one service of the emulator."""

import os
import sys
import threading
from collections.abc import Callable
from typing import Any

from pytest_rocemu.device.events import Event, decode
from pytest_rocemu.device.file_mapping import Mapping
from pytest_rocemu.errors import RocemuError
from pytest_rocemu.runtime import process
from pytest_rocemu.runtime.protocol import VERSION, Channel, Disconnected, result_of
from pytest_rocemu.runtime.recorder import Recorder
from pytest_rocemu.runtime.settings import Settings


class Conversation:
    """The connection that holds something open in the emulator, until it is closed.

    Making one does not wait for the emulator to start; `greeting` does.
    """

    def __init__(self, service: str, settings: Settings) -> None:
        self._opening = (VERSION, service, settings.to_message())
        self._target = settings.target
        self._owner = os.getpid()
        self.emulator, self.channel = process.connect(self._target)

    def greeting(self) -> tuple[Any, list[int]]:
        """The service's first answer, and the file descriptors that came with it."""
        try:
            return self._greet()
        except Disconnected:  # It was retiring as we connected, or it has been killed since.
            self.channel.close()
            self.emulator.obituary()
            self.emulator, self.channel = process.connect(self._target)
        try:
            return self._greet()
        except Disconnected:
            raise self.emulator.obituary() from None

    def _greet(self) -> tuple[Any, list[int]]:
        self.channel.send(self._opening)
        reply, descriptors = self.channel.receive_with_descriptors()
        return result_of(reply), descriptors

    def exchange(self, channel: Channel, request: tuple[Any, ...]) -> Any:
        try:
            channel.send(request)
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

    def __init__(self, settings: Settings, recorder: Recorder) -> None:
        super().__init__("client", settings)
        self.recorder, self.is_traced = recorder, settings.options.trace
        self.closed = False
        self._lock = threading.Lock()
        self._idle: list[Channel] = []
        self._memory: memoryview | None = None
        self._id = self._base = 0

    def request(self, *request: Any) -> Any:
        """Call a method of `server.commands.Commands`."""
        return result_of(self._perform(request)[0])

    def events_of(self, *request: Any) -> list[Event]:
        """The same, for the events that it causes. The recorder has had them."""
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

"""Messages between the emulator process and its clients.

A message follows its 32-bit length. A connection opens with the MessagePack array
`[VERSION, service, *arguments]`, and the named service decides what follows: more MessagePack for
Python clients, plain structs for C.
"""

import contextlib
import os
import select
import socket
import struct
import time
import traceback
from collections.abc import Sequence
from typing import Any

import msgpack

from pytest_rocemu import errors

VERSION = 1
MAX_MESSAGE_BYTES = 1 << 31
OK, FAILED = 0, 1

_LENGTH = struct.Struct("<I")
_READ_BYTES = 1 << 16
_POLL_SECONDS = 2e-4
_WASTED_SHARE = 0.03  # of the time, at most, goes on polling in vain


class Disconnected(Exception):
    """The other side has gone, or sent something that is not a message."""


class Channel:
    """One end of a connection, used by one thread at a time."""

    def __init__(self, connected: socket.socket) -> None:
        self.socket = connected
        self._unread = memoryview(b"")
        self._arrivals = select.poll()
        self._arrivals.register(connected, select.POLLIN)
        self._poll_again_at = 0.0
        self._pack = msgpack.Packer(unicode_errors="surrogateescape").pack

    def send(self, message: Sequence[Any], descriptors: Sequence[int] = ()) -> None:
        self.send_bytes(self._pack(message), descriptors)

    def send_bytes(self, body: bytes | bytearray, descriptors: Sequence[int] = ()) -> None:
        frame = _LENGTH.pack(len(body)) + body
        try:
            if descriptors:
                frame = frame[socket.send_fds(self.socket, [frame], descriptors) :]
            if frame:
                self.socket.sendall(frame, socket.MSG_NOSIGNAL)
        except OSError as error:
            raise Disconnected from error

    def receive(self) -> Any:
        if not self._unread:
            self._poll_briefly()
        return _unpack(self.receive_bytes())

    def receive_bytes(self) -> bytes:
        try:
            return self._complete(self._unread or self.socket.recv(_READ_BYTES))
        except OSError as error:
            raise Disconnected from error

    def receive_with_descriptors(self) -> tuple[Any, list[int]]:
        try:
            start, descriptors, _, _ = socket.recv_fds(self.socket, _READ_BYTES, 1)
            return _unpack(self._complete(start)), descriptors
        except OSError as error:
            raise Disconnected from error

    def hang_up(self) -> None:
        """End the conversation, even if a forked child still holds the socket."""
        with contextlib.suppress(OSError):
            self.socket.shutdown(socket.SHUT_RDWR)

    def close(self) -> None:
        self.socket.close()

    def _poll_briefly(self) -> None:
        """Waking an idle core takes longer than a small launch, above all in a virtual machine."""
        started = time.perf_counter()
        if started < self._poll_again_at:
            return
        while not self._arrivals.poll(0) and time.perf_counter() - started < _POLL_SECONDS:
            os.sched_yield()
        waited = time.perf_counter() - started
        if waited >= _POLL_SECONDS:  # The other side is slow, or the machine is busy.
            self._poll_again_at = started + waited / _WASTED_SHARE

    def _complete(self, start: bytes | memoryview) -> bytes:
        frame = self._extend(start, _LENGTH.size)
        (length,) = _LENGTH.unpack_from(frame)
        if length > MAX_MESSAGE_BYTES:
            raise Disconnected
        end = _LENGTH.size + length
        whole = memoryview(self._extend(frame, end))
        self._unread = whole[end:]
        return whole[_LENGTH.size : end].tobytes()

    def _extend(self, data: bytes | memoryview, length: int) -> bytes | memoryview:
        if len(data) >= length:
            return data
        parts, missing = [data], length - len(data)
        while missing > 0:
            part = self.socket.recv(min(missing, 1 << 20))
            if not part:
                raise Disconnected
            parts.append(part)
            missing -= len(part)
        return b"".join(parts)


def _unpack(body: bytes) -> Any:
    try:
        return msgpack.unpackb(body, use_list=False, unicode_errors="surrogateescape")
    except (ValueError, TypeError) as error:
        raise Disconnected from error


def explained(error: Exception) -> errors.RocemuError:
    """`error` as a user should see it."""
    if isinstance(error, errors.RocemuError):
        return error
    details = "".join(traceback.format_exception(error))
    return errors.RocemuError(f"The emulator failed; this is a bug in pytest-rocemu.\n{details}")


def failure(error: Exception) -> tuple[int, tuple[str, str]]:
    """The reply that makes `result_of` raise `error` in the client."""
    error = explained(error)
    return FAILED, (type(error).__name__, str(error))


def result_of(reply: Sequence[Any]) -> Any:
    """A reply is a status, a value, and any events that the request caused."""
    status, value = reply[:2]
    if status == OK:
        return value
    name, message = value
    raise getattr(errors, name, errors.RocemuError)(message)

"""The Python clients' service: noise, and valid requests with parts replaced."""

import contextlib
import random
import socket
import struct
from collections.abc import Iterator
from typing import Any

from pytest_rocemu import Device, RocemuError
from pytest_rocemu.runtime.options import Options
from pytest_rocemu.runtime.protocol import VERSION, Disconnected
from pytest_rocemu.runtime.settings import Settings
from pytest_rocemu.server.wiring import SERVICES
from tests.support.object_files import damage
from tools.fuzz import Step
from tools.fuzz.bystander import (
    MEMORY_LIMIT,
    TARGET,
    Bystander,
    bystander,
    refuse_internal_errors,
)

_NUMBERS = (0, 1, 2, -1, 64, 1025, 1 << 22, 1 << 31, 1 << 32, 1 << 40, 2**64 - 1, -(2**63))
_OTHERS = (None, True, 1.5, float("nan"), "", "bump", b"", b"\xff" * 40, (), (1, 1), {"a": 1})
_ONE = (1, 1, 1)


def _mutated(value: Any, generator: random.Random) -> Any:
    if generator.random() < 0.9:
        if isinstance(value, tuple | list) and value:
            items, index = list(value), generator.randrange(len(value))
            items[index] = _mutated(items[index], generator)
            return tuple(items)
        if isinstance(value, dict):
            key = generator.choice(sorted(value))
            return value | {key: _mutated(value[key], generator)}
        if isinstance(value, bytes) and value:
            return damage(value, generator)
        if isinstance(value, int):
            return generator.choice(_NUMBERS)
    return generator.choice(_NUMBERS + _OTHERS)


def _open_badly(watcher: Bystander, generator: random.Random) -> None:
    settings = Settings(watcher.device.target, 1, Options()).to_message()
    service = generator.choice(sorted(SERVICES))
    opening = (VERSION, service, settings if service in ("client", "session") else 1)
    with contextlib.closing(watcher.device.client.emulator.connect()) as channel:
        with contextlib.suppress(OSError, Disconnected):
            if generator.random() < 0.2:
                channel.socket.sendall(generator.randbytes(generator.randrange(64)))
            elif generator.random() < 0.2:
                channel.send_bytes(generator.randbytes(generator.randrange(64)))
            else:
                channel.send(_mutated(opening, generator))
            channel.send(_mutated((1 << 40,), generator))
            channel.socket.shutdown(socket.SHUT_WR)
        with contextlib.suppress(Disconnected):
            while True:
                refuse_internal_errors(channel.receive_bytes().decode(errors="replace"))


def _request_badly(watcher: Bystander, generator: random.Random) -> None:
    with Device(TARGET, timeout=0.01, memory_limit=MEMORY_LIMIT) as device:

        def request(*message: Any) -> Any:
            if generator.random() < 0.3:
                changed = _mutated(message, generator)
                message = changed if isinstance(changed, tuple) else (changed,)
            try:
                return device.client.request(*message)
            except RocemuError as error:
                refuse_internal_errors(str(error))
                return None

        address = (request("allocate", 0, 256, False, ()) or [watcher.buffer.data_ptr()])[0]
        module, _ = request("load", 0, watcher.module.data) or (1, ())
        kernel = (request("kernel", module, "bump") or {"handle": 1})["handle"]
        request("variable", module, "counter")
        request("set_peer_access", ((0, 0),), True)
        for pointer in (address, address, address, watcher.buffer.data_ptr()):
            request("launch", kernel, _ONE, (64, 1, 1), 0, _ONE, struct.pack("<Qi", pointer, 64))
        request("free", address)


@contextlib.contextmanager
def fuzzer() -> Iterator[Step]:
    with bystander() as watcher:

        def step(generator: random.Random) -> str:
            attack = generator.choice((_open_badly, _request_badly))
            try:
                attack(watcher, generator)
            finally:
                watcher.check()
            return "openings" if attack is _open_badly else "conversations"

        yield step

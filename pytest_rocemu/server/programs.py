"""The services for HIP: sessions, and the connections of the programs in them."""

import contextlib
import itertools
import os
import queue
import shlex
import socket
import struct
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from pytest_rocemu.device.events import Emit, Event, Flushed, encode
from pytest_rocemu.errors import RocemuError
from pytest_rocemu.hip.server.calling import call
from pytest_rocemu.hip.server.program import Program
from pytest_rocemu.hip.server.remote import Remote
from pytest_rocemu.hip.server.thread import Thread
from pytest_rocemu.hip.visibility import VISIBILITY_VARIABLES, visible_gpus
from pytest_rocemu.runtime.node import Node
from pytest_rocemu.runtime.options import OURS
from pytest_rocemu.runtime.process_facts import describe_process
from pytest_rocemu.runtime.protocol import OK, Disconnected
from pytest_rocemu.runtime.settings import Settings
from pytest_rocemu.runtime.tracer import RCCL_PREFIXES, Tracer
from pytest_rocemu.server.listener import Connection
from pytest_rocemu.server.requests import new_key

_CREDENTIALS = struct.Struct("iII")
_MERGE_INTERVAL = 0.02
# Events go out in batches, so that they do not compete with launches for the interpreter.
_BATCH_INTERVAL = 0.02
_MOST_UNWATCHED_BATCHES = 1000
_PATIENCE_WITH_WATCHERS = 5.0


class _Session:
    def __init__(self, settings: Settings, name: str) -> None:
        self.settings, self.name = settings, name
        self.watchers: set[queue.SimpleQueue[list[Any]]] = set()
        self._watcher_left = threading.Condition()
        self.events: queue.SimpleQueue[Event | None] = queue.SimpleQueue()
        self.lifelines: dict[Connection, Program] = {}
        self.tracer = Tracer(self.events.put) if settings.options.trace else None
        self.hurry = threading.Event()
        self._end_lock = threading.Lock()

    def hear(self, event: Event) -> None:
        self.events.put(event)

    def report_ends(self, *programs: Program) -> None:
        with self._end_lock:  # a program's end and the session's may come together
            for program in programs:
                program.report_end()

    def tell_watchers(self, messages: list[Any]) -> None:
        """No messages are the end. A watcher that lags misses some, and holds nobody up."""
        for watcher in self.watchers.copy():
            if not messages or watcher.qsize() < _MOST_UNWATCHED_BATCHES:
                watcher.put(messages)

    def remove_watcher(self, watcher: queue.SimpleQueue[list[Any]]) -> None:
        with self._watcher_left:
            self.watchers.discard(watcher)
            self._watcher_left.notify_all()

    def dismiss_watchers(self) -> None:
        """Wait until they have all events, since the emulator may exit with the session."""
        self.tell_watchers([])
        with self._watcher_left:
            self._watcher_left.wait_for(lambda: not self.watchers, _PATIENCE_WITH_WATCHERS)

    def describe(self) -> tuple[Any, ...]:
        target, gpus, options = self.settings
        programs = [(each.pid, _command_of(each.pid)) for each in self.lifelines.copy().values()]
        return self.name, target.product, gpus, options.runtime or OURS, programs

    def send_now(self, last: Event | None) -> None:
        self.events.put(last)
        self.hurry.set()


class Programs:
    def __init__(self, open_node: Callable[[Settings, Emit], Node]) -> None:
        self._open_node = open_node
        self._sessions: dict[int, _Session] = {}
        self._programs: dict[int, Program] = {}
        self._count = itertools.count(1)

    def serve_session(self, connection: Connection, settings: tuple[Any, ...]) -> None:
        """Send a `Session` its programs' events until it hangs up; then an empty batch."""
        session, number = _Session(Settings.from_message(settings), self._new_name()), new_key()
        connection.on_hang_up = lambda: session.send_now(None)
        self._sessions[number] = session
        try:
            connection.send((OK, number))
            ending = False
            while not ending:
                batch = [] if connection.gone.is_set() else [session.events.get()]
                session.hurry.wait(_BATCH_INTERVAL)
                session.hurry.clear()
                if ending := connection.gone.is_set():
                    session.report_ends(*session.lifelines.copy().values())
                batch += [session.events.get() for _ in range(session.events.qsize())]
                if messages := [encode(event) for event in batch if event is not None]:
                    connection.send(messages)
                    session.tell_watchers(messages)
            session.dismiss_watchers()
            connection.send(())
        finally:
            del self._sessions[number]
            session.tell_watchers([])
            for lifeline in session.lifelines.copy():
                lifeline.hang_up()

    def _new_name(self) -> str:
        return f"s-{os.getpid()}-{next(self._count)}"

    def serve_list(self, connection: Connection) -> None:
        connection.send((OK, [session.describe() for session in self._sessions.copy().values()]))

    def serve_watcher(self, connection: Connection, name: str) -> None:
        """Send a session's events too, until it ends."""
        batches: queue.SimpleQueue[list[Any]] = queue.SimpleQueue()
        connection.on_hang_up = lambda: batches.put([])
        for session in self._sessions.copy().values():
            if session.name == name:
                session.watchers.add(batches)
                try:
                    connection.send((OK, None))
                    while messages := batches.get():
                        connection.send(messages)
                finally:
                    session.remove_watcher(batches)
                return
        raise RocemuError(f"The session {name} has ended.")

    def session(self, number: int) -> _Session:
        if number not in self._sessions:
            raise RocemuError("The `rocemu run` that started this program has ended.")
        return self._sessions[number]

    def serve_settings(self, connection: Connection, number: int) -> None:
        """For a Python program, which opens its GPUs by itself."""
        connection.send((OK, self.session(number).settings.to_message()))

    def serve_flush(self, connection: Connection, number: int) -> None:
        """For each message, send the session its events so far at once."""
        while session := self._sessions.get(number):
            session.send_now(Flushed())
            connection.receive()

    def serve_program(
        self, connection: Connection, session: int, number: int, thread_id: int = 0
    ) -> None:
        """Serve one thread of a program. A new program has the number 0."""
        if session not in self._sessions or (number and number not in self._programs):
            return
        connection.send_bytes(b"")
        if not number:
            return self._hold_program(connection, self._sessions[session])
        program = self._programs[number]
        thread = Thread(program, Remote(connection), thread_id)
        program.node.retain()
        try:
            while True:
                name, words = thread.remote.next_call()
                if name == "rocemu_agent":
                    return _hold_agent(connection, thread, words[0])
                if name == "rocemu_follow":
                    program.await_permitted_calls(words[0])
                    continue
                if name.startswith("kfd_"):
                    from pytest_rocemu.driver import calls as driver

                    driver.call(program, thread.remote, name, words)
                    continue
                if name.startswith(RCCL_PREFIXES):
                    import pytest_rocemu.rccl.calls  # noqa: F401  # It registers them.
                call(thread, name, words)
                if thread.remote.is_permitted:
                    program.permitted_calls += 1
        finally:
            with contextlib.suppress(Disconnected):
                thread.end()
            program.node.release()

    def _hold_program(self, connection: Connection, session: _Session) -> None:
        remote, number = Remote(connection), new_key()
        _, (rocm_5, *_) = remote.next_call()
        with contextlib.ExitStack() as cleanup:
            try:
                node = self._open_node(session.settings, session.events.put)
                cleanup.callback(node.close)
                store = node.memory.store
                node.memory.place_at(remote.map(store.descriptor, store.size))
            except RocemuError as error:
                remote.print(f"rocemu: {error}\n".encode(), to_stderr=True)
                return remote.finish(0)
            variables = remote.read_variables(*VISIBILITY_VARIABLES)
            visible = visible_gpus(node.target, session.settings.gpus, variables)
            program = Program(node, _pid_of(connection), bool(rocm_5), visible, session.tracer)
            if session.tracer:
                session.hear(describe_process(program.pid, remote.read_variables))
            self._programs[number] = program
            cleanup.callback(self._programs.pop, number)
            session.lifelines[connection] = program
            cleanup.callback(session.lifelines.pop, connection)
            cleanup.callback(session.report_ends, program)
            remote.finish(number)
            connection.gone.wait()


def _pid_of(connection: Connection) -> int:
    peer = connection.socket.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, _CREDENTIALS.size)
    return int(_CREDENTIALS.unpack(peer)[0])


def _command_of(pid: int) -> str:
    with contextlib.suppress(OSError):
        words = Path(f"/proc/{pid}/cmdline").read_text(errors="replace").split("\0")
        return " ".join(shlex.join(words[:-1]).split())
    return ""


def _hold_agent(connection: Connection, thread: Thread, role: int) -> None:
    """Lend this connection to a stream, and merge registered memory while its kernels run."""
    program = thread.program
    agent = program.agents.pop(role)
    agent.remote = thread.remote
    program.node.notify()
    pause = _MERGE_INTERVAL
    while not connection.gone.wait(pause) and not program.node.closed.is_set():
        start = time.monotonic()
        with agent.lock:
            if agent.kernel_is_running:
                program.registry.merge(thread.remote)
                pause = max(_MERGE_INTERVAL, 10 * (time.monotonic() - start))

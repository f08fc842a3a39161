"""Starting runner processes, and keeping a few warm for the next device."""

import atexit
import contextlib
import os
import pickle
import select
import signal
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from pytest_rocemu.device.events import Event, Finding
from pytest_rocemu.device.memory_files import memory_file
from pytest_rocemu.errors import KernelFault, RocemuError
from pytest_rocemu.frontends.iree.installation import chosen_build, find_tool
from pytest_rocemu.frontends.iree.messages import send
from pytest_rocemu.hip.session import Session
from pytest_rocemu.runtime.process import child_environment
from pytest_rocemu.runtime.settings import Settings

MAX_IDLE_RUNNERS = 3
STUCK_SECONDS = 60
_POLL_MILLISECONDS = 100
_QUOTED_CHARACTERS = 4000


class RunnerProcess:
    """One child with IREE's runtime on one emulated GPU. A fault ends it, as it ends a context."""

    def __init__(self, settings: Settings, flags: tuple[str, ...]) -> None:
        if not chosen_build():
            find_tool("iree-run-module")
        self.key = _key(settings, flags)
        self.released: list[int] = []
        """Handles to drop with the next request."""
        self._owner = os.getpid()
        self._events: list[Event] = []
        self._session = Session(settings, self._events.extend)
        self._log = memory_file("rocemu-iree-log")
        self._log_read = 0
        self._socket, theirs = socket.socketpair()
        self._stream = self._socket.makefile("rwb")
        command = ["-P", "-m", f"{__package__}.serving", str(theirs.fileno()), *flags]
        with theirs:
            self._child = subprocess.Popen(
                [sys.executable, *command],
                stdin=subprocess.PIPE,  # Never written: it closes when we die, however we die.
                stdout=self._log,
                stderr=self._log,
                pass_fds=[theirs.fileno()],
                env=self._session.environment(child_environment()),
                start_new_session=True,  # Ctrl-C is for our caller.
            )

    @property
    def alive(self) -> bool:
        return os.getpid() == self._owner and self._log >= 0 and self._child.poll() is None

    @property
    def emulator_pid(self) -> int:
        return self._session.emulator_pid

    @property
    def healthy(self) -> bool:
        return self.alive and not self._session.faults

    def request(self, on_events: Callable[[Sequence[Event]], None], *request: Any) -> Any:
        """Call a method of `runner.Runner`, and pass on the events that it caused."""
        __tracebackhide__ = True
        released, self.released = self.released, []
        try:
            reply = self._exchange((released, *request))
            self._session.flush()
        except BaseException:
            self.stop()
            raise
        events = self._events.copy()
        del self._events[: len(events)]
        output = self._new_output()
        if not self.healthy:
            reply = self._cause_of_death(events, output)
            self.stop()
        elif output:
            sys.stderr.write(output)
        on_events(events)
        if isinstance(reply, RocemuError):
            raise reply
        return reply

    def stop(self) -> None:
        if os.getpid() != self._owner or self._log < 0:
            return
        with self._child:
            self._child.kill()
        with contextlib.suppress(OSError):
            self._stream.close()
        self._socket.close()
        os.close(self._log)
        self._log = -1
        self._session.close()

    def _exchange(self, request: tuple[Any, ...]) -> Any:
        poller = select.poll()
        poller.register(self._socket, select.POLLIN)
        try:
            send(self._stream, request)
            ticks, last_progress = 0, time.monotonic()
            while not poller.poll(_POLL_MILLISECONDS):
                if self._session.faults:  # IREE may wait for ever for the work after a fault.
                    return None
                before, ticks = ticks, cpu_ticks(self._child.pid, self._session.emulator_pid)
                if ticks != before:
                    last_progress = time.monotonic()
                elif time.monotonic() - last_progress > STUCK_SECONDS:
                    raise RocemuError(
                        f"IREE's runtime is stuck: it and the GPU were idle for {STUCK_SECONDS} s. "
                        "Look for a fence that nothing signals, or a tensor with no elements."
                    )
            return pickle.load(self._stream)
        except (OSError, EOFError, pickle.UnpicklingError):
            self._child.wait()

    def _new_output(self) -> str:
        data = os.pread(self._log, os.fstat(self._log).st_size - self._log_read, self._log_read)
        self._log_read += len(data)
        return data.decode(errors="replace")

    def _cause_of_death(self, events: list[Event], output: str) -> RocemuError:
        if faults := self._session.faults:
            in_a_kernel = any(isinstance(event, Finding) and event.kernel for event in events)
            return (KernelFault if in_a_kernel else RocemuError)("\n".join(faults))
        status = self._child.returncode
        ending = f"was killed ({signal.strsignal(-status)})" if status < 0 else "exited"
        return RocemuError(f"IREE's runtime {ending}.\n{output[-_QUOTED_CHARACTERS:]}".rstrip())


def cpu_ticks(*pids: int) -> int:
    """The user and system time of these processes, or a number that keeps rising."""
    try:
        fields = [Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split() for pid in pids]
    except OSError:
        return time.monotonic_ns()
    return sum(int(status[11]) + int(status[12]) for status in fields)


_idle: list[RunnerProcess] = []
_lock = threading.Lock()


def take_runner(settings: Settings, flags: tuple[str, ...]) -> RunnerProcess:
    """A runner with nothing loaded, which is the caller's until `give_back`."""
    key = _key(settings, flags)
    with _lock:
        for runner in _idle:
            if runner.key == key and runner.healthy:
                _idle.remove(runner)
                return runner
    return RunnerProcess(settings, flags)


def give_back(runner: RunnerProcess) -> None:
    with contextlib.suppress(RocemuError):
        if runner.alive:
            runner.request(lambda events: None, "reset")
    if not runner.healthy:
        return runner.stop()
    with _lock:
        _idle.append(runner)
        while len(_idle) > MAX_IDLE_RUNNERS:
            _idle.pop(0).stop()


@atexit.register
def stop_idle_runners() -> None:
    with _lock:
        while _idle:
            _idle.pop().stop()


def _key(settings: Settings, flags: tuple[str, ...]) -> tuple[Any, ...]:
    prefixes = ("ROCEMU_", "IREE_", "HIP_", "ROCR_")
    variables = {name: os.environ[name] for name in os.environ if name.startswith(prefixes)}
    return settings, flags, variables

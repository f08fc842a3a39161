"""Starting emulator processes: one for each target, kept for as long as it is in use."""

import atexit
import contextlib
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import threading
from pathlib import Path

from pytest_rocemu.cache import cache_folder
from pytest_rocemu.device.memory_files import memory_file
from pytest_rocemu.errors import RocemuError
from pytest_rocemu.runtime.protocol import Channel
from pytest_rocemu.targets import Target

_MAX_SOCKET_PATH = 107
_SOCKET_NAME = "socket"
_QUOTED_LOG_BYTES = 4000


class Emulator:
    """As any process that knows its socket sees it."""

    def __init__(self, socket_path: str) -> None:
        self.socket_path = socket_path

    def connect(self) -> Channel:
        connection = socket.socket(socket.AF_UNIX)
        try:
            connection.connect(self.socket_path)
        except OSError:
            connection.close()
            raise
        return Channel(connection)

    def obituary(self) -> RocemuError:
        """The error for a client whose connection broke."""
        return RocemuError(
            "The emulator has gone. It belonged to another process, such as `rocemu run` or rank "
            "0 of a process group, and that must outlast this one."
        )


class EmulatorProcess(Emulator):
    """A child process that serves one target. It ends when this process does, or when idle."""

    def __init__(self, target: Target) -> None:
        self.target = target
        self._folder = _private_folder()
        super().__init__(str(self._folder / _SOCKET_NAME))
        self._log = memory_file("rocemu-log")
        # Nothing is ever written to this pipe: it closes when we die, however we die.
        watched, self._lifeline = os.pipe()
        # The socket is bound here, so clients can connect while the child is still starting.
        with socket.socket(socket.AF_UNIX) as listener:
            listener.bind(self.socket_path)
            listener.listen(socket.SOMAXCONN)
            command = ["-P", "-m", "pytest_rocemu.server", str(listener.fileno())]
            self._child = subprocess.Popen(
                [sys.executable, *command],
                stdin=watched,
                stdout=self._log,
                stderr=self._log,
                pass_fds=[listener.fileno()],
                env=child_environment(),
                process_group=0,  # Ctrl-C is for the client.
            )
        os.close(watched)

    @property
    def pid(self) -> int:
        return self._child.pid

    def obituary(self) -> RocemuError:
        try:
            status = self._child.wait(timeout=1)
        except subprocess.TimeoutExpired:
            ending = "dropped the connection"
        else:
            ending = f"exited with status {status}"
            if status < 0:
                ending = f"was killed ({signal.strsignal(-status)})"
        message = (
            f"The {self.target.arch} emulator process {ending}, and this device's memory is lost. "
            "A new Device starts a new emulator."
        )
        if self._log >= 0 and (size := os.fstat(self._log).st_size):
            last_words = os.pread(self._log, _QUOTED_LOG_BYTES, max(0, size - _QUOTED_LOG_BYTES))
            message += "\nIts last output:\n" + last_words.decode(errors="replace")
        return RocemuError(message)

    def stop(self) -> None:
        self._child.kill()
        self._child.wait()
        shutil.rmtree(self._folder, ignore_errors=True)
        self.disown()

    def disown(self) -> None:
        self._child.returncode = self._child.returncode or 0  # No longer ours to wait for.
        os.close(self._lifeline)
        os.close(self._log)
        self._lifeline = self._log = -1


_emulators: dict[tuple[str, ...], EmulatorProcess] = {}
_lock = threading.Lock()


def start_soon(target: Target) -> None:
    """Let the emulator start while the caller imports what it needs. `connect` reports errors."""
    key = _key_of(target)
    with _lock, contextlib.suppress(OSError, RocemuError):
        if key not in _emulators:
            _emulators[key] = EmulatorProcess(target)


def connect(target: Target) -> tuple[EmulatorProcess, Channel]:
    """A new connection to this process's emulator for `target`, which is started if need be."""
    key = _key_of(target)
    with _lock:
        if emulator := _emulators.get(key):
            with contextlib.suppress(OSError):
                return emulator, emulator.connect()
            _emulators.pop(key).stop()
        try:
            emulator = _emulators[key] = EmulatorProcess(target)
            return emulator, emulator.connect()
        except OSError as error:
            raise RocemuError(f"Cannot start the {target.arch} emulator: {error}") from error


def _key_of(target: Target) -> tuple[str, ...]:
    """An emulator reads its settings once, so other settings need another emulator."""
    settings = sorted(f"{k}={os.environ[k]}" for k in os.environ if k.startswith("ROCEMU_"))
    return target.product, *settings


@atexit.register
def stop_emulators() -> None:
    """End every emulator that this process started."""
    with _lock:
        while _emulators:
            _emulators.popitem()[1].stop()


def _disown_emulators() -> None:
    global _lock
    _lock = threading.Lock()
    while _emulators:
        _emulators.popitem()[1].disown()


os.register_at_fork(after_in_child=_disown_emulators)


def running_emulators() -> list[Emulator]:
    """Those of this user, and maybe the sockets of some that have ended."""
    found = (path for parent in _parents() for path in parent.glob(f"rocemu-*/{_SOCKET_NAME}"))
    return [Emulator(str(path)) for path in found if _is_ours(path)]


def _is_ours(path: Path) -> bool:
    with contextlib.suppress(OSError):
        return path.parent.lstat().st_uid == os.getuid()
    return False


def _parents() -> list[Path]:
    return list(dict.fromkeys(map(Path, (tempfile.gettempdir(), "/tmp", "/dev/shm"))))


def _private_folder() -> Path:
    for parent in _parents():
        with contextlib.suppress(OSError):
            folder = Path(tempfile.mkdtemp(prefix="rocemu-", dir=parent))
            if len(os.fsencode(folder / _SOCKET_NAME)) <= _MAX_SOCKET_PATH:
                return folder
            folder.rmdir()
    raise RocemuError("No folder can hold the emulator's socket. Set TMPDIR to a short path.")


def child_environment() -> dict[str, str]:
    """The environment for a Python process that runs a module of this package."""
    environment = dict(os.environ, ROCEMU_CACHE_DIR=str(cache_folder()))
    # Without bytecode, each start would spend half a second compiling the engine's Python.
    environment.pop("PYTHONDONTWRITEBYTECODE", None)
    package_parent = Path(__file__).parents[2]
    if not package_parent.name.endswith("-packages"):  # A checkout, maybe not installed.
        paths = (str(package_parent), environment.get("PYTHONPATH"))
        environment["PYTHONPATH"] = os.pathsep.join(filter(None, paths))
    return environment

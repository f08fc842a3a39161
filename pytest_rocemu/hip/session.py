"""Serving HIP programs from this process's emulator."""

import contextlib
import os
import re
import shutil
import socket
import threading
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, Self, cast

from pytest_rocemu.cache import digest
from pytest_rocemu.device.events import Event, FailedCalls, Finding, Flushed, decode
from pytest_rocemu.device.records import Dispatch
from pytest_rocemu.hip import topology
from pytest_rocemu.hip.build import CORE, DRIVER, HIP_SONAMES, RCCL_SONAMES, ROCTX_SONAMES
from pytest_rocemu.hip.libraries import library_folder
from pytest_rocemu.runtime.client import Conversation
from pytest_rocemu.runtime.options import AMDS
from pytest_rocemu.runtime.process import EmulatorProcess
from pytest_rocemu.runtime.protocol import VERSION, Channel, Disconnected
from pytest_rocemu.runtime.recorder import OnDispatch
from pytest_rocemu.runtime.settings import Settings
from pytest_rocemu.runtime.surroundings import prepare
from pytest_rocemu.runtime.trace import Trace
from pytest_rocemu.targets import Target, find_target


class Session:
    """While it is open, every process that has its `environment` gets emulated GPUs of its own.

    `on_events` is called as their events arrive, on a thread of the session's.
    """

    def __init__(
        self,
        settings: Settings,
        on_events: Callable[[Sequence[Event]], None],
        socket_path: str | None = None,
    ) -> None:
        """With `socket_path`, it is held in that emulator, and not in this process's own."""
        self.target = settings.target
        self.faults: list[str] = []
        """Reports of faulted kernels, unsupported calls, unnoticed refusals and a lost emulator."""
        self.failed_calls: Counter[str] = Counter()
        """How often each call returned each error, in the programs that have ended."""
        self._is_traced = settings.options.trace
        self._settings, self._on_events = settings, on_events
        self._driver_files: Path | None = None
        self._callback_error: Exception | None = None
        self._flusher: Channel | None = None
        self._flushed = threading.Semaphore(0)
        self._listening = True
        self._conversation = Conversation(
            ("session", settings.to_message()), settings.target, socket_path
        )
        try:
            self._libraries = library_folder()
            self._number, _ = self._conversation.greeting()
        except BaseException:
            self._conversation.channel.close()
            raise
        self._listener = threading.Thread(target=self._listen, name="rocemu-session", daemon=True)
        self._listener.start()

    def environment(
        self, base: Mapping[str, str] | None = None, *, is_contained: bool = False
    ) -> dict[str, str]:
        """`base`, by default our own environment, as a child needs it.

        One that `is_contained` need see only `folder`.
        """
        environment = dict(os.environ if base is None else base)
        socket_path = Path(self._conversation.emulator.socket_path)
        libraries = self._libraries
        if is_contained or re.search(r"[\s:;$]", str(libraries)):  # The loader cannot quote.
            libraries = socket_path.with_name("lib")
            if not libraries.exists():
                shutil.copytree(self._libraries, libraries)

        def prepend(name: str, *items: object) -> None:
            environment[name] = ":".join(map(str, filter(None, (*items, environment.get(name)))))

        environment |= {"ROCEMU_SOCKET": str(socket_path), "ROCEMU_SESSION": str(self._number)}
        prepend("ASAN_OPTIONS", "verify_asan_link_order=0")
        if self._settings.options.runtime == AMDS:
            prepend("LD_PRELOAD", libraries / DRIVER)
            files = self._write_driver_files(socket_path)
            environment[topology.VARIABLE] = str(files)
            return environment if is_contained else environment | _amds_hip(environment, files)
        # A preloaded soname is never searched for, so it beats even an RPATH.
        sonames = *HIP_SONAMES, *RCCL_SONAMES, *(ROCTX_SONAMES if self._is_traced else ())
        prepend("LD_PRELOAD", *(libraries / soname for soname in sonames))
        prepend("LD_LIBRARY_PATH", libraries)
        return environment | {
            "IREE_HIP_DYLIB_PATH": str(libraries),
            "TRITON_LIBHIP_PATH": str(libraries / HIP_SONAMES[0]),
        }

    def _write_driver_files(self, socket_path: Path) -> Path:
        """Beside the socket, whose folder goes when the emulator does."""
        if not self._driver_files:
            self._driver_files = socket_path.with_name(f"driver-{self._number:x}")
            topology.write_files(self._driver_files, self.target, self._settings.gpus)
        return self._driver_files

    @property
    def folder(self) -> str:
        return os.path.dirname(self._conversation.emulator.socket_path)

    @property
    def emulator_pid(self) -> int:
        return cast(EmulatorProcess, self._conversation.emulator).pid

    def flush(self) -> None:
        """Wait until the records of all the kernels that have finished are here."""
        with contextlib.suppress(OSError, Disconnected):
            self._flusher = self._flusher or self._conversation.emulator.connect()
            self._flusher.send((VERSION, "flush", self._number))
        if self._listening:
            self._flushed.acquire()

    def close(self) -> None:
        """Collect the last records. Programs that are still running lose their GPUs."""
        channel = self._conversation.channel
        if not self._conversation.inherited:
            with contextlib.suppress(OSError):
                channel.socket.shutdown(socket.SHUT_WR)
            self._listener.join()
        channel.close()
        if self._driver_files and not self._conversation.inherited:
            shutil.rmtree(self._driver_files, ignore_errors=True)
        if self._flusher:
            self._flusher.close()
        error, self._callback_error = self._callback_error, None
        if error:
            raise error

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _listen(self) -> None:
        try:
            while batch := self._conversation.channel.receive():
                self._take(list(map(decode, batch)))
        except Disconnected:
            self._take([Finding("runtime", str(self._conversation.emulator.obituary()))])
        finally:
            self._listening = False
            self._flushed.release()

    def _take(self, events: Sequence[Event]) -> None:
        try:
            self._on_events(events)
        except Exception as error:
            self._callback_error = self._callback_error or error
        for event in events:
            if isinstance(event, Finding):
                self.faults.append(event.report)
            elif isinstance(event, FailedCalls):
                self.failed_calls.update(event.counts)
            elif isinstance(event, Flushed):
                self._flushed.release()


def _amds_hip(environment: Mapping[str, str], files: Path) -> dict[str, str]:
    """A program that was linked with our HIP gets the one that the user points to, in its place."""
    searched = list(filter(None, environment.get("LD_LIBRARY_PATH", "").split(":")))
    rocm = [f"{root}/lib"] if (root := environment.get("ROCM_PATH")) else []
    for folder in map(Path, searched + rocm):
        found = [folder / soname for soname in HIP_SONAMES if (folder / soname).exists()]
        if found and not (folder / CORE).exists():
            aliases = files / f"lib-{digest(os.fsencode(folder)):.16}"
            aliases.mkdir(exist_ok=True)
            for soname in HIP_SONAMES[:2]:
                with contextlib.suppress(FileExistsError):
                    (aliases / soname).symlink_to(found[0].absolute())
            return {
                "LD_LIBRARY_PATH": ":".join(dict.fromkeys([*searched, str(folder), str(aliases)]))
            }
    return {}


class ProgramSession(Session):
    """A session that takes a `Device`'s options, and keeps its programs' records.

    They are complete once it is closed. `on_dispatch` is called on a thread of the session's.
    """

    def __init__(
        self,
        target: str | os.PathLike[str] | Target,
        gpus: int = 1,
        *,
        on_dispatch: OnDispatch | None = None,
        **options: Any,
    ) -> None:
        settings, self._recorder = prepare(find_target(target), gpus, options, on_dispatch)
        self.dispatches: list[Dispatch] = []
        self._recorder.keep = self.dispatches.append
        super().__init__(settings, self._recorder.take)

    @property
    def trace(self) -> Trace | None:
        """The records so far, if the session was opened with `trace`."""
        return self._recorder.trace

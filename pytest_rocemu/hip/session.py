"""Serving HIP programs from this process's emulator."""

import contextlib
import os
import re
import socket
import threading
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, Self

from pytest_rocemu.checks.suppressions import Sources
from pytest_rocemu.hip.build import HIP_SONAMES, RCCL_SONAMES, ROCTX_SONAMES
from pytest_rocemu.hip.libraries import library_folder
from pytest_rocemu.hip.trace import Trace
from pytest_rocemu.runtime import journal
from pytest_rocemu.runtime.client import Conversation
from pytest_rocemu.runtime.protocol import VERSION, Channel, Disconnected
from pytest_rocemu.runtime.records import Dispatch
from pytest_rocemu.runtime.settings import DEFAULT_TIMEOUT, Settings
from pytest_rocemu.targets import Target, find_target


class ProgramSession:
    """While it is open, every process that has its `environment` gets emulated GPUs of its own.

    `dispatches` and `faults` gather from all of them, and are complete once it is closed.
    `on_dispatch` is called as each record arrives, on a thread of the session's.
    """

    def __init__(
        self,
        target: str | os.PathLike[str] | Target,
        gpus: int = 1,
        *,
        threads: int | None = None,
        timeout: float | None = DEFAULT_TIMEOUT,
        memory_limit: int | None = None,
        counters: bool = False,
        sanitize: str | Sequence[str] = (),
        suppress: Sources = (),
        schedule_seed: int | None = None,
        coverage: bool = False,
        trace: bool = False,
        on_dispatch: Callable[[Dispatch], object] | None = None,
    ) -> None:
        self.target = find_target(target)
        self.dispatches: list[Dispatch] = []
        self.faults: list[str] = []
        """Reports of faulted kernels, unsupported calls, unnoticed refusals and a lost emulator."""
        self.failed_calls: Counter[str] = Counter()
        """How often each call returned each error, in the programs that have ended."""
        self._is_traced = trace
        self._trace_messages: list[tuple[Any, ...]] = []
        self._on_dispatch = on_dispatch
        self._callback_error: Exception | None = None
        self._flusher: Channel | None = None
        self._flushed = threading.Semaphore(0)
        self._listening = True
        limits = gpus, threads, timeout, memory_limit
        settings = Settings.checked(
            self.target, *limits, counters, sanitize, suppress, schedule_seed, coverage, trace
        )
        self._conversation = Conversation("session", settings)
        try:
            self._libraries = library_folder()
            self._number, _ = self._conversation.greeting()
        except BaseException:
            self._conversation.channel.close()
            raise
        self._listener = threading.Thread(target=self._listen, name="rocemu-session", daemon=True)
        self._listener.start()

    def environment(self, base: Mapping[str, str] | None = None) -> dict[str, str]:
        """`base`, by default our own environment, as a child needs it."""
        environment = dict(os.environ if base is None else base)
        socket_path = Path(self._conversation.emulator.socket_path)
        libraries = self._libraries
        if re.search(r"[\s:;$]", str(libraries)):  # The loader's lists have no quoting.
            libraries = socket_path.with_name("lib")
            with contextlib.suppress(FileExistsError):
                libraries.symlink_to(self._libraries)

        def prepend(name: str, *items: object) -> None:
            environment[name] = ":".join(map(str, filter(None, (*items, environment.get(name)))))

        # A preloaded soname is never searched for, so it beats even an RPATH.
        sonames = *HIP_SONAMES, *RCCL_SONAMES, *(ROCTX_SONAMES if self._is_traced else ())
        prepend("LD_PRELOAD", *(libraries / soname for soname in sonames))
        prepend("LD_LIBRARY_PATH", libraries)
        prepend("ASAN_OPTIONS", "verify_asan_link_order=0")
        return environment | {
            "ROCEMU_SOCKET": str(socket_path),
            "ROCEMU_SESSION": str(self._number),
            "IREE_HIP_DYLIB_PATH": str(libraries),
            "TRITON_LIBHIP_PATH": str(libraries / HIP_SONAMES[0]),
        }

    @property
    def emulator_pid(self) -> int:
        return self._conversation.emulator.pid

    @property
    def trace(self) -> Trace | None:
        """The records so far, if the session was opened with `trace`."""
        return Trace(self._trace_messages, self.dispatches) if self._is_traced else None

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
            while news := self._conversation.channel.receive():
                for item in news:
                    if item is True:
                        self._flushed.release()
                    elif isinstance(item, str):
                        self.faults.append(item)
                    elif isinstance(item, dict):
                        self.failed_calls.update(item)
                    elif isinstance(item[0], int):
                        self._trace_messages.append(item)
                    else:
                        self._record(Dispatch.from_message(item))
        except Disconnected:
            self.faults.append(str(self._conversation.emulator.obituary()))
        finally:
            self._listening = False
            self._flushed.release()

    def _record(self, dispatch: Dispatch) -> None:
        self.dispatches.append(dispatch)
        if dispatch.fault:
            self.faults.append(dispatch.fault)
        try:
            journal.note_dispatch(self.target, dispatch)
            if self._on_dispatch:
                self._on_dispatch(dispatch)
        except Exception as error:
            self._callback_error = self._callback_error or error

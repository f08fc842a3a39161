"""Running a program on emulated GPUs."""

import contextlib
import ctypes
import os
import shlex
import signal
import subprocess
import tempfile
import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from numbers import Real
from typing import IO, Any

from pytest_rocemu.device.records import Dispatch
from pytest_rocemu.errors import KernelFault, RocemuError
from pytest_rocemu.hip.session import ProgramSession, Session
from pytest_rocemu.library import machine
from pytest_rocemu.library.containers import Containers, Mounts, status_inside
from pytest_rocemu.library.torch_policy import EMULATED, Policy
from pytest_rocemu.runtime.options import AMDS
from pytest_rocemu.runtime.trace import Trace
from pytest_rocemu.targets import Target

Word = str | bytes | os.PathLike[str] | int | float

QUOTED_CHARACTERS = 4000
_PR_SET_PDEATHSIG = 1


class ProgramFailed(RocemuError):
    """A program ended with a status other than 0, or did not end in time."""


class CannotStart(RocemuError):
    """There is no such program, or it is not executable."""

    def __init__(self, message: str, status: int = 127) -> None:
        super().__init__(message)
        self.status = status
        """What a shell would exit with."""


@dataclass
class ProgramResult:
    args: list[str]
    stdout: str
    stderr: str
    dispatches: list[Dispatch] = field(repr=False)
    """Of the program and all its children."""
    faults: list[str]
    _status: int
    status_was_read: bool = field(default=False, repr=False)
    trace: Trace | None = None
    failed_calls: Mapping[str, int] = field(default_factory=dict)
    """How often each HIP or RCCL call returned each error."""

    @property
    def returncode(self) -> int:
        """The exit status, or minus the signal that ended the program."""
        self.status_was_read = True
        return self._status

    def check_returncode(self) -> None:
        __tracebackhide__ = True
        if self.returncode > 0:
            raise ProgramFailed(self.describe(f"exited with status {self.returncode}"))
        if self.returncode < 0:
            raise ProgramFailed(self.describe(f"was killed ({signal.strsignal(-self.returncode)})"))

    def describe(self, event: str) -> str:
        streams = {"stdout": self.stdout, "stderr": self.stderr}
        return f"{shlex.join(self.args)} {event}" + "".join(
            f"\n--- {name} ---\n{text[-QUOTED_CHARACTERS:].rstrip()}"
            for name, text in streams.items()
            if text
        )


def run_program(
    command: Word | Sequence[Word],
    target: str | Target,
    *,
    gpus: int = 1,
    env: Mapping[str, object] | None = None,
    cwd: str | os.PathLike[str] | None = None,
    input: str | bytes | None = None,
    timeout: float | None = None,
    allow_faults: bool = False,
    trace: bool = False,
    runtime: str | None = None,
    image: str | None = None,
    mounts: Mounts = (),
    container_provider: str | None = None,
    device_options: Mapping[str, Any] | None = None,
    on_end: Callable[[ProgramResult], object] | None = None,
) -> ProgramResult:
    """Run `command` to its end and capture its output. `docs/programs.md` describes the options."""
    __tracebackhide__ = True
    words = [command] if isinstance(command, str | bytes | os.PathLike | int | float) else command
    args = list(map(_argument, words))
    if timeout is not None and not (isinstance(timeout, Real) and timeout >= 0):
        raise RocemuError(f"timeout must be a positive number of seconds or None: {timeout!r}")
    containers = Containers.chosen(image, mounts, container_provider)
    changed = {**(containers.variables if containers else os.environ), **(env or {})}
    variables = {name: str(value) for name, value in changed.items() if value is not None}
    options = {**(device_options or {}), **({"trace": True} if trace else {})}
    options["runtime"] = runtime_for(containers, runtime or options.get("runtime"))
    # Files, not pipes: a grandchild that keeps a pipe open would keep us waiting.
    with contextlib.ExitStack() as files:
        stdin, stdout, stderr = (files.enter_context(tempfile.TemporaryFile()) for _ in range(3))
        stdin.write(input.encode() if isinstance(input, str) else input or b"")
        stdin.seek(0)
        session = ProgramSession(target, gpus, **options)
        with session, containers or contextlib.nullcontext():
            streams: dict[str, Any] = {"stdin": stdin, "stdout": stdout, "stderr": stderr}
            child = start_program(
                args,
                session,
                gpus,
                variables,
                cwd,
                containers=containers,
                start_new_session=True,
                **streams,
            )
            in_time = _wait_then_end_group(child, timeout)
        status = status_inside(child.returncode) if containers else child.returncode
        result = ProgramResult(
            args, _text(stdout), _text(stderr), session.dispatches, session.faults, status
        )
        result.trace, result.failed_calls = session.trace, session.failed_calls
    if on_end:
        on_end(result)
    if result.faults and not allow_faults:
        unprinted = [report for report in result.faults if report not in result.stderr]
        raise KernelFault("\n".join([result.describe("had a fault"), *unprinted]))
    if not in_time:
        raise ProgramFailed(result.describe(f"did not end in {timeout} s, and was killed"))
    return result


def runtime_for(containers: Containers | None, chosen: str | None) -> str | None:
    return AMDS if not chosen and containers and containers.carries_rocm else chosen


def start_program(
    args: Sequence[str],
    session: Session,
    gpus: int,
    variables: Mapping[str, str],
    cwd: str | os.PathLike[str] | None,
    blocked_signals: Iterable[int] = (),
    containers: Containers | None = None,
    container_options: Sequence[str] = (),
    **popen_options: Any,
) -> subprocess.Popen[bytes]:
    """Start a child on the session's GPUs. It does not outlive the calling thread."""
    if not args:
        raise RocemuError("The command is empty. Name a program to run.")
    if containers:
        inside = session.environment(variables, is_contained=True)
        args = containers.command(args, inside, session.folder, cwd, container_options)
        environment, cwd = dict(os.environ), None
    elif cwd is not None and not os.path.isdir(cwd):
        raise RocemuError(f"The working directory {cwd} does not exist.")
    else:
        environment = Policy(EMULATED).variables | session.environment(variables)
        environment[machine.VARIABLE] = machine.Machine(session.target, gpus).to_text()
    # A provider passes SIGTERM on. After SIGKILL, its container would run on.
    last_signal = signal.SIGTERM if containers else signal.SIGKILL
    prctl = ctypes.CDLL(None).prctl

    def prepare() -> None:
        prctl(_PR_SET_PDEATHSIG, ctypes.c_ulong(last_signal))
        signal.pthread_sigmask(signal.SIG_SETMASK, blocked_signals)

    try:
        return subprocess.Popen(args, env=environment, cwd=cwd, preexec_fn=prepare, **popen_options)
    except OSError as error:
        status = 127 if isinstance(error, FileNotFoundError) else 126
        raise CannotStart(f"Cannot run {args[0]}: {error.strerror}.", status) from None
    except ValueError as error:
        raise RocemuError(f"Cannot run {args[0]}: {error}.") from None


def _argument(word: object) -> str:
    if isinstance(word, str | bytes | os.PathLike):
        return os.fsdecode(word)
    if word is None or isinstance(word, list | tuple):
        raise RocemuError(f"A program's arguments are text, paths or numbers, not {word!r:.60}.")
    return str(word)


def _wait_then_end_group(child: subprocess.Popen[bytes], timeout: float | None) -> bool:
    """Whether the child ended by itself. What it left running is killed."""
    expired = threading.Event()

    def expire() -> None:
        expired.set()
        os.killpg(child.pid, signal.SIGKILL)

    timer = threading.Timer(min(timeout or threading.TIMEOUT_MAX, threading.TIMEOUT_MAX), expire)
    timer.start()
    try:
        # Until it is reaped, its number cannot go to another process group.
        os.waitid(os.P_PID, child.pid, os.WEXITED | os.WNOWAIT)
    finally:
        timer.cancel()
        timer.join()
        os.killpg(child.pid, signal.SIGKILL)
        child.wait()
    return not expired.is_set()


def _text(file: IO[bytes]) -> str:
    file.seek(0)
    return file.read().decode(errors="replace")

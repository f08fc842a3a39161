"""What every subcommand that starts a program shares: its options, and passing the program through.

parser = launch_parser("rocemu trace", "...")
launch = Launch.from_options(parser, parser.parse_args(arguments))
status = launch.run()
"""

import argparse
import contextlib
import os
import resource
import signal
import socket
import subprocess
import sys
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

from pytest_rocemu.checks import Checks
from pytest_rocemu.cli.machine_options import add_machine_options, chosen_machine
from pytest_rocemu.device.events import Event
from pytest_rocemu.device.records import Dispatch
from pytest_rocemu.errors import RocemuError
from pytest_rocemu.hip.session import Session
from pytest_rocemu.library.containers import Containers, status_inside
from pytest_rocemu.library.machine import Machine
from pytest_rocemu.library.programs import CannotStart, runtime_for, start_program
from pytest_rocemu.library.torch_policy import EMULATED, MODES, Policy, parse_fallback
from pytest_rocemu.runtime.options import checked_count, flags
from pytest_rocemu.runtime.surroundings import prepare

PLUGINS = ("logging", "race")

# The commands that can show counters or a trace turn them on by themselves.
_FLAGS = [flag for flag in flags() if not flag.is_switch]
_OTHER_SPELLINGS = {"threads": ["--cpu-thread-budget"]}
_FORWARDED = {
    *(signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTERM),
    *(signal.SIGUSR1, signal.SIGUSR2, signal.SIGALRM),
}
_SI_KERNEL = 0x80
_LOOPBACK, _MOST_RANKS = "127.0.0.1", 64
_ESSENTIAL_VARIABLES = ("PATH", "HOME", "USER", "LANG", "LC_ALL", "TERM", "TMPDIR", "SHELL")


def launch_parser(program: str, description: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        program, f"{program} [options] -- CMD [ARG ...]", description, allow_abbrev=False
    )
    add_machine_options(parser)
    add = parser.add_argument
    add("--env", **_repeatable("NAME=VALUE", "set a variable for CMD"), type=_assignment)
    add("--clear-env-vars", action="store_true", help="give CMD only PATH, HOME and the like")
    add("--workdir", metavar="DIR", help="run CMD in this folder")
    add("--plugin", **_repeatable("NAME", "'logging' prints every kernel dispatch on stderr"))
    for flag in _FLAGS:
        add(f"--{flag.spelling}", *_OTHER_SPELLINGS.get(flag.name, ()), **flag.arguments)
    summary = "run torch's own operators as GPU kernels (the default), or with its CPU kernels"
    add("--torch-ops", choices=MODES, default=EMULATED, help=summary)
    summary = "operators to run on the CPU even so, or 'all' for those that have no kernel"
    add("--torch-fallback", **_repeatable("OPERATORS", summary))
    add("--allow-faults", action="store_true", help="let CMD exit with 0 after a fault")
    add("--image", help="run CMD in a container of this image")
    add("--mount", **_repeatable("HOST:GUEST[:ro]", "share a file or folder with the container"))
    add("--container-provider", metavar="PROGRAM", help="podman or docker (default: either)")
    summary = "start CMD this many times, with the variables of torch.distributed"
    add("--nproc-per-node", type=int, metavar="N", help=summary)
    add("--wait-checking", choices=["on", "off", "all"], help="rocjitsu's switch for `wait`")
    add("command", nargs=argparse.REMAINDER, help=argparse.SUPPRESS)

    add = parser.add_argument_group("accepted for rocjitsu and mirage, with no effect").add_argument
    add("--in-process", "--daemon", action="store_true")
    add("--emulator", choices=["rocjitsu", "rocemu"])
    add("--exec-mode", choices=["functional"])
    add("--num-nodes", choices=["1"])
    add("-v", "--verbose", action="count")
    return parser


def _repeatable(metavar: str, summary: str) -> dict[str, Any]:
    return {"action": "append", "default": [], "metavar": metavar, "help": summary}


def _assignment(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not name or not equals:
        raise argparse.ArgumentTypeError(f"expected NAME=VALUE, not {text!r}")
    return name, value


@dataclass
class Launch:
    command: list[str]
    machine: Machine
    variables: dict[str, str]
    workdir: str | None = None
    allow_faults: bool = False
    session_options: dict[str, Any] = field(default_factory=dict)
    observers: list[Callable[[Dispatch], object]] = field(default_factory=list)
    tracer: Callable[[Sequence[Event]], None] | None = None
    """Hears of every event, as it comes. The run keeps none."""
    containers: Containers | None = None
    ranks: int | None = None
    _silenced: Counter[str] = field(default_factory=Counter)

    @classmethod
    def from_options(
        cls,
        parser: argparse.ArgumentParser,
        options: argparse.Namespace,
        default: Machine | None = None,
    ) -> Self:
        command = options.command[options.command[:1] == ["--"] :]
        if not command:
            parser.error("name the program to run after --")
        machine, configured_plugins = chosen_machine(options, default)
        plugins = {*options.plugin, *configured_plugins}
        if unknown := plugins.difference(PLUGINS):
            raise RocemuError(f"There is no plugin {min(unknown)!r}. Use {', '.join(PLUGINS)}.")
        containers = Containers.chosen(options.image, options.mount, options.container_provider)
        inherited = {
            name: value
            for name, value in os.environ.items()
            if name in _ESSENTIAL_VARIABLES or not options.clear_env_vars
        }
        if options.nproc_per_node is not None:
            checked_count("--nproc-per-node", _MOST_RANKS, options.nproc_per_node)
        given = {flag.name: getattr(options, flag.name) for flag in _FLAGS}
        # As in rocjitsu, 0 threads are all the cores, and the race detector is a plugin.
        given["threads"] = given["threads"] or None
        given["sanitize"] = Checks.chosen([*(given["sanitize"] or ()), *plugins & {"race"}]).names
        if options.wait_checking:
            given["sanitize"] = _with_wait_check(given["sanitize"], options.wait_checking)
        given["runtime"] = runtime_for(containers, given["runtime"])
        policy = Policy(options.torch_ops, parse_fallback(options.torch_fallback))
        return cls(
            command,
            machine,
            (containers.variables if containers else inherited | policy.variables)
            | dict(options.env),
            options.workdir,
            options.allow_faults,
            {name: value for name, value in given.items() if value is not None},
            [_log] if "logging" in plugins else [],
            containers=containers,
            ranks=options.nproc_per_node,
        )

    def run(self) -> int:
        """The program's exit status, or minus the signal that ended it."""
        target, gpus = self.machine.target, self.machine.gpus
        settings, recorder = prepare(target, gpus, self.session_options, self.notify)
        if self.tracer:
            settings = settings._replace(options=replace(settings.options, trace=True))

        def take(events: Sequence[Event]) -> None:
            if self.tracer:
                self.tracer(events)
            recorder.take(events)

        with _signals_held() as callers_mask, Session(settings, take, self._venue()) as session:
            try:
                with self.containers or contextlib.nullcontext():
                    children = list(self._start(session, callers_mask))
                    status = _wait_forwarding(children, self.containers)
            except CannotStart as error:
                print(f"rocemu: {error}", file=sys.stderr)
                return error.status
        status = status_inside(status) if self.containers else status
        for entry, launches in self._silenced.items():
            print(f"rocemu: silenced in {launches} of the launches: {entry}", file=sys.stderr)
        if session.faults and not status and not self.allow_faults:
            print(
                f"rocemu: {self.command[0]} exited with 0 after a fault, so the status is 1 "
                f"(--allow-faults keeps the 0): {session.faults[0].splitlines()[0]}",
                file=sys.stderr,
            )
            return 1
        return status

    def _start(self, session: Session, mask: set[int]) -> Iterator[subprocess.Popen[bytes]]:
        # Each rank has a container of its own, and they meet on this machine's loopback.
        shared = ["--network=host", "--ipc=host"] if (self.ranks or 1) > 1 else []
        for identity in _rank_variables(self.ranks) if self.ranks else [{}]:
            yield start_program(
                *(self.command, session, self.machine.gpus, self.variables | identity),
                *(self.workdir, mask, self.containers, shared),
                close_fds=False,
            )

    def _venue(self) -> str | None:
        """Ranks that each have a tool of their own can meet only in the launcher's emulator."""
        outer, socket_path = Machine.inherited(), os.environ.get("ROCEMU_SOCKET", "")
        is_shared = outer and outer.target == self.machine.target and os.path.exists(socket_path)
        return socket_path if is_shared else None

    def notify(self, dispatch: Dispatch) -> None:
        self._silenced.update(dispatch.silenced)
        for observer in self.observers:
            observer(dispatch)


def exit_like(status: int) -> int:
    """Die of the signal that ended the program, if one did, so that our parent sees it."""
    if status >= 0:
        return status
    from pytest_rocemu.runtime.process import stop_emulators

    stop_emulators()
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with contextlib.suppress(OSError):  # SIGKILL has no handler to reset.
        signal.signal(-status, signal.SIG_DFL)
    signal.raise_signal(-status)
    return 128 - status


def _with_wait_check(names: tuple[str, ...], mode: str) -> tuple[str, ...]:
    """`on` is our default, and `all` sees whole launches."""
    if mode == "off":
        return ("none", *(each for each in Checks.chosen(names).running if each != "wait"))
    return Checks.chosen([*names, "wait"]).names if mode == "all" else names


def _rank_variables(ranks: int) -> list[dict[str, str]]:
    with socket.create_server((_LOOPBACK, 0)) as probe:
        port = str(probe.getsockname()[1])
    common = dict.fromkeys(("MASTER_ADDR", "MIRAGE_HEAD_ADDR"), _LOOPBACK)
    common |= dict.fromkeys(("MASTER_PORT", "MIRAGE_HEAD_PORT"), port)
    common |= dict.fromkeys(("WORLD_SIZE", "LOCAL_WORLD_SIZE"), str(ranks)) | {"MIRAGE_RANK": "0"}
    return [common | dict.fromkeys(("RANK", "LOCAL_RANK"), str(rank)) for rank in range(ranks)]


def log_line(dispatch: Dispatch) -> str:
    return f"rocemu: [{dispatch.pid}] #{dispatch.id} {dispatch}"


def _log(dispatch: Dispatch) -> None:
    with contextlib.suppress(OSError):
        sys.stderr.write(f"{log_line(dispatch)}\n")


@contextlib.contextmanager
def _signals_held() -> Iterator[set[int]]:
    """Keep signals for `sigwaitinfo`, in threads started meanwhile too. Yields the earlier mask."""
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)  # If it is ignored, exit statuses are lost.
    before = signal.pthread_sigmask(signal.SIG_BLOCK, {*_FORWARDED, signal.SIGCHLD})
    try:
        yield set(before)
    finally:
        while signal.sigtimedwait(_FORWARDED, 0):  # Too late for the program, and not for us.
            pass
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _wait_forwarding(children: list[subprocess.Popen[bytes]], containers: Containers | None) -> int:
    """The status of the first to fail. The others may wait for it, so they are asked to stop."""
    send = containers.send_signal if containers else subprocess.Popen[bytes].send_signal
    status = 0
    while True:
        children = [child for child in children if child.poll() is None or child.returncode]
        if not status and (failed := [child.returncode for child in children if child.returncode]):
            status = failed[0]
            for child in children:
                send(child, signal.SIGTERM)
        if all(child.returncode for child in children):
            return status
        received = signal.sigwaitinfo({*_FORWARDED, signal.SIGCHLD})
        # The terminal signals the whole foreground group, so each child has had its own Ctrl-C.
        typed = received.si_code == _SI_KERNEL and received.si_signo != signal.SIGHUP
        for child in children if received.si_signo in _FORWARDED and not typed else ():
            send(child, received.si_signo)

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
from pytest_rocemu.library.machine import Machine
from pytest_rocemu.library.programs import CannotStart, start_program
from pytest_rocemu.library.torch_policy import EMULATED, MODES, Policy, parse_fallback
from pytest_rocemu.runtime.options import flags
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
    add("command", nargs=argparse.REMAINDER, help=argparse.SUPPRESS)

    add = parser.add_argument_group("accepted for rocjitsu and mirage, with no effect").add_argument
    add("--in-process", "--daemon", action="store_true")
    add("--emulator", choices=["rocjitsu", "rocemu"])
    add("--exec-mode", choices=["functional"])
    add("--num-nodes", "--nproc-per-node", choices=["1"])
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
        inherited = {
            name: value
            for name, value in os.environ.items()
            if name in _ESSENTIAL_VARIABLES or not options.clear_env_vars
        }
        given = {flag.name: getattr(options, flag.name) for flag in _FLAGS}
        # As in rocjitsu, 0 threads are all the cores, and the race detector is a plugin.
        given["threads"] = given["threads"] or None
        given["sanitize"] = Checks.chosen([*(given["sanitize"] or ()), *plugins & {"race"}]).names
        policy = Policy(options.torch_ops, parse_fallback(options.torch_fallback))
        return cls(
            command,
            machine,
            inherited | policy.variables | dict(options.env),
            options.workdir,
            options.allow_faults,
            {name: value for name, value in given.items() if value is not None},
            [_log] if "logging" in plugins else [],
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
                arguments = (session, gpus, self.variables, self.workdir, callers_mask)
                status = _wait_forwarding(start_program(self.command, *arguments, close_fds=False))
            except CannotStart as error:
                print(f"rocemu: {error}", file=sys.stderr)
                return error.status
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


def _log(dispatch: Dispatch) -> None:
    with contextlib.suppress(OSError):
        sys.stderr.write(f"rocemu: [{dispatch.pid}] #{dispatch.id} {dispatch}\n")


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


def _wait_forwarding(child: subprocess.Popen[bytes]) -> int:
    while child.poll() is None:
        received = signal.sigwaitinfo({*_FORWARDED, signal.SIGCHLD})
        # The terminal signals the whole foreground group, so the child has had its own Ctrl-C.
        typed = received.si_code == _SI_KERNEL and received.si_signo != signal.SIGHUP
        if received.si_signo in _FORWARDED and not typed:
            child.send_signal(received.si_signo)
    return child.returncode

"""`rocemu run`: what passes through it, and what it leaves behind."""

import contextlib
import os
import pty
import select
import signal
import subprocess
import sys
import time

import pytest

from pytest_rocemu.cli import main
from pytest_rocemu.frontends.hipcc import build_program
from pytest_rocemu.workloads.programs import source
from tests.support.commands import DESCRIBE_GPUS, ROCEMU, output, run

RUN = [*ROCEMU, "run", "--target", "gfx942"]


@contextlib.contextmanager
def started(script, folder):
    """A shell script under `rocemu run`, with its temporary files in `folder`."""
    command, environment = [*RUN, "--", "sh", "-c", script], os.environ | {"TMPDIR": str(folder)}
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=environment) as process:
        try:
            yield process
        finally:
            process.kill()


def test_stdio_arguments_descriptors_and_status_pass_through(tmp_path):
    reader, writer = os.pipe()
    script = f'cat; pwd; printf "[%s]" "$A" "$@"; echo e >&2; echo more >/dev/fd/{writer}; exit 7'
    result = run(
        *(*RUN, "--workdir", tmp_path, "--env", "A=b=c d", "--"),
        *("sh", "-c", script, "name", "--", "--target", "$x", ""),
        input="typed\n",
        pass_fds=[writer],
    )
    os.close(writer)
    assert result.stdout == f"typed\n{tmp_path}\n[b=c d][--][--target][$x][]"
    assert (result.stderr, result.returncode) == ("e\n", 7)
    with open(reader) as pipe:
        assert pipe.read() == "more\n"


def test_the_gpus_survive_a_cleared_and_overridden_environment():
    script = 'echo "${SECRET:-cleared} ${LD_LIBRARY_PATH##*:}"; "$@"'
    printed = output(
        *(*ROCEMU, "run", "--profile", "mi300a", "--gpus-per-node=3", "--clear-env-vars"),
        *("--env", "LD_LIBRARY_PATH=/theirs", "sh", "-c", script, "sh", *DESCRIBE_GPUS),
        env=os.environ | {"SECRET": "kept"},
    )
    assert printed == "cleared /theirs\n3 AMD Instinct MI300A\n"


def test_signals_reach_the_program_and_its_death_is_ours(tmp_path):
    script = 'trap "echo heard" USR1; echo ready; while :; do sleep 0.05; done'
    with started(script, tmp_path) as process:
        assert process.stdout.readline() == "ready\n"
        process.send_signal(signal.SIGUSR1)
        assert process.stdout.readline() == "heard\n"
        process.terminate()
        assert process.wait(60) == -signal.SIGTERM
    assert not list(tmp_path.iterdir())


def test_nothing_outlives_a_killed_launcher(tmp_path):
    with started("echo $$; exec sleep 600", tmp_path) as process:
        child = os.pidfd_open(int(process.stdout.readline()))
        assert list(tmp_path.iterdir())
    assert select.select([child], [], [], 60)[0]
    os.close(child)
    deadline = time.monotonic() + 60
    while list(tmp_path.iterdir()):
        assert time.monotonic() < deadline
        time.sleep(0.05)


def test_ctrl_c_at_a_terminal_arrives_once():
    counter = """\
import signal
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
print("ready", flush=True)
first = signal.sigwaitinfo([signal.SIGINT])
raise SystemExit(3 + bool(first.si_pid or signal.sigtimedwait([signal.SIGINT], 0.5)))
"""
    keyboard, terminal = pty.openpty()
    command = ["setsid", "--ctty", *RUN, "--", sys.executable, "-c", counter]
    with subprocess.Popen(command, stdin=terminal, stdout=subprocess.PIPE) as process:
        assert process.stdout.readline() == b"ready\n"
        os.write(keyboard, b"\x03")
        assert process.wait(60) == 3
    os.close(keyboard)
    os.close(terminal)


@pytest.mark.usefixtures("needs_clang")
def test_a_fault_is_a_failure_unless_it_is_allowed(tmp_path):
    program = build_program(source("misbehaving"), tmp_path / "program", "gfx942")
    ignored = run(*RUN, "--plugin", "logging", "--", program, "overrun")
    assert (ignored.returncode, ignored.stdout) == (1, "overrun: hipErrorIllegalAddress\n")
    assert "#1 append_digit(int*, int) grid=3x1x1 block=128x1x1" in ignored.stderr
    assert "exited with 0 after a fault" in ignored.stderr
    assert run(*RUN, "--allow-faults", "--", program, "overrun").returncode == 0


@pytest.mark.parametrize(("program", "status"), [("./absent", 127), (os.devnull, 126)])
def test_a_program_that_cannot_start_gets_a_shells_status(program, status):
    result = run(*RUN, "--", program)
    assert result.returncode == status
    assert result.stderr.startswith(f"rocemu: Cannot run {program}: ")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--target gfx803 -- true", "Unknown target 'gfx803'"),
        ("--target all -- true", "one target at a time"),
        ("--gpus 0 -- true", "from 1 to 8"),
        ("--config absent.json -- true", "Cannot read the target file absent.json"),
        ("--plugin perfsim -- true", "no plugin 'perfsim'"),
        ("--env NAME -- true", "expected NAME=VALUE"),
        ("--exec-mode clocked -- true", "invalid choice"),
        ("--profile mi350x --config a.json -- true", "not allowed with"),
        ("--target gfx950 --", "name the program"),
    ],
)
def test_mistakes_are_explained(arguments, message, capsys):
    with pytest.raises(SystemExit) as exited:
        sys.exit(main(["run", *arguments.split()]))
    assert exited.value.code
    assert message in capsys.readouterr().err

"""The `rocemu` command.

Each subcommand is the module of its name, with a function `main(arguments) -> int`. Only the one in
use is imported.
"""

import importlib
import os
import signal
import sys
from collections.abc import Callable, Sequence

from pytest_rocemu.errors import RocemuError

COMMANDS = {
    "run": "run a program on emulated GPUs",
    "trace": "record a program's calls, kernels and copies, as rocprofv3 does",
    "profile": "record a program's counters in a rocprof-compute workload folder",
    "analyze": "print the metrics of a workload folder",
    "hipcc": "build a HIP program",
    "sdk": "write a ROCm-shaped folder for existing scripts",
    "targets": "list the GPUs that can be emulated",
    "doctor": "say what is installed, and what a missing piece would enable",
}


def main(arguments: Sequence[str] | None = None) -> int:
    name, *rest = (sys.argv[1:] if arguments is None else arguments) or [""]
    if name in COMMANDS:
        return run_command(importlib.import_module(f"{__name__}.{name}").main, rest)
    if name in ("-h", "--help", "help"):
        print(_usage())
        return 0
    if name in ("-V", "--version"):
        print(version_line())
        return 0
    print(f"rocemu: unknown command {name!r}\n" * bool(name) + _usage(), file=sys.stderr)
    return 2


def run_command(command: Callable[[list[str]], int], arguments: list[str]) -> int:
    """The exit status of `command`. What a user can cause ends in a message, not a traceback."""
    try:
        status = command(arguments)
        sys.stdout.flush()
        return status
    except RocemuError as error:
        print(f"rocemu: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    except BrokenPipeError:
        _flush_or_discard_output()
        return 128 + signal.SIGPIPE
    except OSError as error:  # Such as a full disk.
        print(f"rocemu: {error}", file=sys.stderr)
        _flush_or_discard_output()
        return 1


def _flush_or_discard_output() -> None:
    """Python flushes once more as it exits, and would complain again."""
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def version_line(tool: str | None = None) -> str:
    """The answer to `--version`. A tool under one of ROCm's names says whose it is."""
    from importlib.metadata import version

    ours = f"rocemu {version('pytest-rocemu')}"
    return f"{tool} from {ours} (an emulator's stand-in, not AMD's tool)" if tool else ours


def _usage() -> str:
    rows = "\n".join(f"  {name:10}{summary}" for name, summary in COMMANDS.items())
    return (
        "usage: rocemu COMMAND [options]\n\nRun AMD GPU code without a GPU.\n\n"
        f"commands:\n{rows}\n\n`rocemu COMMAND --help` lists a command's options."
    )

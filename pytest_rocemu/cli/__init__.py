"""The `rocemu` command.

Each subcommand is the module of its name, with a function `main(arguments) -> int`. Only the one in
use is imported.
"""

import argparse
import importlib
import os
import signal
import sys
from collections.abc import Callable, Sequence

from pytest_rocemu.errors import RocemuError

COMMANDS = {
    "run": "run a program on emulated GPUs",
    "session": "list the runs that are going on",
    "exec": "list the processes of such a run",
    "attach": "watch the kernels of such a run",
    "trace": "record a program's calls, kernels and copies, as rocprofv3 does",
    "profile": "record a program's counters in a rocprof-compute workload folder",
    "analyze": "print the metrics of a workload folder",
    "hipcc": "build a HIP program",
    "sdk": "write a ROCm-shaped folder for existing scripts",
    "targets": "list the GPUs that can be emulated",
    "explain": "print the function that defines an instruction, and its targets",
    "cache": "show or clear the cache of compiled code",
    "doctor": "say what is installed, and what a missing piece would enable",
}


def main(arguments: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if arguments is None else arguments)
    parser = _parser()
    # The command's own parser takes the rest, which may hold a program's or a compiler's options.
    options = parser.parse_args(words[:1])
    if options.version:
        print(version_line())
    elif options.command in COMMANDS:
        module = importlib.import_module(f"{__name__}.{options.command}")
        return run_command(module.main, words[1:])
    elif options.command == "help":
        parser.print_help()
    else:
        parser.print_help(sys.stderr)
        return 2
    return 0


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "rocemu",
        description="Run AMD GPU code without a GPU.",
        epilog="`rocemu COMMAND --help` lists a command's options.",
    )
    parser.add_argument("-V", "--version", action="store_true", help="print the version")
    commands = parser.add_subparsers(title="commands", dest="command", metavar="COMMAND")
    for name, summary in COMMANDS.items():
        commands.add_parser(name, help=summary)
    commands.add_parser("help")
    return parser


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
    return f"{tool} from {ours} (an emulator's version, not AMD's tool)" if tool else ours


def print_text(text: str) -> None:
    """With `?` for each character that the terminal's encoding lacks."""
    encoding = sys.stdout.encoding or "utf-8"
    print(text.encode(encoding, "replace").decode(encoding))

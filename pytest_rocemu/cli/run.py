"""`rocemu run`, which is also the SDK folder's `rocjitsu` and `mirage`."""

from pytest_rocemu.cli import version_line
from pytest_rocemu.cli.launching import Launch, exit_like, launch_parser
from pytest_rocemu.errors import RocemuError


def main(arguments: list[str], program: str = "rocemu run") -> int:
    parser = launch_parser(program, "Run a program, and all its children, on emulated GPUs.")
    return exit_like(Launch.from_options(parser, parser.parse_args(arguments)).run())


def rocjitsu(arguments: list[str]) -> int:
    if arguments == ["-v"]:
        print(version_line("rocjitsu"))
        return 0
    return main(arguments, "rocjitsu")


def mirage(arguments: list[str]) -> int:
    """`mirage run ...`, or rocjitsu's form, which mirage takes too."""
    verb = next((word for word in arguments if word not in ("-v", "-vv")), "--help")
    if verb == "run":
        return main(arguments[arguments.index(verb) + 1 :], "mirage run")
    if not verb.startswith("-"):
        raise RocemuError(f"This stand-in for mirage has `run` only, not `{verb}`.")
    return main(arguments, "mirage")

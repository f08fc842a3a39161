"""`rocemu run`, which is also the SDK folder's `rocjitsu` and `mirage`."""

import argparse
import json

from pytest_rocemu import cli
from pytest_rocemu.cache import cache_folder
from pytest_rocemu.cli.launching import Launch, exit_like, launch_parser
from pytest_rocemu.errors import RocemuError
from pytest_rocemu.hip import library_folder

_WATCHING_VERBS = ("session", "exec", "attach")


def main(arguments: list[str], program: str = "rocemu run", ranks: int | None = None) -> int:
    parser = launch_parser(program, "Run a program, and all its children, on emulated GPUs.")
    parser.set_defaults(nproc_per_node=ranks)
    return exit_like(Launch.from_options(parser, parser.parse_args(arguments)).run())


def rocjitsu(arguments: list[str]) -> int:
    if arguments == ["-v"]:
        print(cli.version_line("rocjitsu"))
        return 0
    if _verb_of(arguments) == "paths":
        return _print_paths("rocjitsu", arguments)
    return main(arguments, "rocjitsu")


def mirage(arguments: list[str]) -> int:
    """`mirage VERB ...`, or rocjitsu's form, which mirage takes too."""
    verb = _verb_of(arguments)
    if verb == "run":
        return main(arguments[arguments.index(verb) + 1 :], "mirage run", ranks=1)
    if verb == "paths":
        return _print_paths("mirage", arguments)
    if verb in _WATCHING_VERBS:
        return cli.main(arguments[arguments.index(verb) :])
    if not verb.startswith("-"):
        verbs = ", ".join(("run", "paths", *_WATCHING_VERBS))
        raise RocemuError(f"This stand-in for mirage has no `{verb}`. It has {verbs}.")
    return main(arguments, "mirage")


def _verb_of(arguments: list[str]) -> str:
    return next((word for word in arguments if word not in ("-v", "-vv", "--json")), "--help")


def _print_paths(tool: str, arguments: list[str]) -> int:
    parser = argparse.ArgumentParser(tool, description="Print where rocemu keeps its files.")
    parser.add_argument("verb", choices=["paths"])
    parser.add_argument("--json", action="store_true")
    paths = {"cache": str(cache_folder()), "libraries": str(library_folder())}
    lines = "\n".join(f"{name}: {path}" for name, path in paths.items())
    cli.print_text(json.dumps(paths) if parser.parse_args(arguments).json else lines)
    return 0

"""`rocemu exec list`."""

import argparse

from pytest_rocemu.cli.session import find_run, print_table


def main(arguments: list[str]) -> int:
    summary = "List the processes of a run that have opened its GPUs."
    parser = argparse.ArgumentParser("rocemu exec", description=summary)
    parser.add_argument("verb", choices=["list"])
    parser.add_argument("session", nargs="?", help="needed if there are several")
    print_table(("EXEC", "COMMAND"), *find_run(parser.parse_args(arguments).session).programs)
    return 0

"""`rocemu cache`: what the cache of compiled code holds, and how to empty it."""

import argparse
from collections import defaultdict

from pytest_rocemu.cache import cache_folder, entries_folder
from pytest_rocemu.cli import print_text
from pytest_rocemu.eviction import entries, size_limit, trim
from pytest_rocemu.tables import table


def main(arguments: list[str]) -> int:
    parser = argparse.ArgumentParser(
        "rocemu cache",
        description="Show or clear the cache of compiled code. Both are safe while tests run.",
    )
    parser.add_argument("verb", choices=["show", "clear"], nargs="?", default="show")
    if parser.parse_args(arguments).verb == "clear":
        trim(entries_folder(), 0)
        left = len(list(entries(entries_folder())))
        in_use = f", except for {left} that running processes use" if left else ""
        print_text(f"Removed the entries of {cache_folder()}{in_use}.")
    else:
        _show()
    return 0


def _show() -> None:
    limit, sizes = size_limit(), defaultdict(list)
    for entry in entries(entries_folder()):
        sizes[entry.path.parent.name].append(entry.size)
    rows = [(name, str(len(each)), _mebibytes(sum(each))) for name, each in sorted(sizes.items())]
    total = sum(map(sum, sizes.values()))
    print_text(f"{cache_folder()} holds {_mebibytes(total)}. The limit is {_mebibytes(limit)}.")
    if rows:
        print_text(table(("section", "entries", "size"), rows, right=("entries", "size")))


def _mebibytes(size: int) -> str:
    return f"{size / 2**20:,.1f} MiB"

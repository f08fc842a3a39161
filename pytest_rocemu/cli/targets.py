"""`rocemu targets`: the GPUs that can be emulated."""

import argparse
import json
import textwrap

from pytest_rocemu.cli import print_text
from pytest_rocemu.tables import table
from pytest_rocemu.targets import Target, all_architectures, all_products, select_targets

_HEADINGS = ("Product", "Architecture", "Family", "CUs", "Wave", "LDS", "Memory")


def main(arguments: list[str]) -> int:
    parser = argparse.ArgumentParser("rocemu targets", description="List the GPUs.")
    parser.add_argument("names", nargs="*", metavar="NAME", help="only these")
    parser.add_argument("--json", action="store_true", help="print every fact, as JSON")
    options = parser.parse_args(arguments)
    targets = select_targets(options.names) if options.names else all_products()
    if options.json:
        print(json.dumps([target.to_dict() for target in targets], indent=2))
        return 0

    defaults = {target.product for target in all_architectures()}
    rows = [_row(target, target.product in defaults) for target in targets]
    print_text(table(_HEADINGS, rows))
    print("* is what the architecture's name means.\n\nFeatures, for rocemu_requires(...):")
    for architecture, features in dict.fromkeys((t.arch, t.features) for t in targets):
        text = f"{architecture:9}{' '.join(sorted(features))}"
        print(textwrap.fill(text, 100, subsequent_indent=" " * 9))
    return 0


def _row(target: Target, is_default: bool) -> tuple[str, ...]:
    return (
        target.product + " *" * is_default,
        target.arch,
        target.family,
        str(target.compute_units),
        "/".join(map(str, target.wave_sizes)),
        f"{target.lds_bytes >> 10} KiB",
        f"{target.memory_bytes / (1 << 30):.4g} GiB",
    )

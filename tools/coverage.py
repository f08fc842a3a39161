"""Runs the opcode tests and rewrites docs/coverage.md: `python -m tools.coverage [PYTEST_ARGS]`.

The tests append a line, "TARGET OPCODE", to the file named by `ROCEMU_OPCODE_LOG` for each opcode
that passed a check. With that variable set, this tool reads the file and runs nothing.
"""

import os
import subprocess
import sys
import tempfile
import textwrap
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from pytest_rocemu.isa.encodings.architectures import ARCHITECTURES
from pytest_rocemu.isa.opcodes import opcodes

LOG_VARIABLE = "ROCEMU_OPCODE_LOG"
ROOT = Path(__file__).parent.parent
PAGE = ROOT / "docs" / "coverage.md"
INTRODUCTION = """\
# Opcode coverage

`python -m tools.coverage` writes this page. It runs all of `tests/opcodes`, postsubmit included.

- **Compute opcodes** are the mnemonics that LLVM 22 knows for the target, without graphics.
- **Execute** counts those that the engine implements. A kernel that reaches another one faults,
  with the opcode's name.
- **Tested** counts those that ran on that target in a test whose checks passed. The names are
  decoded from the test's machine code, without the scaffolding around it.

Expected values come from AMD's pseudocode, from LLVM and from AMD's rocjitsu emulator, written
again in exact arithmetic or NumPy; none was measured on a GPU for this project. ALU opcodes run on
edge values and random ones, under a full and a partial EXEC mask, in each wave size.
"""


class Coverage(NamedTuple):
    compute: set[str]
    executed: set[str]
    tested: set[str]


def measure(log: str) -> dict[str, Coverage]:
    from pytest_rocemu.engine import is_implemented  # every opcode test imports this module

    logged = defaultdict(set)
    for line in log.splitlines():
        arch, name = line.split()
        logged[arch].add(name)
    found = {}
    for arch in ARCHITECTURES:
        compute = {opcode.name for opcode in opcodes(arch) if not opcode.graphics}
        executed = {name for name in compute if is_implemented(name, arch)}
        found[arch] = Coverage(compute, executed, logged[arch] & executed)
    return found


def render(targets: dict[str, Coverage]) -> str:
    lines = [INTRODUCTION, "| Target | Compute opcodes | Execute | Tested |", "|---|--:|--:|--:|"]
    for arch, (compute, executed, tested) in targets.items():
        shares = (f"{len(part)} ({len(part) / len(compute):.1%})" for part in (executed, tested))
        lines.append(f"| {arch} | {len(compute)} | {' | '.join(shares)} |")
    lines += _section("Not executed", ((a, c.compute - c.executed) for a, c in targets.items()))
    lines += _section("Not tested", ((a, c.executed - c.tested) for a, c in targets.items()))
    return "\n".join(lines) + "\n"


def _section(title: str, missing: Iterable[tuple[str, set[str]]]) -> Iterator[str]:
    """Opcodes that the same targets miss are listed together."""
    archs_of, groups = defaultdict(list), defaultdict(list)
    for arch, names in missing:
        for name in names:
            archs_of[name].append(arch)
    for name, archs in sorted(archs_of.items()):
        groups[", ".join(archs)].append(f"`{name}`")
    yield f"\n## {title}\n"
    for heading, listed in sorted(groups.items()):
        yield textwrap.fill(f"- **{heading}:** {', '.join(listed)}", 100, subsequent_indent="  ")
    if not groups:
        yield "None."


def _run_tests(arguments: list[str]) -> str:
    with tempfile.NamedTemporaryFile("r") as log:
        command = [sys.executable, "-m", "pytest", "tests/opcodes", *arguments]
        if subprocess.call(command, cwd=ROOT, env=os.environ | {LOG_VARIABLE: log.name}):
            sys.exit(f"The tests failed, so {PAGE.name} stays as it is.")
        return log.read()


def main() -> None:
    given = os.environ.get(LOG_VARIABLE)
    log = Path(given).read_text() if given else _run_tests(sys.argv[1:])
    PAGE.write_text(render(measure(log)))


if __name__ == "__main__":
    main()

"""Notes which opcodes a test ran and checked, for `tools/coverage.py`.

Nothing is kept unless the variable `ROCEMU_OPCODE_LOG` names a file, as that tool arranges.
"""

import os
from collections.abc import Iterable

LOG_VARIABLE = "ROCEMU_OPCODE_LOG"


def record(target: str, names: Iterable[str]) -> None:
    """Count opcodes as tested on `target`. For snippets, `Program.record` finds the names."""
    if path := os.environ.get(LOG_VARIABLE):
        with open(path, "a") as log:
            log.write("".join(f"{target} {name}\n" for name in sorted(set(names))))


def record_snippet(machine, module, kernel: str, only: Iterable[str] | None) -> None:
    record(machine.target, only or ())

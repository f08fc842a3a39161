"""Programs to profile. Each checks its own results, and runs as `python FILE` under a profiler."""

import sys
from pathlib import Path

VCOPY_KERNEL = Path(__file__).with_name("vcopy.hip")


def command(name: str, *arguments: object) -> list[str]:
    return [sys.executable, "-P", str(Path(__file__).with_name(f"{name}.py")), *map(str, arguments)]

"""`python -m tools.compare_fusing PYTEST_ARGUMENTS`. Exits with 1 if a launch differs."""

import os
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

from tools.compare_fusing.recording import LOG_VARIABLE

_HERE = Path(__file__).parent


def launches(policy: str, arguments: list[str]) -> Counter[str]:
    with tempfile.NamedTemporaryFile("r") as log:
        paths = os.pathsep.join(map(str, (_HERE / "hook", _HERE.parents[1])))
        settings = {"ROCEMU_FUSE": policy, LOG_VARIABLE: log.name, "PYTHONPATH": paths}
        command = [sys.executable, "-m", "pytest", "--rocemu-threads=1", *arguments]
        if subprocess.call(command, env=os.environ | settings):
            sys.exit(f"The tests fail with ROCEMU_FUSE={policy}.")
        return Counter(log.read().splitlines())


def main() -> int:
    unfused, fused = (launches(policy, sys.argv[1:]) for policy in ("never", "always"))
    for policy, lines in ("unfused", unfused - fused), ("fused", fused - unfused):
        for line in sorted(lines):
            print(f"only {policy}: {line}")
    print(f"{(unfused & fused).total():,} of {(unfused | fused).total():,} launches agree.")
    return int(unfused != fused)


sys.exit(main())

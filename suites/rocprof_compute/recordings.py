"""The folders that `--rocemu-workloads` names."""

from pathlib import Path

import pytest


def recording(config: pytest.Config, workload: str, arch: str) -> Path | None:
    """None if the workload is to be generated. Skips one that was not recorded."""
    if not (root := config.getoption("rocemu_workloads")):
        return None
    if not (root / workload / arch).is_dir():
        pytest.skip(f"{workload}/{arch} is not among the recorded workloads")
    return root / workload / arch

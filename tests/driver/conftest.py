import os
from pathlib import Path

import pytest

from pytest_rocemu.plugin import missing_tool


@pytest.fixture
def newer_rocm(monkeypatch):
    """HIP 6 and its ROCr, which programs of `rocemu_hipcc` then get under the runtime `amd`."""
    root = os.environ.get("ROCEMU_TEST_ROCM") or missing_tool("set ROCEMU_TEST_ROCM to a ROCm 6")
    monkeypatch.setenv("LD_LIBRARY_PATH", f"{root}/lib")
    return Path(root)

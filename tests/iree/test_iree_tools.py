"""IREE's own programs, unmodified, on every target."""

import subprocess
import sys

import ml_dtypes
import numpy as np
import pytest

from pytest_rocemu.frontends.iree import find_tool
from pytest_rocemu.library.programs import ProgramFailed
from tests.support.mlir import ADD
from tests.support.projects import ARCHITECTURES

MODES = {"streams": "--hip_use_streams=true", "graphs": "--hip_use_streams=false"}
CALL = ["--device=hip", "--function=add", "--input=3xf32=1 2 3", "--input=3xf32=10 20 30"]
SIZED_ADD = ADD.replace("?", "3")
SAMPLE = {("gfx950", "streams"), ("gfx1201", "graphs")}
EVERYWHERE = [
    pytest.param(target, mode, marks=() if (target, mode) in SAMPLE else pytest.mark.postsubmit)
    for target in ARCHITECTURES
    for mode in MODES
]


@pytest.mark.parametrize(("rocemu_target", "mode"), EVERYWHERE, indirect=["rocemu_target"])
def test_the_stock_tools_under_rocemu_run(rocemu_target, rocemu_iree_compile, mode):
    call = [f"--module={rocemu_iree_compile(SIZED_ADD)}", MODES[mode], *CALL]
    script = """
        "$RUN" "$@" --expected_output="3xf32=11 22 33"; echo "right: $?"
        "$RUN" "$@" --expected_output="3xf32=11 22 34"; echo "wrong: $?"
        "$BENCHMARK" "$@" --benchmark_min_time=3x"""
    command = [sys.executable, "-m", "pytest_rocemu.cli", "run", "--target", rocemu_target.name]
    command += ["--env", f"RUN={find_tool('iree-run-module')}"]
    command += ["--env", f"BENCHMARK={find_tool('iree-benchmark-module')}"]
    result = subprocess.run(
        [*command, "--", "sh", "-c", script, "sh", *call], capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr
    for expected in ("right: 0", "wrong: 1", "does not match the expected", "BM_add/"):
        assert expected in result.stdout
    assert "rocemu:" not in result.stderr


@pytest.mark.parametrize("rocemu_target", ["gfx950"], indirect=True)
def test_the_benchmark_fixture(rocemu_iree, rocemu_iree_benchmark):
    module, ones = rocemu_iree.compile(ADD), np.ones(100, np.float32)
    result = rocemu_iree_benchmark(module, "add", ones, "100xf32=2", iterations=4)
    assert result.iterations == len(result.dispatches) == 4
    assert result.seconds > 0
    with pytest.raises(ProgramFailed, match=r"expected f32 .* but have bf16"):
        rocemu_iree_benchmark(module, "add", ones.astype(ml_dtypes.bfloat16), ones)

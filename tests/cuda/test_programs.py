"""Python programs under `rocemu run`, which have the device with no edit."""

import csv
import os
import sys

import pytest

from pytest_rocemu import KernelFault
from pytest_rocemu.plugin import require_module
from tests.support import docs
from tests.support.commands import ROCEMU, output, run

require_module("torch", extra="models")

SUM = "import torch; print(torch.ones(8, device='cuda').sum().item())"
TORCHRUN = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"]
TORCHRUN += ["--rdzv-endpoint=127.0.0.1:0", "--rdzv-backend=c10d", "--local-addr=127.0.0.1"]
RANKS = docs.ROOT / "tests/support/ranks.py"


def python(code, *options, **settings):
    return run(*ROCEMU, "run", *options, "--", sys.executable, "-c", code, **settings)


@pytest.mark.parametrize(
    ("options", "kernels", "summary"),
    [
        ([], ["fill_float32", "sum_float32"], "2 emulated, 0 on the host"),
        (["--torch-ops", "host"], [], "0 emulated, 2 on the host"),
        (["--torch-fallback", "sum"], ["fill_float32"], "1 emulated, 1 on the host"),
    ],
)
def test_where_operators_run(options, kernels, summary):
    result = python(SUM, "--plugin", "logging", *options)
    assert (result.returncode, result.stdout) == (0, "8.0\n"), result.stderr
    assert [line.split()[3] for line in result.stderr.splitlines() if "grid=" in line] == kernels
    assert summary in result.stderr


def test_the_runs_options_and_the_programs_own_variables():
    code = """
import os, torch
os.environ["HIP_VISIBLE_DEVICES"] = "2,1"
print(torch.cuda.device_count(), torch.cuda.get_device_properties().pci_bus_id)
torch.empty(1 << 20, device="cuda")
"""
    result = python(code, "--gpus", "3", "--memory-limit", "1M")
    assert result.stdout == f"2 {0x30}\n" and "OutOfMemoryError" in result.stderr


@pytest.mark.parametrize("rocemu_target", ["gfx942"], indirect=True)
def test_a_fault_that_the_program_hides(rocemu_run):
    code = f"{SUM}\ntry: torch.ones(1).cuda()[torch.tensor([1])]\nexcept Exception: pass"
    with pytest.raises(KernelFault, match="check_index"):
        rocemu_run(sys.executable, "-c", code)


def test_a_rocm_build_is_left_alone(tmp_path):
    (tmp_path / "torch").mkdir()
    (tmp_path / "torch/version.py").write_text("hip = '7.1.0'")
    (tmp_path / "torch/__init__.py").write_text("")
    code = "import torch, triton; print(triton.runtime.driver._active)"
    assert python(code, "--env", f"PYTHONPATH={tmp_path}").stdout == "None\n"


def test_without_a_compiler_only_the_device_fails(tmp_path):
    environment = os.environ | {"CXX": "no-such-g++", "ROCEMU_CACHE_DIR": str(tmp_path)}
    code = "import torch; print(torch.ones(2).sum().item(), torch.cuda.is_available()); " + SUM
    result = run(
        *(sys.executable, "-m", "pytest", "--rocemu-cuda", "-s", write_test(tmp_path, code)),
        env=environment,
        cwd=tmp_path,
    )
    assert "2.0 True" in result.stdout and "needs g++" in result.stdout and result.returncode


def write_test(folder, code):
    (folder / "test_it.py").write_text(f"def test_it():\n    {code}")
    return "test_it.py"


@pytest.mark.parametrize("backend", ["nccl", pytest.param("gloo", marks=pytest.mark.postsubmit)])
def test_collectives_and_their_trace(tmp_path, backend):
    options = "--gpus", "2", "--rccl-trace", "--kernel-trace", "-f", "csv", "-o", tmp_path / "run"
    printed = output(*ROCEMU, "trace", *options, "--", *TORCHRUN, RANKS, backend)
    assert "rank 0 is right" in printed and "rank 1 is right" in printed
    if backend == "nccl":
        with (tmp_path / "run_rccl_api_trace.csv").open() as file:
            calls = list(csv.DictReader(file))
        for function in "CommInitRank", "AllReduce", "AllGather", "Send", "CommDestroy":
            ranks = {row["Process_Id"] for row in calls if row["Function"] == f"nccl{function}"}
            assert len(ranks) == 2, function


@pytest.mark.postsubmit
def test_the_manuals_script(tmp_path):
    docs.write_examples("docs/pytorch.md", tmp_path)
    (arguments,) = docs.commands("docs/pytorch.md", "rocemu")
    path = f"{os.path.dirname(sys.executable)}:{os.environ['PATH']}"
    assert output(*ROCEMU, *arguments, cwd=tmp_path, env=os.environ | {"PATH": path}) == "32.0\n"

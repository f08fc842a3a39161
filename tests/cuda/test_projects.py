"""Suites that know nothing of us, under `--rocemu-cuda`."""

import pytest

from pytest_rocemu.plugin import require_module
from tests.support import docs

require_module("torch", extra="models")
require_module("triton", extra="triton")

CONFTEST = """
import subprocess
import pytest, torch

ARCH = torch.cuda.get_device_properties(0).gcnArchName
VENDOR = subprocess.run(["rocm-smi"], capture_output=True, text=True, check=True).stdout
AT_IMPORT = torch.ones(4, device="cuda")

@pytest.fixture(scope="session")
def shared():
    return torch.zeros(4, device="cuda")
"""

SUITE = """
import subprocess, sys, unittest
import pytest, torch, triton, triton.language as tl
from triton._internal_testing import is_hip
from conftest import ARCH, AT_IMPORT, VENDOR

pytestmark = pytest.mark.skipif(not (is_hip() and torch.cuda.is_available()), reason="no GPU")

@triton.autotune([triton.Config({"FACTOR": factor}) for factor in (1, 2)], [], restore_value=["to"])
@triton.jit
def add(to, x, FACTOR: tl.constexpr):
    i = tl.arange(0, 4)
    tl.store(to + i, tl.load(to + i) + tl.load(x + i) * FACTOR)

@pytest.mark.parametrize("turn", [1, 2])
def test_tensors_last(shared, turn):
    add[(1,)](shared, AT_IMPORT)
    assert shared.tolist() == [turn] * 4

class Facts(unittest.TestCase):
    def test_constants(self):
        assert ARCH == "gfx1100" and "gfx1100" in VENDOR

def test_only_torch():
    assert (AT_IMPORT * 2).sum() == 8

def test_a_child():
    code = "import torch; print(torch.cuda.get_device_properties().gcnArchName)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "gfx1100\\n"
"""


@pytest.fixture
def suite(pytester):
    pytester.makeconftest(CONFTEST)
    pytester.makepyfile(test_suite=SUITE)
    return pytester.runpytest_subprocess


def test_every_test_has_the_device(suite):
    result = suite("--rocemu-cuda", "--rocemu-target=gfx1100", "--rocemu-require-launch")
    result.assert_outcomes(passed=4, failed=1)
    result.stdout.fnmatch_lines(
        [
            "gfx1100: 4 passed, 1 failed*",
            "gfx1100 ran 4 launches",
            "torch operators: 0 emulated, * on the host",
            "FAILED*test_only_torch*",
        ]
    )


@pytest.mark.postsubmit
def test_the_ini_key_a_worker_and_emulated_operators(pytester, suite):
    pytester.makeini("[pytest]\nrocemu_cuda = true\nrocemu_targets = gfx1100")
    result = suite("-n1", "--rocemu-torch-ops=emulated", "--rocemu-require-launch")
    result.assert_outcomes(passed=5)
    result.stdout.fnmatch_lines(["torch operators: * emulated, 0 on the host"])


@pytest.mark.postsubmit
def test_every_configuration(suite):
    options = "--rocemu-target=gfx1100", "--rocemu-triton-all-configs", "-k", "last and 1"
    result = suite("--rocemu-cuda", *options)
    result.stdout.fnmatch_lines(["*Triton configuration 2 of 2*", "add with FACTOR: 2*"])


def test_several_targets_are_refused(suite):
    result = suite("--rocemu-cuda", "--rocemu-target=gfx942,gfx1100")
    result.stderr.fnmatch_lines(["*--rocemu-cuda takes one target, and 2 are selected*"])


def test_what_happened_before_the_first_gpu(pytester):
    pytester.makepyfile("""
        import torch

        torch.ones(1, requires_grad=True).backward()
        library = torch.library.Library("aten", "IMPL")
        library.impl("neg", lambda x: x + 5, "CUDA")

        def test_it(rocemu_triton):
            x = torch.ones(1, device="cuda:1", requires_grad=True)
            (x * 3).backward()
            assert (x.grad.item(), x.neg().item()) == (3, 6)
    """)
    result = pytester.runpytest_subprocess("--rocemu-target=gfx950", "--rocemu-gpus=2")
    result.assert_outcomes(passed=1)


def test_another_version_of_triton(pytester):
    pytester.makepyfile(
        older="import triton; triton.__version__ = '3.5.1'",
        test_it="import triton\ndef test_it(): triton.runtime.driver.active.get_current_target()",
    )
    result = pytester.runpytest_subprocess("-p", "older", "--rocemu-cuda")
    result.stdout.fnmatch_lines(["*Triton 3.5.1 is installed*works with 3.6 to 3.9*pip install*"])


@pytest.mark.postsubmit
def test_ranks_that_a_test_spawns(pytester):
    (pytester.path / "ranks.py").write_text((docs.ROOT / "tests/support/ranks.py").read_text())
    pytester.makepyfile("""
        import torch.multiprocessing
        from ranks import main

        def test_it(tmp_path):
            torch.multiprocessing.spawn(main, ("nccl", f"file://{tmp_path}/store"), 2)
    """)
    pytester.runpytest_subprocess("--rocemu-cuda", "--rocemu-gpus=2").assert_outcomes(passed=1)


@pytest.mark.postsubmit
def test_the_manuals_suite(pytester):
    docs.write_examples("docs/pytorch.md", pytester.path)
    result = pytester.runpytest_subprocess(*docs.commands("docs/pytorch.md", "pytest")[0])
    result.assert_outcomes(passed=1)
    result.stdout.fnmatch_lines(["gfx942 ran 1 launch"])

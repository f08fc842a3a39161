"""AMD's own HIP and ROCr, as installed on this machine, on the emulated driver."""

import shutil

import pytest

from pytest_rocemu import RocemuError
from pytest_rocemu.library.programs import run_program
from pytest_rocemu.plugin import missing_tool
from pytest_rocemu.targets import find_target
from pytest_rocemu.toolchain.programs.compilers import installed_rocms
from pytest_rocemu.workloads.programs import source

pytestmark = pytest.mark.plat_cdna2_rocm

MISTAKES = """\
#include <hip/hip_runtime.h>
__global__ void overrun(char *x) { x[100 + threadIdx.x] = 1; }
__global__ void collide(int *x) { x[0] = blockIdx.x; }
__global__ void hurry(int *x) {
  int value;
  asm volatile("global_load_dword %0, %1, off\\n v_add_u32 %0, 1, %0" : "=&v"(value) : "v"(x));
}
int main(int, char **words) {
  char *x;
  if (hipMalloc(&x, 100)) return 1;
  if (words[1][0] == 'o') overrun<<<1, 1>>>(x);
  if (words[1][0] == 'c') collide<<<2, 1>>>((int *)x);
  if (words[1][0] == 'h') hurry<<<1, 1>>>((int *)x);
  return hipDeviceSynchronize();
}
"""


@pytest.fixture
def build(rocemu_hipcc, rocemu_target):
    for rocm in installed_rocms():
        if rocm.supports(rocemu_target.arch):
            return lambda text: rocemu_hipcc(text, hipcc=rocm.program, flags=["-g"])
    return missing_tool("no ROCm (apt-get install hipcc)")


def test_rocminfo_describes_the_gpus(rocemu_run, rocemu_target):
    rocminfo = shutil.which("rocminfo") or missing_tool("no rocminfo (apt-get install rocminfo)")
    printed = rocemu_run(rocminfo, runtime="amd", gpus=2, check=True).stdout
    lines = [line.split() for line in printed.splitlines()]
    assert lines.count(["Name:", rocemu_target.arch]) == 2
    assert lines.count(["Wavefront", "Size:", "64(0x40)"]) == 2


def test_both_runtimes_give_the_same_results_and_records(rocemu_run, build):
    program = build(source("saxpy"))
    ours, amds = (rocemu_run(program, runtime=name, check=True) for name in ("rocemu", "amd"))
    assert ours.stdout == amds.stdout == "passed\n"
    records = [[(d.kernel, d.grid, d.block) for d in run.dispatches] for run in (ours, amds)]
    assert records[0] == records[1] != []


@pytest.mark.parametrize(
    ("kernel", "finding", "line"),
    [("overrun", "out-of-bounds write", 2), ("collide", "race", 3), ("hurry", "s_waitcnt", 6)],
)
def test_a_mistake_is_reported_at_its_line(rocemu_run, build, kernel, finding, line):
    result = rocemu_run(build(MISTAKES), kernel, runtime="amd", allow_faults=True, check=False)
    (report,) = result.faults
    assert kernel in report and finding in report and f".hip:{line}" in report


def test_an_unknown_runtime_is_refused(rocemu_run):
    with pytest.raises(RocemuError, match="runtime must be 'rocemu' or 'amd'"):
        rocemu_run("true", runtime="nvidia")


def test_a_rocm_that_does_not_know_the_target_is_told_so(rocemu_target):
    rocminfo = shutil.which("rocminfo") or missing_tool("no rocminfo (apt-get install rocminfo)")
    if any(rocm.supports("gfx1250") for rocm in installed_rocms()):
        pytest.skip("this ROCm knows every target")
    result = run_program([rocminfo], find_target("gfx1250"), runtime="amd", allow_faults=True)
    assert "This ROCm does not know gfx1250" in "".join(result.faults)

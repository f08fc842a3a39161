"""Checks on whole programs, and coverage."""

import subprocess
import sys

import pytest

PROGRAM = """
import ctypes, sys
hip, blocks = ctypes.CDLL("libamdhip64.so"), [ctypes.c_void_p() for _ in range(4)]
for block, size in zip(blocks, (100, 100, 4096, 7)):
    assert hip.hipMalloc(ctypes.byref(block), ctypes.c_size_t(size)) == 0
for block in blocks[int(sys.argv[1]):]:
    assert hip.hipFree(block) == 0
assert hip.hipFree(blocks[-1]) == 1, "a second free is hipErrorInvalidValue"
"""


def run(*options, kept):
    rocemu = [sys.executable, "-m", "pytest_rocemu.cli", "run", "--target=gfx950", *options]
    command = [*rocemu, "--", sys.executable, "-c", PROGRAM, str(kept)]
    return subprocess.run(command, capture_output=True, text=True)


def test_a_leak_fails_the_run_and_repeats_are_folded():
    result = run("--sanitize=leak", kept=3)
    assert result.returncode == 1
    assert "4296 bytes allocated: 1 x device allocation of 4096 bytes, 2 x device" in result.stderr


@pytest.mark.parametrize(("options", "kept"), [(["--sanitize=all"], 0), ([], 3)])
def test_no_leak_is_reported_without_one_or_without_the_check(options, kept):
    result = run(*options, kept=kept)
    assert result.returncode == 0, result.stderr
    assert "already freed" in result.stderr


def test_coverage_is_merged_across_workers(pytester):
    pytester.makefile(
        ".hip",
        branches="""
        __global__ void choose(volatile int *x, int way) {
          if (way == 0)
            x[0] = 1;
          if (way == 1)
            x[1] = 2;
          if (threadIdx.x == 99)
            x[2] = 3;
        }
        """,
    )
    pytester.makepyfile("""
        import pytest

        @pytest.mark.parametrize("way", [0, 1])
        def test_way(rocemu, way):
            choose = rocemu.compile("branches.hip", optimize=0)["choose"]
            choose.launch(1, 64, (rocemu.zeros(3, "i4"), way))
    """)
    result = pytester.runpytest_subprocess("--rocemu-target=gfx950", "--rocemu-cov", "-n2")
    result.assert_outcomes(passed=2)
    result.stdout.fnmatch_lines(["branches.hip *missing 7"])
    lcov = (pytester.path / "rocemu.lcov").read_text().splitlines()
    assert {"SF:branches.hip", "DA:3,1", "DA:5,1", "DA:7,0", "end_of_record"} <= set(lcov)


ALLOCATING = """
#include <hip/hip_runtime.h>
__global__ void churn(int *sum) {
  for (int round = 0; round < 3; round++) {
    auto *own = (volatile int *)malloc(4 + 4 * ((threadIdx.x + round) % 9));
    *own = blockIdx.x;
    atomicAdd(sum, *own);
    free((void *)own);
  }
  if (threadIdx.x % 32 == 0) printf(".");
}
int main() {
  int *sum;
  if (hipMallocManaged(&sum, 4)) return 1;
  churn<<<4, 256>>>(sum);
  if (hipDeviceSynchronize()) return 1;
  printf("%d", *sum);
}"""


@pytest.mark.postsubmit
@pytest.mark.rocemu_sanitize("race", "wait")
def test_rocms_own_malloc_and_printf_are_no_races(rocemu_hipcc, rocemu_run):
    assert rocemu_run(rocemu_hipcc(ALLOCATING)).stdout == "." * 32 + str(3 * 256 * (1 + 2 + 3))

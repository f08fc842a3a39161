"""Programs that exit with 0 although something that they asked for never happened."""

import pytest

from pytest_rocemu import KernelFault
from pytest_rocemu.frontends.hipcc import build_program
from pytest_rocemu.library.programs import run_program

SOURCE = """
#include <hip/hip_runtime.h>
#include <string>
__global__ void nothing() {}
int main(int, char **words) {
  std::string way = words[1];
  int *x, *host;
  if (way == "unsupported") (void)hipDestroyTextureObject(nullptr);
  if (way.find("refused") == 0) nothing<<<1, 4096>>>();
  if (way == "refused, then other calls") (void)hipDeviceSynchronize();
  if (way == "refused and fetched") return hipGetLastError() == hipSuccess;
  if (way == "refused and peeked at") return hipPeekAtLastError() == hipSuccess;
  if (way == "empty") nothing<<<0, 1>>>();
  if (way == "returned") return !hipLaunchKernel((void *)nothing, 1, 4096, nullptr, 0, 0);
  if (way == "other") for (int i = 0; i < 3; i++) (void)hipSetDevice(9);
  if (way == "poison") {
    if (hipMalloc(&x, 1 << 30) || hipHostMalloc(&host, 4)) return 1;
    if (hipMemcpy(x + 5, x + (1 << 27), 4, hipMemcpyDefault)) return 1;
    if (hipMemcpy(host, x + 5, 4, hipMemcpyDefault)) return 1;
    printf("%x", *host);
  }
}"""


@pytest.fixture
def program(tmp_path, needs_clang):
    (tmp_path / "program.hip").write_text(SOURCE)
    return build_program(tmp_path / "program.hip", tmp_path / "program", "gfx942")


@pytest.mark.parametrize(
    ("way", "report"),
    [
        ("unsupported", "hipDestroyTextureObject: not supported by the emulator"),
        ("refused", "A kernel never ran.*hipErrorInvalidConfiguration.*4096 threads"),
        ("refused, then other calls", "A kernel never ran"),
    ],
)
def test_it_fails_the_run(program, way, report):
    with pytest.raises(KernelFault, match=report):
        run_program([program, way], "gfx942")
    assert run_program([program, way], "gfx942", allow_faults=True).returncode == 0


@pytest.mark.parametrize(
    "way", ["refused and fetched", "refused and peeked at", "returned", "empty"]
)
def test_a_refusal_that_was_told_or_lost_no_work_is_the_programs_affair(program, way):
    result = run_program([program, way], "gfx942")
    assert result.returncode == 0
    ((call, count),) = result.failed_calls.items()
    assert call.startswith("hipLaunchKernel returned hipErrorInvalidConfiguration") and count == 1


def test_copies_of_fresh_memory_bring_poison(program):
    assert run_program([program, "poison"], "gfx942").stdout == "7fd9fea7"


def test_other_failed_calls_are_in_the_report(program, pytester):
    pytester.makepyfile(f"def test_it(rocemu_run): rocemu_run({str(program)!r}, 'other')")
    result = pytester.runpytest_subprocess("--rocemu-target=gfx942", "-rP")
    result.assert_outcomes(passed=1)
    result.stdout.fnmatch_lines(["hipSetDevice returned hipErrorInvalidDevice (3 times)"])

"""What tracing adds to the time of a program that does little but launch kernels."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.measuring import Figure, best_times
from pytest_rocemu.frontends.hipcc import build_program
from pytest_rocemu.library.programs import run_program

_PROGRAM = """
#include <hip/hip_runtime.h>
__global__ void bump(int *x) { x[blockIdx.x * blockDim.x + threadIdx.x] += 1; }
int main() {
  int *x, first = 0, launches = 2000;
  if (hipMalloc(&x, 65536) || hipMemset(x, 0, 65536)) return 1;
  for (int i = 0; i < launches; i++) bump<<<64, 256>>>(x);
  return hipMemcpy(&first, x, 4, hipMemcpyDeviceToHost) || first != launches;
}
"""


def measure(target: str) -> Iterator[Figure]:
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder, "launches.hip")
        source.write_text(_PROGRAM)
        program = build_program(source, source.with_suffix(""), target)

        def run(trace: bool) -> None:
            run_program(program, target, trace=trace).check_returncode()

        plain, traced = best_times(lambda: run(False), lambda: run(True), repeats=19)
    yield Figure("2,000 small kernels, traced", traced, 1.1, "not traced", plain)

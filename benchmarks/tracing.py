"""What tracing adds to the time of a program that does little but launch, and its memory."""

import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.measuring import Figure, best_times
from pytest_rocemu.frontends.hipcc import build_program
from pytest_rocemu.library.programs import run_program

_PROGRAM = """
#include <hip/hip_runtime.h>
#include <stdlib.h>
__global__ void bump(int *x) { x[blockIdx.x * blockDim.x + threadIdx.x] += 1; }
int main(int, char **arguments) {
  int *x, first = 0, launches = atoi(arguments[1]);
  if (hipMalloc(&x, 65536) || hipMemset(x, 0, 65536)) return 1;
  for (int i = 0; i < launches; i++) bump<<<64, 256>>>(x);
  return hipMemcpy(&first, x, 4, hipMemcpyDeviceToHost) || first != launches;
}
"""
# A process's peak starts at its parent's size, so a small parent stands between.
_PRINT_PEAK = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], stdout=sys.stderr, check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def measure(target: str) -> Iterator[Figure]:
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder, "launches.hip")
        source.write_text(_PROGRAM)
        program = build_program(source, source.with_suffix(""), target)

        def run(trace: bool) -> None:
            run_program([program, 2000], target, trace=trace).check_returncode()

        plain, traced = best_times(lambda: run(False), lambda: run(True), repeats=19)
        few, many = (_peak_megabytes(program, target, n) for n in (5_000, 50_000))
    yield Figure("2,000 small kernels, traced", traced, 1.1, "not traced", plain)
    yield Figure("Memory for a trace of 200,000 records", many, 2, "20,000", few, unit="MB")


def _peak_megabytes(program: Path, target: str, launches: int) -> float:
    """Of the tracer or its emulator, whichever is larger. A launch makes four records."""
    command = [sys.executable, "-m", "pytest_rocemu.cli", "trace", f"--target={target}"]
    command += ["--sys-trace", "--stats", "-f", "csv", "json", "pftrace", "rocpd"]
    command += ["-o", str(program), "--", str(program), str(launches)]
    measured = [sys.executable, "-c", _PRINT_PEAK, *command]
    return int(subprocess.run(measured, capture_output=True, check=True).stdout) / 1024

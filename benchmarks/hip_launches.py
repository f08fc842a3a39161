"""Empty launches from a HIP program, against round trips over a Unix socket."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.measuring import Figure, allowance
from pytest_rocemu.frontends.hipcc import build_program
from pytest_rocemu.library.programs import run_program

# It prints the seconds of each.
PROGRAM = r"""
#include <hip/hip_runtime.h>
#include <stdio.h>
#include <sys/socket.h>
#include <unistd.h>
#include <chrono>
#include <thread>

constexpr int COUNT = 10000;
__global__ void empty(int *) {}

template <class Work> double seconds(Work work) {
  auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

void launch(int count) {
  for (int i = 0; i < count; i++) empty<<<1, 64>>>(nullptr);
  if (hipDeviceSynchronize()) _exit(1);
}

void exchange(int end) {
  char byte = 0;
  for (int i = 0; i < COUNT; i++)
    if (write(end, &byte, 1) != 1 || read(end, &byte, 1) != 1) _exit(1);
}

int main() {
  launch(1);
  printf("%f\n", seconds([] { launch(COUNT); }));
  int ends[2];
  if (socketpair(AF_UNIX, SOCK_STREAM, 0, ends)) return 1;
  std::thread echo([&] {
    for (char byte; read(ends[1], &byte, 1) == 1 && write(ends[1], &byte, 1) == 1;) {}
  });
  printf("%f\n", seconds([&] { exchange(ends[0]); }));
  close(ends[0]);
  echo.join();
}
"""


def measure(target: str) -> Iterator[Figure]:
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder, "empty.hip")
        source.write_text(PROGRAM)
        program = build_program(source, source.with_suffix(""), target)

        def run(trace: bool) -> list[float]:
            result = run_program(program, target, trace=trace)
            result.check_returncode()
            return list(map(float, result.stdout.split()))

        rounds = [run(False) + run(True) for _ in range(5)]
    plain, round_trips, traced, _ = map(min, zip(*rounds, strict=True))
    title = "10,000 empty HIP launches and one wait"
    yield Figure(title, plain, allowance(target), "as many round trips", round_trips)
    yield Figure("the same, traced", traced, 1.1, "not traced", plain)

"""Builds programs for the host, whose results are the reference."""

import functools
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from pytest_rocemu.plugin import require_program
from tests.support.random_c.programs import OUTPUTS, inputs, kernel_name, translation_unit

_MAIN = """
#include <stdio.h>

int main(void) {
  static u64 in[GRID * BLOCK * INPUTS], out[GRID * BLOCK * OUTPUTS];
  void (*kernels[])(const u64*, u64*) = {KERNELS};
  for (int i = 0; fread(in, sizeof in, 1, stdin); ++i) {
    kernels[i](in, out);
    fwrite(out, sizeof out, 1, stdout);
  }
}
"""
# With these, undefined behaviour in a program stops the run, and no sanitizer library is needed.
CHECKED = ("-O0", "-fsanitize=undefined,float-cast-overflow", "-fsanitize-trap=all")


@functools.cache
def host_results(seeds: Sequence[int], flags: tuple[str, ...] = CHECKED) -> np.ndarray:
    """The outputs by program, lane and column."""
    clang = require_program("clang-22")
    kernels = f"-DKERNELS={','.join(map(kernel_name, seeds))}"
    with tempfile.TemporaryDirectory() as folder:
        program = Path(folder, "programs")
        command = [clang, "-w", *flags, kernels, "-o", program, "-x", "c", "-", "-lm"]
        subprocess.run(command, input=translation_unit(seeds) + _MAIN, text=True, check=True)
        given = b"".join(inputs(seed).tobytes() for seed in seeds)
        output = subprocess.run([program], input=given, stdout=subprocess.PIPE, check=True).stdout
    return np.frombuffer(output, np.uint64).reshape(len(seeds), -1, len(OUTPUTS))

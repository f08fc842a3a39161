"""What a test of one kernel adds to a bare run of pytest."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.measuring import Figure, allowance, best_time, best_times

_BARE_TEST = "def test_nothing():\n    assert True\n"
_KERNEL_TEST = '''
import numpy as np

SOURCE = """
__global__ void scale(float *x, float factor, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) x[i] *= factor;
}"""

def test_scale(rocemu):
    x = rocemu.to_device(np.ones(1000, np.float32))
    rocemu.compile(SOURCE)["scale"].launch(grid=4, block=256, args=(x, 3.0, 1000))
    assert (x.numpy() == 3).all()
'''


def measure(target: str) -> Iterator[Figure]:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "test_bare.py").write_text(_BARE_TEST)
        Path(folder, "test_kernel.py").write_text(_KERNEL_TEST)

        def pytest(*arguments: str, cache: str = f"{folder}/warm") -> None:
            command = [sys.executable, "-m", "pytest", "-q", *arguments]
            environment = os.environ | {"ROCEMU_CACHE_DIR": cache, "PYTHONDONTWRITEBYTECODE": ""}
            subprocess.run(command, cwd=folder, env=environment, check=True, capture_output=True)

        kernel_test = "test_kernel.py", f"--rocemu-target={target}"
        bare_test = "test_bare.py", "-p", "no:rocemu"
        bare, warm = best_times(lambda: pytest(*bare_test), lambda: pytest(*kernel_test))
        cold = best_time(lambda: pytest(*kernel_test, cache=tempfile.mkdtemp(dir=folder)), 1)
    yield Figure("a one-kernel test over bare pytest, warm", warm - bare, 0.12 * allowance(target))
    yield Figure("the same, with empty caches", cold - bare, 8 * allowance(target))

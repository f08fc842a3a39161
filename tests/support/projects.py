"""Small pytest projects, run under `pytester`."""

import sys
from pathlib import Path

from pytest_rocemu.plugin import require_module
from tests.support.commands import output

ARCHITECTURES = ["gfx908", "gfx90a", "gfx942", "gfx950", "gfx1100", "gfx1151", "gfx1201", "gfx1250"]


def collected(pytester, *arguments):
    """The ids of the tests that would run, in order, without their file."""
    result = pytester.runpytest("--collect-only", "-q", "--strict-markers", *arguments)
    return [line.split("::", 1)[1] for line in result.outlines if "::" in line]


def ids(test, targets):
    return [f"{test}[{target}]" for target in targets]


def write_scale_example(folder):
    """The smallest whole project: one kernel and its test."""
    (folder / "scale.hip").write_text("""\
__global__ void scale(float* x, float factor, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) x[i] *= factor;
}
""")
    (folder / "test_scale.py").write_text("""\
import numpy as np

def test_scale(rocemu):
    x = rocemu.to_device(np.ones(1000, np.float32))
    scale = rocemu.compile("scale.hip")["scale"]
    scale.launch(grid=4, block=256, args=(x, 3.0, 1000))
    np.testing.assert_array_equal(x.numpy(), 3)
""")


def build_wheel(folder):
    """By way of the source distribution, which must therefore be complete too."""
    require_module("build", extra="dev")
    output(sys.executable, "-m", "build", "--outdir", folder, cwd=Path(__file__).parents[2])
    (built,) = folder.glob("*.whl")
    return built

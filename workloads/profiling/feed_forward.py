"""A feed-forward block in Triton: normalise, project, activate, and project back."""

import numpy as np
import triton
import triton.language as tl

from pytest_rocemu.triton import activate
from pytest_rocemu.workloads.triton.elementwise import silu
from pytest_rocemu.workloads.triton.matmul import matmul

ROWS, WIDTH = 32, 64


@triton.jit
def rmsnorm_kernel(rows, WIDTH: tl.constexpr):
    places = rows + tl.program_id(0) * WIDTH + tl.arange(0, WIDTH)
    row = tl.load(places).to(tl.float32)
    tl.store(places, row / tl.sqrt(tl.sum(row * row) / WIDTH))


def reference(batch: np.ndarray, up: np.ndarray, down: np.ndarray) -> np.ndarray:
    hidden = batch / np.sqrt((batch**2).mean(axis=1, keepdims=True)) @ up
    return hidden / (1 + np.exp(-hidden)) @ down


def main() -> None:
    random = np.random.default_rng(0)
    shapes = (ROWS, WIDTH), (WIDTH, WIDTH), (WIDTH, WIDTH)
    batch, up, down = inputs = [random.normal(0, 0.1, shape).astype("f2") for shape in shapes]
    with activate() as gpu:
        normed = gpu.to_device(batch)
        rmsnorm_kernel[(ROWS,)](normed, WIDTH)
        hidden = silu(gpu, matmul(gpu, normed.numpy(), up, tile=(32, 32, 32)))
        result = matmul(gpu, hidden.astype("f2"), down, tile=(32, 32, 32))
    expected = reference(*(array.astype(float) for array in inputs))
    np.testing.assert_allclose(result, expected, atol=5e-3)


if __name__ == "__main__":
    main()
